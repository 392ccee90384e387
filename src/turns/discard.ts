import { and, eq, inArray, type SQL, sql } from "drizzle-orm";
import { type Db, rows } from "../db/database.ts";
import { conversations, steps } from "../db/schema/conversations.ts";

/**
 * Comes first in a transaction that waits for several conversations, as an erasure does, so that no two of
 * them deadlock. Those that lock theirs in the order of their ids may have it `shared`.
 */
export async function lockAcrossConversations(tx: Db, tenant: string, mode?: "shared"): Promise<void> {
  const lock = mode ? sql`pg_advisory_xact_lock_shared` : sql`pg_advisory_xact_lock`;
  await rows(tx, sql`select ${lock}(hashtext('talaria conversations'), hashtext(${tenant}))`);
}

/** Erasure overrides the frozen prefix: the matching conversations lose it, their injected notes and their summaries. */
export async function discardDerived(tx: Db, tenant: string, where: SQL | undefined): Promise<void> {
  const matching = and(eq(conversations.tenant, tenant), where);
  const ids = tx.select({ id: conversations.id }).from(conversations).where(matching);
  // Both statements evaluate `where`, which may look at what they remove, so they run as one.
  await tx.execute(sql`with discarded as (
      ${tx
        .delete(steps)
        .where(
          and(
            inArray(steps.conversationId, ids),
            sql`(body->>'origin' is not null or body->>'kind' = 'summary')`,
          ),
        )
        .getSQL()})
    ${tx.update(conversations).set({ prefix: null, prefixVersion: sql`prefix_version + 1` }).where(matching).getSQL()}`);
}
