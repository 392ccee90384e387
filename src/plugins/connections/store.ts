// Stores grants, and who may use them. A grant that nothing refers to any more is revoked by `revoke.ts`.

import { randomUUID } from "node:crypto";
import { and, eq, inArray, or, type SQL, sql } from "drizzle-orm";
import type { Connector, Grant, Tenant } from "../../sdk/index.ts";
import { sha256 } from "../../sdk/text.ts";
import { BATCH, revokeDue } from "./revoke.ts";
import { bindingOf, openGrant, sealGrant } from "./sealed.ts";
import { connectionLinks, connections, type GrantRow, grants } from "./tables.ts";

const sharedAs = (connector: Connector, person: string): string =>
  sha256(`${bindingOf(connector)} ${person}`);

export function theirs(
  table: typeof connections | typeof connectionLinks,
  tenant: Tenant,
  person: string,
  name?: string,
): SQL | undefined {
  return and(
    eq(table.tenant, tenant.name),
    eq(table.person, person),
    name === undefined ? undefined : eq(table.name, name),
  );
}

/** Returns the person's grant, lapsed or not, unless it was given for another address. */
export async function findGrant(
  tenant: Tenant,
  connector: Connector,
  person: string,
): Promise<GrantRow | undefined> {
  const [found] = await tenant.db
    .select({ grant: grants })
    .from(connections)
    .innerJoin(grants, eq(grants.id, connections.grantId))
    .where(
      and(theirs(connections, tenant, person, connector.name), eq(grants.binding, bindingOf(connector))),
    );
  return found?.grant;
}

/** Returns the working grant that the person lets another tenant use. */
export async function findSharedGrant(
  tenant: Tenant,
  connector: Connector,
  person: string,
): Promise<GrantRow | undefined> {
  if (!connector.shared) return undefined;
  const [found] = await tenant.db
    .select({ grant: grants })
    .from(grants)
    .innerJoin(connections, eq(grants.id, connections.grantId))
    .where(and(eq(grants.sharedAs, sharedAs(connector, person)), eq(grants.lapsed, false)))
    .limit(1);
  return found?.grant;
}

/** Returns its id. Unless the same transaction gives it to a link or a person, it is then revoked. */
export async function saveGrant(tx: Tenant, connector: Connector, grant: Grant): Promise<string> {
  const row = { id: randomUUID() };
  await tx.db.insert(grants).values({
    ...row,
    binding: bindingOf(connector),
    sealed: sealGrant(tx, row, grant),
    scopes: grant.scopes ?? [],
    checkAt: sql`now()`,
  });
  return row.id;
}

/** Makes a grant the person's, in place of any that they had. */
export async function adopt(
  tx: Tenant,
  connector: Connector,
  person: string,
  grantId: string,
): Promise<void> {
  const key = connector.shared ? sharedAs(connector, person) : null;
  const own = await findGrant(tx, connector, person);
  const earlier = await tx.db
    .update(grants)
    .set({ successor: grantId, sharedAs: null })
    .where(
      and(
        sql`${grants.id} <> ${grantId}`,
        or(eq(grants.id, own?.id ?? grantId), eq(grants.sharedAs, key ?? "")),
      ),
    )
    .returning({ id: grants.id });
  const replaced = earlier.map(({ id }) => id);
  // Another team's open request for consent must lead to the new grant too.
  for (const table of [connections, connectionLinks])
    await tx.db.update(table).set({ grantId }).where(inArray(table.grantId, replaced));
  await tx.db.update(grants).set({ sharedAs: key }).where(eq(grants.id, grantId));
  await remove(tx, person, connector.name);
  const id = randomUUID();
  await tx.db.insert(connections).values({ id, tenant: tx.name, person, name: connector.name, grantId });
  await tx.audit(person, "connection.create", id);
}

/** Ends a person's connections and links, or those of one name. Returns the ids of the connections. */
export async function remove(tx: Tenant, person: string, name?: string): Promise<string[]> {
  const links = await tx.db
    .delete(connectionLinks)
    .where(theirs(connectionLinks, tx, person, name))
    .returning();
  const gone = await tx.db
    .delete(connections)
    .where(theirs(connections, tx, person, name))
    .returning();
  await release(
    tx,
    [...links, ...gone].flatMap(({ grantId }) => grantId ?? []),
  );
  return gone.map(({ id }) => id);
}

/** Ends all of a tenant's connections. It waits for the providers, since a channel's needs the tenant's own secret. */
export async function removeAll(tenant: Tenant): Promise<void> {
  const ids = await tenant.transaction(async ({ db, name }) => {
    const links = await db.delete(connectionLinks).where(eq(connectionLinks.tenant, name)).returning();
    const gone = await db.delete(connections).where(eq(connections.tenant, name)).returning();
    const held = [...links, ...gone].flatMap(({ grantId }) => grantId ?? []);
    await db.update(grants).set({ checkAt: sql`now()` }).where(inArray(grants.id, held));
    return held;
  });
  // The grants that these replaced become due in their turn.
  while (ids.length) {
    const batch = ids.splice(0, BATCH);
    await revokeDue(tenant.db, [tenant], batch);
    const earlier = await tenant.db.select().from(grants).where(inArray(grants.successor, batch));
    ids.push(...earlier.map(({ id }) => id));
  }
}

/** Has these grants revoked, unless something still refers to them. */
export async function release(tx: Tenant, ids: string[]): Promise<void> {
  if (ids.length === 0) return;
  await tx.db.update(grants).set({ checkAt: sql`now()` }).where(inArray(grants.id, ids));
  tx.afterCommit(() => {
    const tenant = tx.latest();
    void tenant.background("revoking a grant", () => revokeDue(tenant.db, [tenant], ids));
  });
}

export interface Listed {
  id: string;
  person: string;
  name: string;
  scopes: string[];
  createdAt: Date;
  /** The person must sign in again before it can be used. */
  lapsed: boolean;
}

/** Lists a tenant's connections in the order of their ids. */
export async function listConnections(
  tenant: Tenant,
  where: SQL | undefined,
  limit: number,
): Promise<Listed[]> {
  const found = await tenant.db
    .select()
    .from(connections)
    .innerJoin(grants, eq(grants.id, connections.grantId))
    .where(and(eq(connections.tenant, tenant.name), where))
    .orderBy(connections.id)
    .limit(limit);
  return found.map(({ connections: { id, person, name, createdAt }, grants: grant }) => {
    const connector = tenant.connectors.get(name);
    const works =
      connector && bindingOf(connector) === grant.binding && !grant.lapsed && openGrant(tenant, grant);
    return { id, person, name, createdAt, scopes: grant.scopes, lapsed: !works };
  });
}
