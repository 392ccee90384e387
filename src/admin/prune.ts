import { type SQL, sql } from "drizzle-orm";
import { type Db, rows } from "../db/database.ts";
import type { Core } from "../turns/core.ts";
import { eraseOlderThan } from "./erase.ts";

const DAY_MS = 86_400_000;
/** How long finished sends and steps that no request needs are kept, for the console and for quotes. */
const FINISHED_DAYS = 30;
/** Longer than any sender goes on retrying. */
const KEY_DAYS = 7;
const BATCH = 5000;

/** Applies each tenant's retention period, and removes finished rows. */
export async function prune(core: Core): Promise<void> {
  const daysAgo = (days: number): Date => new Date(core.now().getTime() - days * DAY_MS);
  const olderThan = (days: number): SQL => sql`t.created_at < ${daysAgo(days).toISOString()}::timestamptz`;
  // Before retention, so that the keys which that leaves behind get their full time.
  await removeInBatches(core.db, "messages", sql`t.conversation_id is null and ${olderThan(KEY_DAYS)}`);
  for (const { name, retention_days } of core.tenants.values()) {
    if (retention_days) await eraseOlderThan(core, name, daysAgo(retention_days));
  }
  await removeInBatches(core.db, "outbox", sql`t.status <> 'pending' and ${olderThan(FINISHED_DAYS)}`);
  await removeInBatches(
    core.db,
    "steps",
    sql`${olderThan(FINISHED_DAYS)} and exists (select from talaria.conversations c where c.id = t.conversation_id
      and t.turn_id is distinct from c.turn_id and (t.session < c.session or t.id < c.history_from or t.parent_call is not null))`,
  );
  await rows(
    core.db,
    sql`delete from talaria.daily_tokens where day < ${daysAgo(FINISHED_DAYS).toISOString()}::timestamptz`,
  );
}

async function removeInBatches(db: Db, name: string, where: SQL): Promise<void> {
  const table = sql`talaria.${sql.identifier(name)}`;
  const batch = sql`delete from ${table} where id in (select id from ${table} t where ${where} limit ${BATCH}) returning 1`;
  for (let removed = BATCH; removed === BATCH; ) removed = (await rows(db, batch)).length;
}
