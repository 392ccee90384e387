// The changes to a conversation's state that come from outside its turn.

import { and, eq, sql } from "drizzle-orm";
import type { Db } from "../../db/database.ts";
import { json, rows } from "../../db/database.ts";
import type { Conversation, Hooks, Message, Tenant } from "../../sdk/plugin.ts";
import { notFound, Refusal } from "../../text/refusal.ts";
import type { Wake } from "../services.ts";
import { wake } from "../services.ts";
import { inboxOf } from "./plan.ts";
import type { MessageDetail } from "./tables.ts";
import { conversations, turns, WANTED_KINDS } from "./tables.ts";

/**
 * Comes first in a transaction that waits for several conversations, as an erasure does, so that no two of
 * them deadlock. Those that lock theirs in the order of their ids may have it `shared`.
 */
export async function lockAcrossConversations(tx: Db, tenant: string, mode?: "shared"): Promise<void> {
  const lock = mode ? sql`pg_advisory_xact_lock_shared` : sql`pg_advisory_xact_lock`;
  await rows(tx, sql`select ${lock}(hashtext('talaria conversations'), hashtext(${tenant}))`);
}

/** Locks a conversation as its worker does. Take this lock before any on a plug-in's rows. */
export async function lockConversation(tx: Tenant, id: string): Promise<Conversation | undefined> {
  const [conversation] = await tx.db
    .select()
    .from(conversations)
    .where(and(eq(conversations.id, id), eq(conversations.tenant, tx.name)))
    .for("no key update");
  return conversation;
}

/** Lets a paused or held conversation run. If a worker has it, that worker is told to look at it again. */
export async function resumeTurn(tx: Tenant, conversationId: string): Promise<void> {
  const [job] = await rows<Wake>(
    tx.db,
    sql`update talaria.conversations set paused = false, not_before = null, wake_due = now()
      where id = ${conversationId} and wanted_seq > answered_seq and lease_until is null
      returning tenant, id as "conversationId", lease_epoch as epoch`,
  );
  tx.afterCommit(() =>
    job ? wake(tx.services, job) : tx.services.signals.publish(`stop:${conversationId}`),
  );
}

/** Cancels the running turn, the messages that wait and the deferred calls. Returns whether there were any. */
export async function stopConversation(tx: Tenant, sessionKey: string): Promise<boolean> {
  const [found] = await rows<{ id: string; busy: boolean }>(
    tx.db,
    sql`update talaria.conversations set last_seq = last_seq + 1, stop_seq = case when pending > 0 then last_seq + 1 else stop_seq end
      where tenant = ${tx.name} and session_key = ${sessionKey} returning id, pending > 0 as busy`,
  );
  if (found?.busy) await resumeTurn(tx, found.id);
  return !!found && ((await stopPlugins(tx, { conversationId: found.id })) || found.busy);
}

/** As `stopConversation`, for one person's work alone. The caller holds the conversation's lock. */
export async function stopPerson(tx: Tenant, conversation: Conversation, person: string): Promise<boolean> {
  const { id } = conversation;
  // `stop_seq` cancels all before it, so it can cover only those of theirs that come first. The others leave the inbox.
  const [found] = await rows<{ first: boolean; later: number }>(
    tx.db,
    sql`with inbox as (select id, seq, kind, person is not distinct from ${person} as theirs, detail from talaria.messages where ${inboxOf(conversation)}),
      first as (select id, seq from inbox where theirs and seq < all (select seq from inbox where not theirs)),
      later as (
        update talaria.messages set detail = (detail::jsonb || '{"answered": true}')::json
        where id in (select id from inbox where theirs and kind <> 'queued_command' except select id from first) returning 1),
      stopped as (
        update talaria.conversations set stop_seq = greatest(stop_seq, (select max(seq) + 1 from first)),
          pending = greatest(pending - (select count(*) from later), 1)
        where id = ${id} and exists (select from inbox where theirs))
      select exists (select from first) as first, (select count(*)::int from later) as later`,
  );
  if (found?.first) await resumeTurn(tx, id);
  return (await stopPlugins(tx, { conversationId: id, person })) || !!found?.first || !!found?.later;
}

/** Returns whether any plug-in cancelled something. */
export async function stopPlugins(
  tx: Tenant,
  stop: Parameters<NonNullable<Hooks["onStop"]>>[1],
): Promise<boolean> {
  let stopped = false;
  for (const { hooks } of tx.plugins) if (await hooks?.onStop?.(tx, stop)) stopped = true;
  return stopped;
}

/** Starts a session that knows nothing of what was said up to `message`. */
export async function startSession(tx: Tenant, conversation: Conversation, message: Message): Promise<void> {
  await tx.db
    .update(conversations)
    .set({ session: conversation.session + 1, prefix: null, observedSeq: message.seq })
    .where(eq(conversations.id, conversation.id));
}

/**
 * Puts a failed turn's messages at the end of the inbox, to be answered under the same turn id. Where the
 * turn was the conversation's last, it carries on from its journal, so no call runs twice.
 */
export async function retryTurn(tx: Tenant, id: string): Promise<void> {
  const ours = and(eq(turns.tenant, tx.name), eq(turns.id, id));
  const [found] = await tx.db.select().from(turns).where(ours);
  if (!found || !(await lockConversation(tx, found.conversationId))) throw notFound("turn");
  // It is read again, since another retry may have held the lock.
  const [turn = found] = await tx.db.select().from(turns).where(ours);
  if (turn.status !== "failed")
    throw new Refusal(409, "conflict", `Only a failed turn can be retried; this one is ${turn.status}.`);

  const here = sql`conversation_id = ${turn.conversationId}`;
  const [last] = await rows<{ id: number; hides: boolean }>(
    tx.db,
    sql`select id, body->>'kind' = 'refused' and body->'unexplained' is null as hides from talaria.steps where ${here} and turn_id = ${id} order by id desc limit 1`,
  );
  // Carrying on from these would only end the same way.
  const afresh = last?.hides || turn.reason === "step_limit" || turn.reason === "repeat_limit";
  const retry: MessageDetail["retry"] = { turnId: id, afterStep: afresh ? last?.id : undefined };
  const moved = await rows(
    tx.db,
    sql`with asked as (
        select id, row_number() over (order by seq) as place from talaria.messages
        where ${here} and seq between ${turn.fromSeq} and ${turn.toSeq} and kind in ${WANTED_KINDS}
          and (${turn.fromSeq === turn.toSeq} or detail->>'answered' is null)),
      counted as (select count(*)::int as n from asked),
      grown as (
        update talaria.conversations set last_seq = last_seq + n, wanted_seq = last_seq + n, pending = pending + n,
          waiting_since = coalesce(waiting_since, now()), wake_due = coalesce(wake_due, now())
        from counted where id = ${turn.conversationId} and n > 0 returning last_seq - n as after, last_seq),
      reopened as (
        update talaria.turns set status = 'running', reason = null, reply = null, error = null, ended_at = null,
          outage_since = null, from_seq = after + 1, to_seq = last_seq from grown where id = ${id})
      update talaria.messages m set seq = after + place,
        detail = (detail::jsonb - 'answered' - 'callerWaits' || ${json({ retry })}::jsonb)::json
      from asked, grown where m.id = asked.id returning 1`,
  );
  if (moved.length === 0)
    throw new Refusal(409, "conflict", "The turn's messages have been withdrawn or erased.");
  await resumeTurn(tx, turn.conversationId);
}

/** Ends every lease on a turn, a send or a connection. Call it only when no other process can be running. */
export async function expireLeases(db: Db): Promise<void> {
  await rows(
    db,
    sql`with turns as (
        update talaria.conversations set wake_due = now(), lease_until = lease_until - interval '1 year' where slot is not null),
      sends as (update talaria.outbox set due_at = now() where status = 'pending')
      update talaria.channel_state set lease_until = null`,
  );
}
