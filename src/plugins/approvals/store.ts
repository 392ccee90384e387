// The calls that wait. A decision names one stored call, and becomes the message that takes it up again.

import { and, desc, eq, getTableColumns, gt, ne, type SQL, sql } from "drizzle-orm";
import {
  amendSends,
  lockConversation,
  readable,
  recordAudit,
  resumeTurn,
  sourceOfPerson,
  storeMessage,
} from "../../kernel/index.ts";
import type { Tenant } from "../../sdk/plugin.ts";
import { t } from "../../text/locale.ts";
import { prompt } from "../../text/prompts.ts";
import { type Approval, approvals, type Outcome } from "./tables.ts";

export type PendingApproval = Approval & { agent: string; channel: string; sessionKey: string };

export const sourceOfApproval = (id: string): string => `approval:${id}`;

export const MAX_REASON_CHARS = 2000;
const DECISIONS_LISTED = 20;

const AUDITED_AS = { approved: "approve", denied: "deny", withdrawn: "withdraw", expired: "expire" };

/** Oldest first. `shownIn` is a conversation in which the request was made or posted. */
export function findPending(
  tenant: Tenant,
  which: { code?: string; shownIn?: string } = {},
): Promise<PendingApproval[]> {
  const { code, shownIn } = which;
  const here: SQL = sql`(${approvals.conversationId} = ${shownIn} or ${shownIn}::uuid = any (${approvals.postedIn}))`;
  return tenant.db
    .select({
      ...getTableColumns(approvals),
      agent: sql<string>`c.agent`,
      channel: sql<string>`c.channel`,
      sessionKey: sql<string>`c.session_key`,
    })
    .from(approvals)
    .innerJoin(
      sql`${readable.conversations} c`,
      // A call whose paused turn has ended waits for nobody.
      sql`c.id = ${approvals.conversationId} and (${approvals.detail} is not null or c.turn_id = ${approvals.turnId})`,
    )
    .where(
      and(
        eq(approvals.tenant, tenant.name),
        eq(approvals.status, "pending"),
        gt(approvals.expiresAt, sql`now()`),
        code === undefined ? undefined : eq(approvals.code, code),
        shownIn === undefined ? undefined : here,
      ),
    )
    .orderBy(approvals.createdAt);
}

/** The calls that were answered, withdrawn or left to expire, newest first. */
export function findDecided({ db, name }: Tenant, code?: string): Promise<Approval[]> {
  return db
    .select()
    .from(approvals)
    .where(
      and(
        eq(approvals.tenant, name),
        ne(approvals.status, "pending"),
        code === undefined ? undefined : eq(approvals.code, code),
      ),
    )
    .orderBy(desc(approvals.createdAt))
    .limit(DECISIONS_LISTED);
}

export interface Decision {
  outcome: Outcome;
  /** Who decided, for the audit log, and their name for the chat. */
  by: string;
  name?: string;
  reason?: string;
  /** The conversation that gets a reply of its own. */
  told?: string;
  /** The work was stopped, so no turn takes it up. */
  final?: boolean;
}

/** Returns false if the call had been answered, since only the first answer counts. */
export async function settleApproval(
  tx: Tenant,
  { id, conversationId }: Approval,
  decision: Decision,
): Promise<boolean> {
  const { outcome, by, name = by, reason, told, final } = decision;
  const conversation = await lockConversation(tx, conversationId);
  const [settled] = await tx.db
    .update(approvals)
    .set({ status: outcome, decidedBy: by, reason })
    .where(and(eq(approvals.id, id), eq(approvals.status, "pending")))
    .returning();
  if (!conversation || !settled) return false;
  const { tool, code, person, speaker, detail } = settled;
  await recordAudit(tx, by, `approval.${AUDITED_AS[outcome]}`, id);
  const note = t(tx.locale, `approvals.was_${outcome}`, {
    what: `\`${tool}\` (${code})`,
    name: name.replaceAll("`", "'"),
  });
  await amendSends(tx, sourceOfApproval(id), note, { told, sources: [sourceOfPerson(by)] });
  if (!detail) await resumeTurn(tx, conversationId);
  else if (!final) {
    await storeMessage(tx, {
      key: conversation,
      sourceId: sourceOfApproval(id),
      kind: "request",
      person: person ?? undefined,
      speaker: speaker ?? undefined,
      text: prompt("approvals/decided", { tool, outcome: outcome === "expired" ? "not answered" : outcome }),
      detail,
    });
  }
  return true;
}
