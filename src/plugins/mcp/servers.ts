// An agent's servers as a turn finds them. Connections are never shared between tenants.

import { SignInNeeded, type Tenant, type Turn, unlessAborted } from "../../sdk/index.ts";
import { messageOf } from "../../sdk/text.ts";
import { fetchFor } from "./access.ts";
import type { Catalogue } from "./catalogue.ts";
import type { McpConnection } from "./connection.ts";
import { healthRecorder, lastProblem } from "./health.ts";
import { type McpServer, serversIn } from "./key.ts";

export interface ConnectedServer extends Catalogue {
  server: McpServer;
  isDown: boolean;
  /** Runs `work` on the connection that the turn's calls use: the actor's own, if people sign in to the server. */
  use<T>(work: (connection: McpConnection) => Promise<T>): Promise<T>;
}

export const keysOf = ({ name }: Tenant, server: McpServer): [common: string, personal: string] => [
  JSON.stringify([name, server]),
  JSON.stringify([name, server, "personal"]),
];

/** Returns the connection that holds no person's token. */
export function connectionTo(tenant: Tenant, server: McpServer): Promise<McpConnection> {
  return tenant.shared.get(keysOf(tenant, server)[0], async () => {
    const { mcpConnection } = await import("./connection.ts");
    const route = { log: tenant.log.child({ mcp_server: server.name }), fetch: fetchFor(tenant, server) };
    return mcpConnection(server, route, healthRecorder(tenant, server));
  });
}

/** Asks a server at an address now, and returns null if it answers. Only a turn starts a program, so that is not asked. */
export async function problemOf(tenant: Tenant, server: McpServer): Promise<string | null | undefined> {
  if (server.type !== "http") return lastProblem(tenant, server);
  return (await connectionTo(tenant, server)).check().then(
    ({ refusal }) => refusal ?? null,
    (error: unknown) => (error instanceof SignInNeeded ? null : messageOf(error)),
  );
}

const found = (): { servers?: Promise<ConnectedServer[]> } => ({});

/** The lists are brought up to date once in a turn. */
export function serversOf(turn: Turn): Promise<ConnectedServer[]> | [] {
  const servers = serversIn(turn.tenant, turn.agent);
  if (servers.length === 0) return [];
  const known = turn.once(found);
  known.servers ??= Promise.all(servers.map((server) => connected(turn, server)));
  return known.servers;
}

async function connected(turn: Turn, server: McpServer): Promise<ConnectedServer> {
  const { tenant, signal, conversation } = turn;
  const common = await connectionTo(tenant, server);
  const use: ConnectedServer["use"] = async (work) => {
    if (server.type !== "http" || !server.auth) return work(common);
    const sessions = await tenant.shared.get(keysOf(tenant, server)[1], async () =>
      (await import("./sessions.ts")).sessionsWith(tenant, server),
    );
    return turn.connection(server.name).use((token) => work(sessions.of(token)));
  };
  let seen = { ...common.known(), isDown: false };
  const list = async (connection: McpConnection): Promise<void> => {
    await unlessAborted(connection.refresh, signal);
    seen = { ...connection.known(), isDown: connection.isDown() };
  };
  await (server.auth && conversation.kind === "dm" ? use(list) : list(common)).catch((error: unknown) => {
    signal.throwIfAborted();
    if (error instanceof SignInNeeded) return list(common);
    tenant.log.warn(
      { error: new Error(messageOf(error)) },
      `the MCP server ${server.name} was not asked for a person's tools`,
    );
    seen.isDown = true;
  });
  return { ...seen, server, use };
}
