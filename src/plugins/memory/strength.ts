// Forgetting: strength = quality × exp(−decay_rate × days since written or recalled / (1 + degree / 5)).

import type { SQL } from "drizzle-orm";
import { sql, timestamp } from "../../sdk/tables.ts";

/** House rules and core notes are always in the prompt, and never fade. A rule is obeyed without being recalled. */
export const PINNED = sql`(tier = 'core' or target = 'audience')`;

/** The strength of a row of `memories`. PostgreSQL treats underflow as an error, hence the bound. */
export function strengthAt(now: Date): SQL<number> {
  return sql<number>`case when ${PINNED} then quality else quality * exp(-least(50, decay_rate
    * greatest(0, extract(epoch from ${timestamp(now)} - touched_at)::float8) / 86400 / (1 + degree / 5.0))) end`;
}
