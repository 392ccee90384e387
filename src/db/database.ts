import { DrizzleQueryError, getTableColumns, type Query, type SQL } from "drizzle-orm";
import { toSnakeCase } from "drizzle-orm/casing";
import type { PgColumn, PgDatabase, PgQueryResultHKT, PgTable } from "drizzle-orm/pg-core";
import { compile } from "./compile.ts";
import { sql } from "./sql.ts";

/** The pool or a transaction. Code inside a transaction must use only that transaction's handle. */
export interface Db extends PgDatabase<PgQueryResultHKT> {
  /** Only PostgreSQL's pool has it. `mayRetry` comes before each later try, and may refuse it. */
  groupCommit?(query: Query, mayRetry?: () => Promise<void> | undefined): Promise<RawRow[]>;
  /** Only PostgreSQL's pool has it. It is one more connection, for what must get through while the pool is starved. */
  spare?: Db;
  /** Only a gated handle has it. It throws once the handle is shut, for work done in another handle's transaction. */
  gate?(inside: Db): Promise<void> | undefined;
}

export type RawRow = Record<string, unknown>;

/**
 * Runs SQL as a prepared statement, with the same result on both drivers: columns keep their SQL
 * names, `bigint` is a number and a timestamp is text.
 */
export function rows<Row = RawRow>(db: Db, query: SQL): Promise<Row[]> {
  return run(db, query, "statement");
}

/** As `rows`, but planned anew each time. It is for a statement whose best plan depends on its values. */
export function plannedRows<Row = RawRow>(db: Db, query: SQL): Promise<Row[]> {
  return run(db, query, undefined);
}

function run<Row>(db: Db, query: SQL, name: string | undefined): Promise<Row[]> {
  const prepared = db._.session.prepareQuery(compile(query), undefined, name, false);
  // Both drivers have `all`; drizzle leaves it out of their common type.
  return (prepared as typeof prepared & { all(): Promise<Row[]> }).all();
}

/** As `rows`, for a statement that takes no time to run. Under load it shares a commit with others like it. */
export function quickRows<Row = RawRow>(db: Db, query: SQL): Promise<Row[]> {
  return (db.groupCommit?.(compile(query)) as Promise<Row[]> | undefined) ?? rows(db, query);
}

export function json(value: unknown): SQL {
  return sql`${JSON.stringify(value)}::json`;
}

export function timestamp(at: Date): SQL {
  return sql`${at.toISOString()}::timestamptz`;
}

export function secondsFromNow(seconds: number): SQL {
  return sql`now() + make_interval(secs => ${seconds}::float8)`;
}

/** Returns a reader that types a table's row as raw SQL or `to_json` gave it. */
export function rowReader<Table extends PgTable>(table: Table): (raw: RawRow) => Table["$inferSelect"] {
  const columns = Object.entries<PgColumn>(getTableColumns(table)).map(
    ([key, column]) => [key, toSnakeCase(key), column] as const,
  );
  return (raw) => {
    const row: RawRow = {};
    for (const [key, name, column] of columns) {
      row[key] = raw[name] === null ? null : column.mapFromDriverValue(raw[name]);
    }
    return row;
  };
}

/** PostgreSQL's code for an error. */
export function errorCode(error: unknown): string | undefined {
  const cause = error instanceof DrizzleQueryError ? error.cause : error;
  return (cause as { code?: string } | undefined)?.code;
}

export function isUniqueViolation(error: unknown): boolean {
  return errorCode(error) === "23505";
}

/** No statement can run for now. */
export class DatabaseDown extends Error {}

export function isDatabaseError(error: unknown): boolean {
  return error instanceof DrizzleQueryError || error instanceof DatabaseDown;
}
