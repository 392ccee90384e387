// Says whether a scope has anything on each of many questions. It ranks nothing, so it costs far less than searches do.
import { sql } from "drizzle-orm";
import { type Db, json, rows } from "../db/database.ts";
import { countsOf } from "./counts.ts";
import { partOf } from "./rank.ts";
import { keyTerms, UNCOUNTED } from "./terms.ts";
import type { Coverage } from "./types.ts";

export async function coveredQueries(
  db: Db,
  tenant: string,
  { scope, queries, share, parents }: Coverage,
): Promise<Set<string>> {
  if (queries.length === 0) return new Set();
  const termsOf = new Map(queries.map((query) => [query, keyTerms(query)]));
  const ours = sql`select id, length from talaria.search_scopes where tenant = ${tenant} and name = ${scope}`;
  const counted = await rows<{ term: string; entries: number }>(
    db,
    sql`with s as materialized (${ours})
      select term, entries from s, lateral (${countsOf([...new Set([...termsOf.values()].flat())])}) counts`,
  );
  const counts = new Map(counted.map(({ term, entries }) => [term, entries]));
  const holders = (term: string): number => counts.get(term) ?? Number(UNCOUNTED.test(term));
  const asked = [...termsOf].flatMap(([query, all]) => {
    const needed = Math.max(1, Math.ceil(all.length * share));
    const terms = all.filter(holders).sort((a, b) => holders(a) - holders(b));
    if (terms.length < needed) return [];
    // An entry that has none of these lacks too many, so the commonest terms are never looked up.
    const rarest = terms.slice(0, terms.length - needed + 1);
    return { query, needed, terms, rarest: rarest.map((term) => `'${term}'`).join("|") };
  });
  const found = await rows<{ at: number }>(
    db,
    sql`with s as materialized (${ours})
      select at from s, json_to_recordset(${json(asked.map(({ query: _, ...rest }, at) => ({ ...rest, at })))})
          as asked(at int, needed int, terms text[], rarest tsquery),
        lateral (
          select from (select parent, vector from talaria.search_entries where scope_id = s.id and vector @@ rarest offset 0) e
          where ${partOf(parents)} and length(ts_filter(setweight(vector, 'A', terms), '{a}')) >= needed limit 1) holder`,
  );
  return new Set(found.flatMap(({ at }) => asked[at]?.query ?? []));
}
