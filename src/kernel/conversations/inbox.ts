// Accepting a message is one statement, unique on (tenant, channel, source id). There is no other seen-list.

import { randomUUID } from "node:crypto";
import { and, eq } from "drizzle-orm";
import type { Db } from "../../db/database.ts";
import { json, quickRows, rows, secondsFromNow } from "../../db/database.ts";
import { sql } from "../../db/sql.ts";
import type { ConversationKey } from "../../sdk/turn.ts";
import { clean, cleanDeep } from "../../text/clean.ts";
import { Refusal } from "../../text/refusal.ts";
import { isDeactivated } from "../ingress/tables.ts";
import { wake } from "../services.ts";
import type { Conversation, Message, Tenant } from "../types.ts";
import { lockConversation } from "./control.ts";
import { WAKE_GRACE } from "./lease.ts";
import type { MessageDetail, MessageKind } from "./tables.ts";
import { conversations, messages, WANTED, WANTED_KINDS } from "./tables.ts";

export interface NewMessage {
  key: ConversationKey;
  /** The channel that `sourceId` belongs to, where that is not the conversation's own. */
  via?: string;
  sourceId?: string;
  /** Lets the caller listen for the answer before storing. */
  id?: string;
  kind: MessageKind;
  person?: string;
  speaker?: string;
  text: string;
  detail?: MessageDetail;
  /** Keeps the turn from starting for this long, or until the next message. */
  holdSeconds?: number;
}

export interface StoredMessage {
  id: string;
  sessionKey: string;
  duplicate: boolean;
  conversationId: string;
  /** How many of the conversation's messages now wait for an answer. */
  pending: number;
}

export class Deactivated extends Refusal {
  constructor() {
    super(403, "deactivated", "This person has been deactivated.");
  }
}

/** Stores a message and, after the commit, wakes a worker for it if it needs one. It may throw `Deactivated`. */
export async function storeMessage(tenant: Tenant, message: NewMessage): Promise<StoredMessage> {
  const { key, kind, holdSeconds, id = randomUUID(), sourceId = null, via = key.channel } = message;
  const { db, name, services } = tenant;
  const wanted = WANTED.includes(kind);
  const count = wanted ? 1 : 0;
  const [row] = await quickRows<{
    id: string;
    epoch: number;
    idle: boolean;
    pending: number;
    stored: boolean;
  }>(
    db,
    sql`with conversation as (
      insert into talaria.conversations as c (tenant, agent, channel, kind, session_key, audience,
        last_seq, wanted_seq, pending, waiting_since, wake_due, not_before)
      select ${name}, ${key.agent}, ${key.channel}, ${key.kind}, ${key.sessionKey}, ${key.audience},
        1, ${count}::int, ${count}::int, case when ${wanted} then now() end,
        case when ${wanted} then ${secondsFromNow(holdSeconds ?? 0)} + ${WAKE_GRACE} end,
        case when ${holdSeconds !== undefined} then ${secondsFromNow(holdSeconds ?? 0)} end
      where not exists (select from talaria.messages where tenant = ${name} and channel = ${via} and source_id = ${sourceId})
        and not ${isDeactivated(name, message.person ?? null)}
      on conflict (tenant, session_key) do update set
        last_seq = c.last_seq + 1, pending = c.pending + excluded.pending,
        wanted_seq = case when ${wanted} then c.last_seq + 1 else c.wanted_seq end,
        waiting_since = coalesce(c.waiting_since, excluded.waiting_since),
        wake_due = coalesce(c.wake_due, excluded.wake_due),
        not_before = case when ${wanted} then excluded.not_before else c.not_before end
      returning id, last_seq, lease_epoch, pending, lease_until is null as idle),
    message as (
      insert into talaria.messages (id, tenant, channel, source_id, conversation_id, seq, kind, person, speaker, text, detail)
      select ${id}::uuid, ${name}, ${via}, ${sourceId}, id, last_seq, ${kind}, ${message.person ?? null}::text,
        ${message.speaker ? clean(message.speaker) : null}::text, ${clean(message.text)}, ${json(cleanDeep(message.detail ?? {}))}
      from conversation on conflict (tenant, channel, source_id) where source_id is not null do nothing returning 1)
    select id, lease_epoch as epoch, idle, pending, exists (select from message) as stored from conversation`,
  );
  if (!row?.stored) {
    // A twin committed while the statement ran. Failing on it would abort the caller's whole transaction.
    if (row && wanted) await uncount(db, row.id);
    return original(tenant, message);
  }
  if (wanted) {
    tenant.afterCommit(() => {
      const job = { tenant: name, conversationId: row.id, epoch: row.epoch };
      if (row.idle) wake(services, job, holdSeconds === undefined ? undefined : holdSeconds * 1000);
      services.backlog.set(name, (services.backlog.get(name) ?? 0) + 1);
    });
  }
  return { id, sessionKey: key.sessionKey, duplicate: false, conversationId: row.id, pending: row.pending };
}

/** Returns the id of the conversation with this key, which is made if there is none. */
export async function openConversation({ db, name }: Tenant, key: ConversationKey): Promise<string> {
  const { agent, channel, kind, sessionKey, audience } = key;
  await db
    .insert(conversations)
    .values({ tenant: name, agent, channel, kind, sessionKey, audience })
    .onConflictDoNothing();
  const [row] = await db
    .select({ id: conversations.id })
    .from(conversations)
    .where(and(eq(conversations.tenant, name), eq(conversations.sessionKey, sessionKey)));
  if (!row) throw new Error("The conversation was erased as it was opened.");
  return row.id;
}

export async function readStored(
  { db }: Tenant,
  { id }: StoredMessage,
): Promise<{ conversation: Conversation; message: Message }> {
  const [row] = await db
    .select({ conversation: conversations, message: messages })
    .from(messages)
    .innerJoin(conversations, eq(conversations.id, messages.conversationId))
    .where(eq(messages.id, id));
  if (!row) throw new Error("The stored message was not found.");
  return row;
}

/** Takes messages off a conversation's count. A worker that finds nothing at `wanted_seq` skips to it. */
export async function uncount(db: Db, conversationId: string, count: number = 1): Promise<void> {
  await rows(
    db,
    sql`update talaria.conversations set pending = greatest(pending - ${count}::int, 0) where id = ${conversationId}`,
  );
}

async function original(
  { db, name }: Tenant,
  { key, sourceId, via = key.channel }: NewMessage,
): Promise<StoredMessage> {
  const [row] = await rows<{ id: string; conversation_id: string | null; session_key: string | null }>(
    db,
    sql`select m.id, m.conversation_id, c.session_key
      from talaria.messages m left join talaria.conversations c on c.id = m.conversation_id
      where m.tenant = ${name} and m.channel = ${via} and m.source_id = ${sourceId ?? null}::text`,
  );
  // Nothing else keeps a new message from being stored.
  if (!row) throw new Deactivated();
  return {
    id: row.id,
    sessionKey: row.session_key ?? key.sessionKey,
    duplicate: true,
    conversationId: row.conversation_id ?? "",
    pending: 0,
  };
}

/**
 * Turns a message into an overheard one if its sender has more than `limit` waiting in the conversation.
 * Its text stays, as context. Returns whether it did.
 */
export async function setAsideIfOver(
  tx: Tenant,
  { id, conversationId }: StoredMessage,
  limit: number,
): Promise<boolean> {
  const conversation = await lockConversation(tx, conversationId);
  const moved = await rows(
    tx.db,
    sql`update talaria.messages m set kind = 'observed' where id = ${id} and ${limit}::bigint < (
        select count(*) from talaria.messages where conversation_id = ${conversationId} and person = m.person
          and seq > ${conversation?.answeredSeq ?? 0}::int and seq <= m.seq and kind in ${WANTED_KINDS})
      returning 1`,
  );
  if (moved.length) await uncount(tx.db, conversationId);
  return moved.length > 0;
}

/** Stores the names that a platform gave for the senders of these messages. */
export async function saveSpeakers({ db }: Tenant, named: Message[]): Promise<void> {
  await rows(
    db,
    sql`update talaria.messages m set speaker = named.speaker
      from json_to_recordset(${json(named.map(({ id, person, speaker }) => ({ id, person, speaker })))}) as named(id uuid, person text, speaker text)
      where m.id = named.id and m.person = named.person`,
  );
}
