import { json, primaryKey, text } from "drizzle-orm/pg-core";
import { instant, talaria } from "../../../sdk/tables.ts";

/** What happened in a stretch of one day. It names nobody, so it outlives erasure and retention. */
export interface DayCounts {
  turns: number;
  failed: number;
  answers: number;
  up: number;
  down: number;
  handOvers: number;
  /** The hand-overs that came with `/human`, and so are in no count of turns. */
  direct: number;
  /** Pairs of milliseconds and how many answers began after that long. */
  firstWords: [number, number][];
  /** Each version of the settings that ran, with when it first did, in milliseconds since 1970. */
  versions: [string, number][];
}

export const trendDays = talaria.table(
  "trend_days",
  {
    tenant: text().notNull(),
    /** A local day, such as `2026-03-01`. */
    day: text().notNull(),
    /** The counts are of the day up to this time. */
    until: instant().notNull(),
    counts: json().$type<DayCounts>().notNull(),
  },
  (t) => [primaryKey({ columns: [t.tenant, t.day] })],
);
