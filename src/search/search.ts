// Searches one scope by words and, where the agent has the models, by meaning.
import { type SQL, sql } from "drizzle-orm";
import { type Db, rows } from "../db/database.ts";
import type { Spender } from "../kernel/tenants/metering.ts";
import { sum } from "../text/numbers.ts";
import { fuse, meaningOf } from "./meaning.ts";
import {
  type Counted,
  candidates,
  countedColumns,
  partOf,
  planFilteredSearch,
  planSearch,
  type QueryPlan,
  rarest,
  termScores,
  type Weighted,
  withStems,
} from "./rank.ts";
import { COMMON_WORDS } from "./stop-words.ts";
import { keyTerms, possibleStems, queryTerms } from "./terms.ts";
import type { Found, ScopeSearch, Scored, SearchResult } from "./types.ts";
import { nearest } from "./vectors.ts";

const CANDIDATES = 50;
/** Each may be counted in the index. */
const MAX_TERMS = 48;
/** A match by words that scores less than this share of the best one is left out. */
const WEAK_SHARE = 0.2;

export async function searchScope<Item extends Found>(
  given: Spender,
  { scope, query, limit, parents, wordsOnly, load, context = ({ text }) => text, signal }: ScopeSearch<Item>,
): Promise<SearchResult<Item & Scored>> {
  const spender = wordsOnly
    ? { ...given, agent: { ...given.agent, embeddings: undefined, reranker: undefined } }
    : given;
  const { db, name } = spender.tenant;
  const filter = parents && partOf(parents);
  // In this form the vectors' index can seek each parent, so the wide rows and those of others are never read.
  const within = parents && sql`e.parent = any (array(${parents}))`;
  const meaning = meaningOf(spender, query, signal);
  const wanted = Math.max(limit, spender.agent.reranker?.candidates ?? 0);
  const [{ words, coverage }, near] = await Promise.all([
    byWords(db, name, scope, query, wanted, filter),
    meaning
      .vector()
      .then(async (vector) => vector && { ...vector, found: await nearest(db, name, scope, vector, within) }),
  ]);
  const scores = near?.found.size ? fuse(words, near.found, near.minSimilarity, coverage) : words;
  const ids = [...scores.keys()].slice(0, wanted);
  const items = ids.length ? await load(ids) : [];
  const ranked = items
    .map((item) => ({ ...item, score: scores.get(item.id) ?? 0 }))
    .sort((a, b) => ids.indexOf(a.id) - ids.indexOf(b.id));
  return { hits: await meaning.rerank(ranked, limit, context), notice: meaning.notice() };
}

/** BM25 scores, best first, and the largest share of the query's key terms that one match holds. */
async function byWords(
  db: Db,
  tenant: string,
  scope: string,
  query: string,
  wanted: number,
  filter: SQL | undefined,
): Promise<{ words: Map<string, number>; coverage: number }> {
  const key = keyTerms(query);
  const stems = possibleStems(query);
  const terms = [...new Set([...key, ...queryTerms(query)])].slice(0, MAX_TERMS).concat([...stems.keys()]);
  const counted = await (filter
    ? planFilteredSearch(db, tenant, scope, terms, filter)
    : planSearch(db, tenant, scope, terms));
  const plan = withStems(counted, stems);
  if (!plan) return { words: new Map(), coverage: 0 };
  const telling = {
    ...plan,
    terms: plan.terms.filter(({ term }) => key.length === 0 || key.includes(term) || stems.has(term)),
  };
  if (telling.terms.length === 0) return { words: new Map(), coverage: 0 };
  const found = await rows<Counted & { id: string }>(
    db,
    sql`select e.id, ${countedColumns(plan)} from (${candidates(plan, rarest(telling), Math.max(CANDIDATES, wanted), sql`1`, filter)}) best,
      lateral (select * from talaria.search_entries where id = best.id limit 1) e`,
  );
  const scored = found
    .map((entry) => ({ id: entry.id, score: sum(termScores(plan, entry)), held: heldBy(telling, entry) }))
    .filter(({ held }) => !isWeak(held, key, plan))
    .sort((a, b) => b.score - a.score);
  const strong = scored.filter(({ score }) => score >= WEAK_SHARE * (scored[0]?.score ?? 0));
  return {
    words: new Map(strong.map(({ id, score }) => [id, score])),
    coverage: Math.min(1, Math.max(0, ...strong.map(({ held }) => held.length)) / (key.length || 1)),
  };
}

/** One form of each word that the entry holds. */
function heldBy({ terms }: QueryPlan, { counts }: Counted): Weighted[] {
  const held = terms.filter(({ term }) => counts && Object.hasOwn(counts, term));
  return [...new Map(held.map((form) => [form.word ?? form.term, form])).values()];
}

const COMMON = new Set(keyTerms(COMMON_WORDS));

/** Everyday words say nothing of a question's subject. Nor, in a long question, does one that most entries have. */
function isWeak(held: Weighted[], asked: string[], { total }: QueryPlan): boolean {
  const isCommon = (term: string): boolean => COMMON.has(term);
  const telling = asked.every(isCommon) ? held : held.filter(({ term, word = term }) => !isCommon(word));
  const [only] = telling;
  return !only || (held.length === 1 && asked.length >= 4 && only.entries > Math.max(2, total / 5));
}
