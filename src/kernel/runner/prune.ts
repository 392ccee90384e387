import { type SQL, sql } from "drizzle-orm";
import { type Db, rows, timestamp } from "../../db/database.ts";
import { DAY_MS } from "../../text/locale.ts";
import { eraseOlderThan } from "../conversations/erase.ts";
import type { Core } from "../services.ts";

/** How long finished sends and steps that no request needs are kept, for the console and for quotes. */
const FINISHED_DAYS = 30;
/** Longer than any sender goes on retrying. */
const KEY_DAYS = 7;
const PAGE = 2000;
const ITS_CONVERSATION = sql`from talaria.conversations c where c.id = t.conversation_id`;

/** Applies each tenant's retention period, and removes finished rows. */
export async function prune(core: Core, signal?: AbortSignal): Promise<void> {
  const daysAgo = (days: number): Date => new Date(core.now().getTime() - days * DAY_MS);
  const remove = (table: string, days: number, where: SQL): Promise<void> =>
    removeInPages(core.db, table, sql`t.created_at < ${timestamp(daysAgo(days))} and ${where}`, signal);
  // Before retention, so that the keys which that leaves behind get their full time.
  await remove("messages", KEY_DAYS, sql`t.conversation_id is null`);
  for (const { name: tenant, retention_days: days } of core.tenants.values()) {
    if (!days || signal?.aborted) continue;
    await eraseOlderThan(core, tenant, daysAgo(days)).catch((error: unknown) =>
      core.log.error({ error, tenant }, "the retention period was not applied; it is tried again tomorrow"),
    );
  }
  await remove("outbox", FINISHED_DAYS, sql`t.status <> 'pending'`);
  await remove(
    "approvals",
    FINISHED_DAYS,
    sql`t.status <> 'pending' and (select t.turn_id is distinct from c.turn_id ${ITS_CONVERSATION})`,
  );
  await remove(
    "steps",
    FINISHED_DAYS,
    sql`(select t.turn_id is distinct from c.turn_id
      and (t.session < c.session or t.id < c.history_from or t.parent_call is not null) ${ITS_CONVERSATION})`,
  );
  await rows(core.db, sql`delete from talaria.daily_tokens where day < ${timestamp(daysAgo(FINISHED_DAYS))}`);
}

/** Walks the table once by its key, so that rows which stay are not read again and no statement is long. */
async function removeInPages(db: Db, name: string, where: SQL, signal?: AbortSignal): Promise<void> {
  const table = sql`talaria.${sql.identifier(name)}`;
  for (let after = sql`true`; !signal?.aborted; ) {
    const [last] = await rows<{ id: string | number }>(
      db,
      sql`with page as (select id from ${table} where ${after} order by id limit ${PAGE}),
        gone as (delete from ${table} t where id = any (array(select id from page)) and ${where})
      select id from page order by id desc limit 1`,
    );
    if (!last) return;
    after = sql`id > ${last.id}`;
  }
}
