// What belongs to which tenant on a shared channel. An owner is written once, so no later choice or route changes it.

import { type SQL, sql } from "drizzle-orm";
import { SHARED } from "../../config/shared.ts";
import { stringArray } from "../../db/arrays.ts";
import { type Db, json, plannedRows, quickRows, rows, timestamp } from "../../db/database.ts";
import type { SentMessage } from "../../sdk/channel.ts";
import type { Erasure } from "../../sdk/plugin.ts";
import type { KeptMessage } from "../../sdk/receiving.ts";
import { splitPerson } from "../../sdk/turn.ts";
import { pruneNotices, pruneSentNotices } from "../conversations/prune.ts";
import { channelStore } from "../ingress/channel-store.ts";
import { isCode, readCode } from "../ingress/codes.ts";
import type { JobContext, Tenant } from "../types.ts";

/** No platform delivers an event again after this long, and no code lasts longer. */
const KEEP_DAYS = 30;
const PAGE = 1000;

/** Owns what was a deleted tenant's. No tenant can have this name. */
export const DELETED = "_deleted";

export const pickKey = (userId: string): string => `pick:${userId}`;

/** Returns a key for each code that follows a command in `text`. A code counts only in the DM where it was posted. */
export function codeKeys(text: string, userId: string): string[] {
  const words = [...text.matchAll(/\/[a-z]+((?:\s{1,3}[^\s/]{1,64}){1,2})/gi)].flatMap(([, args = ""]) =>
    args.split(/\s+/),
  );
  return [...new Set(words.map((word) => readCode(word.replace(/[,;，；)）]/g, ""))).filter(isCode))].map(
    (code) => `code:${userId}:${code}`,
  );
}

/** Selects the owner of the first of `keys` that has one. */
export function ownerOf(channel: string, keys: string[]): SQL {
  const each = keys.map(
    (key) =>
      sql`(select tenant from talaria.shared_owners where channel = ${channel} and key = ${key} and reader = '')`,
  );
  return sql`coalesce(${sql.join([...each, sql`null::text`], sql`, `)})`;
}

/** With `reader`, it records only that the tenant holds a copy. */
export async function recordOwner(
  db: Db,
  channel: string,
  keys: string[],
  tenant: string,
  reader = "",
): Promise<void> {
  if (keys.length === 0) return;
  await quickRows(
    db,
    sql`insert into talaria.shared_owners (channel, key, reader, tenant)
      select ${channel}, unnest(${stringArray(keys)}), ${reader}, ${tenant} on conflict do nothing`,
  );
}

export async function savePick(db: Db, channel: string, userId: string, tenant: string): Promise<void> {
  await rows(
    db,
    sql`insert into talaria.shared_owners (channel, key, tenant) values (${channel}, ${pickKey(userId)}, ${tenant})
      on conflict (channel, key, reader) do update set tenant = excluded.tenant`,
  );
}

/** With no owner, a deleted tenant's messages could be quoted to another, or delivered to it again. */
export async function disown(tx: Db, tenant: string): Promise<void> {
  await rows(
    tx,
    sql`update talaria.shared_owners set tenant = ${DELETED} where tenant = ${tenant} and reader = ''`,
  );
}

/** Takes back a claim in the transaction that made it, for a message that its tenant refused. */
export async function giveToLobby(db: Db, channel: string, id: string | undefined): Promise<void> {
  await rows(
    db,
    sql`update talaria.shared_owners set tenant = ${SHARED} where channel = ${channel} and key = ${id ?? null}::text and reader = ''`,
  );
}

/** Returns the tenants that own these messages or hold a copy. */
export function holdersOf(
  db: Db,
  channel: string,
  ids: string[],
): Promise<{ key: string; tenant: string; reader: string }[]> {
  return rows(
    db,
    sql`select key, tenant, reader from talaria.shared_owners
      where channel = ${channel} and key = any (${stringArray(ids)}) order by tenant`,
  );
}

/** Finds one of the bot's messages, whichever tenant sent it. */
export async function sentByAnyone(
  db: Db,
  channel: string,
  receipt: string,
): Promise<SentMessage | undefined> {
  const [found] = await rows<{ tenant: string | null }>(
    db,
    sql`select ${ownerOf(channel, [receipt])} as tenant`,
  );
  return channelStore(db, found?.tenant ?? SHARED, channel).sent(receipt);
}

/** Lists a page of the messages that any tenant holds, in some conversations or in all. */
export function keptByAnyone(
  db: Db,
  channel: string,
  conversationIds: string[] | undefined,
  after = "",
): Promise<KeptMessage[]> {
  const within = conversationIds
    ? sql`conversation_id = any (${stringArray(conversationIds)}::uuid[])`
    : sql`true`;
  const page = (table: SQL, id: SQL, address: SQL): SQL =>
    sql`(select o.key as id, ${address} as address from talaria.shared_owners o
      join ${table} t on t.tenant = o.tenant and t.channel = o.channel and ${id} = o.key
      where o.channel = ${channel} and reader = '' and o.key > ${after} and ${address} is not null and ${within} order by 1 limit ${PAGE})`;
  return plannedRows<KeptMessage>(
    db,
    sql`${page(sql`talaria.messages`, sql`t.source_id`, sql`t.detail->'address'`)}
      union all ${page(sql`talaria.outbox`, sql`t.receipt`, sql`t.address`)} order by 1 limit ${PAGE}`,
  );
}

export async function erasePick({ db, name, deployment }: Tenant, erasure: Erasure): Promise<void> {
  if (erasure.kind !== "person") return;
  const { channel, id } = splitPerson(erasure.person);
  if (!deployment.shared.has(channel)) return;
  await rows(
    db,
    sql`delete from talaria.shared_owners where channel = ${channel} and key = ${pickKey(id)} and tenant = ${name}`,
  );
}

/** A notice's address names its group and topic, and nothing of a group with no team may stay. */
export async function pruneGroupNotices({ services: { db }, tenants: [first] }: JobContext): Promise<void> {
  if (first?.deployment.shared.size === 0) return;
  await pruneSentNotices(db, SHARED, "group");
}

/**
 * Removes the app's own notices once they are sent, and the owners that are no longer needed. A reply to an old answer
 * must still find its tenant, so that owner stays for as long as the tenant's retention does.
 */
export async function pruneShared({ services: { db, now }, tenants }: JobContext): Promise<void> {
  const daysAgo = (days: SQL): SQL => sql`${timestamp(now())} - make_interval(days => ${days})`;
  await pruneNotices(db, SHARED, daysAgo(sql`1`));
  const retention = Object.fromEntries(tenants.map(({ name, retention_days }) => [name, retention_days]));
  await rows(
    db,
    sql`delete from talaria.shared_owners where created_at < ${daysAgo(sql`${KEEP_DAYS}::int`)} and key not like 'pick:%'
      and (tenant = ${SHARED} or key like 'code:%' or created_at < ${daysAgo(sql`(${json(retention)}::jsonb->>tenant)::int + 1`)})`,
  );
}
