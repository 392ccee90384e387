// How plug-ins read conversations, and name those whose prompts hold something of theirs.

import type { SQL } from "drizzle-orm";
import { sql } from "drizzle-orm";
import { uuidArray } from "../../db/arrays.ts";
import type { Db } from "../../db/database.ts";
import { rows } from "../../db/database.ts";
import type { ConversationFilter } from "../../sdk/conversations.ts";
import { lockAcrossConversations } from "./control.ts";

/**
 * The columns that a plug-in's SQL may read, as subqueries to use in place of tables. PostgreSQL flattens
 * them, so they cost nothing, and nothing can be written through them.
 */
export const readable = {
  conversations: sql.raw(
    "(select id, tenant, agent, channel, kind, session_key, audience, chat_name, topic, answered_seq, pending, turn_id, greatest(last_turn_at, waiting_since, created_at) as active_at from talaria.conversations)",
  ),
  messages: sql.raw(
    "(select id, tenant, channel, source_id, conversation_id, seq, kind, person, speaker, text, detail, indexed, created_at from talaria.messages)",
  ),
  usage: sql.raw("(select id, tenant, created_at from talaria.usage)"),
  turns: sql.raw(
    "(select id, tenant, conversation_id, from_seq, to_seq, status, reason, reply, settings_version, used, iterations, first_words_ms, created_at, ended_at from talaria.turns)",
  ),
  waits: sql.raw("(select id, tenant, conversation_id, kind, status from talaria.waits)"),
};

function matching(
  tenant: string,
  { ids, agent, audience, sessionKey, person, private: alone, except }: ConversationFilter,
): SQL {
  const conditions = [
    ids && sql`id = any (${uuidArray(ids)})`,
    agent && sql`agent = ${agent}`,
    audience && sql`audience = ${audience}`,
    sessionKey && sql`session_key = ${sessionKey}`,
    person &&
      sql`id = any (array(select distinct conversation_id from talaria.messages m where m.tenant = ${tenant} and m.person = ${person}))`,
    alone && sql`kind in ('dm', 'api')`,
    except && sql`id <> ${except}`,
  ];
  return sql.join([sql`true`, ...conditions.flatMap((condition) => condition || [])], sql` and `);
}

/** A condition on `conversations`. */
export function anyReaders(tenant: string, readers: ConversationFilter[]): SQL {
  return sql`(${sql.join([sql`false`, ...readers.map((one) => matching(tenant, one))], sql` or `)})`;
}

/**
 * Has `readers` rebuild their prefixes. Call it before locking anything that a turn locks after its conversation.
 * A writer that is `inConversation` passes over locked ones, since two such writers would deadlock.
 */
export async function refreshPrefixes(
  tx: Db,
  tenant: string,
  readers: ConversationFilter,
  inConversation: boolean,
): Promise<void> {
  if (!inConversation) await lockAcrossConversations(tx, tenant, "shared");
  // Any other conversation has gone cold, and so rebuilds its prefix anyway.
  const inUse = sql`(last_turn_at > now() - interval '1 hour' or turn_id is not null or lease_until is not null)`;
  await rows(
    tx,
    sql`update talaria.conversations set prefix_version = prefix_version + 1 where id in (
      select id from talaria.conversations where tenant = ${tenant} and ${inUse} and ${matching(tenant, readers)}
      order by id for no key update ${inConversation ? sql`skip locked` : sql``})`,
  );
}
