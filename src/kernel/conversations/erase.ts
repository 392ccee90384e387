// Erases conversations, a person or some messages, in one transaction. erase-in-batches.ts keeps that short.

import type { SQL } from "drizzle-orm";
import { and, eq, sql } from "drizzle-orm";
import { uuidArray } from "../../db/arrays.ts";
import { plannedRows, rows } from "../../db/database.ts";
import type { ConversationFilter } from "../../sdk/conversations.ts";
import type { Erasure, ErasureResult } from "../../sdk/plugin.ts";
import { sourceOf } from "../../sdk/turn.ts";
import { erasePartners } from "../ingress/follow-ups.ts";
import { erasePairings } from "../ingress/pairing.ts";
import { erasePick } from "../shared/owners.ts";
import { recordAudit } from "../tenants/audit.ts";
import { erasedPerson } from "../tenants/budget.ts";
import { keepInTotals } from "../tenants/health.ts";
import { anonymiseUsage } from "../tenants/usage-totals.ts";
import type { Conversation, Tenant } from "../types.ts";
import { eraseWaits } from "../waits/settle.ts";
import { childrenIn } from "./children.ts";
import { lockAcrossConversations } from "./control.ts";
import type { Cut } from "./forget.ts";
import { dropSummaries, forget } from "./forget.ts";
import { anyReaders } from "./readers.ts";
import { forgetSpeakers } from "./speakers.ts";
import { conversations } from "./tables.ts";

/** Erases whole conversations within `tx`. Returns whether there were any. */
export async function removeConversations(tx: Tenant, ids: string[]): Promise<boolean> {
  const found = await lockForErasure(tx, sql`id = any (${uuidArray(ids)})`);
  for (const conversation of found) {
    if (!conversation.parentId) {
      const children = await childrenIn(tx, conversation);
      if (children.length) await removeConversations(tx, children);
    }
    await eraseFromPlugins(tx, { kind: "conversation", conversation });
    await keepInTotals(tx.db, sql`conversation_id = ${conversation.id}`);
    const gone = await removeMessages(tx, sql`conversation_id = ${conversation.id}`);
    await tx.db.delete(conversations).where(eq(conversations.id, conversation.id));
    await forgetInAudiences(tx, gone, [conversation], [`conversation:${conversation.id}`]);
  }
  return found.length > 0;
}

export interface Erased {
  conversations: number;
  messages: number;
}

/**
 * Their own conversations go whole. In shared ones their messages go, with the turns that answered them.
 * Returns nothing for a name that the tenant has never seen, so that a typo does not pass for an erasure.
 */
export function removePerson(
  tenant: Tenant,
  caller: string,
  person: string,
  earlier: Erased,
): Promise<Erased | undefined> {
  const theirs = sql`tenant = ${tenant.name} and person = ${person}`;
  const digest = tenant.limits.person_daily_tokens === undefined ? null : erasedPerson(tenant, person);
  return tenant.transaction(async (tx) => {
    // No index finds a person's usage, so it is read before any conversation is held.
    await lockAcrossConversations(tx.db, tx.name);
    const used = await anonymiseUsage(tx, person, digest);
    const spokenIn = await lockForErasure(
      tx,
      sql`id = any (array(select conversation_id from talaria.messages where ${theirs}))`,
    );
    await anonymiseUsage(tx, person, digest, "recent");
    const [traces] = await rows<{ said: number; other: boolean }>(
      tx.db,
      sql`select (select count(*) from talaria.messages where ${theirs}) as said, exists (
          select from talaria.plugin_data where tenant = ${tx.name} and ${sourceOf.person(person)} = any (sources)) or exists (
          select from talaria.erasures where tenant = ${tx.name} and kind = 'person' and target = ${person}) as other`,
    );
    const held = await eraseFromPlugins(tx, { kind: "person", person });
    if (!used && !traces?.said && !traces?.other && !held.some(({ found }) => found)) return undefined;

    const own: string[] = [];
    const shared: Conversation[] = [];
    for (const conversation of spokenIn) {
      const others = sql`select from talaria.messages where conversation_id = ${conversation.id} and person <> ${person} limit 1`;
      if (
        (conversation.kind !== "group" || conversation.parentId) &&
        (await rows(tx.db, others)).length === 0
      )
        own.push(conversation.id);
      else shared.push(conversation);
    }
    await removeConversations(tx, own);
    await forgetInAudiences(tx, await removeWithTurns(tx, theirs), shared, [sourceOf.person(person)]);
    await recordAudit(tx, caller, "person.erase", person);
    return {
      conversations: earlier.conversations + own.length,
      messages: earlier.messages + (traces?.said ?? 0),
    };
  });
}

/** Removes the matching messages, and the turns that answered them. Returns the ids of the messages and replies. */
async function removeWithTurns(tx: Tenant, which: SQL): Promise<string[]> {
  const replies = await removeTurns(
    tx,
    sql`id = any (array(select t.id from (select conversation_id, seq from talaria.messages where ${which} and kind not in ('observed', 'imported')) m, lateral (
      select id, from_seq from talaria.turns where conversation_id = m.conversation_id and to_seq >= m.seq order by to_seq limit 1) t
      where t.from_seq <= m.seq))`,
  );
  return [...replies, ...(await removeMessages(tx, which))];
}

/** The part of a large erasure that one transaction takes. */
export interface Batch {
  conversationIds: string[];
  ids: string[];
}

/** Erases a batch of messages within `tx`, and with them the text that came from `sources`. */
export async function removeSome(
  tx: Tenant,
  { conversationIds, ids }: Batch,
  sources: string[] = [],
): Promise<void> {
  const found = await lockForErasure(tx, sql`id = any (${uuidArray(conversationIds)})`);
  await forgetInAudiences(tx, await removeWithTurns(tx, sql`id = any (${uuidArray(ids)})`), found, sources);
}

async function lockForErasure(tx: Tenant, where: SQL): Promise<Conversation[]> {
  await lockAcrossConversations(tx.db, tx.name);
  return tx.db
    .select()
    .from(conversations)
    .where(and(eq(conversations.tenant, tx.name), where))
    .orderBy(conversations.id)
    .for("update");
}

export async function eraseFromPlugins(tx: Tenant, erasure: Erasure): Promise<ErasureResult[]> {
  await erasePartners(tx, erasure);
  await erasePick(tx, erasure);
  const results = [await erasePairings(tx, erasure), await eraseWaits(tx, erasure)];
  for (const { hooks } of tx.plugins) results.push((await hooks?.onErase?.(tx, erasure)) ?? {});
  return results;
}

/** Removes what was made from the messages that have gone, and from `sources`. */
export async function forgetMessages(
  tx: Tenant,
  ids: string[],
  sources: string[] = [],
  readers: ConversationFilter[] = [],
): Promise<void> {
  await forget(tx, [...sources, ...ids.map(sourceOf.message)], readers);
  if (ids.length === 0) return;
  await forgetSpeakers(tx, ids);
}

/** Recall carries text between an audience's conversations, so any of them may have read it. */
async function forgetInAudiences(
  tx: Tenant,
  ids: string[],
  where: Conversation[],
  sources: string[],
): Promise<void> {
  const readers = [...new Set(where.map(({ audience }) => audience))].map((audience) => ({ audience }));
  await forgetMessages(tx, ids, sources, readers);
  // A running turn has the old history in memory. It loses its lease, and resumes from what is left.
  const running = await rows<{ id: string }>(
    tx.db,
    sql`update talaria.conversations set lease_until = null, slot = null, wake_due = now(), attempts = 0
      where tenant = ${tx.name} and slot is not null and ${anyReaders(tx.name, readers)} returning id`,
  );
  for (const { id } of running) tx.afterCommit(() => tx.services.signals.publish(`stop:${id}`));
}

/** Returns their ids. A reply has the id of its turn. */
export async function removeTurns({ db }: Tenant, where: SQL): Promise<string[]> {
  await keepInTotals(db, where);
  // No index finds a turn's steps, so each conversation's are read up to the first that is well past these turns.
  const gone = await plannedRows<Cut & { id: string; summarised: boolean }>(
    db,
    sql`with gone as (delete from talaria.turns where ${where} returning id, conversation_id, session, ended_at),
      reach as (
        select conversation_id, session, id from (
          select conversation_id, max(coalesce(ended_at, 'infinity')) + interval '1 hour' as until from gone group by 1) last
        left join lateral (
          select session, id from talaria.steps where conversation_id = last.conversation_id and created_at > until
            and turn_id not in (select id from gone) order by session, id limit 1) later on true),
      journal as (
        delete from talaria.steps where id = any (array(select s.id from reach, lateral (
          select id from talaria.steps where conversation_id = reach.conversation_id and (turn_id in (select id from gone)) is true
            and (session, id) < (coalesce(reach.session, 2147483647), coalesce(reach.id, 0)) offset 0) s))
        returning id, turn_id, session),
      sends as (
        delete from talaria.outbox
        where conversation_id = any (array(select conversation_id from reach)) and (turn_id in (select id from gone)) is true),
      replies as (delete from talaria.messages where id in (select id from gone)),
      reopened as (
        update talaria.conversations set turn_id = null, not_before = null, wake_due = now()
        where (id, turn_id) in (select conversation_id, id from gone))
      select gone.id, conversation_id as "conversationId", coalesce(journal.session, gone.session) as session, min(journal.id) as "stepId",
        bool_or(c.history_from > 0 or c.session > 1) as summarised
      from gone join talaria.conversations c on c.id = conversation_id left join journal on journal.turn_id = gone.id group by 1, 2, 3`,
  );
  // A turn whose steps were pruned may be in any of its session's summaries.
  await dropSummaries(
    db,
    gone
      .filter(({ summarised }) => summarised)
      .map(({ conversationId, session, stepId }) => ({ conversationId, session, stepId: stepId ?? 0 })),
  );
  return gone.map(({ id }) => id);
}

/** Returns their ids. A message's key stays behind, dated today, so that a redelivery is still refused. */
export async function removeMessages({ db }: Tenant, where: SQL): Promise<string[]> {
  const gone = await plannedRows<{ id: string }>(
    db,
    sql`with gone as (delete from talaria.messages where ${where} returning id, tenant, channel, source_id),
      keys as (
        insert into talaria.messages (id, tenant, channel, source_id, seq, kind, text, indexed)
        select id, tenant, channel, source_id, 0, 'dropped', '', true from gone where source_id is not null)
      select id from gone`,
  );
  return gone.map(({ id }) => id);
}
