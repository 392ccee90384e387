// What a tenant brings along when its own channel becomes a shared one of the same name, and the other way round.

import { sql } from "drizzle-orm";
import { sharedApp } from "../../config/channels.ts";
import type { TenantConfig } from "../../config/schema.ts";
import { SHARED, type SharedChannel, tenantsNamed } from "../../config/shared.ts";
import { stringArray } from "../../db/arrays.ts";
import { type Db, json, plannedRows } from "../../db/database.ts";
import type { ConversationKey } from "../../sdk/turn.ts";
import type { JsonObject } from "../../text/json.ts";

const ADOPTED = "adopted";

/**
 * Gives each app, once, what its tenants' own channels had stored, and the owners of their messages. Without that a
 * topic would lose its conversation, a protected stream its era, and a recall its message.
 */
export async function adoptChannels(
  db: Db,
  shared: ReadonlyMap<string, SharedChannel>,
  tenants: TenantConfig[],
): Promise<void> {
  for (const [channel, settings] of shared) {
    const named = tenantsNamed(settings);
    // An admin's own channel may have talked to any server, so its data counts only if the file routes to that tenant.
    const names = tenants.flatMap(({ name, channels, template, self_service }) =>
      sharedApp(channels.get(channel)) && !template && (!self_service || named.has(name)) ? name : [],
    );
    if (names.length === 0) continue;
    const theirs = sql`channel = ${channel} and tenant = any (array(select name from fresh))`;
    await plannedRows(
      db,
      sql`with fresh as (
          insert into talaria.channel_data (tenant, channel, key, entry)
          select name, ${channel}, ${ADOPTED}, ${json({ value: true })} from unnest(${stringArray(names)}) as name
          on conflict do nothing returning tenant as name),
        stored as (
          insert into talaria.channel_data (tenant, channel, key, entry, expires_at)
          select ${SHARED}, channel, key, entry, expires_at from talaria.channel_data where ${theirs} on conflict do nothing)
        insert into talaria.shared_owners (channel, key, tenant)
        select channel, source_id, tenant from talaria.messages where ${theirs} and source_id is not null
        union all select channel, receipt, tenant from talaria.outbox where ${theirs} and receipt is not null
        on conflict do nothing`,
    );
  }
}

/** The reverse of `adoptChannels`, for the channels that the file gives back to one tenant. */
export async function reclaimChannels(db: Db, tenants: TenantConfig[]): Promise<void> {
  const own = tenants.flatMap(({ name: tenant, channels, template }) =>
    [...channels].flatMap(([channel, settings]) =>
      template || sharedApp(settings) ? [] : { tenant, channel },
    ),
  );
  await plannedRows(
    db,
    sql`with back as (
        delete from talaria.channel_data d using json_to_recordset(${json(own)}) as own(tenant text, channel text)
        where d.tenant = own.tenant and d.channel = own.channel and key = ${ADOPTED} returning d.tenant, d.channel)
      insert into talaria.channel_data (tenant, channel, key, entry, expires_at)
      select back.tenant, channel, key, entry, expires_at from back join talaria.channel_data d using (channel)
      where d.tenant = ${SHARED} and key <> ${ADOPTED}
      on conflict (tenant, channel, key) do update set entry = excluded.entry, expires_at = excluded.expires_at`,
  );
}

export interface FormerChat extends Pick<ConversationKey, "kind" | "audience"> {
  /** Who last wrote there. */
  person: string | null;
  aliases: string[] | null;
}

/** Finds the chat of an address that was stored before the channel was shared, and so has no stamp. */
export async function formerChatAt(
  db: Db,
  tenant: string,
  channel: string,
  { detached: _, ...address }: JsonObject,
): Promise<FormerChat | undefined> {
  const ours = sql`tenant = ${tenant} and channel = ${channel}`;
  const same = sql`- 'detached' = ${json(address)}::jsonb`;
  const [found] = await plannedRows<FormerChat>(
    db,
    sql`select kind, audience, person, aliases from (
        select id, kind, audience from talaria.conversations
        where exists (select from talaria.channel_data where ${ours} and key = ${ADOPTED}) and id = (
          select conversation_id from talaria.messages where ${ours} and (detail->'address')::jsonb ${same}
          union all select conversation_id from talaria.outbox where ${ours} and address::jsonb ${same} limit 1)) c
      left join lateral (
        select m.person, m.detail->'aliases' as aliases from talaria.messages m
        where conversation_id = c.id and m.person is not null and m.detail->>'relayed' is null order by seq desc limit 1) last on true`,
  );
  return found;
}
