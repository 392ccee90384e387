// The conversations that have work. Work whose agent or channel is not in the settings rests: it is not
// claimed and counts against no limit, until they return.
import type { SQL } from "drizzle-orm";
import { sql } from "drizzle-orm";
import type { TenantConfig } from "../../config/schema.ts";
import type { Db } from "../../db/database.ts";
import { json, rows } from "../../db/database.ts";
import { canRun } from "../chat.ts";
import type { Services, Wake } from "../services.ts";
import { WAKE_GRACE } from "./lease.ts";

/** The waiting messages of one agent on one channel. */
export interface WaitingWork {
  tenant: string;
  agent: string;
  channel: string;
  waiting: number;
}

/** The tenants' settings as a table named `t`. */
export function tenantTable(tenants: readonly TenantConfig[]): SQL {
  const settings = tenants.map(({ name, limits, agents, channels }) => ({
    name,
    slots: limits.concurrent_turns,
    agents: [...agents.keys()],
    channels: ["api", ...channels.keys()],
  }));
  return sql`json_to_recordset(${json(settings)}) as t(name text, slots bigint, agents text[], channels text[])`;
}

/** `canRun`, as a condition on `conversations` and `tenantTable`. */
export const RUNNABLE = sql.raw("agent = any (t.agents) and channel = any (t.channels)");

/** Returns the conversations whose lease ran out, and as many overdue ones as each tenant has room for. */
export function takeOverdue(db: Db, tenants: readonly TenantConfig[]): Promise<Wake[]> {
  return rows<Wake>(
    db,
    sql`update talaria.conversations set blocked = false, wake_due = now() + ${WAKE_GRACE}
      where id in (
        select id from talaria.conversations where wake_due <= now() and id = any (array(
          select due.id from ${tenantTable(tenants)}, lateral (
            select id from talaria.conversations where tenant = t.name and slot is not null and lease_until < now()
            union all (
              select id from talaria.conversations where tenant = t.name and slot is null and wake_due <= now()
                and ${RUNNABLE}
              order by wake_due limit greatest(0, least(500,
                t.slots - (select count(*) from talaria.conversations where tenant = t.name and slot < t.slots))))) due))
        for no key update skip locked)
      returning tenant, id as "conversationId", lease_epoch as epoch`,
  );
}

/** Counts the waiting messages of one tenant, or of all. */
export function waitingWork(db: Db, tenant?: string): Promise<WaitingWork[]> {
  return rows<WaitingWork>(
    db,
    sql`select tenant, agent, channel, sum(pending)::int as waiting from talaria.conversations
      where wake_due is not null ${tenant === undefined ? sql`` : sql`and tenant = ${tenant}`} group by 1, 2, 3`,
  );
}

/** Brings this process's estimate of the tenants' backlogs up to date. */
export async function countBacklog(
  { db, backlog }: Pick<Services, "db" | "backlog">,
  tenants: readonly TenantConfig[],
): Promise<void> {
  const before = new Map(backlog);
  const work = await waitingWork(db, tenants.length === 1 ? tenants[0]?.name : undefined);
  const byName = new Map(tenants.map((tenant) => [tenant.name, tenant]));
  // The count may have missed what was accepted while it ran.
  for (const name of byName.keys())
    backlog.set(name, Math.max(0, (backlog.get(name) ?? 0) - (before.get(name) ?? 0)));
  for (const entry of work) {
    const tenant = byName.get(entry.tenant);
    if (tenant && canRun(tenant, entry))
      backlog.set(tenant.name, (backlog.get(tenant.name) ?? 0) + entry.waiting);
  }
}
