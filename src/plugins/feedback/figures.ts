// The Quality page's figures. An hourly job sums each day's turns, and the page adds those that came since.
// A day is summed again until the next has ended, for the turns that end late or are retried.

import { and, eq, gte, lt, sql } from "drizzle-orm";
import { type Job, type Tenant, totalOf, type UsageTotal } from "../../sdk/index.ts";
import { plannedRows, readable, rows, SETTLED, timestamp } from "../../sdk/tables.ts";
import { DAY_MS, sum } from "../../sdk/text.ts";
import { qualityDays, type Sums } from "./tables.ts";

/** Older model calls are summed by the day, and no longer name their turn. */
export const DAYS = 30;
const MAX_VERSIONS = 50;

/** Commands and stopped turns say nothing about the agent, and are left out. */
export const COUNTED = sql`status in ('completed', 'failed') and reason <> 'command'`;

export interface VersionFigures {
  version: string | null;
  firstMs: number;
  turns: number;
  failed: number;
  up: number;
  down: number;
  /** In seconds. */
  median: number;
  slowest: number;
  usage?: UsageTotal;
}

function firstDay({ now }: Tenant): Date {
  return new Date((Math.floor(now().getTime() / DAY_MS) + 1 - DAYS) * DAY_MS);
}

async function sumTurns(tenant: Tenant, from: Date, until: Date): Promise<Sums> {
  const epochMs = (time: string) => sql.raw(`(extract(epoch from ${time}) * 1000)::float8`);
  const [versions, usage] = await Promise.all([
    // Times are rounded as the page shows them.
    plannedRows<Sums["versions"][number]>(
      tenant.db,
      sql`select version, ${epochMs("min(first)")} as "firstMs", ${epochMs("max(last)")} as "lastMs",
          sum(failed)::int as failed, json_agg(json_build_array(ms, turns)) as times
        from (
          select settings_version as version, round(took, case when took < 1000 then 0 when took < 10000 then -2 else -3 end) as ms,
            min(created_at) as first, max(created_at) as last, count(*) as turns, count(*) filter (where status = 'failed') as failed
          from ${readable.turns} t, lateral (select extract(epoch from coalesce(ended_at, created_at) - created_at) * 1000 as took) time
          where tenant = ${tenant.name} and created_at >= ${timestamp(from)} and created_at < ${timestamp(until)} and ${COUNTED}
          group by 1, 2) alike
        group by version`,
    ),
    tenant.usage.byVersion(from, until),
  ]);
  return { versions, usage };
}

async function sumDays(tenant: Tenant, signal: AbortSignal): Promise<void> {
  const { db, name } = tenant;
  const since = firstDay(tenant);
  await db.delete(qualityDays).where(and(eq(qualityDays.tenant, name), lt(qualityDays.start, since)));
  const due = await rows<{ start: string; settled: string }>(
    db,
    sql`select to_json(day) as start, to_json(${SETTLED}) as settled
      from generate_series(${timestamp(since)}, ${SETTLED}, '24 hours') as day
        left join talaria.quality_days q on q.tenant = ${name} and q.start = day
      where coalesce(summed_at < day + interval '48 hours', (select true from ${readable.turns} t
        where tenant = ${name} and created_at >= day and created_at < day + interval '24 hours' order by created_at limit 1))
      order by day`,
  );
  for (const day of due) {
    if (signal.aborted) return;
    const [start, summedAt] = [new Date(day.start), new Date(day.settled)];
    const sums = await sumTurns(tenant, start, endOf({ start, summedAt }));
    await db
      .insert(qualityDays)
      .values({ tenant: name, start, summedAt, sums })
      .onConflictDoUpdate({ target: [qualityDays.tenant, qualityDays.start], set: { summedAt, sums } });
  }
}

function endOf({ start, summedAt }: { start: Date; summedAt: Date }): Date {
  return new Date(Math.min(start.getTime() + DAY_MS, summedAt.getTime()));
}

export const summingJob: Job = {
  name: "summing",
  everyMs: 3600_000,
  exclusive: true,
  async run({ tenants, signal }) {
    for (const tenant of tenants) {
      if (signal.aborted) return;
      await sumDays(tenant, signal).catch((error: unknown) =>
        tenant.log.error({ error }, "summing turns failed; it is tried again in an hour"),
      );
    }
  },
};

async function sumsSince(tenant: Tenant, since: Date): Promise<Sums[]> {
  const days = await tenant.db
    .select()
    .from(qualityDays)
    .where(and(eq(qualityDays.tenant, tenant.name), gte(qualityDays.start, since)))
    .orderBy(qualityDays.start);
  const last = days.at(-1);
  const tomorrow = new Date(tenant.now().getTime() + DAY_MS);
  return [...days.map(({ sums }) => sums), await sumTurns(tenant, last ? endOf(last) : since, tomorrow)];
}

/** Counts the turns of the days that the page covers. */
export async function turnsOfLate(tenant: Tenant): Promise<{ since: Date; turns: number; failed: number }> {
  const since = firstDay(tenant);
  const parts = (await sumsSince(tenant, since)).flatMap(({ versions }) => versions);
  const counts = parts.flatMap(({ times }) => times.map(([, count]) => count));
  return { since, turns: sum(counts), failed: sum(parts.map(({ failed }) => failed)) };
}

/** The version that was used last comes first. */
export async function figuresByVersion(tenant: Tenant): Promise<VersionFigures[]> {
  const since = firstDay(tenant);
  const ours = sql`tenant = ${tenant.name} and at >= ${timestamp(since)}`;
  const [sums, rated] = await Promise.all([
    sumsSince(tenant, since),
    rows<Pick<VersionFigures, "version" | "up" | "down">>(
      tenant.db,
      sql`select version, count(*) filter (where rating = 'up')::int as up, count(*) filter (where rating = 'down')::int as down
        from (
          select rating, settings_version as version, turn_at from talaria.ratings where ${ours} and turn_at is not null
          union all select rating, t.* from talaria.ratings r, lateral (
            select settings_version, created_at from ${readable.turns} t where id = r.turn_id and ${COUNTED} limit 1) t
          where ${ours} and turn_at is null) rated
        where turn_at >= ${timestamp(since)} group by version`,
    ),
  ]);
  const parts = sums.flatMap(({ versions }) => versions).sort((a, b) => b.lastMs - a.lastMs);
  const lines = sums.flatMap(({ usage }) => usage);
  return [...new Set(parts.map(({ version }) => version))].slice(0, MAX_VERSIONS).map((version) => {
    const isOurs = (one: { version: string | null }): boolean => one.version === version;
    const [days, used] = [parts.filter(isOurs), lines.filter(isOurs)];
    const times = days.flatMap(({ times }) => times).sort(([a], [b]) => a - b);
    const turns = times.reduce((total, [, count]) => total + count, 0);
    return {
      version,
      turns,
      firstMs: Math.min(...days.map(({ firstMs }) => firstMs)),
      failed: days.reduce((total, { failed }) => total + failed, 0),
      up: 0,
      down: 0,
      ...rated.find(isOurs),
      median: (secondsAt(times, turns / 2) + secondsAt(times, (turns + 1) / 2)) / 2,
      slowest: secondsAt(times, turns * 0.95),
      usage: used.length ? totalOf(used.map(tenant.usage.price)) : undefined,
    };
  });
}

/** The time of the turn that is in this place, counting from 1 for the fastest. */
function secondsAt(times: [number, number][], place: number): number {
  let passed = 0;
  const [ms = 0] =
    times.find(([, count]) => {
      passed += count;
      return passed >= place;
    }) ?? [];
  return ms / 1000;
}
