// All data as one file of JSON lines: a header, each table's name and rows, and a closing line.
import { type SQL, sql } from "drizzle-orm";
import { z } from "zod";
import { SetupError } from "../config/error.ts";
import { type Db, rows } from "../db/database.ts";
import { type Migration, migrate } from "../db/migrate.ts";

const FORMAT = { format: "talaria-export", version: 1 } as const;
const BATCH_CHARS = 4_000_000;

/** A server fills these by itself, so rows in them do not make a store used. */
const HOUSEKEEPING = /^(jobs|channel_state|channel_data|search_.*|knowledge_.*)$/;
/** Rows to fetch at a time, where one can hold a whole file. */
const FETCH: Record<string, number> = { files: 4, steps: 100 };

const header = z.object({ format: z.literal(FORMAT.format), version: z.number(), migrations: z.number() });
const marker = z.union([z.tuple([z.literal("table"), z.string()]), z.tuple([z.literal("end"), z.number()])]);

/** Told the table in hand and the rows so far. */
export type Progress = (table: string, rows: number) => void;

const named = (table: string): SQL => sql`talaria.${sql.identifier(table)}`;

/** Each after those that it refers to. */
async function tablesOf(db: Db): Promise<string[]> {
  const tables = await rows<{ name: string; parents: string[] }>(
    db,
    sql`select relname::text as name, array(
        select p.relname::text from pg_constraint join pg_class p on p.oid = confrelid where conrelid = c.oid and p.oid <> c.oid) as parents
      from pg_class c where relnamespace = 'talaria'::regnamespace and relkind = 'r' order by 1`,
  );
  const parents = new Map(tables.map((table) => [table.name, table.parents]));
  const withParents = (name: string): string[] => [...(parents.get(name) ?? []).flatMap(withParents), name];
  return [...new Set([...parents.keys()].flatMap(withParents))];
}

async function appliedMigrations(db: Db): Promise<number> {
  return (await rows(db, sql`select from public.talaria_migrations`)).length;
}

/** Writes one consistent snapshot, and returns its number of rows. */
export function exportAll(
  db: Db,
  write: (text: string) => Promise<unknown>,
  progress: Progress,
): Promise<number> {
  const run = async (tx: Db): Promise<number> => {
    await tx.execute(sql`set local idle_in_transaction_session_timeout = 0`);
    await write(
      `${JSON.stringify({ ...FORMAT, migrations: await appliedMigrations(tx), exported_at: new Date() })}\n`,
    );
    let total = 0;
    for (const table of await tablesOf(tx)) {
      await write(`${JSON.stringify(["table", table])}\n`);
      await tx.execute(
        sql`declare dump no scroll cursor for select to_json(t.*)::text as line from ${named(table)} t`,
      );
      for (;;) {
        const batch = await rows<{ line: string }>(tx, sql.raw(`fetch ${FETCH[table] ?? 1000} from dump`));
        if (batch.length === 0) break;
        // A raw line end can only be white space inside a json column.
        await write(batch.map(({ line }) => `${line.replace(/[\r\n]/g, " ")}\n`).join(""));
        total += batch.length;
        progress(table, total);
      }
      await tx.execute(sql`close dump`);
    }
    await write(`${JSON.stringify(["end", total])}\n`);
    return total;
  };
  return db.transaction(run, { isolationLevel: "repeatable read", accessMode: "read only" });
}

/** Loads a file into an empty store, all of it or nothing. An older file's rows then go through the later migrations. */
export function importAll(
  db: Db,
  lines: AsyncIterable<string>,
  migrations: Migration[],
  progress: Progress,
): Promise<number> {
  return db.transaction(async (tx) => {
    await tx.execute(sql`set local idle_in_transaction_session_timeout = 0`);
    let tables: string[] | undefined;
    let table = "";
    let total = 0;
    const batch = { lines: [] as string[], chars: 0 };
    const flush = async (): Promise<void> => {
      if (batch.lines.length === 0) return;
      total += batch.lines.length;
      batch.chars = 0;
      const values = `[${batch.lines.splice(0).join()}]`;
      await rows(
        tx,
        sql`insert into ${named(table)} overriding system value select * from json_populate_recordset(null::${named(table)}, ${values}::json)`,
      );
      progress(table, total);
    };
    for await (const line of lines) {
      if (!tables) tables = await prepareFor(tx, line, migrations);
      else if (line.startsWith("{")) {
        // The closing line would follow a whole row, so a cut one is never sent.
        if (batch.chars > BATCH_CHARS) await flush();
        batch.lines.push(line);
        batch.chars += line.length;
      } else if (line.trim()) {
        const [kind, value] = marker.safeParse(parseLine(line)).data ?? [];
        await flush();
        if (kind === "end" && value === total) return finishImport(tx, migrations).then(() => total);
        if (typeof value !== "string" || !tables.includes(value)) break;
        table = value;
      }
    }
    throw new SetupError("The file is incomplete or damaged, so nothing was imported.");
  });
}

function parseLine(line: string): unknown {
  try {
    return JSON.parse(line);
  } catch {
    return undefined;
  }
}

/** Checks the header and the store, and leaves the schema as the file's rows expect it. */
async function prepareFor(tx: Db, line: string, migrations: Migration[]): Promise<string[]> {
  const found = header.safeParse(parseLine(line)).data;
  if (!found) throw new SetupError("This is not a file made by `talaria export`.");
  if (found.version > FORMAT.version || found.migrations > migrations.length) {
    throw new SetupError("A newer Talaria made this file. Upgrade, then import it.");
  }
  const tables = await tablesOf(tx);
  await tx.execute(sql`lock ${sql.join(tables.map(named), sql`, `)}`);
  for (const table of tables.filter((name) => !HOUSEKEEPING.test(name))) {
    if ((await rows(tx, sql`select from ${named(table)} limit 1`)).length) {
      throw new SetupError(
        `The store is not empty: it has ${table}. Import into a new database or data directory.`,
      );
    }
  }
  await tx.execute(sql`drop schema talaria cascade`);
  await tx.execute(sql`delete from public.talaria_migrations`);
  await migrate(tx, migrations.slice(0, found.migrations));
  return tablesOf(tx);
}

async function finishImport(tx: Db, migrations: Migration[]): Promise<void> {
  const counters = await rows<{ table_name: string; column_name: string }>(
    tx,
    sql`select table_name::text, column_name::text from information_schema.columns
      where table_schema = 'talaria' and (is_identity = 'YES' or column_default like 'nextval(%')`,
  );
  for (const { table_name: table, column_name: column } of counters) {
    await rows(
      tx,
      sql`select setval(pg_get_serial_sequence(${`talaria.${table}`}, ${column}), max(${sql.identifier(column)})) from ${named(table)}`,
    );
  }
  await migrate(tx, migrations);
}
