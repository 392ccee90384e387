import { fileURLToPath } from "node:url";
import { sql } from "drizzle-orm";
import { readMigrationFiles } from "drizzle-orm/migrator";
import { SetupError } from "../config/error.ts";
import { type Db, rows } from "./database.ts";

export interface Migration {
  hash: string;
  sql: string[];
}

export function readMigrations(): Migration[] {
  return readMigrationFiles({
    migrationsFolder: fileURLToPath(new URL("../../migrations", import.meta.url)),
  });
}

export async function appliedMigrations(db: Db): Promise<number> {
  const made = await rows(db, sql`select where to_regclass('public.talaria_migrations') is not null`);
  return made.length && (await rows(db, sql`select from public.talaria_migrations`)).length;
}

/**
 * Applies the missing migrations and returns how many. Drizzle's own migrator takes no lock,
 * so servers that start together would collide.
 */
export async function migrate(db: Db, known: Migration[] = readMigrations()): Promise<number> {
  return db.transaction(async (tx) => {
    await tx.execute(sql`select pg_advisory_xact_lock(hashtext('talaria migrations'))`);
    await tx.execute(sql`
      create table if not exists public.talaria_migrations (
        number integer primary key, hash text not null, applied_at timestamptz not null default now())`);
    const applied = await rows<{ hash: string }>(
      tx,
      sql`select hash from public.talaria_migrations order by number`,
    );
    if (applied.some(({ hash }, number) => number < known.length && hash !== known[number]?.hash)) {
      throw new SetupError("This database was made by a build of Talaria with different migrations.");
    }
    if (applied.length === 0) await tx.execute(sql`create extension if not exists btree_gin schema public`);
    for (const [number, migration] of known.entries()) {
      if (number < applied.length) continue;
      for (const statement of migration.sql) await tx.execute(sql.raw(statement));
      await tx.execute(sql`insert into public.talaria_migrations values (${number}, ${migration.hash})`);
    }
    return Math.max(0, known.length - applied.length);
  });
}
