// Orders the messages that a search has loaded. An answer rarely repeats the question's words, so its neighbours and
// its conversation count too. docs/figures.md says how the weights were chosen.

import { type Counted, type QueryPlan, termScores } from "../../sdk/search.ts";
import { sum } from "../../sdk/text.ts";

/** How much of a term's score a message takes from the one at each offset. Those further off give the subject. */
const SHARES: Record<number, number> = { 0: 1, [-1]: 0.9, 1: 0.5, [-2]: 0.3, 2: 0.3 };
const NEIGHBOURS = Array.from({ length: 21 }, (_, n) => ({ offset: n - 10, share: SHARES[n - 10] ?? 0.2 }));
/** What the nearest message by meaning is worth, beside 1 for the best by words. */
const MEANING_WEIGHT = 0.3;
/** Each sign runs from 0 to 1, and multiplies a score by up to e to this power. */
const SIGNS = { ownWords: 0.8, conversation: 0.7, answersMatch: 0.65, asks: -0.27 };
/** BM25's k1, for the number of a conversation's messages that hold a word. */
const SATURATION = 1.2;
const FUSION_OFFSET = 5;

export interface Line {
  id: string;
  sourceId: string | null;
  sessionKey: string;
  speaker: string | null;
  fromBot: boolean;
  /** Milliseconds since the epoch. */
  at: number;
  text: string;
}

export interface MessageHit extends Line {
  score: number;
  previous?: Line;
  next?: Line;
}

export type Loaded = Line & Counted & { seq: number; boost: number; allowed: boolean };

interface ScoredLine {
  line: Loaded;
  /** One for each word of the query. */
  scores: number[];
  like: number;
}

/** Scores each conversation from 0 to 1, as if its loaded messages were one document among the others. */
function conversationScores(lines: ScoredLine[]): Map<string, number> {
  const holders = new Map<string, number[]>();
  for (const { line, scores } of lines) {
    const known = holders.get(line.sessionKey);
    holders.set(
      line.sessionKey,
      scores.map((score, word) => (known?.[word] ?? 0) + Number(score > 0)),
    );
  }
  const weights = (lines[0]?.scores ?? []).map((_, word) => {
    const found = [...holders.values()].filter((counts) => counts[word]).length;
    return Math.log(1 + (holders.size - found + 0.5) / (found + 0.5));
  });
  const scoreOf = (counts: number[]): number =>
    sum(counts.map((count, word) => ((weights[word] ?? 0) * count) / (count + SATURATION)));
  const best = Math.max(0, ...[...holders.values()].map(scoreOf)) || 1;
  return new Map([...holders].map(([key, counts]) => [key, scoreOf(counts) / best]));
}

/** With `nearby`, a message can be a hit through its neighbours alone. */
export function rank(
  plan: QueryPlan | undefined,
  likeness: Map<string, number>,
  loaded: Loaded[],
  nearby: boolean,
): MessageHit[] {
  const lines = loaded.map((line) => ({
    line,
    scores: plan ? termScores(plan, line) : [],
    like: likeness.get(line.id) ?? 0,
  }));
  const places = new Map(lines.map((one) => [`${one.line.seq} ${one.line.sessionKey}`, one]));
  const near = lines
    .filter(({ line: { id, allowed, counts } }) => allowed && (nearby || counts || likeness.has(id)))
    .map(({ line, scores }) => {
      const at = (offset: number): ScoredLine | undefined =>
        places.get(`${line.seq + offset} ${line.sessionKey}`);
      const around = NEIGHBOURS.map(({ offset, share }) => ({ other: at(offset), share })).filter(
        ({ other }) => other,
      );
      const best = (of: (other: ScoredLine) => number | undefined): number =>
        Math.max(...around.map(({ other, share }) => share * ((other && of(other)) ?? 0)));
      const words = sum(scores.map((_, word) => best((other) => other.scores[word])));
      return { line, words, own: sum(scores), like: best(({ like }) => like), previous: at(-1), next: at(1) };
    });

  const most = Math.max(0, ...near.map(({ words }) => words)) || 1;
  const conversations = conversationScores(lines);
  const hits = near.map(({ line, words, own, like, previous, next }) => {
    const asked = previous && /[?？]/.test(previous.line.text) ? sum(previous.scores) : 0;
    const signs =
      (SIGNS.ownWords * own + SIGNS.answersMatch * asked) / most +
      SIGNS.conversation * (conversations.get(line.sessionKey) ?? 0) +
      SIGNS.asks * Number(/[?？]$/.test(line.text.trimEnd()));
    return { ...line, like, words: words * Math.exp(signs), previous: previous?.line, next: next?.line };
  });
  const bestByWords = Math.max(0, ...hits.map(({ words }) => words)) || 1;
  return hits
    .map((hit) => ({ ...hit, score: (hit.words + MEANING_WEIGHT * bestByWords * hit.like) * hit.boost }))
    .filter(({ score }) => score > 0)
    .sort((a, b) => b.score - a.score || b.at - a.at || a.seq - b.seq);
}

/** Merges the hits of several phrasings by their places, since their scores are on different scales. */
export function merged(lists: MessageHit[][]): MessageHit[] {
  if (lists.length < 2) return lists[0] ?? [];
  const hits = new Map<string, MessageHit>();
  for (const list of lists)
    for (const [place, hit] of list.entries())
      hits.set(hit.id, { ...hit, score: (hits.get(hit.id)?.score ?? 0) + 1 / (place + FUSION_OFFSET) });
  return [...hits.values()].sort((a, b) => b.score - a.score || b.at - a.at);
}
