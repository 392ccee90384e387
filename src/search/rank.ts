// BM25 within one scope. PostgreSQL's `ts_rank` knows nothing of how rare a word is.
import { type SQL, sql } from "drizzle-orm";
import { textArray } from "../db/arrays.ts";
import { type Db, rows } from "../db/database.ts";
import { countsOf } from "./counts.ts";
import { UNCOUNTED } from "./terms.ts";

const K1 = 0.6;
const B = 0.3;
/** Candidates come from the rarest terms, until their matches total about this many. */
const MATCH_BUDGET = 5000;
const MAX_TERMS = 48;
const COUNTED_ENTRIES = 5000;
const COUNTED_HOLDERS = 1000;

export interface Weighted {
  term: string;
  entries: number;
  weight: number;
  /** For a stem in another language, the term of its word. A word counts once, by its best form. */
  word?: string;
}

/** A query as one scope sees it. */
export interface QueryPlan {
  scopeId: string;
  /** How many entries the scope has. */
  total: number;
  meanLength: number;
  /** These occur there, and the rarest come first. The list is never empty. */
  terms: Weighted[];
}

export interface Counted {
  length: number;
  /** How often it holds each of the plan's terms. */
  counts: Record<string, number> | null;
}

function weightOf(holders: number, total: number): number {
  return Math.log(1 + (total - holders + 0.5) / (holders + 0.5));
}

function uncounted(terms: string[]): SQL {
  return sql`unnest(${textArray(terms.filter((term) => UNCOUNTED.test(term)))})`;
}

/** A filter for the entries whose parent is among the ids that `parents` selects. In this form it is hashed once. */
export function partOf(parents: SQL): SQL {
  return sql`(e.parent in (select unnest(array(${parents})))) is true`;
}

/**
 * As `planSearch`, but counts only the entries that pass `filter`, so that no score or order hints at the others.
 * Counting stops at a bound, which makes all common terms weigh the same. A sample of the entries puts those in
 * order, and spares the index the commonest, whose lists are the longest.
 */
export async function planFilteredSearch(
  db: Db,
  tenant: string,
  scope: string,
  terms: string[],
  filter: SQL,
): Promise<QueryPlan | undefined> {
  const bound = sql.raw(String(COUNTED_HOLDERS));
  const found = await rows<{ id: string; total: number; mean: number; term: string; entries: number }>(
    db,
    sql`with scope as materialized (select id, length from talaria.search_scopes where tenant = ${tenant} and name = ${scope}),
      wanted as materialized (
        select term, ('''' || term || '''')::tsquery as query, may_be_common from (
          select term, entries >= ${bound} as may_be_common from scope s, lateral (${countsOf(terms)}) counts
          union all select term, true from ${uncounted(terms)} as term) asked),
      sample as materialized (
        select length, ts_filter(setweight(vector, 'A', array(select term from wanted where may_be_common)), '{a}') as held
        from talaria.search_entries e where scope_id = (select id from scope) and ${filter} limit ${sql.raw(String(COUNTED_ENTRIES))}),
      seen as (select count(*)::int as total, avg(length)::float8 as mean from sample),
      counted as materialized (
        select term, sampled, case when sampled >= ${bound} then ${bound} else (
          select count(*)::int from (
            select from (select e.parent from talaria.search_entries e where e.scope_id = (select id from scope) and e.vector @@ query offset 0) e
            where ${filter} limit ${bound}) holders) end as entries
        from wanted, lateral (select count(*) as sampled from sample where may_be_common and held @@ query) holding)
      select scope.id, total, mean, term, entries from scope, seen, counted where entries > 0
      order by entries, case when entries = ${bound} then sampled end nulls first, term limit ${sql.raw(String(MAX_TERMS))}`,
  );
  const [first] = found;
  if (!first) return undefined;
  const { id, total, mean } = first;
  return {
    scopeId: id,
    total,
    meanLength: Math.max(1, mean),
    terms: found.map(({ term, entries }) => ({
      term,
      // A term that reached the bound may be in any number of entries.
      entries: entries < COUNTED_HOLDERS ? entries : Math.max(entries, total),
      weight: weightOf(entries, total),
    })),
  };
}

/** A name is as common as its bearer's messages, so a greeting that holds it is no rare find. */
export async function planSearch(
  db: Db,
  tenant: string,
  scope: string,
  terms: string[],
): Promise<QueryPlan | undefined> {
  const found = await rows<{
    id: string;
    total: number;
    length: number;
    term: string;
    entries: number;
    spoken: number;
  }>(
    db,
    sql`with s as materialized (select id, entries as total, length from talaria.search_scopes where tenant = ${tenant} and name = ${scope}),
      held as materialized (
        select term, entries from s, lateral (${countsOf([...terms, ...terms.map((term) => `@${term}`)])}) counts
        union all
        select term, entries from s, ${uncounted(terms)} as term, lateral (
          select count(*)::int as entries from (
            select from (select from talaria.search_entries e where e.scope_id = s.id and e.vector @@ ('''' || term || '''')::tsquery offset 0) e
            limit ${sql.raw(String(COUNTED_ENTRIES))}) holders) counts
        where entries > 0)
      select s.*, term, entries, coalesce((select entries from held name where name.term = '@' || held.term limit 1), 0) as spoken
      from s, held where term not like '@%' order by entries, term limit ${sql.raw(String(MAX_TERMS))}`,
  );
  const [first] = found;
  if (!first) return undefined;
  return {
    scopeId: first.id,
    total: first.total,
    meanLength: Math.max(1, first.length / Math.max(1, first.total)),
    terms: found.map(({ term, entries, spoken, total }) => {
      const common = Math.min(total, entries + spoken);
      return { term, entries, weight: weightOf(common, total) };
    }),
  };
}

/** Marks the plan's stems, which `possibleStems` gave. A stem is no rarer a find than its word as it is written. */
export function withStems(plan: QueryPlan | undefined, stems: Map<string, string>): QueryPlan | undefined {
  const terms = plan?.terms.map((found) => {
    const word = stems.get(found.term);
    const written = plan.terms.find(({ term }) => term === word) ?? found;
    return { ...found, word, weight: Math.min(found.weight, written.weight) };
  });
  return plan && terms && { ...plan, terms };
}

/** Cast and never parsed, so a term cannot act as an operator. */
export function holdsAny(terms: string[]): SQL {
  return sql`e.vector @@ ${terms.map((term) => `'${term}'`).join("|")}::tsquery`;
}

export function rarest({ terms }: QueryPlan): Weighted[] {
  let matches = 0;
  return terms.filter(({ entries }, index) => {
    matches += entries;
    return index === 0 || matches <= MATCH_BUDGET;
  });
}

/** The best entries that hold one of `among`, each word counted once. `boost` and `filter` may refer to the entry as `e`. */
export function candidates(
  plan: QueryPlan,
  among: Weighted[],
  limit: number,
  boost: SQL = sql`1`,
  filter: SQL = sql`true`,
): SQL {
  const forms = new Map<string, Weighted[]>();
  for (const form of plan.terms)
    forms.set(form.word ?? form.term, [...(forms.get(form.word ?? form.term) ?? []), form]);
  const held = [...forms.values()].map((same) => {
    const weight = Math.max(...same.map(({ weight }) => weight));
    return sql`case when ${holdsAny(same.map(({ term }) => term))} then ${weight}::float8 else 0 end`;
  });
  return sql`select e.id from talaria.search_entries e
    where e.scope_id = ${plan.scopeId}::uuid and ${holdsAny(among.map(({ term }) => term))} and ${filter}
    order by (${sql.join(held, sql` + `)}) * ${boost}
      / (${1 + K1 * (1 - B)}::float8 + ${(K1 * B) / plan.meanLength}::float8 * e.length) desc, e.at desc
    limit ${limit}`;
}

/** The columns of `Counted`, for the entry `e`. */
export function countedColumns({ terms }: Pick<QueryPlan, "terms">): SQL {
  return sql`e.length, (select json_object_agg(lexeme, cardinality(positions))
    from unnest(ts_filter(setweight(e.vector, 'A', ${textArray(terms.map(({ term }) => term))}), '{a}'))) as counts`;
}

/** One score for each of the plan's words. */
export function termScores({ terms, meanLength }: QueryPlan, { length, counts }: Counted): number[] {
  const damping = K1 * (1 - B + (B * length) / meanLength);
  const scores = new Map<string, number>();
  for (const { term, weight, word = term } of terms) {
    const count = counts && Object.hasOwn(counts, term) ? (counts[term] ?? 0) : 0;
    scores.set(word, Math.max(scores.get(word) ?? 0, (weight * count * (K1 + 1)) / (count + damping)));
  }
  return [...scores.values()];
}
