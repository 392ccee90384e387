// Hands a shared channel's message to its tenant. Its id is claimed in the transaction that stores it, so it is
// taken once, whatever has been chosen or routed by the time that it is delivered again.

import { sql } from "drizzle-orm";
import { sharedApp } from "../../config/channels.ts";
import { SHARED } from "../../config/shared.ts";
import { rows } from "../../db/database.ts";
import type { Accepted, Incoming } from "../../sdk/receiving.ts";
import { t } from "../../text/locale.ts";
import { Refusal } from "../../text/refusal.ts";
import { rightsOf } from "../ingress/admit.ts";
import { personOf } from "../ingress/keys.ts";
import { standingOf } from "../ingress/people.ts";
import { intakeOf } from "../ingress/receive.ts";
import { isDeactivated } from "../ingress/tables.ts";
import type { Kernel } from "../kernel.ts";
import { DEPLOYMENT, recordAudit } from "../tenants/audit.ts";
import { tenantHandle } from "../tenants/handle.ts";
import { noteArrival } from "../tenants/health.ts";
import { announce } from "../tenants/settings.ts";
import type { Tenant } from "../types.ts";
import { type Choice, choose, type Facts } from "./choose.ts";
import { stamped } from "./confine.ts";
import { changeRoutes } from "./edit-routes.ts";
import { type Notice, teamList, tell } from "./lobby.ts";
import { codeKeys, ownerOf, pickKey, replaceOwner } from "./owners.ts";
import { chatIdOf, type RouteTable, tableOf, versionOf } from "./routing.ts";

export interface Arrival {
  kernel: Kernel;
  /** The lobby, in the transaction that takes the event. */
  tx: Tenant;
  channel: string;
  /** The routes as this transaction has changed them. */
  table?: RouteTable;
  /** Runs before a tenant is given a message, where the platform would deliver a refused one again. */
  limit?(tenant: Tenant): Promise<void>;
}

/** Ends a transaction that lacks something which may not be fetched inside one. It runs again after `fetch`. */
export class Lacking extends Error {
  constructor(readonly fetch: () => Promise<unknown>) {
    super("The routes kept changing while a message was taken.");
  }
}

/** Returns a running tenant of this shared channel, in the event's transaction. */
export function tenantIn({ kernel, tx, channel }: Arrival, name: string): Tenant | undefined {
  const tenant = kernel.tenants.get(name);
  if (!tenant || !sharedApp(tenant.channels.get(channel))) return undefined;
  return tenantHandle({ ...tenant, db: tx.db, afterCommit: tx.afterCommit });
}

export async function acceptShared(arrival: Arrival, incoming: Incoming): Promise<Accepted | undefined> {
  const { kernel, tx, channel } = arrival;
  const { routing, sync } = kernel.tenants;
  const table = arrival.table ?? routing.of(channel);
  if (!table) throw new Refusal(404, "not_found", "No such channel.");
  const { version, claimed, ...facts } = await claim(tx, table, incoming);
  if (version !== table.stored.version) throw new Lacking(sync);
  if (claimed === null) return undefined;
  noteArrival(tx, channel);
  const choice = choose(table, incoming, facts);
  if (choice.action === "learn") throw new Lacking(() => routing.learn(table, incoming.sender.id));

  const tenant = "tenant" in choice ? tenantIn(arrival, choice.tenant) : undefined;
  const owner = choice.action === "pass" && tenant ? tenant.name : SHARED;
  if (incoming.sourceId && claimed !== owner) await replaceOwner(tx.db, channel, incoming.sourceId, owner);
  if (choice.action === "pass" && tenant)
    return pass(arrival, table, tenant, { ...incoming, text: choice.text ?? incoming.text });
  const notice = await act(arrival, table, incoming, choice, tenant);
  return notice && tell(tx, table, incoming, notice);
}

/**
 * Claims the message for the tenant that it most likely is for. `claimed` is null if it has been taken before, or is
 * an edit of one that another tenant took.
 */
async function claim(
  { db }: Tenant,
  { name, settings, tenantOfChat }: RouteTable,
  incoming: Incoming,
): Promise<Facts & { version: number; claimed: string | null }> {
  const { sourceId = null, replyTo, editOf, sender, scope, text } = incoming;
  const isDm = scope.kind === "dm";
  const refers = [
    ...(isDm && text.trimStart().startsWith("/") ? codeKeys(text.slice(0, 200), sender.id) : []),
    replyTo ?? [],
  ].flat();
  const likely = (isDm ? settings.default : tenantOfChat.get(chatIdOf(incoming))) ?? SHARED;
  const [row] = await rows<{
    version: number;
    owner: string | null;
    pick: string | null;
    claimed: string | null;
    deactivated: boolean;
  }>(
    db,
    sql`with facts as (
        select nullif(${ownerOf(name, refers)}, ${SHARED}) as owner, ${ownerOf(name, isDm ? [pickKey(sender.id)] : [])} as pick),
      claim as (
        insert into talaria.shared_owners (channel, key, tenant)
        select ${name}, ${sourceId}::text, coalesce(case when ${isDm} then owner end, pick, ${likely}) from facts
        where ${sourceId}::text is not null and coalesce(nullif(${ownerOf(name, editOf ? [editOf] : [])}, ${SHARED}), ${likely}) = ${likely}
        on conflict do nothing returning tenant)
      select ${versionOf(name)} as version, owner, pick, ${isDeactivated(SHARED, personOf(name, sender.id))} as deactivated,
        case when ${sourceId}::text is null then '' else (select tenant from claim) end as claimed from facts`,
  );
  if (!row) throw new Error("The claim gave no row.");
  return { ...row, owner: row.owner ?? undefined, pick: row.pick ?? undefined };
}

async function pass(
  { tx, channel, limit }: Arrival,
  table: RouteTable,
  tenant: Tenant,
  incoming: Incoming,
): Promise<Accepted | undefined> {
  const { sender, newThread } = incoming;
  const routed = {
    ...stamped(incoming, sender, tx.now()),
    newThread: newThread && stamped(newThread, sender, tx.now()),
  };
  await limit?.(tenant);
  try {
    return await intakeOf({ tenant, channel }).accept(routed);
  } catch (error) {
    // A connection would go no further than a refused message, and so hold up every other team.
    if (limit || !(error instanceof Refusal)) throw error;
    return tell(tx, table, incoming, { text: t(tenant.locale, "team.unavailable", { team: tenant.name }) });
  }
}

/** Does what a message that goes to no tenant asks for, and returns what its sender is told. */
async function act(
  arrival: Arrival,
  table: RouteTable,
  incoming: Incoming,
  choice: Choice,
  tenant: Tenant | undefined,
): Promise<Notice | undefined> {
  const { locale } = tenant ?? table.settings;
  const { sender, addressed } = incoming;
  const say = (key: Parameters<typeof t>[1]): Notice => ({
    text: t(locale, key, { team: "tenant" in choice ? choice.tenant : "", chat: chatIdOf(incoming) }),
  });
  switch (choice.action) {
    case "list":
      return teamList(locale, choice, sender.id);
    case "pick":
      await replaceOwner(arrival.tx.db, table.name, pickKey(sender.id), choice.tenant);
      return say("team.picked");
    case "bind":
      // The refusal is the same for a team that does not exist, so that nobody can list them by trying.
      return tenant && (await bind(arrival, table, tenant, incoming))
        ? say("team.bound")
        : { text: t(table.settings.locale, "team.not_admin", { id: sender.id }) };
    case "pass":
      return sender.human && addressed ? say("team.unavailable") : undefined;
    case "bound":
    case "closed":
    case "unbound":
      return say(`team.${choice.action}`);
    default:
      return undefined;
  }
}

async function bind(
  arrival: Arrival,
  table: RouteTable,
  tenant: Tenant,
  incoming: Incoming,
): Promise<boolean> {
  const { kernel, tx, channel } = arrival;
  const config = tenant.channels.get(channel);
  const [person, chat] = [personOf(channel, incoming.sender.id), chatIdOf(incoming)];
  if (!config || !rightsOf(config, incoming, "group").admin || (await standingOf(tenant, person)).deactivated)
    return false;
  const stored = await changeRoutes(tx.db, channel, ({ version, routes }) => {
    if (version !== table.stored.version) throw new Lacking(kernel.tenants.sync);
    const own = routes.find((route) => route.tenant === tenant.name) ?? { tenant: tenant.name };
    const bound = { ...own, chats: [...(own.chats ?? []), chat] };
    return routes.includes(own) ? routes.map((route) => (route === own ? bound : route)) : [...routes, bound];
  });
  for (const name of [DEPLOYMENT, tenant.name])
    await recordAudit({ db: tx.db, name }, person, "routes.bind", `${channel}, ${tenant.name}, ${chat}`);
  tx.afterCommit(() => void announce(kernel));
  // The transaction's next event may be from the same group, and cannot wait for the commit.
  arrival.table = tableOf(channel, table.settings, stored);
  return true;
}
