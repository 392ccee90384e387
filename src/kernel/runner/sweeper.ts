// Finds in the database whatever the queue lost. A plain timer runs it, since a repeatable job would die with Redis.
import { sql } from "drizzle-orm";
import { json, rows } from "../../db/database.ts";
import { WAKE_GRACE } from "../conversations/lease.ts";
import { type Core, type Wake, wake } from "../services.ts";

/** Wakes conversations whose lease ran out, and as many overdue ones as each tenant has room for. */
export async function sweepWakes(core: Core): Promise<void> {
  const tenants = [...core.tenants.values()].map(({ name, limits }) => ({
    name,
    slots: limits.concurrent_turns,
  }));
  const due = await rows<Wake>(
    core.db,
    sql`update talaria.conversations set blocked = false, wake_due = now() + ${WAKE_GRACE}
      where id in (
        select id from talaria.conversations where wake_due <= now() and id = any (array(
          select due.id from json_to_recordset(${json(tenants)}) as t(name text, slots bigint), lateral (
            select id from talaria.conversations where tenant = t.name and slot is not null and lease_until < now()
            union all (
              select id from talaria.conversations where tenant = t.name and slot is null and wake_due <= now()
              order by wake_due limit greatest(0, least(500,
                t.slots - (select count(*) from talaria.conversations where tenant = t.name and slot is not null))))) due))
        for no key update skip locked)
      returning tenant, id as "conversationId", lease_epoch as epoch`,
  );
  for (const job of due) wake(core, job);
}

/** Conversations whose first unsent part is due, at most `perChannel` of each channel that this process has. */
export async function dueDeliveries(core: Core, perChannel: number): Promise<string[]> {
  const due = await rows<{ tenant: string; channel: string; conversation_id: string }>(
    core.db,
    sql`select tenant, channel, conversation_id from (
        select *, row_number() over (partition by tenant, channel order by due_at) as place from (
          select distinct on (conversation_id) tenant, channel, conversation_id, due_at
          from talaria.outbox where status = 'pending' order by conversation_id, position) first
        where due_at <= now()) ranked
      where place <= ${perChannel}`,
  );
  return due
    .filter(({ tenant, channel }) => core.tenants.get(tenant)?.open.has(channel))
    .map((row) => row.conversation_id);
}

export async function countBacklog(core: Core): Promise<void> {
  const counts = await rows<{ tenant: string; waiting: number }>(
    core.db,
    sql`select tenant, sum(pending)::int as waiting from talaria.conversations where wake_due is not null group by tenant`,
  );
  core.backlog = new Map(counts.map(({ tenant, waiting }) => [tenant, waiting]));
}
