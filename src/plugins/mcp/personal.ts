// A server that each person signs in to. What it lists to someone may be theirs alone, so only their DM is told of it.

import type { Connector, TenantSettings, Tool } from "../../sdk/index.ts";
import { fetchFor } from "./access.ts";
import { plainToolName } from "./catalogue.ts";
import type { HttpServer } from "./key.ts";
import { prompt } from "./prompts.ts";
import type { ConnectedServer } from "./servers.ts";

const NEVER = /(?!)/;

export function connectorOf(tenant: TenantSettings, server: HttpServer): Connector {
  const { name, url, oauth, headers, own } = server;
  return {
    ...{ name, oauth, address: url, publicOnly: own },
    // The server's refusal of a request with no token says where to sign in, and for what.
    async discover(signal) {
      const response = await fetchFor(tenant, server)(url, {
        method: "POST",
        headers: {
          ...headers,
          "content-type": "application/json",
          accept: "application/json, text/event-stream",
        },
        body: JSON.stringify({ jsonrpc: "2.0", id: 0, method: "tools/list" }),
        signal,
      });
      await response.body?.cancel();
      const { extractWWWAuthenticateParams } = await import("@modelcontextprotocol/client");
      const { resourceMetadataUrl, scope } = extractWWWAuthenticateParams(response);
      return { resource_metadata: resourceMetadataUrl?.href, scopes: scope?.split(" ") };
    },
  };
}

/**
 * Stands for the server's tools while they are unknown. A call of it moves to the DM and waits for a sign-in like any
 * other, and the turn that takes it up has the real ones. It stays callable then, for that one repeated call.
 */
export function gatewayTo({ server: { name }, tools, use }: ConnectedServer): Tool {
  return {
    spec: {
      name: plainToolName(`connect__${name}`),
      description: prompt("gateway", { name }),
      inputSchema: { type: "object", properties: {} },
    },
    connector: name,
    external: false,
    ...(tools.length ? { cue: NEVER } : { standsFor: `mcp__${name}__` }),
    async run() {
      if (tools.length) return prompt("connected", { name });
      const listed = await use((connection) => connection.check());
      throw new Error(listed.refusal ?? prompt(listed.tools.length ? "listed-late" : "no-tools", { name }));
    },
  };
}
