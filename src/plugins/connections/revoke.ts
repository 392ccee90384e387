// Ends, at its provider, each grant that nothing refers to. The row stays until the provider has agreed.

import { and, eq, inArray, isNull, lte, sql } from "drizzle-orm";
import pLimit from "p-limit";
import type { Connector, JobContext, Tenant } from "../../sdk/index.ts";
import { type Db, secondsFromNow } from "../../sdk/tables.ts";
import { LEASE_SECONDS, revokeGrant } from "./provider.ts";
import { bindingOf, openGrant } from "./sealed.ts";
import { type GrantRow, grants } from "./tables.ts";

export const BATCH = 50;
/** The pause doubles up to an hour, so these tries take about three days. */
const MAX_TRIES = 84;

export const UNLEASED = sql`(${grants.leaseUntil} is null or ${grants.leaseUntil} < now())`;
const UNUSED = sql`(not exists (select from talaria.connections c where c.grant_id = grants.id)
  and not exists (select from talaria.connection_links l where l.grant_id = grants.id)
  and not exists (select from talaria.grants later where later.id = grants.successor))`;

export async function revokeDue(db: Db, tenants: Tenant[], ids?: string[]): Promise<void> {
  const due = await db
    .select()
    .from(grants)
    .where(and(lte(grants.checkAt, sql`now()`), UNLEASED, ids && inArray(grants.id, ids)))
    .orderBy(grants.checkAt)
    .limit(BATCH);
  await pLimit(8).map(due, async (row) => {
    const tenant = tenants.find((one) => connectorFor(one, row)) ?? tenants[0];
    await tenant?.background("revoking a grant", () => revokeIfUnused(tenant, row.id));
  });
}

function connectorFor({ connectors }: Tenant, { binding }: GrantRow): Connector | undefined {
  return [...connectors.values()].find((connector) => bindingOf(connector) === binding);
}

async function revokeIfUnused(tenant: Tenant, id: string): Promise<void> {
  const same = eq(grants.id, id);
  const row = await tenant.transaction(async ({ db }) => {
    // The lock waits for whoever is adding a reference, and the next statement then sees it.
    const due = and(same, lte(grants.checkAt, sql`now()`), UNLEASED);
    if ((await db.select({ id: grants.id }).from(grants).where(due).for("update")).length === 0)
      return undefined;
    const [unused] = await db
      .update(grants)
      .set({ lapsed: true, sharedAs: null, leaseUntil: secondsFromNow(LEASE_SECONDS) })
      .where(and(same, UNUSED))
      .returning();
    if (!unused) await db.update(grants).set({ checkAt: null }).where(same);
    return unused;
  });
  if (!row) return;
  try {
    const grant = openGrant(tenant, row);
    if (!grant) throw new Error("server.secret_key does not open it.");
    await revokeGrant(tenant, connectorFor(tenant, row), grant);
  } catch (error) {
    const tries = row.tries + 1;
    if (tries < MAX_TRIES) {
      tenant.log.warn({ error }, "a token was not revoked, and will be tried again");
      const checkAt = secondsFromNow(Math.min(2 ** tries, 3600));
      return void (await tenant.db.update(grants).set({ tries, checkAt, leaseUntil: null }).where(same));
    }
    tenant.log.error({ error }, "a token could not be revoked, and is only deleted");
  }
  await tenant.transaction(async ({ db }) => {
    await db.delete(grants).where(same);
    await db.update(grants).set({ checkAt: sql`now()` }).where(eq(grants.successor, id));
  });
}

/** Finds the grants of a tenant that was deleted while it was not running, and goes on revoking after the last connector has gone. */
export async function findUnused({ db, tenants }: JobContext): Promise<void> {
  await db
    .update(grants)
    .set({ checkAt: sql`now()` })
    .where(and(isNull(grants.checkAt), UNUSED));
  await revokeDue(db, tenants);
}
