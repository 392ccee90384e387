// The background reviews that wait or run. PostgreSQL is their queue, so a restart loses none.

import type { SQL } from "drizzle-orm";
import type { Tenant, Turn } from "../../sdk/index.ts";
import { type Db, json, readable, rowReader, rows, secondsFromNow, sql } from "../../sdk/tables.ts";
import { memoryKey } from "./key.ts";
import { type Review, reviews } from "./tables.ts";

export const LEASE_SECONDS = 300;

const readReview = rowReader(reviews);

/** A condition on `turns`: those in which the model answered. */
export const ANSWERED = sql.raw("status = 'completed' and reason <> 'command'");

/** Counts the turns that no review has been asked for. */
export function unreviewedTurns({ conversation: { id } }: Turn): SQL {
  return sql`select count(*)::int as turns from ${readable.turns} t where conversation_id = ${id} and ${ANSWERED}
    and to_seq > coalesce((select due_seq from talaria.reviews where conversation_id = ${id}), 0)`;
}

/** Commits with the end of `turn`, if that completes `review_every` of them. */
export async function requestReview({ db, name }: Tenant, turn: Turn): Promise<void> {
  const { id, conversation, messages, agent } = turn;
  await rows(
    db,
    sql`insert into talaria.reviews as r (conversation_id, tenant, due_seq, turn_id, due_at)
      select ${conversation.id}::uuid, ${name}, ${messages.at(-1)?.seq ?? 0}::int, ${id}::uuid, now()
      from (${unreviewedTurns(turn)}) earlier where turns + 1 >= ${memoryKey.of(agent).review_every}::bigint
      on conflict (conversation_id) do update
        set due_seq = excluded.due_seq, turn_id = excluded.turn_id, due_at = coalesce(r.due_at, now())`,
  );
}

/** Has the conversations of these turns reviewed up to them, unless that has been asked for already. */
export async function reviewUpTo(db: Db, turnIds: SQL): Promise<void> {
  await rows(
    db,
    sql`insert into talaria.reviews as r (conversation_id, tenant, due_seq, turn_id, due_at)
      select distinct on (conversation_id) conversation_id, tenant, to_seq, id, now() from ${readable.turns} t
      where id in (${turnIds}) and ${ANSWERED} order by conversation_id, to_seq desc
      on conflict (conversation_id) do update
        set due_seq = excluded.due_seq, turn_id = excluded.turn_id, due_at = coalesce(r.due_at, now())
        where r.due_seq < excluded.due_seq`,
  );
}

/** Leases each tenant's oldest due reviews, as many as it has room for. */
export async function claimReviews(db: Db, tenants: { name: string; room: number }[]): Promise<Review[]> {
  const claimed = await rows(
    db,
    sql`update talaria.reviews set due_at = ${secondsFromNow(LEASE_SECONDS)}, attempts = attempts + 1
      where conversation_id = any (array(
        select due.conversation_id from json_to_recordset(${json(tenants)}) as t(name text, room int), lateral (
          select conversation_id from talaria.reviews where tenant = t.name and due_at <= now()
          order by due_at limit t.room for no key update skip locked) due))
      returning *`,
  );
  return claimed.map(readReview);
}

function held({ conversationId, doneSeq, attempts }: Review): SQL {
  return sql`conversation_id = ${conversationId} and done_seq = ${doneSeq} and attempts = ${attempts}`;
}

/** Whether the review may still write. If so, that stays true until `tx` ends. */
export async function holdsReview(tx: Db, review: Review): Promise<boolean> {
  return (await rows(tx, sql`select from talaria.reviews where ${held(review)} for share`)).length > 0;
}

export async function finishReview(db: Db, review: Review): Promise<void> {
  await rows(
    db,
    sql`update talaria.reviews set done_seq = ${review.dueSeq}, attempts = 0,
      due_at = case when due_seq > ${review.dueSeq} then now() end where ${held(review)}`,
  );
}

export async function retryReview(db: Db, review: Review, seconds: number): Promise<void> {
  await rows(db, sql`update talaria.reviews set due_at = ${secondsFromNow(seconds)} where ${held(review)}`);
}

/**
 * What has been said so far in the matching conversations is never reviewed, and a running review writes no more.
 * Otherwise it would learn again what was just erased.
 */
export async function skipReviews({ db, name: tenant }: Tenant, where: SQL): Promise<void> {
  await rows(
    db,
    sql`insert into talaria.reviews (conversation_id, tenant, done_seq, due_seq)
      select id, tenant, answered_seq, answered_seq from ${readable.conversations} c where tenant = ${tenant} and ${where} order by id
      on conflict (conversation_id) do update
        set done_seq = excluded.done_seq, due_seq = excluded.due_seq, due_at = null, attempts = 0`,
  );
}
