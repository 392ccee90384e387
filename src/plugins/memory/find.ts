// Finds the notes for a snapshot, and those that match a text.
import type { SQL } from "drizzle-orm";
import type { Tenant } from "../../sdk/index.ts";
import {
  fuse,
  keyTerms,
  type Meaning,
  nearestRows,
  otherStems,
  possibleStems,
  type Scored,
} from "../../sdk/search.ts";
import { rows, sql, textArray, timestamp, uuidArray } from "../../sdk/tables.ts";
import { head } from "../../sdk/text.ts";
import { memoryKey } from "./key.ts";
import { belongingTo, type MemoryScope, visibleIn } from "./scope.ts";
import { threatIn } from "./screen.ts";
import { PINNED, strengthAt } from "./strength.ts";
import { type Memory, WRITTEN_MS } from "./tables.ts";

const MAX_MATCHES = 100;
const MAX_STEMMED_CHARS = 2000;

/** A match is no sign of a note's use if more notes than this share the same words with the query. */
const MOST_ALIKE = 3;

export type NoteSummary = Pick<Memory, "id" | "target" | "owner" | "content" | "writer"> & {
  writtenMs: number;
};

/** The columns of a `NoteSummary`. */
export const SUMMARY = sql`id, target, owner, content, writer, ${WRITTEN_MS} as "writtenMs"`;

export interface FoundNote extends NoteSummary, Scored {
  /** How much of the query it holds, or the query of it, from 0 to 1. */
  overlap: number;
  /** The query is about this note, and does not merely share a word with it. */
  matched: boolean;
}

/** A candidate for the prompt. One that is `pinned` is shown whatever else fits. */
export interface RankedNote extends NoteSummary {
  pinned: boolean;
}

export interface Match extends NoteSummary {
  /** The query's terms that it holds. */
  shared: string[];
  supersededBy: string | null;
}

/** Selects each location's notes, strongest first. It takes three times what fits, so that long ones can be skipped. */
export function strongestQuery(scope: MemoryScope): SQL {
  const { char_limit, user_char_limit } = memoryKey.of(scope.agent);
  return sql`select id, target, owner, content, writer, "writtenMs", pinned from (
      select ${SUMMARY}, ${PINNED} as pinned, row_number() over location as place, sum(length(content)) over location as filled
      from talaria.memories where ${visibleIn(scope)} and not archived
      window location as (partition by target, owner order by tier = 'core' desc, ${strengthAt(scope.tenant.now())} desc, created_at desc, id)) ranked
    where pinned or filled <= ${3 * Math.max(char_limit, user_char_limit)}::bigint order by place`;
}

/** A message shows its language, so only that one's stems are looked for unless `stems` says otherwise. */
export function matchesQuery(
  scope: MemoryScope,
  text: string,
  stems: string[] = otherStems(head(text, MAX_STEMMED_CHARS)),
): SQL {
  return sql`select * from (
      select ${SUMMARY}, superseded_by as "supersededBy", archived, touched_at,
        array(select unnest(terms) intersect select unnest(wanted)) as shared
      from talaria.memories, ${textArray([...keyTerms(text), ...stems])} as wanted
      where ${belongingTo(scope)} and (not removed or superseded_by is not null) and terms && wanted) matching
    order by cardinality(shared) desc, archived, touched_at desc limit ${sql.raw(String(MAX_MATCHES))}`;
}

/** A term counts for more the fewer of the matches hold it. */
function wordScores(matches: Match[]): Map<string, number> {
  const holders = new Map<string, number>();
  for (const term of matches.flatMap(({ shared }) => shared)) holders.set(term, (holders.get(term) ?? 0) + 1);
  const score = ({ shared }: Match): number =>
    shared.reduce((sum, term) => sum + Math.log(1 + matches.length / (holders.get(term) ?? 1)), 0);
  return new Map(matches.map((match) => [match.id, score(match)]));
}

/** Weighs one match against the query and against the other matches. */
function evidenceOf(
  match: Match,
  queryTerms: number,
  matches: Match[],
): Pick<FoundNote, "overlap" | "matched"> {
  const { shared, content } = match;
  const ofQuery = shared.length / Math.max(1, queryTerms);
  const ofNote = shared.length / Math.max(1, keyTerms(content).length);
  const enough = shared.length > 1 ? ofQuery >= 1 / 3 || ofNote >= 1 / 2 : ofQuery >= 1 / 2;
  const alike = matches.filter((other) => shared.every((term) => other.shared.includes(term)));
  return {
    overlap: Math.min(1, Math.max(ofQuery, ofNote)),
    matched: enough && new Set(alike.map(currentId)).size <= MOST_ALIKE,
  };
}

const currentId = ({ id, supersededBy }: Match): string => supersededBy ?? id;

/**
 * The best of the matches by words and, if `meaning` has a vector, of the notes that are near it. A superseded note
 * stands for its successor, which may say the same thing in other words.
 */
export async function bestMatches(
  scope: MemoryScope,
  text: string,
  matches: Match[],
  limit: number,
  meaning: Meaning,
): Promise<FoundNote[]> {
  const { db } = scope.tenant;
  const query = await meaning.vector();
  const near = query && (await nearestRows(db, sql`talaria.memories`, visibleIn(scope), query));
  const own = wordScores(matches);
  const scoreOf = ({ id }: Match): number => own.get(id) ?? 0;
  const byWords = new Map<string, Match>();
  for (const match of matches.toSorted((a, b) => scoreOf(b) - scoreOf(a)))
    if (!byWords.has(currentId(match))) byWords.set(currentId(match), match);
  const words = new Map([...byWords].map(([id, match]) => [id, scoreOf(match)]));
  const scores = near?.size && query ? fuse(words, near, query.minSimilarity) : words;
  const live = matches.filter(({ supersededBy }) => !supersededBy);
  const missing = [...scores.keys()]
    .slice(0, MAX_MATCHES)
    .filter((id) => !live.some((match) => match.id === id));
  const others = missing.length
    ? await rows<NoteSummary>(
        db,
        sql`select ${SUMMARY} from talaria.memories where id = any (${uuidArray(missing)}) and ${visibleIn(scope)}`,
      )
    : [];
  const ranked = [...live, ...others]
    .map((note) => ({ ...note, score: scores.get(note.id) ?? 0 }))
    .sort((a, b) => b.score - a.score);
  const queryTerms = ranked.length && keyTerms(text).length;
  // Some models find everything a little similar, so only what is half-way from their threshold to 1 is a match.
  const close = (1 + (query?.minSimilarity ?? 1)) / 2;
  const best: FoundNote[] = [];
  for (const note of ranked) {
    if (best.length === limit) break;
    if (threatIn(note.content)) continue;
    const match = byWords.get(note.id);
    const { overlap = 0, matched = false } = match ? evidenceOf(match, queryTerms, matches) : {};
    const similarity = near?.get(note.id) ?? 0;
    best.push({ ...note, overlap: Math.max(overlap, similarity), matched: matched || similarity >= close });
  }
  return best;
}

/** Archived notes are found too. */
export async function findNotes(
  scope: MemoryScope,
  text: string,
  limit: number,
  meaning: Meaning,
): Promise<FoundNote[]> {
  const matches = await rows<Match>(
    scope.tenant.db,
    matchesQuery(scope, text, [...possibleStems(text).keys()]),
  );
  const best = await bestMatches(scope, text, matches, MAX_MATCHES, meaning);
  return meaning.rerank(best, limit, ({ content }) => content);
}

/** The notes that are exactly `text`, or else those that hold it. */
export function holding<Held extends { content: string }>(notes: Held[], text: string): Held[] {
  const exact = notes.filter(({ content }) => content === text);
  if (exact.length) return exact;
  return notes.filter(({ content }) => content.toLowerCase().includes(text.toLowerCase()));
}

/** Records that the turn was given these notes, and counts a recall, once in a turn, of all but those that hardly matched. */
export async function markRecalled(
  { db, now }: Tenant,
  turnId: string,
  notes: { id: string; matched?: boolean }[],
): Promise<void> {
  const counted = uuidArray(notes.flatMap(({ id, matched = true }) => (matched ? id : [])));
  await rows(
    db,
    sql`with held as (select id from talaria.memories where id = any (${uuidArray(notes.map(({ id }) => id))}) order by id for no key update),
      used as (insert into talaria.memory_uses (turn_id, memory_id) select ${turnId}::uuid, id from held on conflict do nothing returning memory_id)
      update talaria.memories set recall_count = recall_count + 1, touched_at = ${timestamp(now())}
      where id in (select memory_id from used) and id = any (${counted})`,
  );
}
