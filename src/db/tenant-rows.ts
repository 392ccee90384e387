// All of one tenant's rows. Tables are found by their `tenant` column, so a new one needs no entry here.
import { type SQL, sql } from "drizzle-orm";
import { tablesOf } from "./backup.ts";
import { type Db, rows } from "./database.ts";

const BATCH = 2000;

/** Each before those that it refers to. The list of tenants itself is left out. */
async function tenantTables(db: Db): Promise<SQL[]> {
  const found = await rows<{ name: string }>(
    db,
    sql`select relname::text as name from pg_attribute join pg_class c on c.oid = attrelid
      where relnamespace = 'talaria'::regnamespace and attname = 'tenant' and relname <> 'tenants'`,
  );
  const names = new Set(found.map(({ name }) => name));
  const ordered = (await tablesOf(db)).filter((name) => names.has(name)).reverse();
  return ordered.map((name) => sql`talaria.${sql.identifier(name)}`);
}

export async function hasTenantRows(db: Db, tenant: string): Promise<boolean> {
  const tests = (await tenantTables(db)).map(
    (table) => sql`exists (select from ${table} where tenant = ${tenant})`,
  );
  return (await rows(db, sql`select where ${sql.join(tests, sql` or `)}`)).length > 0;
}

/** It works in short statements, each only while `condition` holds. */
export async function eraseTenantRows(db: Db, tenant: string, condition: SQL): Promise<void> {
  for (const table of await tenantTables(db)) {
    const batch = sql`delete from ${table} where ${condition} and ctid = any (array(
      select ctid from ${table} where tenant = ${tenant} limit ${BATCH}::int)) returning 1`;
    while ((await rows(db, batch)).length > 0);
  }
}
