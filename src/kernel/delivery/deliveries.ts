import { and, desc, eq, lt, sql } from "drizzle-orm";
import type { Db } from "../../db/database.ts";
import { Refusal } from "../../text/refusal.ts";
import type { Core } from "../services.ts";
import { type Actor, recordAudit } from "../tenants/audit.ts";
import { deliver } from "./outbox.ts";
import { type OutboxRow, outbox } from "./tables.ts";

interface DeliveryFilter {
  status?: OutboxRow["status"];
  before?: number;
  limit: number;
  offset?: number;
}

/** Newest first. */
export function listDeliveries(
  db: Db,
  tenant: string,
  { status, before, limit, offset = 0 }: DeliveryFilter,
): Promise<OutboxRow[]> {
  return db
    .select()
    .from(outbox)
    .where(
      and(
        eq(outbox.tenant, tenant),
        status && eq(outbox.status, status),
        before ? lt(outbox.position, before) : undefined,
      ),
    )
    .orderBy(desc(outbox.position))
    .limit(limit)
    .offset(offset);
}

/** Sends a failed part again under its old key, so a copy that did land is not doubled. */
export async function retryDelivery(core: Core, by: Actor, id: string): Promise<OutboxRow> {
  const ours = and(eq(outbox.tenant, by.tenant), eq(outbox.id, id));
  const row = await core.db.transaction(async (tx) => {
    const [found] = await tx.select().from(outbox).where(ours).for("update");
    if (!found) throw new Refusal(404, "not_found", "No such delivery.");
    if (found.status !== "failed")
      throw new Refusal(
        409,
        "conflict",
        `Only a failed delivery can be retried; this one is ${found.status}.`,
      );
    await tx.update(outbox).set({ status: "pending", dueAt: sql`now()`, giveUpAt: sql`default` }).where(ours);
    await recordAudit(tx, by, "delivery.retry", id);
    return { ...found, status: "pending" as const };
  });
  void core.tasks.run("a delivery", () => deliver(core, row.conversationId));
  return row;
}
