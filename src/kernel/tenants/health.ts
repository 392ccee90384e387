// How the deployment is doing, from the database alone.
import { sql } from "drizzle-orm";
import type { TenantConfig } from "../../config/schema.ts";
import { type Db, rows } from "../../db/database.ts";
import type { Channel } from "../../sdk/channel.ts";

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
  tenants: (TenantConfig & { open?: ReadonlyMap<string, Channel> })[],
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

/** Tenants with nothing to do are left out. A turn that waits for approval is no backlog. */
export function backlogs(db: Db): Promise<Backlog[]> {
  return rows<Backlog>(
    db,
    sql`select tenant, sum(pending) as waiting, count(slot) as running,
        coalesce(extract(epoch from now() - min(waiting_since) filter (where slot is null)), 0)::float8 as "oldestSeconds"
      from talaria.conversations where wake_due is not null and not paused group by tenant`,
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
