// Runs in a thread. SQLite is compiled to WebAssembly with no way to a file or the network, and each query gets a
// copy of the tables.

import { existsSync } from "node:fs";
import type { Database, SqlJsStatic } from "sql.js";
import { cut, messageOf } from "../../text/clean.ts";
import { MIB } from "../../text/numbers.ts";
import { type DocumentContent, markdownTable, UnreadableDocument } from "../document.ts";
import { type Table, tablesIn, unique } from "./shape.ts";
import type { Cell } from "./values.ts";

const HEAP_BYTES = 256 * MIB;
const MAX_RESULT_CHARS = 20_000_000;
const FIRST_ROWS = 5;
const DESCRIBED_TABLES = 20;

export interface Loaded {
  /** A database's file. */
  image: Uint8Array;
  rows: number;
  /** Each table's columns, types, count of rows and first rows. */
  summary: string;
  /** What was left out or read in a special way. */
  notes: string[];
}

export interface QueryResult {
  columns: string[];
  rows: Cell[][];
  /** It counts the rows beyond the limit too. */
  count: number;
}

/** `npm run build` puts this copy in the package. A checkout that only `tsc` has compiled has sql.js itself. */
const PACKED = new URL("../../sqlite/sql-wasm.cjs", import.meta.url);
const sqlite: Promise<SqlJsStatic> = import(existsSync(PACKED) ? PACKED.href : "sql.js").then((found) =>
  found.default(),
);
const quote = (name: string): string => `"${name.replaceAll('"', '""')}"`;

export async function load(content: DocumentContent): Promise<Loaded> {
  const sheets = await (await import("./sheets.ts")).sheetsOf(content);
  const found = sheets.flatMap(tablesIn);
  if (found.length === 0) throw new UnreadableDocument("It has no table.");
  const taken = new Set(found[0]?.name.toLowerCase() === "t" ? [] : ["t"]);
  const tables = found.map((table) => ({
    ...table,
    name: unique(table.name.replace(/^sqlite_/i, ""), taken),
  }));
  const db = new (await sqlite).Database();
  try {
    db.run("pragma journal_mode = off; begin");
    for (const table of tables) store(db, table);
    db.run(`create view if not exists t as select * from ${quote(tables[0]?.name ?? "")}; commit`);
    const rest = tables.slice(DESCRIBED_TABLES).map(({ name }) => quote(name));
    return {
      image: db.export(),
      rows: tables.reduce((sum, { rows }) => sum + rows.length, 0),
      summary: [
        ...tables.slice(0, DESCRIBED_TABLES).map(describe),
        ...(rest.length ? [`Also: ${rest}`] : []),
      ].join("\n\n"),
      notes: tables.flatMap(({ name, notes }) => notes.map((note) => `${quote(name)}: ${note}`)),
    };
  } finally {
    db.close();
  }
}

/** Every number is real, because SQLite would cut the quotient of two integers. */
function store(db: Database, { name, columns, rows }: Table): void {
  const typed = columns.map(({ name, type }) => `${quote(name)} ${type === "number" ? "real" : "text"}`);
  db.run(`create table ${quote(name)} (${typed})`);
  const insert = db.prepare(`insert into ${quote(name)} values (${columns.map(() => "?")})`);
  for (const row of rows) insert.run(row);
  insert.free();
}

function describe({ name, columns, rows }: Table, index: number): string {
  const first = rows.slice(0, FIRST_ROWS).map((row) => row.map((cell) => cut(String(cell ?? ""), 80)));
  return [
    `Table ${quote(name)}${index === 0 && name !== "t" ? " (also t)" : ""} has ${rows.length} rows.`,
    `Columns: ${columns.map(({ name, type }) => `${quote(name)} ${type}`).join(", ")}`,
    markdownTable([columns.map(({ name }) => name), ...first]),
  ].join("\n");
}

const TOKENS = /'(?:[^']|'')*'|`[^`]*`|\[[^\]]*\]|--.*|\/\*[\s\S]*?\*\/|"((?:[^"]|"")*)"/g;

/** SQLite takes a misspelt name in double quotes for a string, whose sum is 0. In backticks it is an error. */
function strictly(sql: string): string {
  return sql.replace(TOKENS, (token, name?: string) => {
    if (name !== undefined) return `\`${name.replaceAll('""', '"').replaceAll("`", "``")}\``;
    return /^(--|\/\*)/.test(token) ? " " : token;
  });
}

const SUMS = new RegExp(
  `${TOKENS.source}|\\b(sum|avg|total) *\\( *((?:[\\p{L}\\p{N}_.]|\`[^\`]*\`|\\[[^\\]]*\\])+) *\\)`,
  "giu",
);

/** SQLite would add `1,200 kg` as 1 and a word as 0. */
function withCheckedSums(sql: string): string {
  return sql.replace(SUMS, (token, _, sum?: string, of?: string) =>
    sum ? `${sum}(iif(${of} != cast(${of} as real), no_number(${of}), ${of}))` : token,
  );
}

export async function query(asked: { image: Uint8Array; sql: string; limit: number }): Promise<QueryResult> {
  const sql = strictly(asked.sql).replace(/[\s;]+$/, "");
  if (!/^\s*(select|with)\b/i.test(sql) || sql.replace(TOKENS, "").includes(";"))
    throw new Error("Give one SELECT statement.");
  const db = new (await sqlite).Database(asked.image);
  try {
    db.run(`pragma hard_heap_limit = ${HEAP_BYTES}; pragma temp_store = memory; pragma query_only = 1`);
    db.create_function("no_number", (text: unknown) => {
      // The library passes on only a string.
      throw `${JSON.stringify(cut(String(text), 50))} is text, and cannot be added. Clean the column, and cast it as real.`;
    });
    const result: QueryResult = { columns: db.prepare(sql).getColumnNames(), rows: [], count: 0 };
    const statement = db.prepare(withCheckedSums(sql));
    for (let chars = 0; statement.step(); result.count++) {
      if (result.count >= asked.limit) continue;
      // A spreadsheet shows 15 digits too, which hides that 0.1 has no exact form in binary.
      const row = statement
        .get()
        .map((cell) =>
          typeof cell === "number" && !Number.isInteger(cell)
            ? Number(cell.toPrecision(15))
            : cell instanceof Uint8Array
              ? null
              : cell,
        );
      result.rows.push(row);
      chars += row.join().length;
      if (chars > MAX_RESULT_CHARS) throw new Error("The result is too large. Select fewer rows or columns.");
    }
    return result;
  } catch (error) {
    throw new Error(messageOf(error));
  } finally {
    db.close();
  }
}
