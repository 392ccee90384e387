// How the deployment is doing, from the database alone.

import { sql } from "drizzle-orm";
import type { TenantConfig } from "../../config/schema.ts";
import { type Db, rows } from "../../db/database.ts";
import type { Channel } from "../../sdk/channel.ts";
import type { Tenant } from "../../sdk/plugin.ts";
import { canRun } from "../chat.ts";
import { RUNNABLE, tenantTable, waitingWork } from "../conversations/backlog.ts";

export interface ChannelHealth {
  tenant: string;
  channel: string;
  type: string;
  mode: string;
  /** Null while all is well. */
  problem: string | null;
  lastMessageAt: Date | null;
}

export interface Backlog {
  tenant: string;
  waiting: number;
  running: number;
  oldestSeconds: number;
}

export async function channelHealth(
  db: Db,
  tenants: readonly (TenantConfig & { open?: ReadonlyMap<string, Channel> })[],
): Promise<ChannelHealth[]> {
  const stored = await rows<{
    key: string;
    problem: string | null;
    owned: boolean | null;
    last_message_at: string | null;
  }>(
    db,
    sql`select tenant || '/' || channel as key, problem, lease_until > now() as owned, last_message_at
      from talaria.channel_state where tenant = any (${sql.param(tenants.map(({ name }) => name))}::text[])`,
  );
  const states = new Map(stored.map((state) => [state.key, state]));
  return tenants.flatMap((tenant) =>
    [...tenant.channels].map(([channel, config]) => {
      const state = states.get(`${tenant.name}/${channel}`);
      const listens = !!tenant.open?.get(channel)?.listen;
      const mode = "mode" in config ? String(config.mode) : listens ? "connection" : "webhook";
      const connection = state?.owned ? state.problem : "No gateway holds the connection.";
      const lastMessageAt = state?.last_message_at ? new Date(state.last_message_at) : null;
      return {
        tenant: tenant.name,
        channel,
        type: config.type,
        mode,
        problem: listens ? connection : null,
        lastMessageAt,
      };
    }),
  );
}

/** Tenants with nothing to do are left out. Work that waits for approval, or that rests, is no backlog. */
export function backlogs(db: Db, tenants: readonly TenantConfig[]): Promise<Backlog[]> {
  return rows<Backlog>(
    db,
    sql`select tenant, sum(pending) as waiting, count(slot) as running,
        coalesce(extract(epoch from now() - min(waiting_since) filter (where slot is null)), 0)::float8 as "oldestSeconds"
      from ${tenantTable(tenants)} join talaria.conversations on tenant = t.name
      where wake_due is not null and not paused and ${RUNNABLE} group by tenant`,
  );
}

export interface Hour {
  start: Date;
  turns: number;
  failed: number;
  /** From the first message to the answer. */
  medianSeconds: number;
  tokens: number;
}

export async function lastHours(db: Db, tenant: string, count: number): Promise<Hour[]> {
  const hours = await rows<Omit<Hour, "start"> & { start: string }>(
    db,
    sql`select start, t.*, u.tokens
      from generate_series(date_trunc('hour', now()) - make_interval(hours => ${count - 1}::int), now(), '1 hour') as start,
      lateral (
        select count(*) as turns, count(*) filter (where status = 'failed') as failed,
          coalesce(percentile_cont(0.5) within group (order by extract(epoch from ended_at - coalesce(m.created_at, t.created_at))), 0) as "medianSeconds"
        from talaria.turns t left join talaria.messages m on m.conversation_id = t.conversation_id and m.seq = t.from_seq
        where t.tenant = ${tenant} and t.created_at >= start and t.created_at < start + '1 hour' and reason is distinct from 'command') t,
      lateral (
        select coalesce(sum(input_tokens + output_tokens + cache_read_tokens + cache_write_tokens), 0) as tokens
        from talaria.usage where tenant = ${tenant} and created_at >= start and created_at < start + '1 hour') u
      order by start`,
  );
  return hours.map((hour) => ({ ...hour, start: new Date(hour.start) }));
}

const NOTE_EVERY_MS = 5000;
const lastNoted = new WeakMap<Channel, number>();

/**
 * A channel's health comes from its own traffic, so checking it costs no platform quota.
 * This is throttled, or every message of a channel would queue on one row.
 */
export function noteArrival({ name, open, services: { db, tasks } }: Tenant, channel: string): void {
  const opened = open.get(channel);
  if (!opened || Date.now() - (lastNoted.get(opened) ?? 0) < NOTE_EVERY_MS) return;
  lastNoted.set(opened, Date.now());
  void tasks.run("noting an arrival", () =>
    rows(
      db,
      sql`insert into talaria.channel_state (tenant, channel, last_message_at) values (${name}, ${channel}, now())
        on conflict (tenant, channel) do update set last_message_at = now()`,
    ),
  );
}

/** What waits for a tenant, channel or agent that is not in the settings. */
export interface RestingWork {
  tenant: string;
  channel: string;
  messages: number;
  sends: number;
}

export async function restingWork(db: Db, tenants: readonly TenantConfig[]): Promise<RestingWork[]> {
  const [waiting, unsent] = await Promise.all([
    waitingWork(db),
    rows<Omit<RestingWork, "messages">>(
      db,
      sql`select tenant, channel, count(*) as sends from talaria.outbox where status = 'pending' group by 1, 2`,
    ),
  ]);
  const byName = new Map(tenants.map((tenant) => [tenant.name, tenant]));
  const resting = new Map<string, RestingWork>();
  const entryFor = ({ tenant, channel }: Pick<RestingWork, "tenant" | "channel">): RestingWork => {
    const entry = resting.get(`${tenant}/${channel}`) ?? { tenant, channel, messages: 0, sends: 0 };
    resting.set(`${tenant}/${channel}`, entry);
    return entry;
  };
  for (const work of waiting) {
    const tenant = byName.get(work.tenant);
    if (!tenant || !canRun(tenant, work)) entryFor(work).messages += work.waiting;
  }
  for (const work of unsent)
    if (!byName.get(work.tenant)?.channels.has(work.channel)) entryFor(work).sends = work.sends;
  return [...resting.values()];
}
