// Searches what was said in one audience. An answer rarely repeats the question's words, so neighbours count.

import { and, type SQL, sql } from "drizzle-orm";
import { uuidArray } from "../../db/arrays.ts";
import { rows, timestamp } from "../../db/database.ts";
import { readable } from "../../kernel/index.ts";
import type { Tenant } from "../../sdk/plugin.ts";
import { speakerTerms } from "../../search/entries.ts";
import {
  type Counted,
  candidates,
  countedColumns,
  holdsAny,
  type Plan,
  planSearch,
  rarest,
  sum,
  termScores,
} from "../../search/rank.ts";
import { keyTerms, queryTerms } from "../../search/terms.ts";
import { head } from "../../text/clean.ts";
import { DAY_MS } from "../../text/time.ts";
import { type Period, periodsIn } from "./dates.ts";
import { catchUp, SEARCHABLE } from "./indexer.ts";

const CANDIDATES = 50;
/** How much of a term's score a message takes from the one at each offset. Those further off give the subject. */
const SHARES: Record<number, number> = { 0: 1, [-1]: 0.9, 1: 0.5, [-2]: 0.3, 2: 0.3 };
const NEIGHBOURS = Array.from({ length: 21 }, (_, n) => ({ offset: n - 10, share: SHARES[n - 10] ?? 0.2 }));

export interface Search {
  audience: string;
  query: string;
  limit: number;
  speaker?: string;
  after?: Date;
  before?: Date;
  /** Messages to leave out, such as the one that asked for the search. */
  except?: string[];
}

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

export interface Hit extends Line {
  score: number;
  previous?: Line;
  next?: Line;
}

type Loaded = Line & Counted & { seq: number; boost: number; allowed: boolean };

export async function searchMessages(tenant: Tenant, search: Search): Promise<Hit[]> {
  const { db, now } = tenant;
  const { audience, query, limit, speaker, after, before, except = [] } = search;
  await catchUp(tenant, audience);
  const plan = await planSearch(db, tenant.name, audience, queryTerms(query));
  if (!plan) return [];
  const boost = boostFor(query, periodsIn(head(query, 4000), now(), tenant.timezone));
  const narrowed = and(
    speaker ? saidBy(speaker) : undefined,
    after && sql`e.at >= ${timestamp(after)}`,
    before && sql`e.at < ${timestamp(before)}`,
  );
  const filter = narrowed ?? sql`true`;
  // The rarest terms may be in nothing that the filter lets through, or only in the question itself.
  const others = plan.terms.filter(({ entries }) => entries > except.length);
  const among = narrowed ? plan.terms : rarest({ ...plan, terms: others.length ? others : plan.terms });
  const loaded = await rows<Loaded>(
    db,
    sql`with near as (
        select distinct hit.conversation_id, hit.seq + step as seq
        from (${candidates(plan, [...new Set([...among, ...rarest(plan)])], Math.max(CANDIDATES, limit), boost, filter)}) best,
          lateral (select conversation_id, seq from ${readable.messages} r where id = best.id limit 1) hit, generate_series(-2, 2) as step)
      select m.id, m.source_id as "sourceId", c.session_key as "sessionKey", m.seq, coalesce(m.speaker, m.person) as speaker,
        m.kind = 'reply' as "fromBot", round(extract(epoch from m.created_at) * 1000)::float8 as at, m.text,
        ${countedColumns(plan)}, ${boost} as boost, ${filter} as allowed
      from near,
        lateral (select * from ${readable.messages} r where conversation_id = near.conversation_id and seq = near.seq limit 1) m,
        lateral (select * from ${readable.conversations} r where id = near.conversation_id limit 1) c,
        lateral (select * from talaria.search_entries where id = m.id limit 1) e
      where c.tenant = ${tenant.name} and c.audience = ${audience} and m.kind in ${SEARCHABLE} and m.id <> all (${uuidArray(except)})`,
  );
  return rank(plan, loaded, keyTerms(query).length > 1).slice(0, limit);
}

/** A name or a part of it, or else a platform's user id. */
function saidBy(speaker: string): SQL {
  return sql`(select strpos(lower(normalize(coalesce(said.speaker, said.person, 'assistant'), nfkc)), lower(${speaker})) > 0
      or said.person = ${speaker} or substr(said.person, strpos(said.person, ':') + 1) = ${speaker}
      or e.vector @@ ${
        speakerTerms(speaker)
          .map((term) => `'${term}'`)
          .join("&") || "'@'"
      }::tsquery
    from ${readable.messages} said where said.id = e.id)`;
}

function boostFor(query: string, periods: Period[]): SQL {
  const within = (extraMs: number): SQL => {
    const ranges = periods.map(
      ({ from, to }) => `[${new Date(from).toISOString()},${new Date(to + extraMs).toISOString()})`,
    );
    return sql`e.at <@ ${`{${ranges.join()}}`}::text::tstzmultirange`;
  };
  const names = speakerTerms(query);
  const named = names.length ? sql`case when ${holdsAny(names)} then 2 else 1 end` : sql`1`;
  if (periods.length === 0) return named;
  return sql`${named} * case when ${within(0)} then 3 when ${within(7 * DAY_MS)} then 2 else 1 end`;
}

/** With `nearby`, a message can be a hit through its neighbours alone. */
function rank(plan: Plan, loaded: Loaded[], nearby: boolean): Hit[] {
  const places = new Map(
    loaded.map((line) => [`${line.seq} ${line.sessionKey}`, { line, scores: termScores(plan, line) }]),
  );
  return loaded
    .filter(({ allowed, counts }) => allowed && (nearby || counts))
    .map((line) => {
      const at = (offset: number): { line: Line; scores: number[] } | undefined =>
        places.get(`${line.seq + offset} ${line.sessionKey}`);
      const around = NEIGHBOURS.map(({ offset, share }) => ({ scores: at(offset)?.scores, share })).filter(
        ({ scores }) => scores,
      );
      const best = plan.terms.map((_, term) =>
        Math.max(...around.map(({ scores, share }) => share * (scores?.[term] ?? 0))),
      );
      return { ...line, score: sum(best) * line.boost, previous: at(-1)?.line, next: at(1)?.line };
    })
    .filter(({ score }) => score > 0)
    .sort((a, b) => b.score - a.score || b.at - a.at || a.seq - b.seq);
}
