// The charts at the top of Quality. They hold nobody's words, so viewers see them.

import type { Locale, View, Visit } from "../../../sdk/index.ts";
import { Bars, Card, compact, duration, type Html } from "../../../sdk/ui.ts";
import { readWeeks, type Week } from "./weeks.ts";
import { t } from "./words.ts";

const MOST_CHANGES = 10;

interface Measure {
  name: "ratings" | "failures" | "handOvers" | "tokens" | "firstWords";
  /** Returns a week's figure, and how many things it is taken over. */
  of(week: Week): { part: number; whole: number; value?: number };
  format(value: number, locale: Locale): string;
}

const percent = (share: number): string => `${Number((100 * share).toFixed(share < 0.1 ? 1 : 0))}%`;

const MEASURES: Measure[] = [
  { name: "ratings", of: ({ up, down }) => ({ part: up, whole: up + down }), format: percent },
  { name: "failures", of: ({ failed, turns }) => ({ part: failed, whole: turns }), format: percent },
  {
    name: "handOvers",
    of: ({ handOvers, turns, direct }) => ({ part: handOvers, whole: turns + direct }),
    format: percent,
  },
  {
    name: "tokens",
    of: ({ tokens, answers }) => ({ part: tokens, whole: answers }),
    format: (mean) => compact(Math.round(mean)),
  },
  {
    name: "firstWords",
    of: ({ firstWords, timed }) => ({ part: 0, whole: timed, value: firstWords }),
    format: duration,
  },
];

function Chart({ locale, weeks, measure }: { locale: Locale; weeks: Week[]; measure: Measure }): Html {
  const format = (value: number): string => measure.format(value, locale);
  const bars = weeks.map((week) => {
    const { part, whole, value = whole ? part / whole : 0 } = measure.of(week);
    const note = whole ? t(locale, `count.${measure.name}`, { part, count: whole }) : undefined;
    return { label: week.monday, value, note, marked: week.changes.length > 0 };
  });
  const latest = bars.findLast(({ note }) => note);
  const name = t(locale, `title.${measure.name}`);
  return (
    <Card title={name}>
      <p>
        <strong>{latest ? format(latest.value) : "–"}</strong>{" "}
        {latest && <span class="quiet">({latest.note})</span>}
        <br />
        <span class="quiet">{t(locale, "latest", { monday: (latest ?? bars.at(-1))?.label ?? "" })}</span>
      </p>
      <Bars {...{ locale, name, bars, format }} />
    </Card>
  );
}

export async function showTrend({ tenant, locale }: Visit): Promise<View> {
  const weeks = await readWeeks(tenant, locale);
  const changes = weeks.flatMap((week) => week.changes).reverse();
  const more = changes.splice(MOST_CHANGES).length;
  return {
    lead: t(locale, "lead"),
    body: (
      <div class="columns">
        {MEASURES.map((measure) => (
          <Chart {...{ locale, weeks, measure }} />
        ))}
        <Card title={t(locale, "changes")}>
          <p class="quiet">{t(locale, changes.length ? "changes.how" : "changes.none")}</p>
          {changes.map(({ day, name, changed }) => (
            <p>
              <strong>{day}</strong> {name} <span class="quiet">{changed}</span>
            </p>
          ))}
          {more > 0 && <p class="quiet">{t(locale, "changes.more", { count: more })}</p>}
        </Card>
      </div>
    ),
  };
}
