// Reads what a claimed conversation's turn needs, in the same round trip as the claim.

import { json, quickRows, type RawRow } from "../../db/database.ts";
import { sql } from "../../db/sql.ts";
import { isDeactivated } from "../ingress/tables.ts";
import type { Conversation, Tenant } from "../types.ts";
import type { StoredStep } from "./journal.ts";
import { claim } from "./lease.ts";
import { inboxOf, readMessage, type Waiting } from "./plan.ts";
import { type StoredPrefix, WANTED_KINDS } from "./tables.ts";

/** The most messages that one turn answers. */
const BATCH = 100;

const INBOX = inboxOf({ id: sql`c.id`, answeredSeq: sql`c.answered_seq`, turnId: sql`c.turn_id` });
const HISTORY = sql`from talaria.steps
  where conversation_id = c.id and session = c.session and id >= c.history_from and parent_call is null`;

/** A turn is stored as a range of numbers, which must not take in a message that left the inbox out of order. */
const PASSES_ANOTHER = sql`exists (
  select from talaria.messages other where other.conversation_id = m.conversation_id and other.seq between m.first and m.seq
    and other.kind in ${WANTED_KINDS} and coalesce(other.detail->>'answered', other.detail->>'joined') is not null)`;

const MESSAGES = sql`select json_agg(m order by seq) from (
    select *, row_number() over earlier as place, sum(octet_length(text)) over earlier as filled, min(seq) over earlier as first
    from talaria.messages where ${INBOX}
    window earlier as (order by seq rows unbounded preceding) order by seq limit ${sql.raw(String(BATCH))}) m
  where place = 1 or (filled <= room.bytes and not ${PASSES_ANOTHER}) or seq <= open."toSeq" or detail->'retry' is not null
    or detail->'joined' is not null`;

const DEACTIVATED = isDeactivated(
  sql`c.tenant`,
  sql`(select person from talaria.messages where ${INBOX} order by seq limit 1)`,
);

interface Row extends Pick<Waiting, "open" | "deactivated"> {
  epoch: number;
  messages: RawRow[] | null;
  /** The steps that this worker has are as it left them, so `steps` has only the later ones. */
  same: boolean;
  steps: string | null;
  mark: string;
  has_prefix: boolean;
  prefix: StoredPrefix | null;
}

export interface Loaded extends Waiting {
  /** The lease that the conversation had when it was read. */
  epoch: number;
  prefix: StoredPrefix | null;
}

/** Loads the history that a request needs, and the first waiting message with as many more as its agent has room for. */
export async function loadWaiting(
  { db, services }: Tenant,
  id: string,
  bytesByAgent: Record<string, number>,
): Promise<Loaded> {
  const known = services.recent.get(id);
  const lastKnown = known?.steps.at(-1)?.id ?? 0;
  const [row] = await quickRows<Row>(
    db,
    sql`select c.lease_epoch as epoch, (${MESSAGES}) as messages, seen.same, seen.mark, ${DEACTIVATED} as deactivated,
        (select json_agg(json_build_object('id', id, 'turnId', turn_id, 'body', coalesce(trimmed, body)) order by id)::text
          ${HISTORY} and id > case when seen.same then ${lastKnown}::bigint else -1 end) as steps,
        case when open."toSeq" is not null then to_json(open) end as open,
        c.prefix is not null as has_prefix, case when c.lease_epoch <> ${(known?.prefix?.epoch ?? -2) + 1}::int then c.prefix end as prefix
      from talaria.conversations c
        left join lateral (select to_seq as "toSeq", outage_since as "outageSince" from talaria.turns where id = c.turn_id offset 0) open on true,
        lateral (select (${json(bytesByAgent)}->>c.agent)::bigint as bytes) room,
        lateral (
          select concat(count(*), ':', sum(version)) as mark,
            concat(count(*) filter (where old), ':', sum(version) filter (where old)) = ${known?.mark ?? ""} as same
          from (select xmin::text::bigint as version, id <= ${lastKnown}::bigint as old ${HISTORY}) versions) seen
      where c.id = ${id}`,
  );
  if (!row) return { epoch: -1, messages: [], steps: [], open: null, prefix: null };
  const kept = row.same ? known : undefined;
  const steps = [...(kept?.steps ?? []), ...(JSON.parse(row.steps ?? "[]") as StoredStep[])];
  services.recent.set(id, { steps, mark: row.mark, bytes: (kept?.bytes ?? 0) + (row.steps?.length ?? 0) });
  return {
    epoch: row.epoch,
    messages: (row.messages ?? []).map(readMessage),
    steps,
    open: row.open,
    deactivated: row.deactivated,
    prefix: row.has_prefix ? (row.prefix ?? known?.prefix?.stored ?? null) : null,
  };
}

/** Both statements usually share a transaction. If the read came first, it is made again. */
export async function claimAndLoad(
  tenant: Tenant,
  id: string,
  seconds: number,
  bytesByAgent: Record<string, number>,
): Promise<{ conversation: Conversation; loaded: Loaded } | undefined> {
  const [conversation, early] = await Promise.all([
    claim(tenant, id, seconds),
    loadWaiting(tenant, id, bytesByAgent).catch(() => undefined),
  ]);
  if (!conversation) return undefined;
  const loaded =
    early?.epoch === conversation.leaseEpoch ? early : await loadWaiting(tenant, id, bytesByAgent);
  conversation.prefix = loaded.prefix;
  return { conversation, loaded };
}

/** Notes the prefix that a turn has left stored, for the conversation's next turn on this worker. */
export function keepPrefix(
  { services }: Tenant,
  { id, leaseEpoch }: Conversation,
  stored: StoredPrefix | null,
): void {
  const recent = services.recent.peek(id);
  if (recent) recent.prefix = { epoch: leaseEpoch, stored };
}
