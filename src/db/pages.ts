import type { SQL } from "drizzle-orm";
import { sql } from "drizzle-orm";
import type { Db } from "./database.ts";
import { plannedRows, rows, timestamp } from "./database.ts";

const PAGE = 2000;

/**
 * Deletes the rows of a table, named `t` in `where`. It walks the table once by its key, so that rows which
 * stay are not read again and no statement is long.
 */
export async function removeInPages(db: Db, name: string, where: SQL, signal: AbortSignal): Promise<void> {
  const table = sql`talaria.${sql.identifier(name)}`;
  for (let after = sql`true`; !signal.aborted; ) {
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

/** Deletes the rows whose ids `select` gives, a page at a time. An index must find them without passing many that stay. */
export async function removeSelected(db: Db, name: string, select: SQL, signal: AbortSignal): Promise<void> {
  const page = sql`delete from talaria.${sql.identifier(name)} where id = any (array(${select} limit ${PAGE}::int)) returning 1`;
  while (!signal.aborted && (await plannedRows(db, page)).length === PAGE);
}

/** Selects the ids of a tenant's rows from before a time. `counter` must rise with time, and be indexed after the tenant. */
export function oldest(
  name: string,
  counter: string,
  tenant: string,
  before: Date,
  where: SQL = sql`true`,
): SQL {
  const [ours, place] = [
    sql`from talaria.${sql.identifier(name)} where tenant = ${tenant}`,
    sql.identifier(counter),
  ];
  // Rows are not numbered quite in the order of their dates, so the search goes on a little past that time.
  const later = sql`select ${place} ${ours} and created_at >= ${timestamp(before)} + interval '1 hour' order by ${place} limit 1`;
  return sql`select id ${ours} and ${place} < coalesce((${later}), ${Number.MAX_SAFE_INTEGER}::bigint)
    and created_at < ${timestamp(before)} and ${where} order by ${place}`;
}
