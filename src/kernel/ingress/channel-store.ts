// What a channel remembers between events, such as a live card's id or the time of its next free call.

import { type SQL, sql } from "drizzle-orm";
import { sharedApp } from "../../config/channels.ts";
import { SHARED } from "../../config/shared.ts";
import { type Db, json, quickRows, rows, secondsFromNow } from "../../db/database.ts";
import type { ChannelStore, SentMessage } from "../../sdk/channel.ts";
import type { Json } from "../../text/json.ts";
import { type TurnKey, writeIfAllowed } from "../conversations/journal.ts";
import type { Services } from "../services.ts";
import type { Tenant } from "../types.ts";

type Row = { entry: { value: Json } };

interface StoreKey {
  tenant: string;
  channel: string;
  key: string;
}

function at({ tenant, channel, key }: StoreKey): SQL {
  return sql`tenant = ${tenant} and channel = ${channel} and key = ${key}`;
}

function upsert(
  { tenant, channel, key }: StoreKey,
  value: Json,
  { keepSeconds, kept = sql`excluded.entry`, from = sql`` }: { keepSeconds?: number; kept?: SQL; from?: SQL },
): SQL {
  return sql`insert into talaria.channel_data as d (tenant, channel, key, entry, expires_at)
    select ${tenant}, ${channel}, ${key}, ${json({ value })}, ${keepSeconds ? secondsFromNow(keepSeconds) : sql`null`} ${from}
    on conflict (tenant, channel, key) do update set entry = ${kept}, expires_at = excluded.expires_at returning entry`;
}

/** Names the tenant under which a channel keeps its values. Those of a shared app are the same for all its tenants. */
export function storeOwner({ name, channels }: Tenant, channel: string): string {
  return sharedApp(channels.get(channel)) ? SHARED : name;
}

/** The store as a turn's preview has it. A write throws once the turn has lost its lease or been stopped. */
export function storeOfTurn(owner: Tenant, turn: TurnKey): ChannelStore {
  const [{ db }, { channel }] = [owner, turn.conversation];
  const tenant = storeOwner(owner, channel);
  const from = sql`from allowed`;
  return {
    ...channelStore(db, tenant, channel),
    set: (key, value, keepSeconds) =>
      writeIfAllowed(db, turn, upsert({ tenant, channel, key }, value, { keepSeconds, from })),
    delete: (key) =>
      writeIfAllowed(
        db,
        turn,
        sql`delete from talaria.channel_data using allowed where ${at({ tenant, channel, key })}`,
      ),
  };
}

/** A channel paces each call to its platform, which is too often to write to the database. */
export function pacedStore(
  { db, counters }: Pick<Services, "db" | "counters">,
  tenant: string,
  channel: string,
): ChannelStore {
  return {
    ...channelStore(db, tenant, channel),
    reserve: (key, ...rate) => counters.reserve(`${tenant}/${channel}/${key}`, ...rate),
  };
}

export function channelStore(db: Db, tenant: string, channel: string): ChannelStore {
  const valueFrom = async (query: SQL): Promise<Json | undefined> =>
    (await quickRows<Row>(db, query))[0]?.entry.value;
  const get = (key: string): Promise<Json | undefined> =>
    valueFrom(sql`select entry from talaria.channel_data where ${at({ tenant, channel, key })}`);
  return {
    get,
    set: async (key, value, keepSeconds) =>
      void (await valueFrom(upsert({ tenant, channel, key }, value, { keepSeconds }))),
    claim: async (key, value) =>
      (await get(key)) ??
      (await valueFrom(upsert({ tenant, channel, key }, value, { kept: sql`d.entry` }))) ??
      value,
    delete: async (key) =>
      void (await quickRows(db, sql`delete from talaria.channel_data where ${at({ tenant, channel, key })}`)),
    async add(key, amount, keepSeconds) {
      const kept = sql`json_build_object('value', (d.entry->>'value')::float8 + ${amount}::float8)`;
      return Number(await valueFrom(upsert({ tenant, channel, key }, amount, { keepSeconds, kept })));
    },
    // The key holds the time of the next free call, by the database's clock.
    async reserve(key, { everyMs, burst }, patienceMs) {
      const now = sql.raw("extract(epoch from now())::float8 * 1000");
      const next = sql.raw("(d.entry->>'value')::float8");
      const [row] = await rows<{ ahead: number }>(
        db,
        sql`insert into talaria.channel_data as d (tenant, channel, key, entry, expires_at)
          values (${tenant}, ${channel}, ${`rate:${key}`}, json_build_object('value', ${now} + ${everyMs}::float8), now() + interval '1 hour')
          on conflict (tenant, channel, key) do update
          set entry = json_build_object('value', greatest(${next}, ${now}) + ${everyMs}::float8), expires_at = excluded.expires_at
          where ${next} - ${now} <= ${patienceMs + burst * everyMs}::float8
          returning ${next} - ${now} as ahead`,
      );
      return row && Math.max(0, row.ahead - (burst + 1) * everyMs);
    },
    async sent(receipt) {
      const [row] = await rows<SentMessage>(
        db,
        sql`select address, payload, turn_id as "turnId", (
            select payload from talaria.outbox where conversation_id = sent.conversation_id and amends = sent.id
            order by position desc limit 1) as amendment
          from talaria.outbox sent
          where tenant = ${tenant} and channel = ${channel} and receipt = ${receipt} limit 1`,
      );
      return row;
    },
  };
}

export async function pruneChannelData(db: Db): Promise<void> {
  await rows(db, sql`delete from talaria.channel_data where expires_at < now()`);
}
