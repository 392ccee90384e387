// Offers the tools of an agent's MCP servers. Connections are never shared between tenants.
import type { Tool } from "../../agent/tool.ts";
import { agentFamily } from "../../config/agent.ts";
import type { McpServer } from "../../config/tools.ts";
import type { Db } from "../../db/database.ts";
import type { Core } from "../../kernel/services.ts";
import type { Feature, Offer, Turn } from "../../sdk/plugin.ts";
import type { JsonObject } from "../../text/json.ts";
import { sha256 } from "../../text/secrets.ts";
import { unlessAborted } from "../tool-modules/index.ts";
import type { McpConnection } from "./connection.ts";

/** Providers take 64 plain characters. A name that had to change gets a digest, to stay unique. */
export function mcpToolName(server: string, tool: string): string {
  const name = `mcp__${server}__${tool}`;
  return /^[\w-]{1,64}$/.test(name)
    ? name
    : `${name.replace(/[^\w-]/g, "_").slice(0, 57)}_${sha256(name).slice(0, 6)}`;
}

export function mcpTools(core: Core): Feature {
  const connections = new Map<string, Promise<McpConnection>>();
  const keyOf = (tenant: string, server: McpServer): string => JSON.stringify([tenant, server]);
  const closeAllBut = async (wanted: Set<string>): Promise<void> => {
    const old = [...connections].filter(([key]) => !wanted.has(key));
    for (const [key] of old) connections.delete(key);
    await Promise.allSettled(old.map(async ([, connection]) => (await connection).close()));
  };

  const offersOf = async ({ tenant, signal }: Turn, server: McpServer): Promise<Offer[]> => {
    const key = keyOf(tenant.name, server);
    const log = core.log.child({ tenant: tenant.name, mcp_server: server.name });
    const opening =
      connections.get(key) ?? import("./connection.ts").then((mcp) => mcp.mcpConnection(server, log));
    connections.set(key, opening);
    const connection = await opening;
    return (await unlessAborted(connection.tools, signal)).map(({ name, description, inputSchema }) => {
      const { $schema: _, ...schema } = inputSchema as JsonObject;
      const tool: Tool<Db> = {
        spec: { name: mcpToolName(server.name, name), description: description ?? name, inputSchema: schema },
        aliases: [`mcp__${server.name}__${name}`],
        external: true,
        parallel: !server.disable_parallel,
        run: (input, context) =>
          unlessAborted(() => connection.call(name, input, context.signal), context.signal),
      };
      return { tool, standard: true, always: true };
    });
  };

  return {
    name: "mcp",
    tools: async (turn) =>
      (await Promise.all(turn.agent.mcp_servers.map((server) => offersOf(turn, server)))).flat(),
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
