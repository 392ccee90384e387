// How the deployment is doing, from the database alone.

import { type SQL, sql } from "drizzle-orm";
import { PgTransaction } from "drizzle-orm/pg-core";
import { type ChannelConfig, sharedApp } from "../../config/channels.ts";
import type { TenantConfig } from "../../config/schema.ts";
import { SHARED } from "../../config/shared.ts";
import { type Db, plannedRows, rows } from "../../db/database.ts";
import type { Channel } from "../../sdk/channel.ts";
import { canRun } from "../chat.ts";
import { RUNNABLE, tenantTable, waitingWork } from "../conversations/backlog.ts";
import type { Configured, OpenChannel, Tenant } from "../types.ts";

export interface ChannelHealth {
  tenant: string;
  channel: string;
  type: string;
  mode: string;
  /** What is wrong with its connection, or else why its last send failed. Null while all is well. */
  problem: string | null;
  /** Its long-lived connection was seen to work. */
  connected: boolean;
  lastMessageAt: Date | null;
}

export interface Backlog {
  tenant: string;
  waiting: number;
  running: number;
  oldestSeconds: number;
}

/** Leaves out the shared channels that have no route to the tenant. */
export function channelsInUse({
  channels,
  open,
}: Pick<Configured, "channels" | "open">): [string, ChannelConfig][] {
  return [...channels].filter(([name]) => open?.get(name)?.confinement?.isRouted() ?? true);
}

export async function channelHealth(
  db: Db,
  tenants: readonly (TenantConfig & { open?: ReadonlyMap<string, OpenChannel> })[],
): Promise<ChannelHealth[]> {
  const stored = await rows<{
    key: string;
    problem: string | null;
    send_problem: string | null;
    owned: boolean | null;
    connected: boolean;
    last_message_at: string | null;
  }>(
    db,
    sql`select tenant || '/' || channel as key, problem, send_problem, lease_until > now() as owned,
        connected_at is not null as connected, last_message_at
      from talaria.channel_state where tenant = any (${sql.param([SHARED, ...tenants.map(({ name }) => name)])}::text[])`,
  );
  const states = new Map(stored.map((state) => [state.key, state]));
  return tenants.flatMap((tenant) =>
    channelsInUse(tenant).map(([channel, config]) => {
      const state = states.get(`${tenant.name}/${channel}`);
      const { listen, confinement } = tenant.open?.get(channel) ?? {};
      const listens = confinement?.listens ?? !!listen;
      const app = sharedApp(config) ?? config;
      const mode = "mode" in app ? String(app.mode) : listens ? "connection" : "webhook";
      const held = confinement ? states.get(`${SHARED}/${channel}`) : state;
      const connection = held?.owned ? held.problem : "No gateway holds the connection.";
      const sending = state?.send_problem ? `The last send failed: ${state.send_problem}` : null;
      const lastMessageAt = state?.last_message_at ? new Date(state.last_message_at) : null;
      return {
        tenant: tenant.name,
        channel,
        type: config.type,
        mode,
        problem: (listens ? connection : null) ?? sending,
        connected: listens && !connection && !!held?.connected,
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
      where wake_due is not null and ${RUNNABLE} group by tenant`,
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

/**
 * Selects what the totals need of the matching turns of the last day. A command is no turn.
 * The `likely` messages are read in one pass, and any other that began a turn is looked up.
 */
function recentTurns(where: SQL, likely: SQL = sql`false`): SQL {
  return sql`select tenant, status = 'failed' as failed, created_at, (1000 * date_part('epoch', ended_at - coalesce(asked_at,
      (select created_at from talaria.messages where conversation_id = turns.conversation_id and seq = from_seq), created_at)))::bigint as milliseconds
    from talaria.turns left join (
      select conversation_id as asked_in, seq as asked_seq, created_at as asked_at from talaria.messages where ${likely} and kind <> 'reply' offset 0
    ) asked on asked_in = conversation_id and asked_seq = from_seq
    where ${where} and created_at >= now() - interval '24 hours' and reason is distinct from 'command'`;
}

/**
 * Keeps the matching turns in the last day's figures, as their tokens are. Call it before erasing them or their
 * messages.
 */
export async function keepInTotals(db: Db, turns: SQL): Promise<void> {
  await plannedRows(
    db,
    sql`insert into talaria.erased_turns (tenant, failed, created_at, milliseconds) ${recentTurns(turns)}`,
  );
}

/** Returns the last 24 hours, split at each full hour. So the first and the last entry cover part of an hour. */
export async function lastDay(db: Db, tenant: string): Promise<Hour[]> {
  const since = sql`now() - interval '24 hours'`;
  const ours = sql`tenant = ${tenant} and created_at >= ${since}`;
  const hours = await plannedRows<Omit<Hour, "start"> & { start: string }>(
    db,
    sql`select start, coalesce(turns, 0) as turns, coalesce(failed, 0) as failed,
        coalesce(median, 0) / 1000 as "medianSeconds", coalesce(tokens, 0) as tokens
      from generate_series(date_trunc('hour', ${since}), now(), '1 hour') as start
      left join (
        select date_trunc('hour', created_at) as start, count(*) as turns, count(*) filter (where failed) as failed,
          percentile_cont(0.5) within group (order by milliseconds) as median
        from (${recentTurns(ours, ours)}
          union all select tenant, failed, created_at, milliseconds from talaria.erased_turns where ${ours}) every_turn
        group by 1) t using (start)
      left join (
        select date_trunc('hour', created_at) as start,
          sum(input_tokens + output_tokens + cache_read_tokens + cache_write_tokens) as tokens
        from talaria.usage where ${ours} group by 1) u using (start)
      order by start`,
  );
  return hours.map((hour) => ({ ...hour, start: new Date(hour.start) }));
}

/** Records why a channel's last send failed, or with null that the channel works. */
export async function noteSend({ db, name }: Tenant, channel: string, problem: string | null): Promise<void> {
  await rows(
    db,
    sql`insert into talaria.channel_state as s (tenant, channel, send_problem) values (${name}, ${channel}, ${problem}::text)
      on conflict (tenant, channel) do update set send_problem = excluded.send_problem
      where s.send_problem is distinct from excluded.send_problem`,
  );
}

const NOTE_EVERY_MS = 5000;
const lastNoted = new WeakMap<Channel, number>();

/**
 * A channel's health comes from its own traffic, so checking it costs no platform quota.
 * This is throttled, or every message of a channel would queue on one row.
 */
export function noteArrival({ name, db, open, services }: Tenant, channel: string): void {
  const opened = open.get(channel);
  if (!opened || Date.now() - (lastNoted.get(opened) ?? 0) < NOTE_EVERY_MS) return;
  lastNoted.set(opened, Date.now());
  void services.tasks.run("noting an arrival", () =>
    rows(
      // A long connection's message comes in a transaction, which has ended by now.
      db instanceof PgTransaction ? services.db : db,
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
      sql`select tenant, channel, count(*) as sends from talaria.outbox where status = 'pending' and tenant <> ${SHARED} group by 1, 2`,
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
