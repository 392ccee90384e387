// How many of a scope's entries hold each term. Keeping those counts costs more than the entries do, and most scopes
// are short DMs. So a small scope keeps none, and a search reads all of its entries instead.
import { type SQL, sql } from "drizzle-orm";
import { textArray } from "../db/arrays.ts";
import { UNCOUNTED } from "./terms.ts";

/** A search reads this many terms in a few milliseconds. */
export const SMALL_SCOPE_TERMS = 20_000;

/** Of the scope `s`: its rows in `search_terms` are complete. Once it has any, they are kept up however it shrinks. */
export const IS_COUNTED = sql.raw(
  `(s.length >= ${SMALL_SCOPE_TERMS} or (select true from talaria.search_terms where scope_id = s.id limit 1) is not null)`,
);

/** Selects `term` and `entries` by reading all the entries of the scope `s`. `among` is a condition on `term`. */
export function countedAnew(among: SQL = sql`true`): SQL {
  return sql`select * from (
      select term, count(*)::int as entries from talaria.search_entries e, unnest(tsvector_to_array(vector)) as term
      where e.scope_id = s.id and ${among} group by term offset 0) held
    where term !~ ${UNCOUNTED.source}::text`;
}

/** Selects `term` and `entries` for each of `terms` that the scope `s` holds, other than those that are `UNCOUNTED`. */
export function countsOf(wanted: string[]): SQL {
  const terms = textArray(wanted);
  return sql`select term, entries from unnest(${terms}) as asked(term), lateral (
      select entries from talaria.search_terms where scope_id = s.id and term = asked.term limit 1) kept
    union all
    select * from (${countedAnew(sql`term in (select unnest(${terms}))`)} offset 0) anew where not ${IS_COUNTED}`;
}
