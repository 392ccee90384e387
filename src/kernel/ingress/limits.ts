// Refuses work past a tenant's limits, quickly and before anything is stored.
import { sql } from "drizzle-orm";
import { type Db, rows } from "../../db/database.ts";
import { Refusal } from "../../text/refusal.ts";
import type { Core, Tenant } from "../services.ts";

const buckets = new WeakMap<Tenant, { tokens: number; at: number }>();

/** A token bucket that holds a minute's requests. Each gateway has its own. */
export function checkRate(tenant: Tenant, now: Date): void {
  const limit = tenant.limits.requests_per_minute;
  const { tokens, at } = buckets.get(tenant) ?? { tokens: limit, at: now.getTime() };
  const left = Math.min(limit, tokens + (Math.max(0, now.getTime() - at) * limit) / 60_000);
  if (left < 1)
    throw new Refusal(503, "rate_limited", `The tenant is over its limit of ${limit} requests a minute.`);
  buckets.set(tenant, { tokens: left - 1, at: now.getTime() });
}

/** The running estimate errs high, so the database is asked only when that is at the limit. */
export async function checkBacklog(core: Core, db: Db, { name, limits }: Tenant): Promise<void> {
  if ((core.backlog.get(name) ?? 0) < limits.backlog) return;
  const [row] = await rows<{ waiting: number }>(
    db,
    sql`select coalesce(sum(pending), 0)::int as waiting from talaria.conversations where tenant = ${name} and wake_due is not null`,
  );
  core.backlog.set(name, row?.waiting ?? 0);
  if ((row?.waiting ?? 0) >= limits.backlog) {
    throw new Refusal(
      503,
      "backlog_full",
      `The tenant has ${limits.backlog} messages waiting for an answer.`,
    );
  }
}
