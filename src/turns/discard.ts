import { and, eq, type SQL, sql } from "drizzle-orm";
import { uuidArray } from "../db/arrays.ts";
import { type Db, rows } from "../db/database.ts";
import { conversations } from "../db/schema/conversations.ts";

/**
 * Comes first in a transaction that waits for several conversations, as an erasure does, so that no two of
 * them deadlock. Those that lock theirs in the order of their ids may have it `shared`.
 */
export async function lockAcrossConversations(tx: Db, tenant: string, mode?: "shared"): Promise<void> {
  const lock = mode ? sql`pg_advisory_xact_lock_shared` : sql`pg_advisory_xact_lock`;
  await rows(tx, sql`select ${lock}(hashtext('talaria conversations'), hashtext(${tenant}))`);
}

/**
 * Erasure overrides the frozen prefix: the matching conversations lose it, their injected notes and their
 * summaries. Their running turns read the journal again.
 */
export async function discardDerived(tx: Db, tenant: string, where: SQL | undefined): Promise<void> {
  const matching = await tx
    .update(conversations)
    .set({ prefix: null, erasures: sql`erasures + 1` })
    .where(and(eq(conversations.tenant, tenant), where))
    .returning({ id: conversations.id });
  // A statement of its own sees what turns stored while the first waited for its locks.
  await rows(
    tx,
    sql`delete from talaria.steps where conversation_id in (select unnest(${uuidArray(matching.map(({ id }) => id))}))
      and (body->>'origin' is not null or body->>'kind' = 'summary')`,
  );
}
