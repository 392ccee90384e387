import { and, eq, type SQL, sql } from "drizzle-orm";
import { type Db, json, rows, secondsFromNow } from "../../db/database.ts";
import type { ChannelStore, SentMessage } from "../../sdk/channel.ts";
import type { Json } from "../../text/json.ts";
import { channelData } from "./tables.ts";

type Row = { entry: { value: Json } };

export function channelStore(db: Db, tenant: string, channel: string): ChannelStore {
  const at = (key: string): SQL | undefined =>
    and(eq(channelData.tenant, tenant), eq(channelData.channel, channel), eq(channelData.key, key));
  const upsert = (key: string, value: Json, kept: SQL, keepSeconds?: number): Promise<Row[]> =>
    rows<Row>(
      db,
      sql`insert into talaria.channel_data as d (tenant, channel, key, entry, expires_at)
        values (${tenant}, ${channel}, ${key}, ${json({ value })}, ${keepSeconds ? secondsFromNow(keepSeconds) : sql`null`})
        on conflict (tenant, channel, key) do update set entry = ${kept}, expires_at = excluded.expires_at returning entry`,
    );
  const get = async (key: string): Promise<Json | undefined> =>
    (await rows<Row>(db, sql`select entry from talaria.channel_data where ${at(key)}`))[0]?.entry.value;
  return {
    get,
    set: async (key, value, keepSeconds) => void (await upsert(key, value, sql`excluded.entry`, keepSeconds)),
    claim: async (key, value) =>
      (await get(key)) ?? (await upsert(key, value, sql`d.entry`))[0]?.entry.value ?? value,
    delete: async (key) => void (await db.delete(channelData).where(at(key))),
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
