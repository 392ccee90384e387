import { and, desc, eq, lt, sql } from "drizzle-orm";
import type { Db } from "../../db/database.ts";
import type { Tenant } from "../../sdk/plugin.ts";
import { notFound, Refusal } from "../../text/refusal.ts";
import { recordAudit } from "../tenants/audit.ts";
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
export function retryDelivery(tenant: Tenant, caller: string, id: string): Promise<OutboxRow> {
  const ours = and(eq(outbox.tenant, tenant.name), eq(outbox.id, id));
  return tenant.transaction(async (tx) => {
    const [found] = await tx.db.select().from(outbox).where(ours).for("update");
    if (!found) throw notFound("delivery");
    if (found.status !== "failed")
      throw new Refusal(
        409,
        "conflict",
        `Only a failed delivery can be retried; this one is ${found.status}.`,
      );
    await tx.db
      .update(outbox)
      .set({ status: "pending", dueAt: sql`now()`, giveUpAt: sql`default` })
      .where(ours);
    await recordAudit(tx, caller, "delivery.retry", id);
    tx.afterCommit(() =>
      tenant.services.lane.add(tenant, { id: found.conversationId, channel: found.channel }),
    );
    return { ...found, status: "pending" as const };
  });
}
