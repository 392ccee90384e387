// Erases a conversation, a person or what is old. A large erasure goes in batches, so that no conversation waits long
// for it. A request is recorded first, and resumed after a crash. What retention leaves, the next day's run takes.

import { setTimeout as sleep } from "node:timers/promises";
import { and, eq, type SQL, sql } from "drizzle-orm";
import { z } from "zod";
import { uuidArray } from "../../db/arrays.ts";
import { type Db, plannedRows, timestamp } from "../../db/database.ts";
import { oldest, removeSelected } from "../../db/pages.ts";
import type { ErasureResult } from "../../sdk/plugin.ts";
import { sourceOf } from "../../sdk/turn.ts";
import { recordAudit } from "../tenants/audit.ts";
import type { InTransaction, JobContext, Tenant } from "../types.ts";
import { lockAcrossConversations } from "./control.ts";
import {
  type Batch,
  type Erased,
  eraseFromPlugins,
  forgetMessages,
  removeConversations,
  removeMessages,
  removePerson,
  removeSome,
  removeTurns,
} from "./erase.ts";
import { outdate } from "./forget.ts";
import { erasures } from "./tables.ts";

const BATCH_MESSAGES = 250;
const BATCH_CONVERSATIONS = 10;
/** A batch may have to read all the history of the conversations that it holds. Together they have this many messages, unless one has more. */
const BATCH_HISTORY = 30_000;
/** Retention takes this many messages at a time. */
const STRETCH = 10_000;
const MAX_PASSES = 3;
const LONGEST_REST_MS = 1600;
/** An erasure that has made no progress for this long has lost its process. */
const STALLED = sql.raw("interval '20 seconds'");

type BatchRequest = Pick<typeof erasures.$inferSelect, "kind" | "target" | "caller">;

/** What goes from one conversation, oldest first. */
export interface ToErase {
  conversationId: string;
  ids: string[];
  /** Names the conversations that must be held with it, and says how many messages they have in all. */
  unit: string;
  history: number;
}

/** Returns the matching messages by conversation. `own` is set where nobody but `person` has spoken. */
function saidIn(
  { db, name }: Tenant,
  which: SQL,
  person: string = "",
): Promise<(ToErase & { own: boolean })[]> {
  return plannedRows(
    db,
    sql`with said as (
        select conversation_id as id, json_agg(id order by seq) as ids from talaria.messages where tenant = ${name} and ${which} group by 1),
      chats as (select id, audience, kind, parent_id, ids from said join talaria.conversations using (id)),
      audiences as materialized (
        select audience, (select sum(last_seq) from talaria.conversations where tenant = ${name} and audience = a.audience) as history
        from (select distinct audience from chats) a)
      select id as "conversationId", ids, audience as unit, history, (kind <> 'group' or parent_id is not null) and (
          select true from talaria.messages where conversation_id = chats.id and person <> ${person} order by seq limit 1) is null as own
      from chats join audiences using (audience) order by audience, id`,
  );
}

/** Returns whether there was such a conversation. */
export async function eraseConversation(tenant: Tenant, caller: string, id: string): Promise<boolean> {
  if (!z.guid().safeParse(id).success) return false;
  return recorded(tenant, { kind: "conversation", target: id, caller }, async (step) => {
    // People go on writing during a long pass, and the last transaction would have to take all of that.
    for (let pass = 0; pass < MAX_PASSES; pass++) {
      const batches = batchesOf(await saidIn(tenant, sql`conversation_id = ${id} and kind <> 'reply'`)).slice(
        0,
        -1,
      );
      for (const batch of batches) await step(true, (tx) => removeSome(tx, batch));
      if (batches.length === 0) break;
    }
    return tenant.transaction(async (tx) => {
      const found = await removeConversations(tx, [id]);
      if (found) await recordAudit(tx, caller, "conversation.erase", id);
      return found;
    });
  });
}

/** Returns nothing for a name that the tenant has never seen. */
export function erasePerson(tenant: Tenant, caller: string, person: string): Promise<Erased | undefined> {
  return recorded(tenant, { kind: "person", target: person, caller }, async (step) => {
    const said = await saidIn(tenant, sql`person = ${person}`, person);
    const own = said.filter((chat) => chat.own);
    // A small erasure is the last step alone.
    if (batchesOf(said).length <= 1 && own.length <= BATCH_CONVERSATIONS)
      return removePerson(tenant, caller, person, { conversations: 0, messages: 0 });

    // The plug-ins find what was made from a person's words through their messages, which the batches remove.
    await step(true, async (tx) => {
      await lockAcrossConversations(tx.db, tx.name);
      await eraseFromPlugins(tx, { kind: "person", person });
    });
    // A conversation that is about to go keeps one message, by which a resumed erasure finds it.
    for (const batch of batchesOf(
      said.map((chat) => (chat.own ? { ...chat, ids: chat.ids.slice(0, -1) } : chat)),
    ))
      await step(batch.heldAgain, (tx) =>
        removeSome(tx, batch, batch.endsUnit ? [sourceOf.person(person)] : []),
      );
    const ids = own.map(({ conversationId }) => conversationId);
    while (ids.length) await step(true, (tx) => removeConversations(tx, ids.splice(0, BATCH_CONVERSATIONS)));
    const messages = said.reduce((sum, chat) => sum + chat.ids.length, 0);
    return removePerson(tenant, caller, person, { conversations: own.length, messages });
  });
}

/** Erases from the oldest on, a stretch of time after another. The plug-ins erase theirs before its messages go. */
export async function eraseOlderThan(tenant: Tenant, before: Date, signal: AbortSignal): Promise<void> {
  const { db, name } = tenant;
  let held: ErasureResult[] = [];
  for (let done: Date | undefined; !done || done < before; ) {
    const ours = sql`tenant = ${name} ${done ? sql`and created_at >= ${timestamp(done)}` : sql``}`;
    const [next] = await plannedRows<{ at: string }>(
      db,
      sql`select to_json(created_at) as at from talaria.messages
        where ${ours} and created_at < ${timestamp(before)} order by created_at offset ${STRETCH}::int limit 1`,
    );
    const until: Date = next ? new Date(Math.min(Date.parse(next.at) + 1, before.getTime())) : before;
    held = await inBatch(tenant, !!next, async (tx) => {
      await lockAcrossConversations(tx.db, name);
      return eraseFromPlugins(tx, { kind: "age", before: until });
    });
    for (const batch of batchesOf(await storedIn(db, sql`${ours} and created_at < ${timestamp(until)}`))) {
      if (signal.aborted) return;
      await inBatch(tenant, batch.heldAgain, (tx) => removeOld(tx, batch, until));
    }
    done = until;
  }
  await removeSelected(
    db,
    "outbox",
    oldest("outbox", "position", name, before, sql`status <> 'pending'`),
    signal,
  );
  const needed = uuidArray(held.flatMap(({ keep }) => keep ?? []));
  await removeEmptied(
    db,
    sql`tenant = ${name} and created_at < ${timestamp(before)} and id <> all (${needed})`,
    signal,
  );
}

/** The ids of the matching messages and turns. */
function storedIn(db: Db, where: SQL): Promise<ToErase[]> {
  return plannedRows(
    db,
    sql`select conversation_id as "conversationId", conversation_id as unit, ids,
        (select last_seq from talaria.conversations where id = conversation_id) as history
      from (
        select conversation_id, json_agg(id order by created_at) as ids from (
          select conversation_id, id, created_at from talaria.messages where ${where} and conversation_id is not null
          union all select conversation_id, id, created_at from talaria.turns where ${where}) stored
        group by 1) chats order by history`,
  );
}

/** Unanswered messages and open turns are left for the next run. */
async function removeOld(tx: Tenant, { ids }: Batch, before: Date): Promise<void> {
  await lockAcrossConversations(tx.db, tx.name);
  const old = sql`id = any (${uuidArray(ids)}) and created_at < ${timestamp(before)}`;
  const ended = sql`${old} and ended_at is not null`;
  await outdate(
    tx.db,
    tx.name,
    sql`id = any (array(select conversation_id from talaria.turns where ${ended}))`,
  );
  const replies = await removeTurns(tx, ended);
  const said = await removeMessages(
    tx,
    sql`${old} and (select seq <= answered_seq or seq > wanted_seq from talaria.conversations c where c.id = conversation_id)`,
  );
  await forgetMessages(tx, [...replies, ...said]);
}

/** A session key can name a person, and a webhook may start a conversation with each call. */
async function removeEmptied(db: Db, old: SQL, signal: AbortSignal): Promise<void> {
  const unused = ["messages", "turns", "outbox"].map(
    (table) =>
      sql`not exists (select from talaria.${sql.identifier(table)} where conversation_id = c.id offset 0)`,
  );
  const emptied = sql`from talaria.conversations c where ${old} and ${sql.join(unused, sql` and `)}`;
  const among = (some: { id: string }[]): SQL => sql`id = any (${uuidArray(some.map(({ id }) => id))})`;
  const found = await plannedRows<{ id: string }>(db, sql`select id ${emptied}`);
  while (found.length && !signal.aborted)
    await db.transaction(async (tx) => {
      const held = await plannedRows<{ id: string }>(
        tx,
        sql`select id from talaria.conversations where ${among(found.splice(0, 2 * BATCH_MESSAGES))} for update skip locked`,
      );
      // This statement sees any message that arrived before the first had its locks.
      await plannedRows(tx, sql`delete ${emptied} and ${among(held)}`);
    });
}

/**
 * Runs a batch's transaction. A message that met its locks tries again after a pause that grows with the wait,
 * so where the same conversations are `heldAgain` they are first left free for longer than that.
 */
async function inBatch<T>(tenant: Tenant, heldAgain: boolean, work: (tx: Tenant) => Promise<T>): Promise<T> {
  const began = performance.now();
  const result = await tenant.transaction(work);
  if (heldAgain) await sleep(Math.min(2 * (performance.now() - began), LONGEST_REST_MS));
  return result;
}

interface PlannedBatch extends Batch {
  units: Set<string>;
  history: number;
  /** The batch holds the last message of one of its units. */
  endsUnit: boolean;
  /** The next batch may hold some of the same conversations. */
  heldAgain: boolean;
}

export function batchesOf(chats: ToErase[]): PlannedBatch[] {
  const batches: PlannedBatch[] = [];
  for (const [index, { conversationId, ids, unit, history }] of chats.entries()) {
    let batch = batches.at(-1);
    for (const id of ids) {
      const overloaded = batch && !batch.units.has(unit) && batch.history + history > BATCH_HISTORY;
      if (!batch || overloaded || batch.ids.length === BATCH_MESSAGES) {
        if (batch) batch.heldAgain = batch.units.has(unit);
        batch = {
          conversationIds: [],
          ids: [],
          units: new Set(),
          history: 0,
          endsUnit: false,
          heldAgain: true,
        };
        batches.push(batch);
      }
      if (!batch.units.has(unit)) batch.history += history;
      if (batch.conversationIds.at(-1) !== conversationId) batch.conversationIds.push(conversationId);
      batch.units.add(unit);
      batch.ids.push(id);
    }
    if (batch && chats[index + 1]?.unit !== unit) batch.endsUnit = true;
  }
  return batches;
}

/** `work` runs each batch through `step`. An erasure that needs none is one transaction, and is never recorded. */
async function recorded<T>(
  tenant: Tenant,
  request: BatchRequest,
  work: (step: (heldAgain: boolean, batch: InTransaction) => Promise<unknown>) => Promise<T>,
): Promise<T> {
  const { db, name } = tenant;
  const result = await work(async (heldAgain, batch) => {
    await db
      .insert(erasures)
      .values({ tenant: name, ...request })
      .onConflictDoUpdate({
        target: [erasures.tenant, erasures.kind, erasures.target],
        set: { touchedAt: sql`now()` },
      });
    return inBatch(tenant, heldAgain, batch);
  });
  await db
    .delete(erasures)
    .where(
      and(eq(erasures.tenant, name), eq(erasures.kind, request.kind), eq(erasures.target, request.target)),
    );
  return result;
}

export async function resumeErasures({ services: { db }, tenants }: JobContext): Promise<void> {
  const stalled = await db
    .update(erasures)
    .set({ touchedAt: sql`now()` })
    .where(sql`touched_at < now() - ${STALLED}`)
    .returning();
  for (const { tenant: name, kind, target, caller } of stalled) {
    const tenant = tenants.find((known) => known.name === name);
    if (tenant) await (kind === "person" ? erasePerson : eraseConversation)(tenant, caller, target);
  }
}
