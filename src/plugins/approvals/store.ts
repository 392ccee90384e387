// The calls that wait for an admin. An answer names one stored call and wakes its turn.

import { and, eq, getTableColumns, gt, sql } from "drizzle-orm";
import { lockConversation, readable, recordAudit, resumeTurn } from "../../kernel/index.ts";
import type { Tenant } from "../../sdk/plugin.ts";
import { approvals } from "./tables.ts";

export type PendingApproval = typeof approvals.$inferSelect & { channel: string; sessionKey: string };

/** Oldest first. A call whose turn has ended waits for nobody. */
export function findPending(
  tenant: Tenant,
  which: { code?: string; channel?: string; conversationId?: string } = {},
): Promise<PendingApproval[]> {
  return tenant.db
    .select({
      ...getTableColumns(approvals),
      channel: sql<string>`c.channel`,
      sessionKey: sql<string>`c.session_key`,
    })
    .from(approvals)
    .innerJoin(
      sql`${readable.conversations} c`,
      sql`c.id = ${approvals.conversationId} and c.turn_id = ${approvals.turnId}`,
    )
    .where(
      and(
        eq(approvals.tenant, tenant.name),
        eq(approvals.status, "pending"),
        gt(approvals.expiresAt, sql`now()`),
        which.code === undefined ? undefined : eq(approvals.code, which.code),
        which.channel === undefined ? undefined : sql`c.channel = ${which.channel}`,
        which.conversationId === undefined ? undefined : eq(approvals.conversationId, which.conversationId),
      ),
    )
    .orderBy(approvals.createdAt);
}

/** Returns false if the call had been answered, since only the first answer counts. */
export async function settleApproval(
  tx: Tenant,
  actor: string,
  { id, conversationId }: PendingApproval,
  approve: boolean,
): Promise<boolean> {
  await lockConversation(tx, conversationId);
  const changed = await tx.db
    .update(approvals)
    .set({ status: approve ? "approved" : "denied" })
    .where(and(eq(approvals.id, id), eq(approvals.status, "pending")))
    .returning({ id: approvals.id });
  if (changed.length === 0) return false;
  await recordAudit(tx, actor, approve ? "approval.approve" : "approval.deny", id);
  await resumeTurn(tx, conversationId);
  return true;
}
