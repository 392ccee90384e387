// Erases a conversation, a person, or everything past the retention period.
import { and, eq, inArray, type SQL, sql } from "drizzle-orm";
import { uuidArray } from "../../db/arrays.ts";
import { type Db, rows, timestamp } from "../../db/database.ts";
import { blankResults } from "../../plugins/memory/erase.ts";
import type { Erasure } from "../../sdk/plugin.ts";
import type { Core } from "../services.ts";
import { type Actor, recordAudit } from "../tenants/audit.ts";
import { discardDerived, lockAcrossConversations } from "./forget.ts";
import { type Conversation, conversations } from "./tables.ts";

/** Returns whether there was such a conversation. */
export function eraseConversation(core: Core, by: Actor, id: string): Promise<boolean> {
  return erasing(core, by.tenant, async (tx, interrupted) => {
    const [conversation] = await locked(tx, by.tenant, eq(conversations.id, id));
    if (!conversation) return false;
    interrupted.push(id, ...(await removeConversation(core, tx, conversation)));
    await recordAudit(tx, by, "conversation.erase", id);
    return true;
  });
}

/**
 * Their own conversations go whole. In shared ones their messages go, with the turns that answered them.
 * Returns nothing for a name that the tenant has never seen, so that a typo does not pass for an erasure.
 */
export function erasePerson(
  core: Core,
  by: Actor,
  person: string,
): Promise<{ conversations: number; messages: number } | undefined> {
  const { tenant } = by;
  const theirs = sql`tenant = ${tenant} and person = ${person}`;
  return erasing(core, tenant, async (tx, interrupted) => {
    if (!(await isKnown(tx, tenant, person))) return undefined;
    const spokenIn = await locked(
      tx,
      tenant,
      sql`id in (select conversation_id from talaria.messages where ${theirs})`,
    );
    const [said] = await rows<{ count: number }>(
      tx,
      sql`select count(*) from talaria.messages where ${theirs}`,
    );
    await eraseFromFeatures(core, tx, { tenant, kind: "person", person });
    let whole = 0;
    for (const conversation of spokenIn) {
      const others = sql`select from talaria.messages where conversation_id = ${conversation.id} and person <> ${person} limit 1`;
      const own = conversation.kind !== "group" && (await rows(tx, others)).length === 0;
      if (own) whole++;
      const siblings = own
        ? await removeConversation(core, tx, conversation)
        : await removeSpeaker(tx, conversation, person);
      interrupted.push(conversation.id, ...siblings);
    }
    await rows(tx, sql`delete from talaria.files where ${theirs}`);
    await rows(tx, sql`update talaria.usage set person = null where ${theirs}`);
    await recordAudit(tx, by, "person.erase", person);
    return { conversations: whole, messages: said?.count ?? 0 };
  });
}

async function isKnown(tx: Db, tenant: string, person: string): Promise<boolean> {
  const named = ["messages", "files", "usage", "approvals", "pairings", "schedules"].map(
    (table) =>
      sql`select from talaria.${sql.identifier(table)} where tenant = ${tenant} and person = ${person}`,
  );
  const taught = sql`tenant = ${tenant} and (v.author = ${person} or ${person} = any (v.people))`;
  const traces = [
    ...named,
    sql`select from talaria.memories where tenant = ${tenant} and target = 'user' and owner = ${person}`,
    sql`select from talaria.memory_versions v join talaria.memories m on m.id = v.memory_id where ${taught}`,
    sql`select from talaria.skill_versions v join talaria.skills s on s.id = v.skill_id where ${taught}`,
  ];
  return (await rows(tx, sql`${sql.join(traces, sql` union all `)} limit 1`)).length > 0;
}

/** Unanswered messages and open turns are left for the next run. */
export function eraseOlderThan(core: Core, tenant: string, before: Date): Promise<void> {
  const old = sql`created_at < ${timestamp(before)}`;
  const ours = sql`conversation_id in (select id from talaria.conversations where tenant = ${tenant})`;
  return erasing(core, tenant, async (tx) => {
    await eraseFromFeatures(core, tx, { tenant, kind: "age", before });
    await discardDerived(
      tx,
      tenant,
      sql`exists (select from talaria.turns where conversation_id = conversations.id and ended_at is not null and ${old})`,
    );
    await removeTurns(tx, sql`tenant = ${tenant} and ended_at is not null and ${old}`);
    await removeMessages(
      tx,
      sql`tenant = ${tenant} and ${old} and exists (
        select from talaria.conversations c where c.id = conversation_id and (seq <= c.answered_seq or seq > c.wanted_seq))`,
    );
    await rows(tx, sql`delete from talaria.outbox where ${ours} and status <> 'pending' and ${old}`);
    await rows(
      tx,
      sql`delete from talaria.files where tenant = ${tenant} and updated_at < ${timestamp(before)}`,
    );
    await removeEmptied(tx, tenant, old);
  });
}

/** A session key can name a person, and a webhook may start a conversation with each call. */
async function removeEmptied(tx: Db, tenant: string, old: SQL): Promise<void> {
  const unused = ["messages", "turns", "outbox", "schedules", "memory_versions", "skill_versions"].map(
    (table) => sql`not exists (select from talaria.${sql.identifier(table)} where conversation_id = c.id)`,
  );
  const emptied = sql`tenant = ${tenant} and ${old} and ${sql.join(unused, sql` and `)}`;
  // The second statement sees any message that arrived before the first had its locks.
  const held = await rows<{ id: string }>(
    tx,
    sql`select id from talaria.conversations c where ${emptied} for update skip locked`,
  );
  await rows(
    tx,
    sql`delete from talaria.conversations c where id in (select unnest(${uuidArray(held.map(({ id }) => id))})) and ${emptied}`,
  );
}

/** One transaction. Afterwards, the workers of the `interrupted` conversations learn that they lost their leases. */
async function erasing<T>(
  core: Core,
  tenant: string,
  work: (tx: Db, interrupted: string[]) => Promise<T>,
): Promise<T> {
  const interrupted: string[] = [];
  const result = await core.db.transaction(async (tx) => {
    await lockAcrossConversations(tx, tenant);
    return work(tx, interrupted);
  });
  for (const id of interrupted) core.signals.publish(`stop:${id}`);
  return result;
}

function locked(tx: Db, tenant: string, where: SQL): Promise<Conversation[]> {
  return tx
    .select()
    .from(conversations)
    .where(and(eq(conversations.tenant, tenant), where))
    .orderBy(conversations.id)
    .for("update");
}

async function eraseFromFeatures(core: Core, tx: Db, erasure: Erasure): Promise<void> {
  for (const feature of core.features) await feature.erase?.(tx, erasure);
}

/** Returns the audience's other conversations that had a turn running. */
async function removeConversation(core: Core, tx: Db, conversation: Conversation): Promise<string[]> {
  const { id, tenant, audience, sessionKey } = conversation;
  await eraseFromFeatures(core, tx, { tenant, kind: "conversation", conversation });
  await removeMessages(tx, sql`conversation_id = ${id}`);
  await tx.delete(conversations).where(eq(conversations.id, id));
  await rows(
    tx,
    sql`delete from talaria.files where tenant = ${tenant} and audience = ${audience} and (session_key = ${sessionKey}
      or not exists (select from talaria.conversations where tenant = ${tenant} and audience = ${audience}))`,
  );
  return forgetInAudience(tx, conversation);
}

async function removeSpeaker(tx: Db, conversation: Conversation, person: string): Promise<string[]> {
  const here = sql`conversation_id = ${conversation.id}`;
  await removeTurns(
    tx,
    sql`${here} and exists (select from talaria.messages
      where ${here} and person = ${person} and kind <> 'observed' and seq between from_seq and to_seq)`,
  );
  await removeMessages(tx, sql`${here} and person = ${person}`);
  // What other turns overheard. Attachments name no speaker, so those of such a turn go too.
  const spokenBy = sql`strpos(split_part(part->>'text', E'\\n', 1), ${` id=${JSON.stringify(person.slice(person.indexOf(":") + 1))}`}) > 0`;
  await rows(
    tx,
    sql`update talaria.steps set body = json_build_object('kind', 'user', 'content', coalesce((
        select json_agg(part order by position) from json_array_elements(body->'content') with ordinality as p(part, position)
        where starts_with(part->>'text', '<message') and not ${spokenBy}), '[]'))
      where ${here} and case when body->>'kind' = 'user'
        then exists (select from json_array_elements(body->'content') as part where ${spokenBy}) end`,
  );
  return forgetInAudience(tx, conversation);
}

/** Recall carries text between an audience's conversations, so all of them drop what they derived. */
async function forgetInAudience(tx: Db, { tenant, audience }: Conversation): Promise<string[]> {
  const ours = and(eq(conversations.tenant, tenant), eq(conversations.audience, audience));
  await discardDerived(tx, tenant, ours);
  const ids = tx.select({ id: conversations.id }).from(conversations).where(ours);
  await blankResults(tx, sql`${inArray(sql`conversation_id`, ids)} and body->>'name' = 'session_search'`);
  // A running turn has the old history in memory. It resumes from what is left.
  const running = await tx
    .update(conversations)
    .set({ leaseUntil: null, slot: null, wakeDue: sql`now()`, attempts: 0 })
    .where(and(ours, sql`slot is not null`))
    .returning({ id: conversations.id });
  return running.map(({ id }) => id);
}

async function removeTurns(tx: Db, where: SQL): Promise<void> {
  await rows(
    tx,
    sql`with gone as (delete from talaria.turns where ${where} returning id, conversation_id),
      journal as (delete from talaria.steps where (conversation_id, turn_id) in (select conversation_id, id from gone)),
      sends as (delete from talaria.outbox where (conversation_id, turn_id) in (select conversation_id, id from gone)),
      asked as (delete from talaria.approvals where turn_id in (select id from gone)),
      replies as (delete from talaria.messages where id in (select id from gone))
      update talaria.conversations set turn_id = null, paused = false, not_before = null, wake_due = now()
      where (id, turn_id) in (select conversation_id, id from gone)`,
  );
}

/** A message's key stays behind, dated today, so that a redelivery is still refused. */
async function removeMessages(tx: Db, where: SQL): Promise<void> {
  await rows(
    tx,
    sql`with gone as (delete from talaria.messages where ${where} returning id, tenant, channel, source_id)
      insert into talaria.messages (id, tenant, channel, source_id, seq, kind, text, indexed)
      select id, tenant, channel, source_id, 0, 'dropped', '', true from gone where source_id is not null`,
  );
}
