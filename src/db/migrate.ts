import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { type SQL, sql } from "drizzle-orm";
import { readMigrationFiles } from "drizzle-orm/migrator";
import { SetupError } from "../config/error.ts";
import { type Db, errorCode, rows } from "./database.ts";
import { missingGrants } from "./grants.ts";
import { isSlowIndex } from "./indexes.ts";

/** The table that lists the applied migrations. It is in `public`, or in `talaria` if the role may not create there. */
export const LEDGER = "talaria_migrations";

export interface Migration {
  hash: string;
  sql: string[];
}

export function readMigrations(): Migration[] {
  return readMigrationFiles({
    migrationsFolder: fileURLToPath(new URL("../../migrations", import.meta.url)),
  });
}

const ledgerIn = (schema: string): SQL => sql`${sql.identifier(schema)}.${sql.identifier(LEDGER)}`;

async function findLedger(db: Db): Promise<SQL | undefined> {
  const [found] = await rows<{ schemaname: string }>(
    db,
    sql`select schemaname::text from pg_tables where tablename = ${LEDGER} and schemaname in ('public', 'talaria')`,
  );
  return found && ledgerIn(found.schemaname);
}

export async function appliedMigrations(db: Db): Promise<number> {
  const ledger = await findLedger(db);
  return ledger ? (await rows(db, sql`select from ${ledger}`)).length : 0;
}

/** Throws, with the statements that would mend it, unless the role may run Talaria and apply what is missing. */
export async function checkGrants(db: Db, known: Migration[] = readMigrations()): Promise<void> {
  let missing = await missingGrants(db, false);
  const mayReadLedger = missing.length === 0 || !(await findLedger(db));
  if (mayReadLedger && (await appliedMigrations(db)) < known.length) missing = await missingGrants(db, true);
  if (missing.length)
    throw new SetupError(
      `The database role lacks privileges. Have an administrator run, in this database:\n${missing.join("\n")}`,
    );
}

/** Makes only what is missing, since even `if not exists` needs the right to create. Returns the ledger. */
async function makeFoundations(tx: Db): Promise<SQL> {
  const [found] = await rows<{ schema: boolean; extension: boolean; in_public: boolean | null }>(
    tx,
    sql`select to_regnamespace('talaria') is not null as schema,
      exists (select from pg_extension where extname = 'btree_gin') as extension,
      has_schema_privilege(to_regnamespace('public'), 'create') as in_public`,
  );
  if (!found?.schema) await tx.execute(sql`create schema talaria`);
  const home = found?.in_public ? "public" : "talaria";
  if (!found?.extension) await tx.execute(sql`create extension btree_gin schema ${sql.identifier(home)}`);
  const ledger = await findLedger(tx);
  if (ledger) return ledger;
  await tx.execute(sql`create table ${ledgerIn(home)} (
    number integer primary key, hash text not null, applied_at timestamptz not null default now())`);
  return ledgerIn(home);
}

/** A statement that waits for a table's lock keeps everyone else from that table, so it soon gives way and tries again. */
const LOCK_WAIT = "300ms";
const LOCK_TRIES = 600;
const LOCK_FAULTS = ["55P03", "40P01"];

/**
 * As `migrate`, for a database that older processes are using. It holds them up only for a moment, and leaves
 * the indexes of large tables to `buildIndexes`.
 */
export async function migrateInUse(db: Db, known: Migration[] = readMigrations()): Promise<number> {
  for (let tries = 1; ; tries++) {
    try {
      return await migrate(db, known, true);
    } catch (error) {
      if (tries === LOCK_TRIES || !LOCK_FAULTS.includes(errorCode(error) ?? "")) throw error;
      await sleep(1000);
    }
  }
}

/**
 * Applies the missing migrations and returns how many. Drizzle's own migrator takes no lock,
 * so servers that start together would collide.
 */
export async function migrate(
  db: Db,
  known: Migration[] = readMigrations(),
  inUse: boolean = false,
): Promise<number> {
  return db.transaction(async (tx) => {
    await tx.execute(sql`select pg_advisory_xact_lock(hashtext('talaria migrations'))`);
    if (inUse) await tx.execute(sql`select set_config('lock_timeout', ${LOCK_WAIT}, true)`);
    await checkGrants(tx, known);
    const ledger = await makeFoundations(tx);
    const applied = await rows<{ hash: string }>(tx, sql`select hash from ${ledger} order by number`);
    if (applied.some(({ hash }, number) => number < known.length && hash !== known[number]?.hash)) {
      throw new SetupError("This database was made by a build of Talaria with different migrations.");
    }
    for (const [number, migration] of known.entries()) {
      if (number < applied.length) continue;
      // The first migration starts by creating the schema, which is there by now.
      for (const statement of migration.sql.slice(number === 0 ? 1 : 0))
        if (!inUse || !(await isSlowIndex(tx, statement))) await tx.execute(sql.raw(statement));
      await tx.execute(sql`insert into ${ledger} values (${number}, ${migration.hash})`);
    }
    return Math.max(0, known.length - applied.length);
  });
}

/** Drops every table, so that migrating starts again. The schema stays: the role may be unable to make another. */
export async function dropTables(tx: Db): Promise<void> {
  const tables = await rows<{ name: string }>(
    tx,
    sql`select tablename::text as name from pg_tables where schemaname = 'talaria' and tablename <> ${LEDGER}`,
  );
  for (const { name } of tables) await tx.execute(sql`drop table talaria.${sql.identifier(name)} cascade`);
  await tx.execute(sql`delete from ${await findLedger(tx)}`);
}
