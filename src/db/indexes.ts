// Building an index stops writes to its table, unless it is done outside the migration's transaction.
// Only speed depends on an index that is not unique, so the server runs while a large one is built.

import { sql } from "drizzle-orm";
import { type Db, rows } from "./database.ts";

const CREATE_INDEX = /^\s*CREATE INDEX "(\w+)" ON "talaria"\."(\w+)"/;
const DROP_INDEX = /^\s*DROP INDEX "talaria"\."(\w+)"/;
/** A smaller table is indexed in a few hundredths of a second. */
const LARGE_BYTES = 4_000_000;

export async function isSlowIndex(db: Db, statement: string): Promise<boolean> {
  const table = CREATE_INDEX.exec(statement)?.[2];
  if (!table) return false;
  return (
    (
      await rows(
        db,
        sql`select where pg_relation_size(${`talaria.${table}`}::text::regclass) > ${LARGE_BYTES}::bigint`,
      )
    ).length > 0
  );
}

/** Builds whichever indexes the migrations' `statements` name and the database lacks. It mends one that was left half built. */
export async function buildIndexes(
  db: Db,
  statements: string[],
  onStart: (name: string) => void,
): Promise<void> {
  const wanted = new Map<string, string>();
  for (const statement of statements) {
    const name = CREATE_INDEX.exec(statement)?.[1];
    if (name) wanted.set(name, statement);
    wanted.delete(DROP_INDEX.exec(statement)?.[1] ?? "");
  }
  const survey = async (): Promise<{ valid: string[]; building: boolean } | undefined> =>
    (
      await rows<{ valid: string[]; building: boolean }>(
        db,
        sql`select array(select relname::text from pg_index join pg_class on oid = indexrelid
              where relnamespace = 'talaria'::regnamespace and indisvalid) as valid,
            exists (select from pg_stat_progress_create_index where datname = current_database()) as building`,
      )
    )[0];
  let found = await survey();
  for (const [name, statement] of wanted) {
    // Another process is at it, and goes on to the rest.
    if (found?.building) return;
    if (found?.valid.includes(name)) continue;
    onStart(name);
    await db.execute(sql`drop index concurrently if exists talaria.${sql.identifier(name)}`);
    await db.execute(sql.raw(statement.replace("CREATE INDEX", "CREATE INDEX CONCURRENTLY")));
    found = await survey();
  }
}
