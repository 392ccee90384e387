// Turns SQL into a statement's text and parameters. Drizzle's general compiler is slow at the statements of
// a turn, which are only text and plain values, and are the same from one turn to the next.

import { readFileSync } from "node:fs";
import { type Query, SQL, StringChunk } from "drizzle-orm";
import { PgDialect } from "drizzle-orm/pg-core";

const journal = readFileSync(new URL("../../migrations/meta/_journal.json", import.meta.url), "utf8");
/**
 * Ends every prepared statement. A pooler keeps statements by their text, and one that was prepared before
 * a migration added a column fails for ever after it.
 */
const SCHEMA_TAG = `\n/* schema ${JSON.parse(journal).entries.length} */`;

const PLAIN = ["string", "number", "boolean"];
const MAX_KNOWN = 20_000;
const dialect = new PgDialect({ casing: "snake_case" });

/** The start of one or more statements. What follows it is a piece of text, or a parameter's number. */
interface Known {
  text: string;
  next: Map<string | number, Known>;
}

const root: Known = { text: "", next: new Map() };
let knownCount = 0;

/** The same pieces lead to the same string, so neither this nor the driver reads a statement's text again. */
function after(known: Known, piece: string | number): Known {
  let next = known.next.get(piece);
  if (!next) {
    if (++knownCount % MAX_KNOWN === 0) root.next.clear();
    next = { text: known.text + (typeof piece === "number" ? `$${piece}` : piece), next: new Map() };
    known.next.set(piece, next);
  }
  return next;
}

export function compile(query: SQL): Query {
  const params: unknown[] = [];
  let known = root;
  const add = (chunk: unknown): boolean => {
    if (chunk instanceof SQL) return chunk.queryChunks.every(add);
    if (chunk instanceof StringChunk) for (const piece of chunk.value) known = after(known, piece);
    else if (chunk === null || PLAIN.includes(typeof chunk)) known = after(known, params.push(chunk));
    else return false;
    return true;
  };
  if (add(query)) return { sql: after(known, SCHEMA_TAG).text, params };
  const compiled = dialect.sqlToQuery(query);
  return { ...compiled, sql: compiled.sql + SCHEMA_TAG };
}
