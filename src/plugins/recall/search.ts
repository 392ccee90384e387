// Searches what was said in one audience.

import { and, type SQL, sql } from "drizzle-orm";
import type { Tenant } from "../../sdk/index.ts";
import {
  candidates,
  countedColumns,
  holdsAny,
  keyTerms,
  type Meaning,
  type QueryPlan,
  rarest,
  speakerTerms,
  type Weighted,
} from "../../sdk/search.ts";
import { readable, rows, timestamp, uuidArray } from "../../sdk/tables.ts";
import { DAY_MS, head } from "../../sdk/text.ts";
import { type DateRange, periodsIn } from "./dates.ts";
import { catchUp, SEARCHABLE, spoken } from "./indexer.ts";
import { type Loaded, type MessageHit, merged, rank } from "./rank.ts";

const CANDIDATES = 50;
const MAX_PHRASINGS = 4;
const NEAREST = 200;
/** How much more a message counts if the query names its speaker, its day or month, or a time in the week before it. */
const BOOSTS = { speaker: 2.7, period: 9, weekAfter: 4 };
/** Candidates are picked less keenly, since a message by someone else may lead to its neighbour. */
const CANDIDATE_BOOSTS = { speaker: 2, period: 3, weekAfter: 2 };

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

/** A query may give several phrasings, with ` | ` between them. Each is searched by itself. */
export async function searchMessages(
  tenant: Tenant,
  search: Search,
  meaning: Meaning,
): Promise<MessageHit[]> {
  await catchUp(tenant, search.audience);
  const given = [...new Set(search.query.split(" | "))];
  const phrasings = [...given.splice(0, MAX_PHRASINGS - 1), given.join(" ")].filter((one) => one.trim());
  const lists = await Promise.all(
    phrasings.map((query) => searchPhrasing(tenant, { ...search, query }, meaning)),
  );
  return meaning.rerank(
    merged(lists),
    search.limit,
    spoken,
    ({ previous }, other) => previous?.id === other.id,
  );
}

async function searchPhrasing(tenant: Tenant, search: Search, meaning: Meaning): Promise<MessageHit[]> {
  const { db, now } = tenant;
  const { audience, query, limit, speaker, after, before, except = [] } = search;
  const periods = periodsIn(head(query, 4000), now(), tenant.timezone);
  const [boost, mildBoost] = [boostFor(query, periods, BOOSTS), boostFor(query, periods, CANDIDATE_BOOSTS)];
  const narrowed = and(
    speaker ? saidBy(speaker) : undefined,
    after && sql`e.at >= ${timestamp(after)}`,
    before && sql`e.at < ${timestamp(before)}`,
  );
  const [plan, likeness] = await Promise.all([
    tenant.search.index.plan(audience, query),
    likenessIn(tenant, search, meaning, narrowed),
  ]);
  if (!plan && likeness.size === 0) return [];
  const wanted = Math.max(CANDIDATES, limit);
  const byMeaning = sql`select unnest(${uuidArray([...likeness.keys()].slice(0, wanted))}) as id`;
  const best = plan
    ? sql`(${candidates(plan, startingTerms(plan, !!narrowed, except), wanted, mildBoost, narrowed)}) union all ${byMeaning}`
    : byMeaning;
  const loaded = await rows<Loaded>(
    db,
    sql`with near as (
        select distinct hit.conversation_id, hit.seq + step as seq
        from (${best}) best,
          lateral (select conversation_id, seq from ${readable.messages} r where id = best.id limit 1) hit, generate_series(-2, 2) as step)
      select m.id, m.source_id as "sourceId", c.session_key as "sessionKey", m.seq, coalesce(m.speaker, m.person) as speaker,
        m.kind = 'reply' as "fromBot", round(extract(epoch from m.created_at) * 1000)::float8 as at, m.text,
        ${countedColumns(plan ?? { terms: [] })}, ${boost} as boost, ${narrowed ?? sql`true`} as allowed
      from near,
        lateral (select * from ${readable.messages} r where conversation_id = near.conversation_id and seq = near.seq limit 1) m,
        lateral (select * from ${readable.conversations} r where id = near.conversation_id limit 1) c,
        lateral (select * from talaria.search_entries where id = m.id limit 1) e
      where c.tenant = ${tenant.name} and c.audience = ${audience} and m.kind in ${SEARCHABLE} and m.id <> all (${uuidArray(except)})`,
  );
  return rank(plan, likeness, loaded, keyTerms(query).length > 1);
}

/** The rarest terms may be in nothing that a filter lets through, or only in the question itself. */
function startingTerms(plan: QueryPlan, isNarrowed: boolean, except: string[]): Weighted[] {
  if (isNarrowed) return plan.terms;
  const others = plan.terms.filter(({ entries }) => entries > except.length);
  return [...new Set([...rarest({ ...plan, terms: others }), ...rarest(plan)])];
}

/** The messages that match by meaning, nearest first, each with a score from 0 to 1. */
async function likenessIn(
  { search }: Tenant,
  { audience, except = [] }: Search,
  meaning: Meaning,
  narrowed: SQL | undefined,
): Promise<Map<string, number>> {
  const query = await meaning.vector();
  if (!query) return new Map();
  // The filter is written for an entry, and here `e` is its vector.
  const filter =
    narrowed &&
    sql`exists (select from (select e.id as wanted) v, talaria.search_entries e where e.id = v.wanted and ${narrowed})`;
  const found = [...(await search.index.nearest(audience, query, filter))].filter(
    ([id, similarity]) => similarity >= query.minSimilarity && !except.includes(id),
  );
  // Some models find everything fairly similar, so the scale starts at the last of the nearest.
  const floor = found[NEAREST]?.[1] ?? query.minSimilarity;
  const range = (found[0]?.[1] ?? 1) - floor;
  return new Map(
    found.slice(0, NEAREST).map(([id, similarity]) => [id, range ? (similarity - floor) / range : 1]),
  );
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

function boostFor(query: string, periods: DateRange[], by: typeof BOOSTS): SQL {
  const within = (extraMs: number): SQL => {
    const ranges = periods.map(
      ({ from, to }) => `[${new Date(from).toISOString()},${new Date(to + extraMs).toISOString()})`,
    );
    return sql`e.at <@ ${`{${ranges.join()}}`}::text::tstzmultirange`;
  };
  const names = speakerTerms(query);
  const named = names.length
    ? sql`case when ${holdsAny(names)} then ${by.speaker}::float8 else 1 end`
    : sql`1`;
  if (periods.length === 0) return named;
  return sql`${named} * case when ${within(0)} then ${by.period}::int when ${within(7 * DAY_MS)} then ${by.weekAfter}::int else 1 end`;
}
