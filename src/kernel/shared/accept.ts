// Hands a shared channel's message to its tenant. Its id is claimed for that tenant first, so it goes to no other,
// whatever has been chosen or routed by the time that it is delivered again.

import { sharedApp } from "../../config/channels.ts";
import { SHARED } from "../../config/shared.ts";
import type { Db } from "../../db/database.ts";
import type { Accepted, Incoming } from "../../sdk/receiving.ts";
import { t } from "../../text/locale.ts";
import { Refusal } from "../../text/refusal.ts";
import { rightsOf } from "../ingress/admit.ts";
import { personOf } from "../ingress/keys.ts";
import { checkRate } from "../ingress/limits.ts";
import { standingOf } from "../ingress/people.ts";
import { intakeOf } from "../ingress/receive.ts";
import type { Kernel } from "../kernel.ts";
import { DEPLOYMENT, recordAudit } from "../tenants/audit.ts";
import { tenantHandle } from "../tenants/handle.ts";
import { noteArrival } from "../tenants/health.ts";
import { announce } from "../tenants/settings.ts";
import type { Tenant } from "../types.ts";
import { type Choice, choose, type Facts, parseTeam } from "./choose.ts";
import { type Claim, claim } from "./claim.ts";
import { stamped } from "./confine.ts";
import { changeRoutes } from "./edit-routes.ts";
import { type Notice, teamList, tell } from "./lobby.ts";
import { DELETED, giveToLobby, savePick } from "./owners.ts";
import { chatIdOf, type RouteTable, tableOf } from "./routing.ts";

export interface Arrival {
  kernel: Kernel;
  /** The lobby: in the transaction that takes a connection's events, or for a hook in none. */
  tx: Tenant;
  channel: string;
  /** The routes as this transaction has changed them. */
  table?: RouteTable;
  /** The databases of the tenants that this transaction has worked for. */
  entered?: Set<Db>;
}

/** Ends a try that lacks something which may not be fetched inside a transaction. It runs again after `fetch`. */
export class Lacking extends Error {
  constructor(readonly fetch: () => Promise<unknown>) {
    super("The routes kept changing while a message was taken.");
  }
}

/** Most messages reply to nothing, and come from someone who has chosen no team. */
const USUAL: Facts = { owner: null, pick: null, deactivated: false };
const MOST_CLAIMS = 5;

const isAlone = ({ kernel, tx }: Arrival): boolean => tx.db === kernel.services.db;

/** Returns a running tenant of this shared channel, in the event's transaction if it has one. */
export function tenantIn(arrival: Arrival, name: string): Tenant | undefined {
  const { kernel, channel } = arrival;
  const tenant = kernel.tenants.get(name);
  if (!tenant || !sharedApp(tenant.channels.get(channel))) return undefined;
  return isAlone(arrival) ? tenant : enter(arrival, tenant);
}

/** Returns the tenant's handle in the event's transaction. */
export function enter({ tx, entered }: Arrival, tenant: Tenant): Tenant {
  entered?.add(tenant.db);
  return tenantHandle({ ...tenant, db: tx.db, afterCommit: tx.afterCommit });
}

export async function acceptShared(arrival: Arrival, incoming: Incoming): Promise<Accepted | undefined> {
  const { kernel, tx, channel } = arrival;
  const { routing, sync } = kernel.tenants;
  const table = arrival.table ?? routing.of(channel);
  if (!table) throw new Refusal(404, "not_found", "No such channel.");
  noteArrival(tx, channel);
  let known: Claim | undefined;
  for (let claims = 0; claims < MOST_CLAIMS; claims++) {
    const assumed = known ?? USUAL;
    const choice = choose(table, incoming, assumed);
    if (known && choice.action === "learn") throw new Lacking(() => routing.learn(table, incoming.sender.id));
    const tenant = choice.action === "pass" ? tenantIn(arrival, choice.tenant) : undefined;
    const owner = tenant?.name ?? (known ? SHARED : null);
    if (known?.edited && known.edited !== owner) return undefined;
    if (owner === SHARED) {
      const settle = (within: Arrival): Promise<[Claim, Accepted?]> =>
        inLobby(within, table, incoming, choice, assumed);
      const [claimed, told] = await (isAlone(arrival)
        ? tx.transaction((own) => settle({ ...arrival, tx: own }))
        : settle(arrival));
      if (claimed.won) return told;
      known = claimed;
    } else known = await claim(tx.db, table, incoming, { owner, assumed, alone: isAlone(arrival) });
    if (known.version !== table.stored.version) throw new Lacking(sync);
    // A crash may have come between an earlier claim and its message. If not, the tenant knows the message again.
    const taker = known.won ? tenant : known.taken ? tenantIn(arrival, known.taken) : undefined;
    if (taker) return pass(arrival, table, taker, incoming);
    if (known.taken) return undefined;
  }
  throw new Lacking(sync);
}

async function pass(
  arrival: Arrival,
  table: RouteTable,
  tenant: Tenant,
  incoming: Incoming,
): Promise<Accepted | undefined> {
  const { tx, channel } = arrival;
  const { sender, newThread, scope, text } = incoming;
  const routed = Object.assign(stamped(incoming, sender, tx.now()), {
    newThread: newThread && stamped(newThread, sender, tx.now()),
    text: (scope.kind === "dm" && parseTeam(text)?.rest) || text,
  });
  if (isAlone(arrival)) await checkRate(tenant);
  try {
    return await intakeOf({ tenant, channel }).accept(routed);
  } catch (error) {
    // A hook's platform delivers a refused message again. A connection would go no further, and hold up every team.
    if (isAlone(arrival) || !(error instanceof Refusal)) throw error;
    await giveToLobby(tx.db, channel, incoming.sourceId);
    return tell(tx, table, incoming, { text: t(tenant.locale, "team.unavailable", { team: tenant.name }) });
  }
}

/** The claim, what the message asks for and its answer are one transaction, so none of them is repeated. */
async function inLobby(
  arrival: Arrival,
  table: RouteTable,
  incoming: Incoming,
  choice: Choice,
  assumed: Facts,
): Promise<[Claim, Accepted?]> {
  const claimed = await claim(arrival.tx.db, table, incoming, { owner: SHARED, assumed, alone: false });
  const notice = claimed.won && (await act(arrival, table, incoming, choice));
  return notice ? [claimed, await tell(arrival.tx, table, incoming, notice)] : [claimed];
}

/** Does what a message that goes to no tenant asks for, and returns what its sender is told. */
async function act(
  arrival: Arrival,
  table: RouteTable,
  incoming: Incoming,
  choice: Choice,
): Promise<Notice | undefined> {
  const tenant = "tenant" in choice ? tenantIn(arrival, choice.tenant) : undefined;
  const { locale } = tenant ?? table.settings;
  const { sender, addressed } = incoming;
  const say = (key: Parameters<typeof t>[1]): Notice => ({
    text: t(locale, key, { team: "tenant" in choice ? choice.tenant : "", chat: chatIdOf(incoming) }),
  });
  switch (choice.action) {
    case "list":
      return teamList(locale, choice, sender.id);
    case "pick":
      await savePick(arrival.tx.db, table.name, sender.id, choice.tenant);
      return say("team.picked");
    case "bind":
      // The refusal is the same for a team that does not exist, so that nobody can list them by trying.
      return tenant && (await bind(arrival, table, tenant, incoming))
        ? say("team.bound")
        : { text: t(table.settings.locale, "team.not_admin", { id: sender.id }) };
    case "pass":
      return sender.human && addressed ? say("team.unavailable") : undefined;
    case "closed":
      return say(choice.tenant === DELETED ? "team.deleted" : "team.closed");
    case "bound":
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
