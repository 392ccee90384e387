// A stranger's DM gets a code for an admin to accept. What they wrote is not stored and reaches no model.
import { and, eq, gt, lte, ne, or, type SQL } from "drizzle-orm";
import { pairings } from "../../plugins/approvals/tables.ts";
import type { Incoming } from "../../sdk/channel.ts";
import { clean } from "../../text/clean.ts";
import type { JsonObject } from "../../text/json.ts";
import { DAY_MS, type Notice } from "../../text/locale.ts";
import { storeMessage } from "../conversations/inbox.ts";
import { conversations } from "../conversations/tables.ts";
import { queueText } from "../delivery/outbox.ts";
import type { Core } from "../services.ts";
import { type Actor, recordAudit } from "../tenants/audit.ts";
import { newCode } from "./codes.ts";
import { type Chat, deliverAfter, type IngressContext, type Writing, write } from "./context.ts";
import { personOf } from "./keys.ts";

const CODE_MS = DAY_MS;
const TELL_EVERY_MS = 10 * 60_000;
const MAX_PENDING = 50;

export type Pairing = typeof pairings.$inferSelect;

export async function isPaired(
  { db, tenant, channel }: IngressContext,
  { sender }: Incoming,
): Promise<boolean> {
  const theirs = and(eq(pairings.tenant, tenant.name), eq(pairings.person, personOf(channel, sender.id)));
  return (await db.$count(pairings, and(theirs, eq(pairings.status, "approved")))) > 0;
}

/** `door.db` must be a transaction. */
export async function offerPairing(
  door: IngressContext,
  { home }: Chat,
  { sender, sourceId, address }: Incoming,
): Promise<void> {
  const { db: tx, channel } = door;
  const [tenant, person, now] = [door.tenant.name, personOf(channel, sender.id), door.core.now()];
  const here = and(eq(pairings.tenant, tenant), eq(pairings.channel, channel));
  await tx.delete(pairings).where(and(here, ne(pairings.status, "approved"), lte(pairings.expiresAt, now)));
  const [known] = await tx
    .select()
    .from(pairings)
    .where(and(here, eq(pairings.person, person)));
  if (!known && (await tx.$count(pairings, and(here, eq(pairings.status, "pending")))) >= MAX_PENDING) return;
  const longAgo = new Date(now.getTime() - TELL_EVERY_MS);
  if (known && (known.status !== "pending" || known.toldAt > longAgo)) return;

  const { duplicate, conversationId } = await storeMessage(tx, {
    tenant,
    home,
    sourceId,
    kind: "dropped",
    text: "",
  });
  if (duplicate) return;
  const told = { conversationId, address, toldAt: now };
  const name = sender.name && clean(sender.name);
  const [pairing] = await tx
    .insert(pairings)
    .values({
      tenant,
      channel,
      person,
      name,
      code: newCode(),
      expiresAt: new Date(now.getTime() + CODE_MS),
      ...told,
    })
    .onConflictDoUpdate({
      target: [pairings.tenant, pairings.person],
      set: told,
      setWhere: lte(pairings.toldAt, longAgo),
    })
    .returning();
  if (!pairing) return;
  await tell(door, conversationId, address, {
    en: `I don't know you yet. Your id is \`${sender.id}\`. To let you in, an admin can send me \`/approve ${pairing.code}\``,
    zh: `我还不认识你。你的 ID 是 \`${sender.id}\`。请管理员向我发送 \`/approve ${pairing.code}\` 为你开通。`,
  });
}

async function tell(
  writing: Writing,
  conversationId: string,
  address: JsonObject,
  notice: Notice,
): Promise<void> {
  const [conversation] = await writing.db
    .select()
    .from(conversations)
    .where(eq(conversations.id, conversationId));
  const tenant = conversation && writing.core.tenants.get(conversation.tenant);
  if (!conversation || !tenant) return;
  await queueText(writing.db, tenant, conversation, address, notice[tenant.locale]);
  deliverAfter(writing, conversationId);
}

function live(core: Core, tenant: string): SQL | undefined {
  const waiting = and(eq(pairings.status, "pending"), gt(pairings.expiresAt, core.now()));
  return and(eq(pairings.tenant, tenant), or(waiting, eq(pairings.status, "approved")));
}

/** Those that wait and those that were approved, oldest first. */
export function listPairings(core: Core, tenant: string): Promise<Pairing[]> {
  return core.db.select().from(pairings).where(live(core, tenant)).orderBy(pairings.createdAt);
}

/** Denying an approved pairing revokes it. Returns whether there was one to change. */
export function answerPairing(core: Core, actor: Actor, code: string, approve: boolean): Promise<boolean> {
  return write(
    core,
    async (writing) => !!(await settlePairing(writing, actor, eq(pairings.code, code), approve)),
  );
}

export async function settlePairing(
  writing: Writing,
  actor: Actor,
  which: SQL | undefined,
  approve: boolean,
): Promise<Pairing | undefined> {
  const { core, db: tx } = writing;
  const status = approve ? "approved" : "denied";
  const [pairing] = await tx
    .update(pairings)
    .set({ status, expiresAt: new Date(core.now().getTime() + CODE_MS) })
    .where(and(live(core, actor.tenant), which, ne(pairings.status, status)))
    .returning();
  if (!pairing) return undefined;
  await recordAudit(tx, actor, approve ? "pairing.approve" : "pairing.deny", pairing.person);
  if (approve && pairing.conversationId) {
    await tell(writing, pairing.conversationId, pairing.address, {
      en: "An admin has let you in. Please send your message again.",
      zh: "管理员已为你开通，请重新发送你的消息。",
    });
  }
  return pairing;
}
