import { and, eq, like, lt, ne, sql } from "drizzle-orm";
import type { Db } from "../../db/database.ts";
import { channelData } from "../../kernel/delivery/tables.ts";
import { PARTNER } from "../../kernel/ingress/follow-ups.ts";
import type { Erasure } from "../../sdk/plugin.ts";
import { approvals, pairings, schedules } from "./tables.ts";

export async function erase(tx: Db, erasure: Erasure): Promise<void> {
  const { tenant } = erasure;
  const partners = and(eq(channelData.tenant, tenant), like(channelData.key, `${PARTNER}%`));
  if (erasure.kind === "conversation") {
    const { id, sessionKey } = erasure.conversation;
    for (const table of [approvals, schedules]) await tx.delete(table).where(eq(table.conversationId, id));
    await tx.delete(channelData).where(and(partners, eq(channelData.key, PARTNER + sessionKey)));
  } else if (erasure.kind === "person") {
    for (const table of [approvals, schedules, pairings])
      await tx.delete(table).where(and(eq(table.tenant, tenant), eq(table.person, erasure.person)));
    await tx.delete(channelData).where(and(partners, sql`entry->>'value' = ${erasure.person}`));
  } else {
    // Schedules and accepted pairings are still in force, however old.
    await tx
      .delete(approvals)
      .where(and(eq(approvals.tenant, tenant), lt(approvals.expiresAt, erasure.before)));
    await tx
      .delete(pairings)
      .where(
        and(
          eq(pairings.tenant, tenant),
          ne(pairings.status, "approved"),
          lt(pairings.createdAt, erasure.before),
        ),
      );
  }
}
