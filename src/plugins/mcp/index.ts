// Offers the tools of an agent's MCP servers.

import {
  definePlugin,
  type JsonObject,
  type TenantSettings,
  type Tool,
  type Turn,
  unlessAborted,
  withSubAgents,
} from "../../sdk/index.ts";
import { element } from "../../sdk/text.ts";
import { confirmationOf, namesTakenTwice } from "./access.ts";
import { checkServers } from "./check.ts";
import { serversDown } from "./health.ts";
import { type McpServer, mcpServers, serversIn } from "./key.ts";
import { connectorOf, gatewayTo } from "./personal.ts";
import { prompt } from "./prompts.ts";
import { type ConnectedServer, connectionTo, keysOf, serversOf } from "./servers.ts";

export * from "./access.ts";
export { argumentName, plainToolName } from "./catalogue.ts";
export { tryServer } from "./check.ts";
export { mcpServers } from "./key.ts";
export { portableSchema } from "./schema.ts";
export { problemOf } from "./servers.ts";

const allServers = (tenant: TenantSettings): McpServer[] =>
  withSubAgents(tenant.agents.values()).flatMap((agent) => serversIn(tenant, agent));

export default definePlugin({
  name: "mcp",
  agentKeys: [mcpServers],
  validate: ({ agents }) =>
    [...agents].flatMap(([id, agent]) =>
      namesTakenTwice(mcpServers.of(agent)).map(
        (name) => `agents.${id}.mcp_servers: the name ${name} is used twice`,
      ),
    ),
  setup: (tenant) => tenant.shared.retain(allServers(tenant).flatMap((server) => keysOf(tenant, server))),
  connectors: (tenant) =>
    allServers(tenant).flatMap((server) =>
      server.type === "http" && server.auth ? connectorOf(tenant, server) : [],
    ),
  tools: async (turn) => (await serversOf(turn)).flatMap((server) => toolsOf(turn, server)),
  check: checkServers,
  attention: (tenant, locale) => serversDown(tenant, locale, connectionTo),
  prompt: {
    system: async (turn) => instructionsOf(await serversOf(turn)),
    // It goes in the user turn, because an outage must not change the prefix.
    async after(turn) {
      const down = (await serversOf(turn)).filter(({ isDown }) => isDown);
      return down.map(({ server }) => prompt("down", { name: server.name })).join("\n") || undefined;
    },
  },
});

function toolsOf(turn: Turn, connected: ConnectedServer): Tool[] {
  const { server, use, listed } = connected;
  const meta = server.identity ? { "talaria/actor": identityOf(turn) } : undefined;
  const tools = connected.tools.map(
    ({ name, title, spec, destructive, readOnly }): Tool => ({
      spec,
      aliases: [`mcp__${server.name}__${name}`],
      listedWith: listed,
      external: true,
      destructive,
      parallel: !server.disable_parallel && !server.auth,
      connector: server.auth && server.name,
      confirm:
        server.auth && !readOnly
          ? (input) => confirmationOf(turn.tenant, server.name, title, input)
          : undefined,
      run: (input, { signal }) =>
        unlessAborted(() => use((connection) => connection.call(name, input, signal, meta)), signal),
    }),
  );
  return server.auth ? [...tools, gatewayTo(connected)] : tools;
}

function identityOf({ tenant, actor, conversation }: Turn): JsonObject {
  const { person = null, name = null } = actor;
  return { tenant: tenant.name, person, name, session_key: conversation.sessionKey };
}

function instructionsOf(servers: ConnectedServer[]): string[] {
  const elements = servers.flatMap(({ server, tools, instructions }) =>
    instructions && tools.length ? element("mcp_server", { name: server.name }, instructions) : [],
  );
  return elements.length ? [prompt("instructions", { servers: elements.join("\n") })] : [];
}
