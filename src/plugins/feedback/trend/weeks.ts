// Adds the days up into weeks, which start on Monday in the tenant's zone.

import { type Locale, type SettingsChange, type Tenant, totalOf } from "../../../sdk/index.ts";
import { localDay, sum } from "../../../sdk/text.ts";
import { addDays, firstDay, mondayOf, readDays } from "./days.ts";
import type { DayCounts } from "./tables.ts";
import { t } from "./words.ts";

const FEWEST_WEEKS = 8;
/** Tokens for these are spent on tests and on search indexes, and not on answers. */
const NOT_FOR_ANSWERS = ["evaluation", "judge", "embedding", "rerank"];

export interface Week extends Omit<DayCounts, "firstWords" | "versions"> {
  monday: string;
  tokens: number;
  /** How many answers were timed, and their median wait in seconds. */
  timed: number;
  firstWords: number;
  changes: (SettingsChange & { day: string })[];
}

function medianOf(times: DayCounts["firstWords"]): number {
  let before = sum(times.map(([, count]) => count)) / 2;
  const [ms = 0] =
    times
      .toSorted(([a], [b]) => a - b)
      .find(([, count]) => {
        before -= count;
        return before <= 0;
      }) ?? [];
  return ms / 1000;
}

/** Returns the weeks from the first in which anything happened, oldest first. */
export async function readWeeks(tenant: Tenant, locale: Locale): Promise<Week[]> {
  const { timezone, settingsVersion } = tenant;
  const today = localDay(tenant.now(), timezone);
  const [days, usage, describe] = await Promise.all([
    readDays(tenant),
    tenant.usage.sums({ from: firstDay(tenant), to: today }, ["day", "purpose"]),
    tenant.describeVersions(locale),
  ]);
  // The first version to run changed nothing, and the one in force may not have run yet.
  const ran = days.flatMap(({ counts }) => counts.versions).sort(([, a], [, b]) => a - b);
  const saved = describe(settingsVersion).at?.getTime() ?? 0;
  const since = saved > (ran.at(-1)?.[1] ?? 0) ? saved : tenant.now().getTime();
  const runs = [...ran, [settingsVersion, since] as const].filter(
    ([version], index, all) => version !== all[index - 1]?.[0],
  );
  const changes = runs.slice(1).map(([version, ms], index) => ({
    ...describe(version),
    ...(runs.slice(0, index).some(([other]) => other === version) && { changed: t(locale, "changes.again") }),
    day: localDay(new Date(ms), timezone),
  }));

  const last = mondayOf(today);
  const starts = days.filter(({ counts }) => counts.turns).map(({ day }) => mondayOf(day));
  const weeks: Week[] = [];
  let [monday = last] = [...starts, addDays(last, -7 * (FEWEST_WEEKS - 1))].sort();
  for (; monday <= last; monday = addDays(monday, 7)) {
    const within = ({ day }: { day: string }): boolean => mondayOf(day) === monday;
    const counts = days.filter(within).map((day) => day.counts);
    const total = (key: Exclude<keyof DayCounts, "firstWords" | "versions">): number =>
      sum(counts.map((day) => day[key]));
    const times = counts.flatMap(({ firstWords }) => firstWords);
    const spent = usage.filter((line) => within(line) && !NOT_FOR_ANSWERS.includes(line.purpose));
    weeks.push({
      monday,
      turns: total("turns"),
      failed: total("failed"),
      answers: total("answers"),
      up: total("up"),
      down: total("down"),
      handOvers: total("handOvers"),
      direct: total("direct"),
      tokens: totalOf(spent).total_tokens,
      timed: sum(times.map(([, count]) => count)),
      firstWords: medianOf(times),
      changes: changes.filter(within),
    });
  }
  return weeks;
}
