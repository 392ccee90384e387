// One MCP server, connected on first use and again whenever the connection has died.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import {
  type CallToolResult,
  ErrorCode,
  McpError,
  type Tool as McpTool,
  ToolListChangedNotificationSchema,
} from "@modelcontextprotocol/sdk/types.js";
import type { McpServer } from "../../config/tools.ts";
import { type Part, textOf } from "../../models/model.ts";
import type { Log } from "../../telemetry/log.ts";
import { messageOf } from "../../text/clean.ts";
import type { JsonObject } from "../../text/json.ts";

const MAX_PAGES = 50;
const SLOW_FAILURE_MS = 2000;
const IMAGE_TYPES = /^image\/(png|jpeg|gif|webp)$/;

export interface McpConnection {
  /** Never fails. While the server is down these are the tools last seen, so that the prefix holds. */
  tools(): Promise<McpTool[]>;
  call(name: string, input: JsonObject, signal: AbortSignal): Promise<Part[]>;
  close(): Promise<void>;
}

function transportFor(server: McpServer, log: Log): Transport {
  if (server.type === "http")
    return new StreamableHTTPClientTransport(new URL(server.url), {
      requestInit: { headers: server.headers },
    });
  // The SDK adds only its safe defaults, such as PATH and HOME, to `env`.
  const { command, args, env, cwd } = server;
  const transport = new StdioClientTransport({ command, args, env, cwd, stderr: "pipe" });
  transport.stderr?.on("data", (chunk: Buffer) => log.debug(chunk.toString().trim()));
  return transport;
}

export function mcpConnection(server: McpServer, log: Log): McpConnection {
  const timeout = server.timeout * 1000;
  let current: Promise<Client> | undefined;
  let known: McpTool[] | undefined;
  /** The last attempt to connect was slow to fail, which no later turn should wait for again. */
  let hangs = false;
  let closed = false;

  const list = async (client: Client): Promise<void> => {
    const tools: McpTool[] = [];
    let cursor: string | undefined;
    for (let pages = 0; pages < MAX_PAGES && client.getServerCapabilities()?.tools; pages++) {
      const page = await client.listTools({ cursor }, { timeout });
      tools.push(...page.tools);
      cursor = page.nextCursor;
      if (!cursor) break;
    }
    known = tools;
  };
  const open = async (): Promise<Client> => {
    const began = performance.now();
    const client = new Client({ name: "talaria", version: "1" });
    client.setNotificationHandler(ToolListChangedNotificationSchema, () =>
      list(client).catch(() => undefined),
    );
    try {
      if (closed) throw new Error("It was closed.");
      await client.connect(transportFor(server, log), { timeout });
      await list(client);
      hangs = false;
      return client;
    } catch (error) {
      current = undefined;
      hangs = performance.now() - began > SLOW_FAILURE_MS;
      client.close().catch(() => undefined);
      log.warn({ error }, `the MCP server ${server.name} is down`);
      throw new Error(`The MCP server ${server.name} is down: ${messageOf(error)}`);
    }
  };
  const connect = (): Promise<Client> => {
    current ??= Promise.resolve().then(open);
    return current;
  };
  /** A call is never sent twice, so a ping finds out first whether the connection still stands. */
  const living = async (): Promise<Client> => {
    const used = connect();
    const client = await used;
    const answered = (error: unknown): boolean =>
      error instanceof McpError &&
      error.code !== ErrorCode.ConnectionClosed &&
      error.code !== ErrorCode.RequestTimeout;
    if (await client.ping({ timeout }).then(() => true, answered)) return client;
    if (current === used) current = undefined;
    client.close().catch(() => undefined);
    return connect();
  };

  return {
    async tools() {
      if (known) return known;
      const attempt = connect().catch(() => undefined);
      if (!hangs) await attempt;
      return known ?? [];
    },
    async call(name, input, signal) {
      // The SDK leaves its listener on the signal that it is given.
      const options = { timeout, signal: AbortSignal.any([signal]) };
      const result = (await (
        await living()
      ).callTool({ name, arguments: input }, undefined, options)) as CallToolResult;
      const parts = result.content.map(toPart);
      if (parts.length === 0 && result.structuredContent)
        parts.push({ type: "text", text: JSON.stringify(result.structuredContent) });
      if (result.isError) throw new Error(textOf(parts) || "The tool failed.");
      return parts;
    },
    async close() {
      closed = true;
      await (await current)?.close();
    },
  };
}

function toPart(block: CallToolResult["content"][number]): Part {
  if (block.type === "text") return { type: "text", text: block.text };
  if (block.type === "image" && IMAGE_TYPES.test(block.mimeType))
    return { type: "media", mediaType: block.mimeType, data: block.data, name: "image" };
  if (block.type === "resource_link") return { type: "text", text: `[${block.name}](${block.uri})` };
  if (block.type === "resource" && "text" in block.resource)
    return { type: "text", text: block.resource.text };
  const type = block.type === "resource" ? block.resource.mimeType : block.mimeType;
  return { type: "text", text: `[${type ?? "Binary"} content is left out.]` };
}
