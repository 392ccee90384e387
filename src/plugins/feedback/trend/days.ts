// Counts each local day. An hourly job stores the counts, and the page adds what has happened since.

import { and, eq, gte, lt, sql } from "drizzle-orm";
import type { Job, Tenant } from "../../../sdk/index.ts";
import { plannedRows, readable, rows, SETTLED, timestamp } from "../../../sdk/tables.ts";
import { DAY_MS, fromWallClock, localDay } from "../../../sdk/text.ts";
import { type DayCounts, trendDays } from "./tables.ts";

const WEEKS = 26;
const HOUR_MS = 3600_000;
const NOTHING: DayCounts = {
  turns: 0,
  failed: 0,
  answers: 0,
  up: 0,
  down: 0,
  handOvers: 0,
  direct: 0,
  firstWords: [],
  versions: [],
};

export interface Day {
  day: string;
  counts: DayCounts;
}

export function addDays(day: string, days: number): string {
  return new Date(Date.parse(day) + days * DAY_MS).toISOString().slice(0, 10);
}

export function mondayOf(day: string): string {
  return addDays(day, -((new Date(day).getUTCDay() + 6) % 7));
}

/** The Monday of the first week that is shown. */
export function firstDay({ now, timezone }: Tenant): string {
  return addDays(mondayOf(localDay(now(), timezone)), -7 * (WEEKS - 1));
}

function startOf({ timezone }: Tenant, day: string): Date {
  return new Date(fromWallClock(Date.parse(day), timezone));
}

/** Returns the days on which anything happened. Commands and stopped turns say nothing about the agent. */
function count({ db, name, timezone }: Tenant, from: Date, until: Date): Promise<Day[]> {
  const [ours, dayOf] = [
    (at: string) =>
      sql`tenant = ${name} and ${sql.raw(at)} >= ${timestamp(from)} and ${sql.raw(at)} < ${timestamp(until)}`,
    (at: string) => sql`(${sql.raw(at)} at time zone ${timezone})::date as day`,
  ];
  return plannedRows<Day>(
    db,
    sql`with alike as (
        select ${dayOf("created_at")}, settings_version as version,
          round(first_words_ms, case when first_words_ms < 1000 then -1 when first_words_ms < 10000 then -2 else -3 end) as ms,
          count(*) as turns, count(*) filter (where status = 'failed') as failed, min(created_at) as first,
          count(*) filter (where status = 'completed' and reply is not null) as answers
        from ${readable.turns} t where ${ours("created_at")} and status in ('completed', 'failed') and reason <> 'command'
        group by 1, 2, 3),
      turned as (
        select day, sum(turns) as turns, sum(failed) as failed, sum(answers) as answers,
          json_agg(json_build_array(ms, turns)) filter (where ms is not null) as first_words
        from alike group by day),
      ran as (
        select day, json_agg(json_build_array(version, first)) as versions from (
          select day, version, round(extract(epoch from min(first)) * 1000) as first from alike where version is not null group by 1, 2) v
        group by day),
      rated as (
        select ${dayOf("at")}, count(*) filter (where rating = 'up') as up, count(*) filter (where rating = 'down') as down
        from talaria.ratings where ${ours("at")} group by 1),
      handed as (
        select ${dayOf("created_at")}, count(distinct turn_id) as hand_overs,
          count(*) filter (where exists (select from ${readable.turns} t where t.id = turn_id and reason = 'command')) as direct
        from talaria.handoffs where ${ours("created_at")} group by 1)
      select day::text, json_build_object('turns', coalesce(turns, 0), 'failed', coalesce(failed, 0), 'answers', coalesce(answers, 0),
        'up', coalesce(up, 0), 'down', coalesce(down, 0), 'handOvers', coalesce(hand_overs, 0), 'direct', coalesce(direct, 0),
        'firstWords', coalesce(first_words, '[]'), 'versions', coalesce(versions, '[]')) as counts
      from turned full join ran using (day) full join rated using (day) full join handed using (day)`,
  );
}

function storedDays(tenant: Tenant): Promise<(Day & { until: Date })[]> {
  return tenant.db
    .select()
    .from(trendDays)
    .where(and(eq(trendDays.tenant, tenant.name), gte(trendDays.day, firstDay(tenant))))
    .orderBy(trendDays.day);
}

/** A day may come twice: as it was stored, and with what came after. */
export async function readDays(tenant: Tenant): Promise<Day[]> {
  const stored = await storedDays(tenant);
  const from = stored.at(-1)?.until ?? startOf(tenant, firstDay(tenant));
  return [...stored, ...(await count(tenant, from, new Date(tenant.now().getTime() + DAY_MS)))];
}

/** A day is counted again until two hours after its end, for the turns that end late. */
async function storeDays(tenant: Tenant, signal: AbortSignal): Promise<void> {
  const { db, name, timezone } = tenant;
  await db.delete(trendDays).where(and(eq(trendDays.tenant, name), lt(trendDays.day, firstDay(tenant))));
  const last = (await storedDays(tenant)).at(-1);
  const from = last
    ? startOf(tenant, localDay(new Date(last.until.getTime() - 2 * HOUR_MS), timezone))
    : startOf(tenant, firstDay(tenant));
  const [found] = await rows<{ first: string | null; settled: string }>(
    db,
    sql`select to_json(min(created_at)) as first, to_json(${SETTLED}) as settled from ${readable.turns} t
      where tenant = ${name} and created_at >= ${timestamp(from)}`,
  );
  if (!found?.first) return;
  const settled = new Date(found.settled);
  let day = localDay(last ? from : new Date(found.first), timezone);
  for (; startOf(tenant, day) < settled && !signal.aborted; day = addDays(day, 1)) {
    const until = new Date(Math.min(startOf(tenant, addDays(day, 1)).getTime(), settled.getTime()));
    const [{ counts } = { counts: NOTHING }] = await count(tenant, startOf(tenant, day), until);
    await db
      .insert(trendDays)
      .values({ tenant: name, day, until, counts })
      .onConflictDoUpdate({ target: [trendDays.tenant, trendDays.day], set: { until, counts } });
  }
}

export const countingJob: Job = {
  name: "counting",
  everyMs: HOUR_MS,
  exclusive: true,
  async run({ tenants, signal }) {
    for (const tenant of tenants)
      if (!signal.aborted) await tenant.background("counting", () => storeDays(tenant, signal));
  },
};
