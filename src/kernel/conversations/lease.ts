// One turn at a time in each conversation. Every write of a worker checks its lease's epoch.

import { getTableColumns, type SQL } from "drizzle-orm";
import { toSnakeCase } from "drizzle-orm/casing";
import { type Db, isUniqueViolation, quickRows, rowReader, rows, secondsFromNow } from "../../db/database.ts";
import { sql } from "../../db/sql.ts";
import { wake } from "../services.ts";
import type { Conversation, Tenant } from "../types.ts";
import { LeaseLost, Outdated, Stopped } from "./interruptions.ts";
import { conversations } from "./tables.ts";

const readConversation = rowReader(conversations);
/** The prefix is large, and comes with the history if this worker lacks it. */
const CLAIMED = sql.raw(
  Object.keys(getTableColumns(conversations))
    .map((name) => (name === "prefix" ? "null as prefix" : toSnakeCase(name)))
    .join(),
);

/** How long a queued wake-up is trusted before the sweeper makes another. */
export const WAKE_GRACE = sql.raw("interval '2 seconds'");

const runnable = sql.raw(`wanted_seq > answered_seq
  and (lease_until is null or lease_until < now()) and (not_before is null or not_before <= now())`);

/** The condition under which the holder of this lease may write. */
export function holds({ id, leaseEpoch }: Conversation): SQL {
  return sql`id = ${id} and lease_epoch = ${leaseEpoch} and lease_until is not null`;
}

/** As `holds`, for a write that is made from what the holder has read. */
export function holdsCurrent(conversation: Conversation): SQL {
  return sql`${holds(conversation)} and erasures = ${conversation.erasures}`;
}

/** A child with a title works while its chat goes on. */
const IN_BACKGROUND = sql.raw("(parent_id is not null and topic is not null)");

/**
 * Returns the conversation without its prefix. Takes the lease and one of the tenant's slots, and counts the attempt.
 * Background work never gets the first slot, so it cannot keep people waiting. If there is no other, it has one more.
 */
export async function claim(tenant: Tenant, id: string, seconds: number): Promise<Conversation | undefined> {
  const slots = Math.min(tenant.limits.concurrent_turns, 1_000_000);
  const claimed = await takeSlot(tenant, id, seconds, { first: 0, slots, background: false });
  if (claimed) return claimed;
  // If the tenant was full, the next turn to finish wakes whoever has waited longest. That is never background work,
  // which may be unable to use the slot, and is left to the sweeper.
  const [waiting] = await quickRows<{ background: boolean }>(
    tenant.db,
    sql`update talaria.conversations set blocked = not ${IN_BACKGROUND},
        wake_due = case when ${IN_BACKGROUND} then now() else waiting_since end
      where id = ${id} and (slot is null or ${IN_BACKGROUND}) and ${runnable} returning ${IN_BACKGROUND} as background`,
  );
  return waiting?.background
    ? takeSlot(tenant, id, seconds, { first: 1, slots: Math.max(1, slots - 1), background: true })
    : undefined;
}

/**
 * The unique index on slots is what makes `concurrent_turns` exact across workers. Both lookups are written so that
 * the only plan is one probe: a plan cached while the table was small would otherwise read all of the tenant's rows.
 */
async function takeSlot(
  { db, name }: Tenant,
  id: string,
  seconds: number,
  { first, slots, background }: { first: number; slots: number; background: boolean },
): Promise<Conversation | undefined> {
  for (let collisions = 0; collisions < 5; collisions++) {
    const start = Math.floor(Math.random() * slots);
    try {
      const [row] = await quickRows(
        db,
        sql`with free as (
          select slot from (select ${first}::int + (generate_series(0, ${slots}::int - 1) + ${start}::int) % ${slots}::int as slot) s
          where (select true from talaria.conversations o where o.tenant = ${name} and o.slot = s.slot) is null
          limit 1)
        update talaria.conversations set
          lease_epoch = lease_epoch + 1, lease_until = ${secondsFromNow(seconds)}, wake_due = ${secondsFromNow(seconds)},
          slot = coalesce(slot, (select slot from free)), attempts = attempts + 1, blocked = false, not_before = null
        where id = ${id} and (tenant = ${name} and ${IN_BACKGROUND} = ${background}) is true and ${runnable}
          and (slot is not null or exists (select from free))
        returning ${CLAIMED}`,
      );
      return row && readConversation(row);
    } catch (error) {
      if (!isUniqueViolation(error)) throw error;
    }
  }
  return undefined;
}

/** Throws unless the row shows that the lease is held and that no `/stop` has followed `seq`. */
export function expectHeld(row: { stop_seq: number } | undefined, seq: number): void {
  if (!row) throw new LeaseLost("The lease was lost.");
  if (row.stop_seq > seq) throw new Stopped("The turn was stopped.");
}

/** Locks the conversation for the rest of `tx`, or throws if the lease is lost. */
export async function expectLease(tx: Db, conversation: Conversation): Promise<void> {
  expectHeld((await rows<{ stop_seq: number }>(tx, lockHeld(conversation)))[0], Number.POSITIVE_INFINITY);
}

/** Says why a write under `holdsCurrent` found no row. */
export async function explainRefusal(db: Db, conversation: Conversation, seq: number): Promise<never> {
  expectHeld((await rows<{ stop_seq: number }>(db, lockHeld(conversation)))[0], seq);
  throw new Outdated();
}

export async function renew(
  db: Db,
  conversation: Conversation,
  seconds: number,
): Promise<{ stop_seq: number } | undefined> {
  const [row] = await quickRows<{ stop_seq: number }>(
    db,
    sql`update talaria.conversations set lease_until = ${secondsFromNow(seconds)}, wake_due = ${secondsFromNow(seconds)}
      where ${holds(conversation)} returning stop_seq`,
  );
  return row;
}

/** Selects the conversation's row, locked, if the lease is held. */
export function lockHeld(conversation: Conversation, condition: typeof holds = holds): SQL {
  return sql`select stop_seq, erasures, last_seq from talaria.conversations where ${condition(conversation)} for no key update`;
}

export interface Wait {
  seconds: number;
  /** The attempt counts towards the turn's limit. */
  counted: boolean;
  /** A message that came during the attempt ends the wait, as one that comes later does. */
  unlessAsked?: boolean;
}

/** Gives the conversation back unanswered. It may be claimed again after the wait. */
export async function release(
  db: Db,
  conversation: Conversation,
  { seconds, counted, unlessAsked = false }: Wait,
): Promise<void> {
  const due = sql`case when ${unlessAsked} and wanted_seq > ${conversation.wantedSeq} then now() else ${secondsFromNow(seconds)} end`;
  await quickRows(
    db,
    sql`update talaria.conversations set lease_until = null, slot = null,
        attempts = attempts - ${counted ? 0 : 1}::int, not_before = ${due}, wake_due = ${due}
      where ${holds(conversation)}`,
  );
}

/** Gives the conversation back when everything up to `toSeq` was withdrawn or erased. */
export async function skip(
  { db, services }: Tenant,
  conversation: Conversation,
  toSeq: number,
): Promise<void> {
  const { id, tenant, answeredSeq, leaseEpoch } = conversation;
  await rows(
    db,
    sql`with held as (
        update talaria.conversations set answered_seq = ${toSeq}, turn_id = null, attempts = 0, lease_until = null, slot = null,
          pending = case when wanted_seq > ${toSeq} then pending else 0 end,
          waiting_since = case when wanted_seq > ${toSeq} then now() end, wake_due = case when wanted_seq > ${toSeq} then now() end
        where ${holds(conversation)} returning id)
      update talaria.turns set status = 'cancelled', reason = 'stopped', ended_at = now()
      where conversation_id = (select id from held) and to_seq between ${answeredSeq} and ${toSeq} and ended_at is null`,
  );
  wake(services, { tenant, conversationId: id, epoch: leaseEpoch });
}
