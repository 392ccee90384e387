// `tenant.search`: an agent's `embeddings` and `reranker`, and the tenant's index.

import type { SQL } from "drizzle-orm";
import type { Agent, Payer } from "../sdk/agent.ts";
import type { QueryPlan } from "./rank.ts";

export interface Search {
  /** Describes the agent's `embeddings`, if it has them. */
  embeddings(agent: Agent): Embeddings | undefined;
  /** Returns the sentence, for a search tool's description, that says how this agent's searches match. */
  matchingNote(agent: Agent): string;
  /** Starts one search's use of the models. With `seconds`, it waits no longer than that for the query's vector. */
  meaning(payer: Payer, query: string, options?: { signal?: AbortSignal; seconds?: number }): Meaning;
  /** Embeds texts for a table of your own, which `nearestRows` searches. It is slow, so call it in a job. */
  embed(payer: Payer, texts: string[], signal: AbortSignal): Promise<StoredVector[]>;
  /**
   * Turns what was typed into a page's search box into a condition on rows of your own. A row matches if it has most
   * of the words, in its text or in the name of its chat or person. A blank query gives nothing.
   *
   * @example
   * const match = await tenant.search.filter(visit.query.q, { text: sql`title`, key: sql`audience` });
   */
  filter(query: string | undefined, columns: FilteredColumns): Promise<Filter | undefined>;
  /** The tenant's index of text. Only a plug-in with `migrations` may use it. */
  index: SearchIndex;
}

/** It holds terms and vectors, and the plug-in keeps the text. Remove an entry in the transaction that erases its text. */
export interface SearchIndex {
  /** Makes texts searchable by their words at once. List an `embeddingJob` to have them found by meaning too. */
  add(entries: Searchable[]): Promise<void>;
  remove(ids: string[]): Promise<void>;
  /** `add` and `remove` take this lock until the transaction ends. Take it first if you lock your own rows before them. */
  lock(): Promise<void>;
  /**
   * Searches one scope by words and, where the agent has the models, by meaning.
   *
   * @example
   * const { hits } = await turn.tenant.search.index.find(turn, {
   *   scope: "tickets", query, limit: 5, signal: turn.signal,
   *   load: (ids) => turn.query(sql`select id, text from tickets where id = any (${uuidArray(ids)})`),
   * });
   */
  find<Item extends Found>(payer: Payer, search: ScopeSearch<Item>): Promise<SearchResult<Item & Scored>>;
  /** Returns those of many queries whose words some entry holds. Call it when you need no hits, as it is far cheaper. */
  covered(coverage: Coverage): Promise<Set<string>>;
  /** Weighs a query's terms in a scope, for a ranking of your own. Returns nothing if the scope has none of them. */
  plan(scope: string, query: string): Promise<QueryPlan | undefined>;
  /** Returns the similarity of a scope's nearest entries, nearest first. `filter` may use `e.id` and `e.parent`. */
  nearest(scope: string, query: QueryVector, filter?: SQL): Promise<Map<string, number>>;
}

export interface Embeddings {
  /** Changes with any setting that makes vectors incomparable. Store it beside each vector. */
  model: string;
  /** How many texts one call takes. */
  batchSize: number;
}

/** Both are empty for a text that the service will not take. */
export interface StoredVector {
  /** One bit for each dimension, for a `varbit` column. */
  signs: string;
  /** One byte for each dimension, in base64, for a `bytea` column. */
  packed: string;
}

export interface QueryVector {
  model: string;
  vector: number[];
  minSimilarity: number;
}

export interface Scored {
  score: number;
}

/** One search's use of the models. The query is embedded once, however many places are searched. */
export interface Meaning {
  /** Returns nothing without `embeddings`, or if the service fails. */
  vector(): Promise<QueryVector | undefined>;
  /**
   * Reorders the best of `ranked` and drops its weak ones. Without a working reranker it changes nothing.
   * A hit that `follows` another takes on most of that one's relevance, as an answer does its question's.
   */
  rerank<Hit extends Scored>(
    ranked: Hit[],
    limit: number,
    textOf: (hit: Hit) => string,
    follows?: (hit: Hit, other: Hit) => boolean,
  ): Promise<Hit[]>;
  /** Returns a sentence for the model or the operator, if a service has failed. */
  notice(): string | undefined;
}

export interface Searchable {
  /** A UUID. */
  id: string;
  /** Names what one search covers. Start it with the plug-in's name. */
  scope: string;
  text: string;
  /** The UUID of what it is a part of, such as a document. A search can be kept to some parents. */
  parent?: string;
  speaker?: string | null;
  at?: string;
}

export interface Found {
  id: string;
  /** The reranker reads this, unless `context` gives more. */
  text: string;
}

export interface ScopeSearch<Item extends Found> {
  scope: string;
  query: string;
  limit: number;
  /** Selects the ids of the parents whose entries may be seen. The others affect no result, score or order. */
  parents?: SQL;
  /** It calls no model, so it costs nothing and may run in a transaction. */
  wordsOnly?: boolean;
  /** Loads the items with these ids, in any order. One that is left out is no hit. */
  load(ids: string[]): Promise<Item[]>;
  /** Returns the text with its title and headings, for the reranker. */
  context?(item: Item): string;
  signal: AbortSignal;
}

export interface Coverage {
  scope: string;
  queries: string[];
  /** One entry must hold at least this share of a query's words. */
  share: number;
  /** Selects the ids of the parents whose entries count. */
  parents: SQL;
}

export interface SearchResult<Hit> {
  /** The best come first. Weak matches are left out, so there may be none. */
  hits: Hit[];
  /** Says that the search went without `embeddings` or `reranker`, because the service failed. */
  notice?: string;
}

export interface FilteredColumns {
  text: SQL;
  /** An array of what `termsOf` made of the text, if you store one. */
  terms?: SQL;
  /** The session key, audience or person that the row belongs to. */
  key: SQL;
}

export interface Filter {
  where: SQL;
  /** Counts the words that a row has. */
  score: SQL;
  /** Give them to `snippet`. */
  words: Word[];
}

/** A word of a query, or a pair of characters where the script has no spaces. */
export interface Word {
  /** It is kept as typed for what has no index: names, ids and the newest messages. */
  text: string;
  /** These terms of the index stand for it. */
  terms: string[];
  /** A word that may be a person's id keeps its case here. */
  id?: string;
}
