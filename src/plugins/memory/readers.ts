// The conversations whose prompts may hold a note.
import { type SQL, sql } from "drizzle-orm";
import type { Db } from "../../db/database.ts";
import { lockAcrossConversations } from "../../kernel/conversations/forget.ts";
import { invalidatePrefixes } from "../../kernel/runner/prefix.ts";
import type { NoteLocation, Source } from "./scope.ts";

/** Any other conversation has gone cold, and so rebuilds its prefix anyway. */
const IN_USE = sql.raw(
  "(last_turn_at > now() - interval '1 hour' or turn_id is not null or lease_until is not null)",
);

/** A condition on `conversations`. */
export function readersOf({ agent, target, owner }: NoteLocation): SQL {
  if (target === "audience") return sql`audience = ${owner}`;
  if (target === "memory") return owner ? sql`session_key = ${owner}` : sql`agent = ${agent}`;
  return sql`agent = ${agent}
    and exists (select from talaria.messages m where m.conversation_id = conversations.id and m.person = ${owner})`;
}

/**
 * Has `readers` rebuild their prefixes. Call it before locking anything that a turn locks after its conversation.
 * A writer that holds its own conversation passes over locked ones, since two such writers would deadlock.
 */
export async function refreshReaders(
  tx: Db,
  tenant: string,
  readers: SQL,
  { conversationId }: Pick<Source, "conversationId">,
): Promise<void> {
  if (!conversationId) await lockAcrossConversations(tx, tenant, "shared");
  await invalidatePrefixes(
    tx,
    tenant,
    sql`id in (select id from talaria.conversations
      where tenant = ${tenant} and ${IN_USE} and ${readers}
      order by id for no key update ${conversationId ? sql`skip locked` : sql``})`,
  );
}

/** The writer's own conversation keeps its frozen prefix. A shared one gets profiles in the user turn. */
export function announceChange(tx: Db, shelf: NoteLocation, source: Source): Promise<void> {
  const others = sql`${readersOf(shelf)} and id is distinct from ${source.conversationId ?? null}::uuid`;
  return refreshReaders(
    tx,
    shelf.tenant,
    shelf.target === "user" ? sql`kind in ('dm', 'api') and ${others}` : others,
    source,
  );
}
