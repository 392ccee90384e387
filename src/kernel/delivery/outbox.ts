// Every send is a row: claimed under a lease, sent in order, and delivered only on the platform's receipt.
import { type SQL, sql } from "drizzle-orm";
import { type Db, quickRows, rowReader, rows, secondsFromNow } from "../../db/database.ts";
import { type Button, type Delivery, SendError } from "../../sdk/channel.ts";
import { clean, cut, messageOf } from "../../text/clean.ts";
import type { JsonObject } from "../../text/json.ts";
import type { Conversation } from "../conversations/tables.ts";
import type { Core, Tenant } from "../services.ts";
import { whileRenewing } from "../tasks.ts";
import { type OutboxRow, outbox } from "./tables.ts";

export const readOutboxRow = rowReader(outbox);

const LONGEST_WAIT_SECONDS = 3600;

/** Queues what a channel rendered. Call `deliver` after the commit, or leave it to the sweeper. */
export async function queueParts(
  tx: Db,
  conversation: Conversation,
  address: JsonObject,
  payloads: JsonObject[],
): Promise<void> {
  const { tenant, channel, id: conversationId } = conversation;
  if (payloads.length)
    await tx
      .insert(outbox)
      .values(payloads.map((payload) => ({ tenant, channel, conversationId, address, payload })));
}

export function queueText(
  tx: Db,
  tenant: Tenant,
  conversation: Conversation,
  address: JsonObject,
  markdown: string,
  buttons?: Button[],
): Promise<void> {
  const payloads = tenant.open
    .get(conversation.channel)
    ?.render({ markdown, address, sessionKey: conversation.sessionKey, buttons });
  return queueParts(tx, conversation, address, payloads ?? []);
}

/** Sends a conversation's parts in order, until one has to wait or another process has it. */
export async function deliver(core: Core, conversationId: string, first?: OutboxRow): Promise<void> {
  let row = first ?? (await claimFirst(core, conversationId));
  while (row && (await attempt(core, row))) row = await claimFirst(core, conversationId);
}

async function claimFirst(core: Core, conversationId: string): Promise<OutboxRow | undefined> {
  const [row] = await rows(
    core.db,
    sql`update talaria.outbox set attempts = attempts + 1, due_at = ${secondsFromNow(core.config.worker.lease_seconds)}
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
async function attempt(core: Core, row: OutboxRow): Promise<boolean> {
  const { db } = core;
  const seconds = core.config.worker.lease_seconds;
  const ours = leased(row);
  const channel = core.tenants.get(row.tenant)?.open.get(row.channel);
  const delivery = await deliveryOf(db, row);
  let receipt: string | null;
  try {
    if (!channel) throw new SendError("This process does not have the channel.");
    const renew = (): Promise<unknown> =>
      rows(db, sql`update talaria.outbox set due_at = ${secondsFromNow(seconds)} where ${ours}`);
    receipt = await whileRenewing(seconds, renew, () => channel.send(delivery));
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
    await rows(
      db,
      sql`update talaria.outbox set status = ${final ? "failed" : "pending"}, error = ${clean(cut(messageOf(error), 500))},
        due_at = ${secondsFromNow(Math.min(wait, LONGEST_WAIT_SECONDS))} where ${ours}`,
    );
    const labels = { tenant: row.tenant, channel: row.channel, outcome: final ? "failed" : "retry" };
    core.metrics.deliveryFailures.inc(labels);
    core.log.warn({ ...labels, outbox: row.id, error }, "a reply was not delivered");
    return final;
  }
  // A receipt counts even after the lease ran out, but only the first one does.
  const [stored] = await quickRows<{ receipt: string; more: boolean }>(
    db,
    sql`update talaria.outbox set status = 'delivered', error = null, receipt = coalesce(receipt, ${receipt}::text),
        due_at = now(), recheck_at = case when attempts > 1 and ${!!channel.copies} then now() end where id = ${row.id}
      returning receipt, exists (
        select from talaria.outbox where conversation_id = ${row.conversationId} and status = 'pending' and id <> ${row.id}) as more`,
  );
  if (stored && receipt && stored.receipt !== receipt) await channel.retract?.(receipt);
  return stored?.more === true;
}

export async function deliveryOf(db: Db, row: OutboxRow): Promise<Delivery> {
  const { id: key, address, payload, createdAt, attempts: attempt } = row;
  // An operator's retry of a failed row may start its count again, but leaves the error.
  const tried = attempt > 1 || row.error !== null;
  const retry = tried ? { after: await previousReceipt(db, row), attempt } : undefined;
  const isCurrent = async (): Promise<boolean> =>
    (await rows(db, sql`select from talaria.outbox where ${leased(row)}`)).length > 0;
  return { key, address, payload, createdAt, retry, isCurrent };
}

async function previousReceipt(db: Db, { conversationId, position }: OutboxRow): Promise<string | undefined> {
  const [row] = await rows<{ receipt: string }>(
    db,
    sql`select receipt from talaria.outbox
      where conversation_id = ${conversationId} and position < ${position} and receipt is not null order by position desc limit 1`,
  );
  return row?.receipt;
}
