import type { SQL } from "drizzle-orm";
import { sql } from "drizzle-orm";
import type { Db } from "./database.ts";
import { rows } from "./database.ts";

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
