// Offers the tools of an agent's MCP servers. Connections are never shared between tenants.
import type { Tool } from "../../agent/tool.ts";
import { agentFamily } from "../../config/agent.ts";
import type { McpServer } from "../../config/tools.ts";
import type { Db } from "../../db/database.ts";
import type { Core } from "../../kernel/services.ts";
import type { Feature, Offer, Turn } from "../../sdk/plugin.ts";
import { element, prompt } from "../../text/prompts.ts";
import { unlessAborted } from "../tool-modules/index.ts";
import type { Catalogue } from "./catalogue.ts";
import type { McpConnection } from "./connection.ts";

interface ConnectedServer extends Catalogue {
  server: McpServer;
  connection: McpConnection;
}

export function mcpTools(core: Core): Feature {
  const connections = new Map<string, Promise<McpConnection>>();
  const keyOf = (tenant: string, server: McpServer): string => JSON.stringify([tenant, server]);
  const closeAllBut = async (wanted: Set<string>): Promise<void> => {
    const old = [...connections].filter(([key]) => !wanted.has(key));
    for (const [key] of old) connections.delete(key);
    await Promise.allSettled(old.map(async ([, connection]) => (await connection).close()));
  };

  const connectionTo = (tenant: string, server: McpServer): Promise<McpConnection> => {
    const key = keyOf(tenant, server);
    const log = core.log.child({ tenant, mcp_server: server.name });
    const opening =
      connections.get(key) ?? import("./connection.ts").then((mcp) => mcp.mcpConnection(server, log));
    connections.set(key, opening);
    return opening;
  };
  const serversOf = ({ tenant, agent, signal }: Turn): Promise<ConnectedServer[]> =>
    Promise.all(
      agent.mcp_servers.map(async (server) => {
        const connection = await connectionTo(tenant.name, server);
        return { server, connection, ...(await unlessAborted(connection.catalogue, signal)) };
      }),
    );

  return {
    name: "mcp",
    tools: async (turn) => (await serversOf(turn)).flatMap(offersOf),
    prefix: async (turn) => ({ sections: instructionsOf(await serversOf(turn)) }),
    configure() {
      const keys = [...core.tenants.values()].flatMap((tenant) =>
        [...tenant.agents.values()]
          .flatMap(agentFamily)
          .flatMap((agent) => agent.mcp_servers.map((server) => keyOf(tenant.name, server))),
      );
      return closeAllBut(new Set(keys));
    },
    close: () => closeAllBut(new Set()),
  };
}

function offersOf({ server, connection, tools }: ConnectedServer): Offer[] {
  return tools.map(({ name, spec, restoreNames }) => {
    const tool: Tool<Db> = {
      spec,
      aliases: [`mcp__${server.name}__${name}`, `mcp__${server.name}__*`],
      external: true,
      parallel: !server.disable_parallel,
      run: (input, { signal }) =>
        unlessAborted(() => connection.call(name, restoreNames(input), signal), signal),
    };
    return { tool, standard: true, always: true };
  });
}

function instructionsOf(servers: ConnectedServer[]): string[] {
  const elements = servers.flatMap(({ server, tools, instructions }) =>
    instructions && tools.length ? element("mcp_server", { name: server.name }, instructions) : [],
  );
  return elements.length ? [prompt("mcp/instructions", { servers: elements.join("\n") })] : [];
}
