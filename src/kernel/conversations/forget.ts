import { and, eq, type SQL, sql } from "drizzle-orm";
import { uuidArray } from "../../db/arrays.ts";
import { type Db, rows } from "../../db/database.ts";
import { SUPPLIED } from "../runner/request.ts";
import { conversations } from "./tables.ts";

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
  const ids = sql`select unnest(${uuidArray(matching.map(({ id }) => id))})`;
  // A statement of its own sees what turns stored while the first waited for its locks.
  // An open turn's summary may stand in for its very question, so it is read from its start again.
  await rows(
    tx,
    sql`with discarded as (
        delete from talaria.steps where conversation_id in (${ids})
          and (body->>'origin' <> ${SUPPLIED} or body->>'kind' = 'summary'))
      update talaria.conversations c set history_from = least(history_from, (
        select min(id) from talaria.steps where conversation_id = c.id and session = c.session and turn_id = c.turn_id))
      where id in (${ids}) and turn_id is not null`,
  );
}
