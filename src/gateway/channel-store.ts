import { and, eq, type SQL, sql } from "drizzle-orm";
import type { ChannelStore } from "../channels/channel.ts";
import { type Db, json, rows } from "../db/database.ts";
import { channelData } from "../db/schema/delivery.ts";
import type { Json } from "../text/json.ts";

type Row = { entry: { value: Json } };

export function channelStore(db: Db, tenant: string, channel: string): ChannelStore {
  const at = (key: string): SQL | undefined =>
    and(eq(channelData.tenant, tenant), eq(channelData.channel, channel), eq(channelData.key, key));
  const upsert = (key: string, value: Json, kept: SQL): Promise<Row[]> =>
    rows<Row>(
      db,
      sql`insert into talaria.channel_data as d values (${tenant}, ${channel}, ${key}, ${json({ value })})
        on conflict (tenant, channel, key) do update set entry = ${kept} returning entry`,
    );
  const get = async (key: string): Promise<Json | undefined> =>
    (await rows<Row>(db, sql`select entry from talaria.channel_data where ${at(key)}`))[0]?.entry.value;
  return {
    get,
    set: async (key, value) => void (await upsert(key, value, sql`excluded.entry`)),
    claim: async (key, value) =>
      (await get(key)) ?? (await upsert(key, value, sql`d.entry`))[0]?.entry.value ?? value,
    delete: async (key) => void (await db.delete(channelData).where(at(key))),
  };
}
