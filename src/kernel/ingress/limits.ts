// Refuses work past a tenant's limits, quickly and before anything is stored.

import type { Tenant } from "../../sdk/plugin.ts";
import { Refusal } from "../../text/refusal.ts";
import { countBacklog } from "../conversations/backlog.ts";

const buckets = new WeakMap<Tenant, { tokens: number; at: number }>();

/** A token bucket that holds a minute's requests. Each gateway has its own. */
export function checkRate(tenant: Tenant): void {
  const now = tenant.now();
  const limit = tenant.limits.requests_per_minute;
  const { tokens, at } = buckets.get(tenant) ?? { tokens: limit, at: now.getTime() };
  const left = Math.min(limit, tokens + (Math.max(0, now.getTime() - at) * limit) / 60_000);
  if (left < 1)
    throw new Refusal(503, "rate_limited", `The tenant is over its limit of ${limit} requests a minute.`);
  buckets.set(tenant, { tokens: left - 1, at: now.getTime() });
}

/** The running estimate errs high, so the database is asked only when that is at the limit. */
export async function checkBacklog(tenant: Tenant): Promise<void> {
  const {
    db,
    name,
    limits,
    services: { backlog },
  } = tenant;
  const isFull = (): boolean => (backlog.get(name) ?? 0) >= limits.backlog;
  if (isFull()) await countBacklog({ db, backlog }, [tenant]);
  if (isFull()) {
    throw new Refusal(
      503,
      "backlog_full",
      `The tenant has ${limits.backlog} messages waiting for an answer.`,
    );
  }
}
