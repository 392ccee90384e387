// A sender takes a message back: Feishu calls that a recall, and Zulip a deletion.

import { and, eq, sql } from "drizzle-orm";
import { userStep } from "../../agent/steps.ts";
import { type Db, json, rows } from "../../db/database.ts";
import type { Conversation, Message, Tenant } from "../../sdk/plugin.ts";
import { prompt } from "../../text/prompts.ts";
import { queueParts } from "../delivery/outbox.ts";
import { lockConversation, resumeTurn, stopPlugins } from "./control.ts";
import { messages, WANTED_KINDS } from "./tables.ts";

/** Drops an overheard or unanswered message. */
export async function withdraw(tx: Tenant, channel: string, sourceId: string): Promise<void> {
  const { db, name: tenant } = tx;
  // Events come in any order. If the withdrawal is first, its key refuses the message.
  await db
    .insert(messages)
    .values({ tenant, channel, sourceId, seq: 0, kind: "dropped", text: "" })
    .onConflictDoNothing();
  const [message] = await db
    .select()
    .from(messages)
    .where(and(eq(messages.tenant, tenant), eq(messages.channel, channel), eq(messages.sourceId, sourceId)));
  if (!message?.conversationId) return;
  const conversation = await lockConversation(tx, message.conversationId);
  if (conversation && message.kind === "chat")
    await stopPlugins(tx, { conversationId: conversation.id, messageId: message.id });
  const waiting =
    conversation &&
    ["chat", "queued_command"].includes(message.kind) &&
    message.seq > conversation.answeredSeq;
  if (!waiting && message.kind !== "observed") return;
  await db
    .update(messages)
    .set({ kind: "dropped", text: "", detail: {}, indexed: false })
    .where(eq(messages.id, message.id));
  if (waiting) await stopIfEmptied(tx, conversation, message);
}

/** A turn with nothing left to answer ends as if by `/stop`. */
async function stopIfEmptied(tx: Tenant, conversation: Conversation, message: Message): Promise<void> {
  const { id, turnId, sessionKey } = conversation;
  const [stopped] = await rows<{ running: boolean | null }>(
    tx.db,
    sql`with reach as (select coalesce((select to_seq from talaria.turns where id = ${turnId}::uuid), ${message.seq}::int) as seq)
      update talaria.conversations c set stop_seq = greatest(stop_seq, reach.seq + 1) from reach
      where c.id = ${id} and not exists (
        select from talaria.messages m where m.conversation_id = c.id and m.seq > c.answered_seq
          and (m.seq <= reach.seq or m.detail->>'joined' = c.turn_id::text) and m.kind in ${WANTED_KINDS})
      returning lease_until > now() as running`,
  );
  if (!stopped) return;
  if (turnId && !stopped.running) {
    await forgetWithdrawn(tx.db, turnId);
    // No worker is left to close what the turn has on show.
    const address = message.detail.address ?? {};
    const answers = { turnId, messageId: message.id, status: "cancelled" as const };
    const parts = tx.open.get(conversation.channel)?.render({ markdown: "", address, sessionKey, answers });
    await queueParts(tx, { conversation, address }, parts ?? []);
  }
  await resumeTurn(tx, id);
}

/** If all of a turn's messages were withdrawn, later turns must not find them in its opening and answer them. */
export async function forgetWithdrawn(tx: Db, turnId: string): Promise<void> {
  await rows(
    tx,
    sql`with forgotten as (
        update talaria.steps s set body = ${json(userStep(prompt("withdrawn")))}, trimmed = null, sources = '{}' from talaria.turns t
        where t.id = ${turnId}::uuid and s.conversation_id = t.conversation_id and s.session = t.session and s.turn_id = t.id
          and s.parent_call is null and s.body->>'kind' = 'user' and not exists (
            select from talaria.messages m where m.conversation_id = t.conversation_id
              and m.seq between t.from_seq and t.to_seq and m.kind in ('chat', 'request'))
        returning s.conversation_id)
      update talaria.conversations set prefix = null where id in (select conversation_id from forgotten)`,
  );
}
