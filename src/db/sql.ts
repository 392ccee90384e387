// Drizzle's `sql`, for the statements of every turn. Its own tag wraps each piece of text anew and tests each value
// for being a table, which only its query cache needs, and that took 3% of a turn.

import { sql as drizzleSql, SQL, type SQLChunk, StringChunk } from "drizzle-orm";

const pieces = new WeakMap<TemplateStringsArray, StringChunk[]>();

function tag<T = unknown>(strings: TemplateStringsArray, ...values: unknown[]): SQL<T> {
  let texts = pieces.get(strings);
  if (!texts) {
    texts = strings.map((text) => new StringChunk(text));
    pieces.set(strings, texts);
  }
  const queryChunks = new Array<SQLChunk>(2 * texts.length - 1);
  for (let at = 0; at < queryChunks.length; at++)
    queryChunks[at] = at % 2 ? (values[at >> 1] as SQLChunk) : texts[at >> 1];
  return Object.assign(new SQL<T>([]), { queryChunks });
}

export const sql: typeof drizzleSql = Object.assign(tag, drizzleSql);
