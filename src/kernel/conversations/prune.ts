// Removes the rows of conversations that no request needs any more.

import { type SQL, sql } from "drizzle-orm";
import { uuidArray } from "../../db/arrays.ts";
import { type Db, rows, timestamp } from "../../db/database.ts";
import { removeSelected } from "../../db/pages.ts";

const PAGE = 500;

/** Removes the keys that erased and withdrawn messages left behind. */
export function pruneKeys(db: Db, before: Date, signal: AbortSignal): Promise<void> {
  const keys = sql`select id, created_at from talaria.messages where conversation_id is null order by conversation_id, seq offset 0`;
  return removeSelected(
    db,
    "messages",
    sql`select id from (${keys}) keys where created_at < ${timestamp(before)}`,
    signal,
  );
}

/** Removes the steps of sub-agents and of ended sessions. A live session keeps its own, to rebuild a summary from. */
export async function pruneSteps(db: Db, before: Date, signal: AbortSignal): Promise<void> {
  const old = sql`s.created_at < ${timestamp(before)} and s.turn_id is distinct from c.turn_id`;
  await removeSelected(
    db,
    "steps",
    sql`select s.id from talaria.steps s join talaria.conversations c on c.id = s.conversation_id where s.parent_call is not null and ${old}`,
    signal,
  );
  const renewed = await rows<{ id: string }>(db, sql`select id from talaria.conversations where session > 1`);
  while (renewed.length && !signal.aborted)
    await removeSelected(
      db,
      "steps",
      sql`select s.id from talaria.conversations c, lateral (
          select id from talaria.steps s where s.conversation_id = c.id and s.session < c.session and ${old} offset 0) s
        where c.id = any (${uuidArray(renewed.splice(0, PAGE).map(({ id }) => id))})`,
      signal,
    );
}

/** Removes the conversations of a tenant that only ever posts, once their last post was sent and is older than `before`. */
export async function pruneNotices(db: Db, tenant: string, before: SQL): Promise<void> {
  await rows(
    db,
    sql`delete from talaria.conversations c where tenant = ${tenant} and not exists (
      select from talaria.outbox where conversation_id = c.id and (status = 'pending' or created_at > ${before}))`,
  );
}

/** As `pruneNotices`, but as soon as a notice has been sent and checked for copies. */
export async function pruneSentNotices(db: Db, tenant: string, kind: string): Promise<void> {
  await rows(
    db,
    sql`delete from talaria.conversations c where tenant = ${tenant} and kind = ${kind} and not exists (
      select from talaria.outbox where conversation_id = c.id and (status = 'pending' or recheck_at is not null))`,
  );
}
