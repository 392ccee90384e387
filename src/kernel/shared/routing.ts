// The routes of each shared channel, from the file and the database, as maps. A look-up costs the same for any number.

import { type SQL, sql } from "drizzle-orm";
import { z } from "zod";
import { EVERYONE, routeSchema, SHARED, type SharedChannel, type SharedRoute } from "../../config/shared.ts";
import { type Db, rows } from "../../db/database.ts";
import type { ChatTarget, Incoming } from "../../sdk/receiving.ts";
import { channelStore } from "../ingress/channel-store.ts";
import type { Tenant } from "../types.ts";

/** A person's departments are asked for again after this long. The channel has a cache of its own. */
const DEPARTMENTS_MS = 30_000;
const MOST_REMEMBERED = 10_000;

/** The keys in the app's store. The version has its own, since each message reads it. */
export const ROUTES = "routes";
export const ROUTES_VERSION = "routes-version";

const storedRoutes = z.object({ version: z.number(), routes: z.array(routeSchema) });

export type StoredRoutes = z.infer<typeof storedRoutes>;
export type Person = Pick<Incoming["sender"], "id" | "aliases">;

export interface RouteTable {
  name: string;
  settings: SharedChannel;
  stored: StoredRoutes;
  tenantOfChat: ReadonlyMap<string, string>;
  /** The tenants that are open to each person's id, each department, and `*`. */
  openTo: ReadonlyMap<string, ReadonlySet<string>>;
  departments: string[];
  tenants: ReadonlySet<string>;
  /** Which of `departments` each person was last found in. */
  found: Map<string, { departments: string[]; until: number }>;
}

export interface Routing {
  of(channel: string): RouteTable | undefined;
  /** Takes on the file's settings. */
  apply(shared: ReadonlyMap<string, SharedChannel>): Promise<void>;
  /** Takes on the stored routes that have changed. `first` runs after they are read, and before they are in force. */
  sync(first: () => Promise<void>): Promise<void>;
  /** Asks the platform which of the routes' departments a person is in, and remembers the answer. */
  learn(table: RouteTable, userId: string): Promise<void>;
}

/** A group without an id of its own goes by its audience. */
export const chatIdOf = ({ chatIds, scope }: ChatTarget): string => chatIds[0] ?? scope.audience.join(":");

/** E-mail addresses compare without case. */
const fold = (id: string): string => (id.includes("@") ? id.toLowerCase() : id);

export function versionOf(channel: string): SQL {
  return sql`coalesce((select (entry->>'value')::int from talaria.channel_data
    where tenant = ${SHARED} and channel = ${channel} and key = ${ROUTES_VERSION}), 0)`;
}

export async function readRoutes(db: Db, channel: string): Promise<StoredRoutes> {
  return storedRoutes.parse(
    (await channelStore(db, SHARED, channel).get(ROUTES)) ?? { version: 0, routes: [] },
  );
}

export function tableOf(name: string, settings: SharedChannel, stored: StoredRoutes): RouteTable {
  // The file's routes come last, so that they win a chat which both name.
  const routes: SharedRoute[] = [...stored.routes, ...settings.routes];
  const openTo = new Map<string, Set<string>>();
  for (const { tenant, people = [], departments = [] } of routes)
    for (const id of [...people, ...departments].map(fold))
      openTo.set(id, (openTo.get(id) ?? new Set<string>()).add(tenant));
  return {
    ...{ name, settings, stored, openTo, found: new Map() },
    tenantOfChat: new Map(routes.flatMap(({ tenant, chats = [] }) => chats.map((chat) => [chat, tenant]))),
    departments: [...new Set(routes.flatMap(({ departments = [] }) => departments))],
    tenants: new Set(routes.map(({ tenant }) => tenant)),
  };
}

export function createRouting(db: Db, lobby: () => Tenant | undefined): Routing {
  let tables = new Map<string, RouteTable>();
  return {
    of: (channel) => tables.get(channel),
    async apply(shared) {
      const next = new Map<string, RouteTable>();
      for (const [name, settings] of shared)
        next.set(name, tableOf(name, settings, await readRoutes(db, name)));
      tables = next;
    },
    async sync(first) {
      const changed: RouteTable[] = [];
      for (const [name, { settings, stored }] of tables) {
        const [now] = await rows<{ version: number }>(db, sql`select ${versionOf(name)} as version`);
        if (now?.version !== stored.version)
          changed.push(tableOf(name, settings, await readRoutes(db, name)));
      }
      await first();
      for (const table of changed) tables.set(table.name, table);
    },
    async learn({ name, departments, found }, userId) {
      const among = (await lobby()?.open.get(name)?.memberships?.(userId, departments)) ?? [];
      if (found.size >= MOST_REMEMBERED) found.clear();
      found.set(userId, { departments: among, until: performance.now() + DEPARTMENTS_MS });
    },
  };
}

/** Returns the ids by which routes may name a person, and whether their departments are among them. */
export function idsOf(
  { departments, found }: RouteTable,
  { id, aliases = [] }: Person,
): { ids: string[]; whole: boolean } {
  const known = found.get(id);
  const fresh = known && known.until > performance.now() ? known.departments : undefined;
  return {
    ids: [EVERYONE, id, ...aliases, ...(fresh ?? [])].map(fold),
    whole: !!fresh || departments.length === 0,
  };
}

/** Whether a person may use a tenant in their DM. It is unknown while that depends on departments not yet learned. */
export function isOpenTo(table: RouteTable, tenant: string, person: Person): boolean | undefined {
  const { ids, whole } = idsOf(table, person);
  if (ids.some((id) => table.openTo.get(id)?.has(tenant))) return true;
  return whole ? false : undefined;
}
