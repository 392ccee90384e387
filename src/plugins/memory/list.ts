import { and, type SQL, sql } from "drizzle-orm";
import { textArray } from "../../db/arrays.ts";
import type { Db } from "../../db/database.ts";
import { queryTerms } from "../../search/terms.ts";
import { BadInput } from "../../text/refusal.ts";
import type { NoteLocation } from "./scope.ts";
import { atLocation, type Note, selectNotes } from "./store.ts";

export interface NoteFilter {
  /** Words that each note must hold. */
  q?: string;
  tag?: string;
  archived?: boolean;
  /** Lists the notes that the agent removed, and no others. */
  removed?: boolean;
  limit?: number;
  /** `cursorOf` the last note of the page before. */
  cursor?: string;
}

/** The cursor holds all that paging needs, so it still works once its note is erased. */
export function cursorOf({ createdAt, id }: Note): string {
  return `${createdAt.toISOString()}_${id}`;
}

export function afterCursor(cursor: string): SQL {
  const [, at = "", id] =
    /^(2[\d-]{9}T[\d:.]{12}Z)_([\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})$/.exec(cursor) ?? [];
  if (new Date(at).toJSON() !== at) throw new BadInput("cursor must be the `next` of the page before.");
  return sql`(created_at, id) > (${at}::timestamptz, ${id}::uuid)`;
}

/** One location's notes, oldest first. */
export function listNotes(
  db: Db,
  location: Omit<NoteLocation, "audience">,
  now: Date,
  { q, tag, archived, removed = false, limit, cursor }: NoteFilter = {},
): Promise<Note[]> {
  const where = and(
    atLocation(location),
    sql`removed = ${removed}`,
    q ? sql`terms @> nullif(${textArray(queryTerms(q))}, '{}')` : undefined,
    tag ? sql`${tag.replace(/^#/, "").toLowerCase()} = any (tags)` : undefined,
    archived === undefined ? undefined : sql`archived = ${archived}`,
    cursor ? afterCursor(cursor) : undefined,
  );
  return selectNotes(db, where, now, limit);
}
