// A sender takes a message back: Feishu calls that a recall, and Zulip a deletion.
import { and, eq, sql } from "drizzle-orm";
import { userStep } from "../../agent/steps.ts";
import { type Db, json, rows } from "../../db/database.ts";
import { prompt } from "../../text/prompts.ts";
import { queueParts } from "../delivery/outbox.ts";
import type { IngressContext } from "../ingress/context.ts";
import { wake } from "../services.ts";
import { resumeTurn } from "./lease.ts";
import { type Conversation, conversations, type Message, messages } from "./tables.ts";

/** Drops an overheard or unanswered message. `door.db` must be a transaction. */
export async function withdraw(door: IngressContext, sourceId: string): Promise<void> {
  const { db: tx, channel } = door;
  const tenant = door.tenant.name;
  // Events come in any order. If the withdrawal is first, its key refuses the message.
  await tx
    .insert(messages)
    .values({ tenant, channel, sourceId, seq: 0, kind: "dropped", text: "" })
    .onConflictDoNothing();
  const [message] = await tx
    .select()
    .from(messages)
    .where(and(eq(messages.tenant, tenant), eq(messages.channel, channel), eq(messages.sourceId, sourceId)));
  if (!message?.conversationId) return;
  const [conversation] = await tx
    .select()
    .from(conversations)
    .where(eq(conversations.id, message.conversationId))
    .for("no key update");
  const waiting =
    conversation &&
    ["chat", "queued_command"].includes(message.kind) &&
    message.seq > conversation.answeredSeq;
  if (!waiting && message.kind !== "observed") return;
  await tx
    .update(messages)
    .set({ kind: "dropped", text: "", detail: {}, indexed: false })
    .where(eq(messages.id, message.id));
  if (waiting) await stopIfEmptied(door, conversation, message);
}

/** A turn with nothing left to answer ends as if by `/stop`. */
async function stopIfEmptied(
  { core, db: tx, tenant, afterCommit }: IngressContext,
  conversation: Conversation,
  message: Message,
): Promise<void> {
  const { id, turnId, sessionKey } = conversation;
  const [stopped] = await rows<{ running: boolean | null }>(
    tx,
    sql`with reach as (select coalesce((select to_seq from talaria.turns where id = ${turnId}::uuid), ${message.seq}::int) as seq)
      update talaria.conversations c set stop_seq = greatest(stop_seq, reach.seq + 1) from reach
      where c.id = ${id} and not exists (
        select from talaria.messages m where m.conversation_id = c.id and m.seq > c.answered_seq and m.seq <= reach.seq
          and m.kind in ('chat', 'request', 'queued_command'))
      returning lease_until > now() as running`,
  );
  if (!stopped) return;
  if (turnId && !stopped.running) {
    await forgetWithdrawn(tx, turnId);
    // No worker is left to close what the turn has on show.
    const address = message.detail.address ?? {};
    const answers = { turnId, messageId: message.id, status: "cancelled" as const };
    const parts = tenant.open
      .get(conversation.channel)
      ?.render({ markdown: "", address, sessionKey, answers });
    await queueParts(tx, conversation, address, parts ?? []);
  }
  const job = await resumeTurn(tx, id);
  afterCommit(() => (job ? wake(core, job) : core.signals.publish(`stop:${id}`)));
}

/** If all of a turn's messages were withdrawn, later turns must not find them in its opening and answer them. */
export async function forgetWithdrawn(tx: Db, turnId: string): Promise<void> {
  await rows(
    tx,
    sql`with forgotten as (
        update talaria.steps s set body = ${json(userStep(prompt("rooms/withdrawn")))} from talaria.turns t
        where t.id = ${turnId}::uuid and s.conversation_id = t.conversation_id and s.session = t.session and s.turn_id = t.id
          and s.parent_call is null and s.body->>'kind' = 'user' and not exists (
            select from talaria.messages m where m.conversation_id = t.conversation_id
              and m.seq between t.from_seq and t.to_seq and m.kind in ('chat', 'request'))
        returning s.conversation_id)
      update talaria.conversations set prefix = null where id in (select conversation_id from forgotten)`,
  );
}
