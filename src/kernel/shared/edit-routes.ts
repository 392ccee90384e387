// Changes the routes that are kept in the database: all at once by the operator, one group by `/team`, or with a tenant.

import { sql } from "drizzle-orm";
import { definitionOf, sharedApp } from "../../config/channels.ts";
import { expectNoProblems } from "../../config/own-settings.ts";
import type { Deployment } from "../../config/schema.ts";
import { checkRoutes, SHARED, type SharedRoute } from "../../config/shared.ts";
import type { Problem } from "../../config/source.ts";
import { type Db, rows } from "../../db/database.ts";
import { conflict, notFound } from "../../text/refusal.ts";
import { channelStore } from "../ingress/channel-store.ts";
import type { Kernel } from "../kernel.ts";
import { DEPLOYMENT, recordAudit } from "../tenants/audit.ts";
import { announce } from "../tenants/settings.ts";
import { lockAndFindClaimed } from "../tenants/stored.ts";
import { disown } from "./owners.ts";
import { ROUTES, ROUTES_VERSION, type RouteTable, readRoutes, type StoredRoutes } from "./routing.ts";

/**
 * `tx` must be a transaction. Writers take turns, and `change` sees the newest routes. The version rises only
 * if they differ, or with `always`.
 */
export async function changeRoutes(
  tx: Db,
  channel: string,
  change: (stored: StoredRoutes) => SharedRoute[],
  always: boolean = false,
): Promise<StoredRoutes> {
  await lockAndFindClaimed(tx, SHARED, []);
  const stored = await readRoutes(tx, channel);
  const routes = change(stored);
  if (!always && JSON.stringify(routes) === JSON.stringify(stored.routes)) return stored;
  const [store, version] = [channelStore(tx, SHARED, channel), stored.version + 1];
  await store.set(ROUTES, { version, routes });
  await store.set(ROUTES_VERSION, version);
  return { version, routes };
}

export async function currentRoutes({ tenants }: Kernel, channel: string): Promise<RouteTable> {
  // Another process may have saved a moment ago.
  await tenants.sync();
  const table = tenants.routing.of(channel);
  if (!table) throw notFound("shared channel");
  return table;
}

/** Checks and stores what `change` makes of a channel's routes, and puts them in force on every process. */
export async function saveRoutes(
  kernel: Kernel,
  channel: string,
  actor: string,
  change: (stored: StoredRoutes) => SharedRoute[],
): Promise<StoredRoutes> {
  const { settings } = await currentRoutes(kernel, channel);
  const { tenants, services } = kernel;
  const saved = await services.db.transaction(async (db) => {
    let before: SharedRoute[] = [];
    const after = await changeRoutes(db, channel, (stored) => {
      before = stored.routes;
      const { routes, problems } = checkRoutes(
        definitionOf(settings.channel),
        change(stored),
        settings.routes,
      );
      const known = new Set(before.map(({ tenant }) => tenant));
      // A tenant that has left the file must not keep the others' routes from being saved.
      const unfit = routes.flatMap(({ tenant }, index): Problem[] => {
        const config = tenants.originOf(tenant) && tenants.manageable().get(tenant);
        if (known.has(tenant) || config?.halted || sharedApp(config?.channels.get(channel))) return [];
        const problem = config
          ? `${tenant} has a channel of its own named ${channel}, or no agent for this one`
          : `there is no tenant named ${tenant}`;
        return [[["routes", index, "tenant"], problem]];
      });
      expectNoProblems([...problems, ...unfit]);
      return routes;
    });
    for (const tenant of changedTenants(before, after.routes))
      for (const name of [DEPLOYMENT, tenant])
        await recordAudit({ db, name }, actor, "routes.edit", `${channel}, ${tenant}`);
    return after;
  });
  await announce(kernel);
  return saved;
}

function changedTenants(before: SharedRoute[], after: SharedRoute[]): Set<string> {
  const onlyIn = (routes: SharedRoute[], others: SharedRoute[]): string[] => {
    const kept = new Set(others.map((route) => JSON.stringify(route)));
    return routes.flatMap((route) => (kept.has(JSON.stringify(route)) ? [] : route.tenant));
  };
  return new Set([...onlyIn(before, after), ...onlyIn(after, before)]);
}

export function replaceRoutes(
  kernel: Kernel,
  channel: string,
  actor: string,
  next: StoredRoutes,
): Promise<StoredRoutes> {
  return saveRoutes(kernel, channel, actor, ({ version }) => {
    if (version === next.version) return next.routes;
    throw conflict(`The routes have changed, and are now at version ${version}. Read them again.`);
  });
}

/** A later tenant of the same name must inherit neither these chats, nor a message from a gateway that is behind. */
export async function dropRoutesOf(tx: Db, tenant: string, { shared }: Deployment): Promise<void> {
  const stored = await rows<{ channel: string }>(
    tx,
    sql`select channel from talaria.channel_data where tenant = ${SHARED} and key = ${ROUTES}`,
  );
  for (const channel of new Set([...stored.map(({ channel }) => channel), ...shared.keys()])) {
    const isInFile = shared.get(channel)?.routes.some((route) => route.tenant === tenant);
    await changeRoutes(
      tx,
      channel,
      ({ routes }) => routes.filter((route) => route.tenant !== tenant),
      isInFile,
    );
  }
  await disown(tx, tenant);
}
