// Follows the sign-ins that are under way. All of it is in their rows, so any process can take one over.

import { and, eq, lte, sql } from "drizzle-orm";
import { type JobContext, type Place, sourceOf, splitPerson, type Tenant } from "../../sdk/index.ts";
import { rows, timestamp } from "../../sdk/tables.ts";
import { complete, waitKinds } from "./links.ts";
import type { Started } from "./oauth.ts";
import { askProvider, LEASE_SECONDS } from "./provider.ts";
import { revokeDue } from "./revoke.ts";
import { bindingOf } from "./sealed.ts";
import { offerShares } from "./share.ts";
import { release, saveGrant } from "./store.ts";
import { connectionLinks, type Link } from "./tables.ts";
import { t } from "./words.ts";

const BATCH = 200;
const SLOW_DOWN_SECONDS = 5;

/** It waits for no provider, so that a slow one delays nobody else. */
export async function followUp({ db, now, tenants }: JobContext): Promise<void> {
  if (!tenants.some(({ connectors }) => connectors.size)) return;
  const [due] = await rows<{ links: boolean; grants: boolean; offers: string[] }>(
    db,
    sql`select exists (select from talaria.connection_links where due_at <= ${timestamp(now())}) as links,
      exists (select from talaria.grants where check_at <= now()) as grants,
      (select coalesce(json_agg(distinct tenant), '[]') from talaria.moved_work where offer_due) as offers`,
  );
  if (due?.grants) void tenants[0]?.background("revoking grants", () => revokeDue(db, tenants));
  for (const tenant of tenants.filter(({ name }) => due?.offers.includes(name))) await offerShares(tenant);
  if (!due?.links) return;
  const isDue = lte(connectionLinks.dueAt, now());
  const links = await db
    .update(connectionLinks)
    .set({ dueAt: new Date(now().getTime() + LEASE_SECONDS * 1000) })
    .where(
      and(
        isDue,
        sql`id in (select id from ${connectionLinks} where ${isDue} order by due_at limit ${BATCH}::int)`,
      ),
    )
    .returning();
  for (const link of links) {
    const tenant = tenants.find(({ name }) => name === link.tenant);
    void tenant?.background("following a sign-in", () => follow(tenant, link));
  }
}

async function follow(tenant: Tenant, link: Link): Promise<void> {
  const { id, name, person, pollSeconds, expiresAt } = link;
  const same = eq(connectionLinks.id, id);
  const connector = tenant.connectors.get(name);
  const device = connector && bindingOf(connector) === link.binding ? connector.device : undefined;
  const secret = link.sealed && tenant.secrets.open(link.sealed, id);
  if (!connector || !device || !secret || !pollSeconds) {
    // A provider that has forgotten the client shows the person an error, and never calls back.
    const registration = link.opened && secret && (JSON.parse(secret) as Started).server.registration;
    if (registration) await tenant.storage.delete(registration);
    return end(tenant, link, "expired");
  }
  const answer = await askProvider((signal) => device.poll(secret, signal)).catch((error: unknown) => {
    tenant.log.warn({ error, connector: name }, "a sign-in could not be polled");
    return "pending" as const;
  });
  if (answer === "pending" || answer === "slow_down") {
    if (expiresAt <= tenant.now()) return end(tenant, link, "expired");
    const seconds = pollSeconds + (answer === "slow_down" ? SLOW_DOWN_SECONDS : 0);
    const dueAt = new Date(tenant.now().getTime() + seconds * 1000);
    return void (await tenant.db.update(connectionLinks).set({ dueAt, pollSeconds: seconds }).where(same));
  }
  if (typeof answer === "string") return end(tenant, link, answer);
  const { userId, ...grant } = answer;
  await tenant.transaction(async (tx) => {
    await tx.conversations.lock();
    const grantId = await saveGrant(tx, connector, grant);
    // The person may have left, or disconnected, since the poll began.
    if ((await tx.db.delete(connectionLinks).where(same).returning()).length === 0) return;
    if (userId !== splitPerson(person).id)
      return tell(tx, link, t(tx.locale, userId ? "ended.stranger" : "ended.unknown", { name }));
    if (!(await complete(tx, connector, person, grantId)))
      await tell(tx, link, t(tx.locale, "connected", { name }));
  });
}

async function tell(tx: Tenant, { place, person }: Link, text: string): Promise<void> {
  const to: Place = { ...place, address: { ...place.address, detached: true } };
  await tx.send(to, text, { sources: [sourceOf.person(person)] });
}

function end(tenant: Tenant, link: Link, how: "expired" | "denied"): Promise<void> {
  const { id, name, person } = link;
  return tenant.transaction(async (tx) => {
    await tx.conversations.lock();
    const overdue =
      how === "expired" && !link.pollSeconds ? lte(connectionLinks.expiresAt, tx.now()) : undefined;
    const [gone] = await tx.db
      .delete(connectionLinks)
      .where(and(eq(connectionLinks.id, id), overdue))
      .returning();
    if (!gone) return;
    await release(tx, gone.grantId ? [gone.grantId] : []);
    const waiting = [];
    for (const kind of waitKinds(name)) waiting.push(...(await tx.waits.list({ kind, person })));
    const note = t(tx.locale, `ended.${how}`, { name });
    if (how === "denied")
      for (const wait of waiting) await tx.waits.settle(wait.id, { outcome: "withdrawn", by: person, note });
    // Nobody needs to hear that a link which nothing waits for has expired.
    if (how === "denied" ? waiting.length === 0 : waiting.length > 0) await tell(tx, link, note);
  });
}
