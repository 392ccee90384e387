// A decision names one stored call, and becomes the message that takes it up again.

import { and, desc, eq, gt, lt, lte, ne, type SQL, sql } from "drizzle-orm";
import { z } from "zod";
import type { Erasure, ErasureResult } from "../../sdk/plugin.ts";
import { sourceOf } from "../../sdk/turn.ts";
import type { Decision, Wait, Waits } from "../../sdk/waits.ts";
import { t } from "../../text/locale.ts";
import { prompt } from "../../text/prompts.ts";
import { lockConversation } from "../conversations/control.ts";
import { storeMessage } from "../conversations/inbox.ts";
import { conversations } from "../conversations/tables.ts";
import { amendSends } from "../delivery/amend.ts";
import { recordAudit } from "../tenants/audit.ts";
import type { JobContext, Tenant } from "../types.ts";
import { waits } from "./tables.ts";

const SETTLED_LISTED = 20;
const EXPIRY_BATCH = 200;
const AUDITED_AS = { approved: "approve", denied: "deny", withdrawn: "withdraw", expired: "expire" };
const PENDING = eq(waits.status, "pending");

export const sourceOfWait = ({ kind, id }: Pick<Wait, "kind" | "id">): string => `${kind}:${id}`;

/** Oldest first, or with `latest` that many of the newest. */
export async function selectWaits(
  { db, name, sight }: Tenant,
  where: SQL | undefined,
  latest?: number,
): Promise<Wait[]> {
  const { agent, channel, sessionKey } = conversations;
  const query = db
    .select({ wait: waits, agent, channel, sessionKey })
    .from(waits)
    .innerJoin(conversations, eq(conversations.id, waits.conversationId))
    .where(and(eq(waits.tenant, name), sight.conversation(waits.conversationId), where))
    .orderBy(latest ? desc(waits.createdAt) : waits.createdAt);
  return (await (latest ? query.limit(latest) : query)).map(({ wait, ...place }) => {
    const { tenant: _tenant, callKey: _key, messageId: _message, detail, postedIn, ...shown } = wait;
    return { ...shown, ...place, postedIn: postedIn ?? [], asked: detail?.resume?.asked ?? "" };
  });
}

export function listWaits(
  tenant: Tenant,
  { kind, code, person, conversationId, settled }: Parameters<Waits["list"]>[0],
): Promise<Wait[]> {
  const where = and(
    eq(waits.kind, kind),
    settled ? ne(waits.status, "pending") : and(PENDING, gt(waits.expiresAt, sql`now()`)),
    code === undefined ? undefined : eq(waits.code, code),
    person === undefined ? undefined : eq(waits.person, person),
    conversationId === undefined ? undefined : eq(waits.conversationId, conversationId),
  );
  return selectWaits(tenant, where, settled ? SETTLED_LISTED : undefined);
}

/** Returns false if the call had been answered. With `final`, the work was stopped, so no turn takes it up. */
export async function settleWait(
  tx: Tenant,
  id: string,
  decision: Decision,
  final: boolean = false,
): Promise<boolean> {
  const { outcome, by, name = by, reason, told } = decision;
  const [found] = z.guid().safeParse(id).success ? await selectWaits(tx, eq(waits.id, id)) : [];
  const conversation = found && (await lockConversation(tx, found.conversationId));
  if (!conversation) return false;
  const [settled] = await tx.db
    .update(waits)
    .set({ status: outcome, decidedBy: by, reason })
    .where(and(eq(waits.id, id), PENDING))
    .returning();
  if (!settled) return false;
  const { kind, tool, code, person, speaker, detail } = settled;
  await recordAudit(tx, by, `${kind}.${AUDITED_AS[outcome]}`, id);
  const note =
    decision.note ??
    t(tx.locale, `waits.${outcome}`, {
      what: `\`${tool}\` (${code})`,
      name: name.replaceAll("`", "'"),
    });
  await amendSends(tx, sourceOfWait(settled), note, { told, sources: [sourceOf.person(by)] });
  if (detail?.resume && !final)
    await storeMessage(tx, {
      key: conversation,
      sourceId: sourceOfWait(settled),
      kind: "request",
      person: person ?? undefined,
      speaker: speaker ?? undefined,
      text: prompt("loop/wait-ended", { tool, outcome: outcome === "expired" ? "not answered" : outcome }),
      detail: { ...detail, resume: { ...detail.resume, refused: outcome !== "approved" } },
    });
  return true;
}

/** Withdraws the pending waits that match every field given. Returns whether there were any. */
export async function withdrawWaits(
  tx: Tenant,
  which: Partial<Record<"conversationId" | "person" | "messageId", string>>,
  by: Pick<Decision, "by" | "told">,
): Promise<boolean> {
  const matches = (["conversationId", "person", "messageId"] as const).map((key) => {
    const value = which[key];
    return value === undefined ? undefined : eq(waits[key], value);
  });
  const stopped = await selectWaits(tx, and(PENDING, ...matches));
  for (const { id } of stopped) await settleWait(tx, id, { ...by, outcome: "withdrawn" }, true);
  return stopped.length > 0;
}

export async function expireWaits({ services: { db, tasks }, tenants }: JobContext): Promise<void> {
  const overdue = and(PENDING, lte(waits.expiresAt, sql`now()`));
  const late = (await db.selectDistinct({ name: waits.tenant }).from(waits).where(overdue)).map(
    ({ name }) => name,
  );
  for (const tenant of tenants.filter(({ name }) => late.includes(name)))
    for (const { id, conversationId: told } of await selectWaits(tenant, overdue, EXPIRY_BATCH))
      await tasks.run("a wait's expiry", () =>
        tenant.transaction((tx) => settleWait(tx, id, { outcome: "expired", by: "talaria", told })),
      );
}

/** A conversation's rows are deleted with it. */
export async function eraseWaits({ db, name }: Tenant, erasure: Erasure): Promise<ErasureResult> {
  const ours = eq(waits.tenant, name);
  if (erasure.kind === "age") await db.delete(waits).where(and(ours, lt(waits.expiresAt, erasure.before)));
  if (erasure.kind !== "person") return {};
  await db
    .update(waits)
    .set({ decidedBy: null, reason: null })
    .where(and(ours, eq(waits.decidedBy, erasure.person)));
  const gone = await db
    .delete(waits)
    .where(and(ours, eq(waits.person, erasure.person)))
    .returning({ id: waits.id });
  return { found: gone.length > 0 };
}
