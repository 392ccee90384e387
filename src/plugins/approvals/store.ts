// The calls that wait for an admin. An answer names one stored call and wakes its turn.
import { and, eq, getTableColumns, gt, type SQL, sql } from "drizzle-orm";
import type { Db } from "../../db/database.ts";
import { resumeTurn } from "../../kernel/conversations/lease.ts";
import { conversations } from "../../kernel/conversations/tables.ts";
import { type Writing, write } from "../../kernel/ingress/context.ts";
import { type Core, wake } from "../../kernel/services.ts";
import { type Actor, recordAudit } from "../../kernel/tenants/audit.ts";
import { approvals } from "./tables.ts";

export type PendingApproval = typeof approvals.$inferSelect & { channel: string; sessionKey: string };

/** `which` may also name columns of `conversations`. A call whose turn has ended waits for nobody. */
export function findPending(db: Db, tenant: string, which?: SQL): Promise<PendingApproval[]> {
  return db
    .select({
      ...getTableColumns(approvals),
      channel: conversations.channel,
      sessionKey: conversations.sessionKey,
    })
    .from(approvals)
    .innerJoin(
      conversations,
      and(eq(conversations.id, approvals.conversationId), eq(conversations.turnId, approvals.turnId)),
    )
    .where(
      and(
        eq(approvals.tenant, tenant),
        eq(approvals.status, "pending"),
        gt(approvals.expiresAt, sql`now()`),
        which,
      ),
    )
    .orderBy(approvals.createdAt);
}

export function listApprovals(core: Core, tenant: string): Promise<PendingApproval[]> {
  return findPending(core.db, tenant);
}

/** Returns whether a call with this code was waiting. */
export function answerApproval(core: Core, actor: Actor, code: string, approve: boolean): Promise<boolean> {
  return write(core, async (writing) => {
    const [pending] = await findPending(writing.db, actor.tenant, eq(approvals.code, code));
    return !!pending && settleApproval(writing, actor, pending, approve);
  });
}

/** Only the first answer counts. */
export async function settleApproval(
  { core, db: tx, afterCommit }: Writing,
  actor: Actor,
  { id, conversationId }: PendingApproval,
  approve: boolean,
): Promise<boolean> {
  // The conversation is locked first, as a worker locks it.
  await tx
    .select({ id: conversations.id })
    .from(conversations)
    .where(eq(conversations.id, conversationId))
    .for("no key update");
  const changed = await tx
    .update(approvals)
    .set({ status: approve ? "approved" : "denied" })
    .where(and(eq(approvals.id, id), eq(approvals.status, "pending")))
    .returning({ id: approvals.id });
  if (changed.length === 0) return false;
  await recordAudit(tx, actor, approve ? "approval.approve" : "approval.deny", id);
  const job = await resumeTurn(tx, conversationId);
  if (job) afterCommit(() => wake(core, job));
  return true;
}
