// The Beta-Bernoulli score of a version, from a uniform prior.
import { type SQL, sql } from "drizzle-orm";
import type { SkillVersion } from "./tables.ts";

export const STATUSES = ["probation", "active", "retired"] as const;
export type Status = (typeof STATUSES)[number];

export const ACTIVE_ABOVE = 0.8;

export interface Score {
  alpha: number;
  beta: number;
  eta: number;
  trials: number;
  successes: number;
}

export function scoreOf({ successes, failures }: Pick<SkillVersion, "successes" | "failures">): Score {
  const [alpha, beta] = [1 + successes, 1 + failures];
  return { alpha, beta, eta: alpha / (alpha + beta), trials: successes + failures, successes };
}

/** The score and the status of a row of `skill_versions`. The division is decimal, so 4 / 5 is not above 0.8. */
export const ETA = sql.raw("(1.0 + successes) / (2 + successes + failures)");

export const STATUS: SQL<Status> = sql`case when retired then 'retired' when ${ETA} > ${sql.raw(String(ACTIVE_ABOVE))} then 'active'
  when ${ETA} < 0.5 and successes + failures >= 3 then 'retired' else 'probation' end`;
