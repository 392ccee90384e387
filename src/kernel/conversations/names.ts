// What people call a chat or a person, for pages that would otherwise show ids.

import { eq, sql } from "drizzle-orm";
import { stringArray } from "../../db/arrays.ts";
import { type Db, plannedRows, rows } from "../../db/database.ts";
import { clean, cut } from "../../text/clean.ts";
import type { Conversation, Tenant } from "../types.ts";
import { currentSpeakers } from "./speakers.ts";
import { conversations } from "./tables.ts";
import { lastAddress } from "./transcripts.ts";

const MAX_NAME_CHARS = 200;

/** Stores the names that a platform gave, if they are new. A name that it could not give stays as it was. */
export async function saveNames(
  db: Db,
  known: Conversation,
  given: { chat?: string; topic?: string } = {},
): Promise<void> {
  const tidy = (name: string | undefined): string | undefined =>
    name ? clean(cut(name, MAX_NAME_CHARS)) : undefined;
  const chatName = tidy(given.chat) ?? known.chatName;
  const topic = (known.parentId ? undefined : tidy(given.topic)) ?? known.topic;
  if (chatName !== known.chatName || topic !== known.topic)
    await db.update(conversations).set({ chatName, topic }).where(eq(conversations.id, known.id));
}

/** Asks the platform for a group's names. A turn does so by itself, so this is for groups that have had none. */
export async function learnNames({ db, open }: Tenant, conversation: Conversation): Promise<void> {
  const chat = open.get(conversation.channel)?.chat;
  const address = chat?.describe && (await lastAddress(db, conversation.id));
  if (address) await saveNames(db, conversation, await chat?.describe?.(address));
}

export interface ChatName {
  /** The session key or audience that was asked about. */
  key: string;
  audience: string;
  /** The group's name, or in a DM the person's. */
  chat: string | null;
  /** The thread's topic, or else its first words. */
  thread: string | null;
}

/** Keys that no conversation has are left out. */
export function findChatNames({ db, name }: Tenant, keys: string[]): Promise<ChatName[]> {
  const said = sql`from talaria.messages where conversation_id = c.id and kind <> 'reply'`;
  const chats = sql`select id, tenant, kind, audience, chat_name, topic from talaria.conversations where tenant = ${name}`;
  return rows(
    db,
    sql`select key, c.audience,
        case when c.kind = 'dm' then coalesce(
          (select speaker ${said} and speaker is not null order by seq desc limit 1),
          (select name from talaria.pairings where tenant = c.tenant and conversation_id = c.id limit 1)) else c.chat_name end as chat,
        case when key <> c.audience then coalesce(c.topic, (select left(text, 200) ${said} and text <> '' order by seq limit 1)) end as thread
      from unnest(${stringArray(keys)}) as key, lateral (
        (${chats} and session_key = key and (chat_name is not null or key <> audience))
        union all (${chats} and audience = key order by chat_name is null, last_turn_at desc nulls last limit 1) limit 1) c`,
  );
}

/** People whom the platform has not named are left out. */
export async function findPersonNames(
  tenant: Tenant,
  people: string[],
): Promise<{ key: string; name: string }[]> {
  const wanted = sql`person in (select unnest(${stringArray(people)}))`;
  return plannedRows(
    tenant.db,
    sql`select person as key, name from ${await currentSpeakers(tenant, wanted)} s where ${wanted}`,
  );
}
