// Writes to the search index. Each keeps the counts that ranking needs in step with the entries.
import { sql } from "drizzle-orm";
import { uuidArray } from "../db/arrays.ts";
import { type Db, json, rows } from "../db/database.ts";
import { head } from "../text/clean.ts";
import { countedAnew, IS_COUNTED } from "./counts.ts";
import { keyTerms, otherStems, termsOf, UNCOUNTED } from "./terms.ts";
import type { Searchable } from "./types.ts";

/** With this much of a text, its vector stays under PostgreSQL's limit of 1 MB. */
const MAX_VECTOR_CHARS = 200_000;
const MAX_TEXT_CHARS = 1_000_000;
/** A vector counts a term by its positions. More repeats than these add nothing to a score. */
const POSITIONS = ["1", "1,2", "1,2,3", "1,2,3,4", "1,2,3,4,5", "1,2,3,4,5,6"];

/** A speaker's name is kept in the vector under terms that no text can produce. */
export function speakerTerms(name: string): string[] {
  return keyTerms(name).map((term) => `@${term}`);
}

/** A tenant's index has one writer at a time, so its counts neither drift nor deadlock. */
export async function lockIndex(tx: Db, tenant: string): Promise<void> {
  await rows(tx, sql`select pg_advisory_xact_lock(hashtext('talaria search'), hashtext(${tenant}))`);
}

function countTerms(terms: string[]): Map<string, number> {
  const counts = new Map<string, number>();
  let size = 0;
  for (const term of terms) {
    const count = counts.get(term);
    if (count === undefined) size += term.length + 4;
    if (count !== undefined || size < MAX_VECTOR_CHARS) counts.set(term, (count ?? 0) + 1);
  }
  return counts;
}

/** The caller holds `lockIndex`. */
export async function addEntries(tx: Db, tenant: string, items: Searchable[]): Promise<void> {
  if (items.length === 0) return;
  const entries = items.map(({ id, scope, parent, text, speaker, at }) => {
    const indexed = head(text, MAX_TEXT_CHARS);
    const terms = termsOf(indexed);
    let vector = "";
    countTerms([...speakerTerms(speaker ?? ""), ...terms, ...otherStems(indexed)]).forEach((count, term) => {
      vector += `'${term}':${POSITIONS[Math.min(count, POSITIONS.length) - 1]} `;
    });
    return { id, scope, parent, at, length: terms.length, vector };
  });
  // The statement's other parts see each scope and its entries as they were before it.
  await rows(
    tx,
    sql`with given as materialized (
        select * from json_to_recordset(${json(entries)}) as e(id uuid, scope text, parent uuid, at timestamptz, length int, vector tsvector)),
      scope as (
        insert into talaria.search_scopes as s (tenant, name, entries, length)
        select ${tenant}, scope, count(*), sum(length) from given group by scope
        on conflict (tenant, name) do update
          set entries = s.entries + excluded.entries, length = s.length + excluded.length, embedded = null
        returning id, name, ${IS_COUNTED} as counted),
      added as (
        insert into talaria.search_entries (id, scope_id, parent, length, at, vector)
        select given.id, scope.id, parent, length, at, vector from given join scope on scope.name = given.scope),
      outgrown as materialized (
        select s.id from scope, lateral (select id, length from talaria.search_scopes where id = scope.id offset 0) s
        where scope.counted and not ${IS_COUNTED})
      insert into talaria.search_terms as t (scope_id, term, entries)
      select id, term, sum(entries) from (
        select scope.id, term, 1 as entries from given join scope on scope.name = given.scope and counted,
          unnest(tsvector_to_array(vector)) as term
        union all
        select s.id, term, entries from outgrown s, lateral (${countedAnew()}) earlier) held
      group by id, term having term !~ ${UNCOUNTED.source}::text
      on conflict (scope_id, term) do update set entries = t.entries + excluded.entries`,
  );
}

/** The caller holds `lockIndex`. Words that no other entry holds leave the index too. */
export async function removeEntries(tx: Db, tenant: string, ids: string[]): Promise<void> {
  await rows(
    tx,
    sql`with gone as (
        delete from talaria.search_entries e where id in (select unnest(${uuidArray(ids)}))
          and (select tenant from talaria.search_scopes where id = e.scope_id) = ${tenant} returning *),
      scopes as (
        update talaria.search_scopes s set entries = s.entries - g.entries, length = s.length - g.length
        from (select scope_id, count(*) as entries, sum(length) as length from gone group by scope_id) g where s.id = g.scope_id),
      lost as (
        select scope_id, term, count(*) as entries from gone, unnest(tsvector_to_array(vector)) as term group by scope_id, term),
      emptied as (
        delete from talaria.search_terms t using lost
        where t.scope_id = lost.scope_id and t.term = lost.term and t.entries <= lost.entries)
      update talaria.search_terms t set entries = t.entries - lost.entries from lost
      where t.scope_id = lost.scope_id and t.term = lost.term and t.entries > lost.entries`,
  );
}
