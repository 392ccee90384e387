// Erases a conversation, a person, or everything past some time, in one transaction. erase-in-batches.ts keeps that short.

import type { SQL } from "drizzle-orm";
import { and, eq, sql } from "drizzle-orm";
import { uuidArray } from "../../db/arrays.ts";
import type { Db } from "../../db/database.ts";
import { rows, timestamp } from "../../db/database.ts";
import { removeInPages } from "../../db/pages.ts";
import type { Conversation, Erasure, ErasureResult, Tenant } from "../../sdk/plugin.ts";
import { erasePartners } from "../ingress/follow-ups.ts";
import { erasePairings } from "../ingress/pairing.ts";
import { recordAudit } from "../tenants/audit.ts";
import { erasedPerson } from "../tenants/budget.ts";
import { keepInTotals } from "../tenants/health.ts";
import { lockAcrossConversations } from "./control.ts";
import type { Cut } from "./forget.ts";
import { dropSummaries, forget, outdate, sourceOfMessage, sourceOfPerson } from "./forget.ts";
import { anyReaders } from "./readers.ts";
import { conversations } from "./tables.ts";

/** Erases whole conversations within `tx`. Returns whether there were any. */
export async function removeConversations(tx: Tenant, ids: string[]): Promise<boolean> {
  const found = await lockForErasure(tx, sql`id = any (${uuidArray(ids)})`);
  for (const conversation of found) {
    await eraseFromPlugins(tx, { kind: "conversation", conversation });
    await keepInTotals(tx.db, sql`conversation_id = ${conversation.id}`);
    const sources = await removeMessages(tx, sql`conversation_id = ${conversation.id}`);
    await tx.db.delete(conversations).where(eq(conversations.id, conversation.id));
    await forgetInAudiences(tx, [`conversation:${conversation.id}`, ...sources], [conversation]);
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
    const spokenIn = await lockForErasure(
      tx,
      sql`id in (select conversation_id from talaria.messages where ${theirs})`,
    );
    const [traces] = await rows<{ said: number; other: boolean }>(
      tx.db,
      sql`with anonymous as (
          update talaria.usage set person = null,
            erased_person = case when created_at > now() - interval '25 hours' then ${digest}::text end
          where ${theirs} returning 1)
        select (select count(*) from talaria.messages where ${theirs}) as said, exists (select from anonymous) or exists (
          select from talaria.plugin_data where tenant = ${tx.name} and ${sourceOfPerson(person)} = any (sources)) as other`,
    );
    const held = await eraseFromPlugins(tx, { kind: "person", person });
    if (!earlier.messages && !traces?.said && !traces?.other && !held.some(({ found }) => found))
      return undefined;

    const own: string[] = [];
    const shared: Conversation[] = [];
    for (const conversation of spokenIn) {
      const others = sql`select from talaria.messages where conversation_id = ${conversation.id} and person <> ${person} limit 1`;
      if (conversation.kind !== "group" && (await rows(tx.db, others)).length === 0)
        own.push(conversation.id);
      else shared.push(conversation);
    }
    await removeConversations(tx, own);
    await forgetInAudiences(tx, [sourceOfPerson(person), ...(await removeSpeaker(tx, person))], shared);
    await recordAudit(tx, caller, "person.erase", person);
    return {
      conversations: earlier.conversations + own.length,
      messages: earlier.messages + (traces?.said ?? 0),
    };
  });
}

/** Returns the sources that went. */
async function removeSpeaker(tx: Tenant, person: string): Promise<string[]> {
  const theirs = sql`tenant = ${tx.name} and person = ${person}`;
  // Replies to commands that were stored under the schema `0000_initial` do not say whom they were for.
  await rows(
    tx.db,
    sql`delete from talaria.outbox where sources is null and turn_id is null and status <> 'pending'
      and conversation_id in (select conversation_id from talaria.messages where ${theirs} and kind = 'command')`,
  );
  return removeWithTurns(tx, theirs);
}

/** Removes the matching messages, and the turns that answered them. Returns the sources that went. */
async function removeWithTurns(tx: Tenant, which: SQL): Promise<string[]> {
  const replies = await removeTurns(
    tx,
    sql`id in (select t.id from (select conversation_id, seq from talaria.messages where ${which} and kind <> 'observed') m, lateral (
      select id, from_seq from talaria.turns where conversation_id = m.conversation_id and to_seq >= m.seq order by to_seq limit 1) t
      where t.from_seq <= m.seq)`,
  );
  return [...replies, ...(await removeMessages(tx, which))];
}

/** Erases some of one conversation's messages within `tx`. */
export async function removeSome(tx: Tenant, conversationId: string, ids: string[]): Promise<void> {
  const found = await lockForErasure(tx, sql`id = ${conversationId}`);
  const sources = await removeWithTurns(tx, sql`id = any (${uuidArray(ids)})`);
  const gone = sources.map((source) => source.slice(sourceOfMessage("").length));
  for (const { hooks } of tx.plugins) await hooks?.onMessagesErased?.(tx, gone);
  await forgetInAudiences(tx, sources, found);
}

/** Unanswered messages and open turns are left for the next run. */
export function removeOlderThan(tenant: Tenant, before: Date): Promise<void> {
  const old = sql`tenant = ${tenant.name} and created_at < ${timestamp(before)}`;
  return tenant.transaction(async (tx) => {
    await lockAcrossConversations(tx.db, tx.name);
    const held = await eraseFromPlugins(tx, { kind: "age", before });
    const ended = sql`${old} and ended_at is not null`;
    await outdate(tx.db, tx.name, sql`id in (select conversation_id from talaria.turns where ${ended})`);
    const replies = await removeTurns(tx, ended);
    const said = await removeMessages(
      tx,
      sql`${old} and exists (
        select from talaria.conversations c where c.id = conversation_id and (seq <= c.answered_seq or seq > c.wanted_seq))`,
    );
    await forget(tx, [...replies, ...said]);
    await rows(tx.db, sql`delete from talaria.outbox where ${old} and status <> 'pending'`);
    await removeEmptied(
      tx.db,
      sql`${old} and id <> all (${uuidArray(held.flatMap(({ keep }) => keep ?? []))})`,
    );
  });
}

/** A session key can name a person, and a webhook may start a conversation with each call. */
async function removeEmptied(db: Db, old: SQL): Promise<void> {
  const unused = ["messages", "turns", "outbox"].map(
    (table) => sql`not exists (select from talaria.${sql.identifier(table)} where conversation_id = c.id)`,
  );
  const emptied = sql`${old} and ${sql.join(unused, sql` and `)}`;
  // The second statement sees any message that arrived before the first had its locks.
  const held = await rows<{ id: string }>(
    db,
    sql`select id from talaria.conversations c where ${emptied} for update skip locked`,
  );
  await rows(
    db,
    sql`delete from talaria.conversations c where id = any (${uuidArray(held.map(({ id }) => id))}) and ${emptied}`,
  );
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

async function eraseFromPlugins(tx: Tenant, erasure: Erasure): Promise<ErasureResult[]> {
  await erasePartners(tx, erasure);
  const results = [await erasePairings(tx, erasure)];
  for (const { hooks } of tx.plugins) results.push((await hooks?.onErase?.(tx, erasure)) ?? {});
  return results;
}

/** Recall carries text between an audience's conversations, so any of them may have read it. */
async function forgetInAudiences(tx: Tenant, sources: string[], where: Conversation[]): Promise<void> {
  const readers = [...new Set(where.map(({ audience }) => audience))].map((audience) => ({ audience }));
  await forget(tx, sources, readers);
  // A running turn has the old history in memory. It loses its lease, and resumes from what is left.
  const running = await rows<{ id: string }>(
    tx.db,
    sql`update talaria.conversations set lease_until = null, slot = null, wake_due = now(), attempts = 0
      where tenant = ${tx.name} and slot is not null and (${anyReaders(readers)}) returning id`,
  );
  for (const { id } of running) tx.afterCommit(() => tx.services.signals.publish(`stop:${id}`));
}

/** Returns the sources of their replies. A reply has the id of its turn. */
async function removeTurns({ db }: Tenant, where: SQL): Promise<string[]> {
  await keepInTotals(db, where);
  const gone = await rows<Cut & { id: string }>(
    db,
    sql`with gone as (delete from talaria.turns where ${where} returning id, conversation_id, session),
      journal as (
        delete from talaria.steps where (conversation_id, turn_id) in (select conversation_id, id from gone) returning id, turn_id, session),
      sends as (delete from talaria.outbox where (conversation_id, turn_id) in (select conversation_id, id from gone)),
      replies as (delete from talaria.messages where id in (select id from gone)),
      reopened as (
        update talaria.conversations set turn_id = null, paused = false, not_before = null, wake_due = now()
        where (id, turn_id) in (select conversation_id, id from gone))
      select gone.id, conversation_id as "conversationId", coalesce(journal.session, gone.session) as session, min(journal.id) as "stepId"
      from gone left join journal on journal.turn_id = gone.id group by 1, 2, 3`,
  );
  // A turn whose steps were pruned may be in any of its session's summaries.
  await dropSummaries(
    db,
    gone.map(({ conversationId, session, stepId }) => ({ conversationId, session, stepId: stepId ?? 0 })),
  );
  return gone.map(({ id }) => sourceOfMessage(id));
}

/** Returns their sources. A message's key stays behind, dated today, so that a redelivery is still refused. */
async function removeMessages({ db }: Tenant, where: SQL): Promise<string[]> {
  const gone = await rows<{ id: string }>(
    db,
    sql`with gone as (delete from talaria.messages where ${where} returning id, tenant, channel, source_id),
      keys as (
        insert into talaria.messages (id, tenant, channel, source_id, seq, kind, text, indexed)
        select id, tenant, channel, source_id, 0, 'dropped', '', true from gone where source_id is not null)
      select id from gone`,
  );
  return gone.map(({ id }) => sourceOfMessage(id));
}

/** Removes the keys that erased and withdrawn messages left behind. */
export function pruneKeys(db: Db, before: Date, signal: AbortSignal): Promise<void> {
  return removeInPages(
    db,
    "messages",
    sql`t.created_at < ${timestamp(before)} and t.conversation_id is null`,
    signal,
  );
}

/** Removes the steps of sub-agents and of ended sessions. A live session keeps its own, to rebuild a summary from. */
export function pruneSteps(db: Db, before: Date, signal: AbortSignal): Promise<void> {
  const unneeded = sql`(select t.turn_id is distinct from c.turn_id and (t.session < c.session or t.parent_call is not null)
    from talaria.conversations c where c.id = t.conversation_id)`;
  return removeInPages(db, "steps", sql`t.created_at < ${timestamp(before)} and ${unneeded}`, signal);
}
