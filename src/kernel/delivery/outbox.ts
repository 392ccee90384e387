// Every send is a row: claimed under a lease, sent in order, and delivered only on the platform's receipt.

import { and, eq, type SQL } from "drizzle-orm";
import type { Sourced } from "../../agent/steps.ts";
import { definitionOf } from "../../config/channels.ts";
import { type Db, quickRows, rowReader, rows, secondsFromNow } from "../../db/database.ts";
import { sql } from "../../db/sql.ts";
import { type Button, type Delivery, SendError } from "../../sdk/sending.ts";
import { clean, cut, messageOf } from "../../text/clean.ts";
import type { JsonObject } from "../../text/json.ts";
import { inLocale, type Localized, t } from "../../text/locale.ts";
import { findConversation } from "../conversations/transcripts.ts";
import { whileRenewing } from "../tasks.ts";
import { noteSend } from "../tenants/health.ts";
import type { Conversation, Tenant } from "../types.ts";
import { type OutboxRow, outbox } from "./tables.ts";

export const readOutboxRow = rowReader(outbox);

const LONGEST_WAIT_SECONDS = 3600;

/** Where a send goes, and where its text came from. */
export interface SendTarget extends Sourced {
  conversation: Pick<Conversation, "id" | "channel" | "sessionKey" | "kind">;
  address: JsonObject;
  /** The turn that it ends. */
  turnId?: string;
  /** The row whose message it rewrites. */
  amends?: string;
}

/** Queues what a channel rendered. It is sent once the transaction has committed. */
export async function queueParts(tenant: Tenant, target: SendTarget, payloads: JsonObject[]): Promise<void> {
  if (payloads.length === 0) return;
  const { conversation, address, turnId, amends, sources = [] } = target;
  const common = {
    tenant: tenant.name,
    channel: conversation.channel,
    conversationId: conversation.id,
    turnId,
    amends,
    address,
    sources,
  };
  await tenant.db.insert(outbox).values(payloads.map((payload) => ({ ...common, payload })));
  tenant.afterCommit(() => tenant.services.lane.add(tenant, conversation));
}

/** Stores a reply that its reader got on the line, so that transcripts show it and erasure finds it. */
export async function keepText({ db, name }: Tenant, target: SendTarget, text: string): Promise<void> {
  const {
    conversation: { id, channel },
    address,
    turnId,
    sources = [],
  } = target;
  const payload = { text: clean(text) };
  await db.insert(outbox).values({
    tenant: name,
    channel,
    conversationId: id,
    turnId,
    address,
    sources,
    payload,
    status: "delivered",
  });
}

export function queueText(
  tenant: Tenant,
  target: SendTarget,
  markdown: string,
  buttons?: Button[],
): Promise<void> {
  const { channel, sessionKey } = target.conversation;
  const payloads = tenant.open
    .get(channel)
    ?.render({ markdown: clean(markdown), address: target.address, sessionKey, buttons });
  return queueParts(tenant, target, payloads ?? []);
}

export async function hasUnsent(db: Db, conversationId: string): Promise<boolean> {
  const unsent = sql`select from talaria.outbox where conversation_id = ${conversationId} and status = 'pending' limit 1`;
  return (await quickRows(db, unsent)).length > 0;
}

/** Counts a conversation's sends whose text came from `source`. */
export function countSends(
  db: Db,
  conversationId: string,
  source: string,
  status?: "pending",
): Promise<number> {
  const unsent = status && sql`status = 'pending'`;
  return db.$count(
    outbox,
    and(eq(outbox.conversationId, conversationId), unsent, sql`${source} = any (sources)`),
  );
}

/** Returns the conversations whose first unsent part is due, at most `perChannel` of each channel. */
export function dueDeliveries(
  db: Db,
  perChannel: number,
): Promise<{ tenant: string; channel: string; id: string }[]> {
  return rows(
    db,
    sql`select tenant, channel, conversation_id as id from (
        select *, row_number() over (partition by tenant, channel order by due_at) as place from (
          select distinct on (conversation_id) tenant, channel, conversation_id, due_at
          from talaria.outbox where status = 'pending' order by conversation_id, position) first
        where due_at <= now()) ranked
      where place <= ${perChannel}`,
  );
}

/** Sends a conversation's parts in order, until one has to wait or another process has it. */
export async function deliver(tenant: Tenant, conversationId: string, first?: OutboxRow): Promise<void> {
  let row = first ?? (await claimFirst(tenant, conversationId));
  while (row && (await attempt(tenant, row))) row = await claimFirst(tenant, conversationId);
}

async function claimFirst(
  { db, deployment }: Tenant,
  conversationId: string,
): Promise<OutboxRow | undefined> {
  const [row] = await rows(
    db,
    sql`update talaria.outbox set attempts = attempts + 1, due_at = ${secondsFromNow(deployment.worker.lease_seconds)}
      where status = 'pending' and due_at <= now() and id = (
        select id from talaria.outbox where conversation_id = ${conversationId} and status = 'pending' order by position limit 1)
      returning *`,
  );
  return row && readOutboxRow(row);
}

/** Holds until another attempt begins or this one ends. */
function leased({ id, attempts }: OutboxRow): SQL {
  return sql`id = ${id} and attempts = ${attempts} and status = 'pending'`;
}

/** Returns whether the next part may go. */
async function attempt(tenant: Tenant, row: OutboxRow): Promise<boolean> {
  const { db } = tenant;
  const seconds = tenant.deployment.worker.lease_seconds;
  const ours = leased(row);
  const channel = tenant.open.get(row.channel);
  const delivery = await deliveryOf(db, row);
  const nothingToAmend = row.amends !== null && !delivery.amends;
  let receipt: string | null;
  try {
    if (!channel) throw new SendError("This process does not have the channel.");
    const renew = (): Promise<unknown> =>
      rows(db, sql`update talaria.outbox set due_at = ${secondsFromNow(seconds)} where ${ours}`);
    receipt = nothingToAmend ? null : await whileRenewing(seconds, renew, () => channel.send(delivery));
  } catch (error) {
    const advice = error instanceof SendError ? error.advice : {};
    const final = advice.final === true || row.giveUpAt.getTime() < Date.now();
    const wait = advice.waitMs === undefined ? 2 ** Math.min(row.attempts - 1, 20) / 2 : advice.waitMs / 1000;
    if (advice.deferred && !final) {
      await rows(
        db,
        sql`update talaria.outbox set attempts = attempts - 1, due_at = ${secondsFromNow(wait)} where ${ours}`,
      );
      return false;
    }
    // A program would take a notice for the answer.
    const config = tenant.channels.get(row.channel);
    const isChat = config && !definitionOf(config).forPrograms;
    const reason = clean(cut(messageOf(error), 500));
    // A platform that refuses one chat has answered, so the channel works.
    if (channel) await noteSend(tenant, row.channel, advice.final && !advice.channelDown ? null : reason);
    await tenant.transaction(async (tx) => {
      const changed = await rows(
        tx.db,
        sql`update talaria.outbox set status = ${final ? "failed" : "pending"}, error = ${reason},
          due_at = ${secondsFromNow(Math.min(wait, LONGEST_WAIT_SECONDS))} where ${ours} returning 1`,
      );
      if (final && changed.length && isChat) await tellOfFailure(tx, row, advice.notice);
    });
    const labels = { channel: row.channel, outcome: final ? "failed" : "retry" };
    tenant.services.metrics.deliveryFailures.inc({ ...labels, tenant: row.tenant });
    tenant.log.warn({ ...labels, outbox: row.id, error }, "a reply was not delivered");
    return final;
  }
  // A receipt counts even after the lease ran out, but only the first one does.
  const [stored] = await quickRows<{ receipt: string; more: boolean; failing: boolean }>(
    db,
    sql`update talaria.outbox set status = 'delivered', error = null, receipt = coalesce(receipt, ${receipt}::text),
        due_at = now(), recheck_at = case when attempts > 1 and ${!!channel.copies} then now() end where id = ${row.id}
      returning receipt, exists (
        select from talaria.outbox where conversation_id = ${row.conversationId} and status = 'pending' and id <> ${row.id}) as more, exists (
        select from talaria.channel_state s where s.tenant = outbox.tenant and s.channel = outbox.channel and send_problem is not null) as failing`,
  );
  if (stored?.failing && !nothingToAmend) await noteSend(tenant, row.channel, null);
  if (stored && receipt && stored.receipt !== receipt) await channel.retract?.(receipt);
  return stored?.more === true;
}

/** Queues one notice for a reply that failed for good, however many of its parts fail. */
async function tellOfFailure(tx: Tenant, row: OutboxRow, notice: Localized | undefined): Promise<void> {
  // A notice that fails too is of no use to the operator, who has the reply's own error.
  if (row.sources?.some((source) => source.startsWith("undelivered:")))
    return void (await tx.db.delete(outbox).where(eq(outbox.id, row.id)));
  const source = `undelivered:${row.turnId ?? row.id}`;
  if (await countSends(tx.db, row.conversationId, source)) return;
  const conversation = await findConversation(tx.db, tx.name, row.conversationId);
  if (conversation)
    await queueText(
      tx,
      { conversation, address: row.address, sources: [source] },
      notice ? inLocale(notice, tx.locale) : t(tx.locale, "delivery.failed"),
    );
}

export async function deliveryOf(db: Db, row: OutboxRow): Promise<Delivery> {
  const { id: key, address, payload, createdAt, attempts: attempt } = row;
  // An operator's retry of a failed row may start its count again, but leaves the error.
  const tried = attempt > 1 || row.error !== null;
  const retry = tried ? { after: await previousReceipt(db, row), attempt } : undefined;
  const isCurrent = async (): Promise<boolean> =>
    (await rows(db, sql`select from talaria.outbox where ${leased(row)}`)).length > 0;
  const [amended] = row.amends ? await db.select().from(outbox).where(eq(outbox.id, row.amends)) : [];
  return { key, address, payload, createdAt, retry, isCurrent, amends: amended?.receipt ?? undefined };
}

async function previousReceipt(db: Db, { conversationId, position }: OutboxRow): Promise<string | undefined> {
  const [row] = await rows<{ receipt: string }>(
    db,
    sql`select receipt from talaria.outbox
      where conversation_id = ${conversationId} and position < ${position} and receipt is not null order by position desc limit 1`,
  );
  return row?.receipt;
}
