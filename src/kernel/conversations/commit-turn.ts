// Ends a turn in one statement: its last steps, the reply, the outbox rows and the lease's release.
// The counters are on the row that it locks, so a late arrival is either seen here or wakes a worker itself.

import { randomUUID } from "node:crypto";
import { eq } from "drizzle-orm";
import type { Step } from "../../agent/steps.ts";
import { stringArray } from "../../db/arrays.ts";
import { type Db, json, quickRows, type RawRow, secondsFromNow } from "../../db/database.ts";
import { sql } from "../../db/sql.ts";
import type { Ending } from "../../sdk/turn.ts";
import { cleanDeep } from "../../text/clean.ts";
import type { JsonObject } from "../../text/json.ts";
import { readOutboxRow } from "../delivery/outbox.ts";
import type { OutboxRow } from "../delivery/tables.ts";
import type { Wake } from "../services.ts";
import type { Charge } from "../tenants/metering.ts";
import { chargeTables } from "../tenants/metering.ts";
import type { Conversation, Message, Tenant } from "../types.ts";
import { uncount } from "./inbox.ts";
import { type Opening, prefixOrSame, stepTable, type TurnKey, timeOf } from "./journal.ts";
import { explainRefusal, holds, holdsCurrent, WAKE_GRACE } from "./lease.ts";
import { inboxOf } from "./plan.ts";
import { messages, type TurnRow, turns } from "./tables.ts";

export interface TurnCommit {
  key: TurnKey;
  ending: Ending;
  /** How many messages it answers. */
  answered: number;
  /** It is set if nothing of the turn has been stored. */
  opening: Opening | undefined;
  steps: Step[];
  charges: Charge[];
  address: JsonObject;
  payloads: JsonObject[];
  /** Where the reply's text came from, besides the turn. */
  sources: string[];
  provenance: Pick<TurnRow, "settingsVersion" | "model"> & { used: string[] };
  firstWordsMs: number;
  /** How long to lease the first part to this worker. Without it, the part waits for the delivery lane. */
  leaseSeconds: number | undefined;
}

export interface CommittedTurn {
  /** The tenant's longest-waiting conversation, and this one if it has more. */
  wakes: Wake[];
  /** The first part, already leased to this worker unless earlier ones are unsent. */
  leased: OutboxRow | undefined;
}

/** Throws `Stopped` if a `/stop` came first, `Outdated` or `LeaseLost`. Then nothing is stored. */
export async function commitTurn(db: Db, commit: TurnCommit): Promise<CommittedTurn> {
  const { key, ending, answered, opening, steps, charges, address, payloads, sources, leaseSeconds } = commit;
  const { id, conversation, fromSeq, toSeq } = key;
  const { settingsVersion, model, used } = commit.provenance;
  const { tenant, channel } = conversation;
  const stoppable = ending.status !== "cancelled" && ending.reason !== "command";
  const spoke = ending.status === "completed" && ending.reason !== "command" && ending.text !== "";
  const parts = payloads.map((payload) => ({ id: randomUUID(), payload }));
  const [row] = await quickRows<{ more: boolean; next: Wake | null; leased: RawRow | null }>(
    db,
    sql`with held as (
      update talaria.conversations set
        answered_seq = ${toSeq}, turn_id = null, attempts = 0, lease_until = null, slot = null, prefix = ${prefixOrSame(opening?.prefix)},
        last_seq = last_seq + ${spoke ? 1 : 0}::int,
        observed_seq = case when ${stoppable} then greatest(observed_seq, ${toSeq}) else observed_seq end,
        last_turn_at = case when ${stoppable} then now() else last_turn_at end,
        pending = case when wanted_seq > ${toSeq} then greatest(pending - ${answered}, 1) else 0 end,
        waiting_since = case when wanted_seq > ${toSeq} then now() end,
        wake_due = case when wanted_seq > ${toSeq} then now() + ${WAKE_GRACE} end
      where ${stoppable ? sql`${holdsCurrent(conversation)} and stop_seq <= ${toSeq}` : holds(conversation)}
      returning id, last_seq, wanted_seq > answered_seq as more),
    ended as (
      insert into talaria.turns (id, tenant, conversation_id, session, from_seq, to_seq, status, reason, reply, error,
        iterations, stop_tool, settings_version, model, used, first_words_ms, created_at, ended_at)
      select ${id}::uuid, ${tenant}, id, ${conversation.session}::int, ${fromSeq}::int, ${toSeq}::int, ${ending.status}, ${ending.reason},
        ${ending.text || null}::text, ${ending.error ?? null}::text, ${ending.iterations}::int, ${ending.stopTool ?? null}::text,
        ${settingsVersion}::text, ${model}::text, ${stringArray(used)}, ${spoke ? commit.firstWordsMs : null}::int,
        ${timeOf(opening?.began ?? performance.now())}, now() from held
      on conflict (id) do update set status = excluded.status, reason = excluded.reason, reply = excluded.reply,
        error = excluded.error, iterations = excluded.iterations, stop_tool = excluded.stop_tool,
        settings_version = excluded.settings_version, model = excluded.model, used = excluded.used,
        first_words_ms = excluded.first_words_ms, ended_at = now()),
    ${stepTable(key, opening ? [...opening.steps, ...steps] : steps)},
    ${chargeTables(charges)},
    spoken as (
      insert into talaria.messages (id, tenant, channel, conversation_id, seq, kind, text)
      select ${id}::uuid, ${tenant}, ${channel}, id, last_seq, 'reply', ${ending.text} from held where ${spoke}),
    queued as (
      insert into talaria.outbox (id, tenant, channel, conversation_id, turn_id, address, payload, sources, attempts, due_at)
      select (part.body->>'id')::uuid, ${tenant}, ${channel}, held.id, ${id}::uuid, ${json(address)}, part.body->'payload',
        ${stringArray(sources)}, head.ours::int, case when head.ours then ${secondsFromNow(leaseSeconds ?? 0)} else now() end
      from held, json_array_elements(${json(parts)}) with ordinality as part(body, position),
        lateral (select part.position = 1 and ${leaseSeconds !== undefined} and not exists (
          select from talaria.outbox where conversation_id = ${conversation.id} and status = 'pending') as ours) head
      order by part.position returning *),
    next as (
      update talaria.conversations set blocked = false, wake_due = now() + ${WAKE_GRACE}
      where id = (
        select id from talaria.conversations
        where tenant = ${tenant} and blocked and exists (select from held)
        order by waiting_since limit 1 for no key update skip locked)
      returning tenant, id as "conversationId", lease_epoch as epoch)
    select more, (select to_json(next) from next) as next, (select to_json(queued) from queued where attempts = 1) as leased
    from held`,
  );
  // Charges do not depend on the lease, so they are stored whatever else was.
  charges.length = 0;
  if (!row) return explainRefusal(db, conversation, toSeq);
  const own = { tenant, conversationId: conversation.id, epoch: conversation.leaseEpoch };
  return {
    wakes: [...(row.next ? [row.next] : []), ...(row.more ? [own] : [])],
    leased: row.leased ? readOutboxRow(row.leased) : undefined,
  };
}

/** Records that a turn waits for its model, and the provider's words, for the operator to see. */
export async function noteOutage(db: Db, turnId: string, since: Date, error: string): Promise<void> {
  await db.update(turns).set({ outageSince: since, error }).where(eq(turns.id, turnId));
}

/** Returns the requests that wait behind the message numbered `seq`. */
export function requestsBehind(db: Db, conversation: Conversation, seq: number): Promise<Message[]> {
  return db
    .select()
    .from(messages)
    .where(sql`${inboxOf(conversation)} and seq > ${seq} and kind = 'request'`)
    .orderBy(messages.seq);
}

/** Ends a waiting message ahead of the turn before it. The caller holds the conversation's lock. */
export async function failOutOfTurn(
  { db, settingsVersion }: Tenant,
  conversation: Conversation,
  message: Message,
  id: string,
  ending: Ending,
): Promise<void> {
  const { tenant, session, id: conversationId } = conversation;
  const { status, reason, text: reply, error } = cleanDeep(ending);
  const range = { fromSeq: message.seq, toSeq: message.seq };
  await db.insert(turns).values({
    id,
    tenant,
    conversationId,
    session,
    ...range,
    status,
    reason,
    reply,
    error,
    settingsVersion,
    endedAt: sql`now()`,
  });
  await db
    .update(messages)
    .set({ detail: { ...message.detail, answered: true } })
    .where(eq(messages.id, message.id));
  await uncount(db, conversationId);
}
