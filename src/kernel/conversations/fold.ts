// The stored side of folding. A fold holds no turn's lease, so a message never waits for it, and it is stored only
// if the history is still what it read.

import { randomUUID } from "node:crypto";
import { type SQL, sql } from "drizzle-orm";
import type { Step } from "../../agent/steps.ts";
import { type Db, json, rowReader, rows, secondsFromNow } from "../../db/database.ts";
import type { Conversation, Tenant } from "../types.ts";
import { lockConversation } from "./control.ts";
import type { StoredStep } from "./journal.ts";
import { conversations } from "./tables.ts";

const readConversation = rowReader(conversations);

/** The most conversations of one agent that one round looks at. */
const BATCH = 200;
/** One that was already quiet for this long when it was first looked at, as after an upgrade, may never go on. */
const ABANDONED = sql.raw("interval '7 days'");

export interface FoldingAgent {
  tenant: string;
  agent: string;
  idleSeconds: number;
  /** A history of no more bytes than this is short enough without being read. */
  shortBytes: number;
  /** How many folds this worker may start. */
  room: number;
}

/** Marks the quiet conversations that are plainly short enough, and leases some of the others. */
export async function claimFolds(
  db: Db,
  agents: FoldingAgent[],
  now: Date,
  leaseSeconds: number,
): Promise<Conversation[]> {
  const claimed = await rows(
    db,
    sql`with quiet as materialized (
        select c.id, a.room, a.tenant, c.parent_id is not null or c.last_turn_at < now() - a.idle - ${ABANDONED} or (
            select coalesce(sum(octet_length(body::text)), 0) from talaria.steps
            where conversation_id = c.id and session = c.session and id >= c.history_from and parent_call is null) <= a."shortBytes" as done
        from (
          select *, make_interval(secs => "idleSeconds") as idle from json_to_recordset(${json(agents)})
            as given(tenant text, agent text, "idleSeconds" int, "shortBytes" bigint, room int)) a,
        lateral (
          select id, parent_id, session, history_from, last_turn_at from talaria.conversations
          where tenant = a.tenant and agent = a.agent and wake_due is null and folded_seq < answered_seq
            and last_turn_at <= ${now.toISOString()}::timestamptz - a.idle and coalesce(folding_until <= now(), true)
          order by last_turn_at limit ${sql.raw(String(BATCH))} for no key update skip locked) c),
      marked as (
        update talaria.conversations set folded_seq = answered_seq where id = any (array(select id from quiet where done)))
      update talaria.conversations set folding_until = ${secondsFromNow(leaseSeconds)} where id = any (array(
        select id from (select id, room, row_number() over (partition by tenant) as place from quiet where not done) long
        where place <= room))
      returning *`,
  );
  return claimed.map(readConversation);
}

/** Keeps other workers from the conversation for this long. */
export async function holdFold(db: Db, { id }: Conversation, seconds: number): Promise<void> {
  await rows(
    db,
    sql`update talaria.conversations set folding_until = ${secondsFromNow(seconds)} where id = ${id}`,
  );
}

function historyOf({ id, session, historyFrom }: Conversation): SQL {
  return sql`from talaria.steps
    where conversation_id = ${id} and session = ${session} and id >= ${historyFrom} and parent_call is null`;
}

const DIGEST = sql.raw("md5(string_agg(id || md5(body::text), '' order by id))");

export interface ReadHistory {
  steps: StoredStep[];
  /** Changes with any turn or erasure. */
  digest: string | null;
  /** The last turn failed. A retry carries on from its journal only while nothing follows that. */
  mayBeRetried: boolean;
}

export async function readHistory(db: Db, conversation: Conversation): Promise<ReadHistory> {
  const [read = { steps: [], digest: null, mayBeRetried: false }] = await rows<ReadHistory>(
    db,
    sql`select ${DIGEST} as digest,
        coalesce(json_agg(json_build_object('id', id, 'turnId', turn_id, 'body', coalesce(trimmed, body)) order by id), '[]') as steps,
        coalesce((select status = 'failed' from talaria.turns where conversation_id = ${conversation.id}
          order by to_seq desc limit 1), false) as "mayBeRetried"
      ${historyOf(conversation)}`,
  );
  return read;
}

/**
 * Appends `added`, after which requests need only those and the last `keep` steps that were read. If the history has
 * changed, nothing is stored, and the conversation is looked at again once it is quiet.
 */
export function saveFold(
  tenant: Tenant,
  { id, answeredSeq }: Conversation,
  read: ReadHistory,
  added: Step[],
  keep: number,
): Promise<void> {
  return tenant.transaction(async (tx) => {
    const current = await lockConversation(tx, id);
    if (!current) return;
    await rows(tx.db, sql`update talaria.conversations set folding_until = null where id = ${id}`);
    if (current.wakeDue || current.answeredSeq !== answeredSeq) return;
    const [now] = await rows<Pick<ReadHistory, "digest">>(
      tx.db,
      sql`select ${DIGEST} as digest ${historyOf(current)}`,
    );
    if (now?.digest !== read.digest) return;
    // The steps belong to no turn, since whoever may see one turn may not see a summary of all the others.
    await rows(
      tx.db,
      sql`with added as (
          insert into talaria.steps (conversation_id, session, turn_id, body, sources)
          select ${id}::uuid, ${current.session}::int, ${randomUUID()}::uuid, body, '{}'
          from json_array_elements(${json(added)}) with ordinality as step(body, position) order by position returning id)
        update talaria.conversations set folded_seq = answered_seq, prefix = case when not ${added.length > 0} then prefix end,
          history_from = case when ${added.some(({ kind }) => kind === "summary")}
            then coalesce(${read.steps[read.steps.length - keep]?.id ?? null}::bigint, (select min(id) from added)) else history_from end
        where id = ${id}`,
    );
  });
}
