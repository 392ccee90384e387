// What a search asks of the agent's `embeddings` and `reranker`. A failure of either only makes it plainer.
import { meteredCall, type Spender } from "../kernel/tenants/metering.ts";
import { embed, rerank } from "../models/services.ts";
import { head, isBlank, messageOf } from "../text/clean.ts";
import { prompt } from "../text/prompts.ts";
import type { Meaning, QueryVector, Scored } from "./types.ts";
import { modelKey } from "./vectors.ts";

const MAX_QUERY_CHARS = 1000;
const MAX_RERANKED_CHARS = 2400;
/** The share of a fused score that comes from words. */
const WORDS_SHARE = 0.5;
/** The share of the final score that comes from the reranker. The rest keeps what it cannot see, such as dates. */
const RERANKER_SHARE = 0.7;
const FOLLOWER_SHARE = 0.8;

/** Stands in for `search.meaning` where no model should be called. */
export const BY_WORDS_ONLY: Meaning = {
  vector: async () => undefined,
  rerank: async (ranked, limit) => ranked.slice(0, limit),
  notice: () => undefined,
};

export function meaningOf(
  spender: Spender,
  text: string,
  signal: AbortSignal,
  seconds: number = Number.POSITIVE_INFINITY,
): Meaning {
  const { embeddings, reranker, id } = spender.agent;
  const query = head(text, MAX_QUERY_CHARS);
  const failed = new Set<"embeddings" | "reranker">();
  const fallBack =
    (service: "embeddings" | "reranker") =>
    (error: unknown): undefined => {
      signal.throwIfAborted();
      failed.add(service);
      spender.tenant.log.warn({ agent: id }, `A search went without its ${service}: ${messageOf(error)}`);
    };
  const embedQuery = async (): Promise<QueryVector | undefined> => {
    if (!embeddings || isBlank(query)) return undefined;
    const vectors = await meteredCall(spender, "embedding", embeddings, signal, () =>
      embed(
        { ...embeddings, timeout: Math.min(embeddings.timeout, seconds) },
        [embeddings.query_prefix + query],
        signal,
      ),
    ).catch(fallBack("embeddings"));
    const vector = vectors?.[0];
    return vector && { vector, model: modelKey(embeddings), minSimilarity: embeddings.min_similarity };
  };
  let embedded: Promise<QueryVector | undefined> | undefined;
  return {
    vector: () => (embedded ??= embedQuery()),
    async rerank(ranked, limit, textOf, follows = () => false) {
      if (!reranker || ranked.length === 0 || failed.has("reranker")) return ranked.slice(0, limit);
      const best = ranked.slice(0, Math.max(limit, reranker.candidates));
      const documents = best.map((hit) => head(textOf(hit), MAX_RERANKED_CHARS));
      const scores = await meteredCall(spender, "rerank", reranker, signal, () =>
        rerank(reranker, query, documents, signal),
      ).catch(fallBack("reranker"));
      return (scores ? blend(best, scores, reranker.min_score, follows) : best).slice(0, limit);
    },
    notice: () => [...failed].map((service) => prompt(`search/no-${service}`)).join("\n") || undefined,
  };
}

/** Maps the lowest of `values` to 0 and the highest to 1, since each model has a range of its own. */
function stretched(values: number[]): number[] {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  return values.map((value) => (high > low ? (value - low) / (high - low) : 1));
}

function blend<Hit extends Scored>(
  hits: Hit[],
  relevance: number[],
  minScore: number,
  follows: (hit: Hit, other: Hit) => boolean,
): Hit[] {
  const logits = stretched(relevance.map((score) => Math.log((score + 1e-6) / (1 - score + 1e-6))));
  const earlier = stretched(hits.map(({ score }) => score));
  return hits
    .flatMap((hit, index) => {
      const before = hits.findIndex((other) => follows(hit, other));
      const withInherited = (values: number[]): number =>
        Math.max(values[index] ?? 0, FOLLOWER_SHARE * (values[before] ?? 0));
      const score = RERANKER_SHARE * withInherited(logits) + (1 - RERANKER_SHARE) * (earlier[index] ?? 0);
      return withInherited(relevance) >= minScore ? [{ ...hit, score }] : [];
    })
    .sort((a, b) => b.score - a.score);
}

/**
 * One score from 0 to 1 for each id that matches by words or by meaning, best first. `coverage` is the share of
 * the query's words that the scope has at all, so words count for little in a question in another language.
 */
export function fuse(
  words: Map<string, number>,
  similarities: Map<string, number>,
  minSimilarity: number,
  coverage: number = 1,
): Map<string, number> {
  const bestByWords = Math.max(...words.values());
  const nearest = Math.max(...similarities.values());
  const floor = Math.min(minSimilarity, ...similarities.values());
  const share = WORDS_SHARE * coverage;
  const similar = [...similarities].filter(([, value]) => value >= minSimilarity).map(([id]) => id);
  const scores = [...new Set([...words.keys(), ...similar])].map((id): [string, number] => {
    const byWords = words.has(id) ? (words.get(id) ?? 0) / bestByWords : 0;
    const byMeaning = similar.length ? ((similarities.get(id) ?? floor) - floor) / (nearest - floor || 1) : 0;
    return [id, share * byWords + (1 - share) * byMeaning];
  });
  return new Map(scores.sort((a, b) => b[1] - a[1]));
}

/** The sentence of a search tool's description that says how it matches. */
export function matchingNote(agent: Spender["agent"]): string {
  return prompt(agent.embeddings ? "search/by-meaning" : "search/by-words");
}
