// One connection to an MCP server, in whichever revision of the protocol the server speaks.
import { Client, ProtocolError, SdkError, SdkErrorCode, SdkHttpError } from "@modelcontextprotocol/client";
import { z } from "zod";
import { type SignInNeeded, VERSION } from "../../sdk/index.ts";
import { cut, messageOf } from "../../sdk/text.ts";
import { whyUnreached } from "./access.ts";
import type { McpServer } from "./key.ts";
import { MAX_MESSAGE_MIB, openPipe, type Pipe, type Route } from "./transport.ts";

const MAX_PAGES = 50;
const PING_MS = 2000;
const LONGEST_FRESH_MS = 5 * 60_000;
/** A server with sessions announces its changes, but not those of a restart. */
const SESSION_FRESH_MS = 60_000;

/**
 * `auto` asks for the current revision and falls back by itself, unless the question crashes the server. On stdio it
 * would start the program twice, so there the older handshake goes first.
 */
const HANDSHAKES = { http: ["auto", "legacy"], stdio: ["legacy", "auto"] } as const;

/** The SDK's own `listTools` refuses the whole list over one odd tool. */
const toolPage = z.looseObject({
  tools: z.array(z.unknown()).nullable(),
  nextCursor: z.string().nullish(),
  ttlMs: z.number().optional().catch(undefined),
});

export class ServerDown extends Error {
  /** Only the operator sees this, since a server may print its secrets. */
  stderr = "";
  /** The cause alone, for a line that already names the server. */
  reason?: string;
}

export interface McpSession {
  server: McpServer;
  client: Client;
  pipe: Pipe;
  ignoresPing?: boolean;
}

const timedOut = (error: unknown): boolean =>
  error instanceof SdkError && error.code === SdkErrorCode.RequestTimeout;

export async function openSession(server: McpServer, route: Route): Promise<McpSession> {
  let down: ServerDown | SignInNeeded | undefined;
  for (const mode of HANDSHAKES[server.type]) {
    const client = new Client(
      { name: "talaria", version: VERSION },
      { versionNegotiation: { mode }, logger: {} },
    );
    const session = { server, client, pipe: openPipe(server, route) };
    try {
      await client.connect(session.pipe.transport, { timeout: server.timeout * 1000 });
      return session;
    } catch (error) {
      down ??= giveUp(session, error, mistakeBehind(error));
      client.close().catch(() => undefined);
      if (session.pipe.refusal) throw session.pipe.refusal;
      if (timedOut(error)) break;
    }
  }
  throw down;
}

/** A handshake mostly fails for a wrong address or key, which the SDK reports in the protocol's terms. */
function mistakeBehind(error: unknown): string | undefined {
  if (!(error instanceof Error)) return undefined;
  const notMcp = (answer: string): string =>
    `There is no MCP server at its address (${answer}). Such an address often ends in /mcp.`;
  if (error instanceof SdkHttpError) {
    if ([401, 403].includes(error.status)) return `It refused access (HTTP ${error.status}). Check its key.`;
    return [404, 405].includes(error.status)
      ? notMcp(`HTTP ${error.status}`)
      : `It answered with HTTP ${error.status}.`;
  }
  const { cause, code, name, path, syscall } = error as NodeJS.ErrnoException;
  if (syscall?.startsWith("spawn")) return `Its program ${path} could not be started (${code}).`;
  if (name === "SyntaxError" || name.endsWith("ZodError")) return "Its answer does not follow the protocol.";
  if (error instanceof TypeError && cause) return whyUnreached(cause);
  if (!(error instanceof SdkError)) return undefined;
  if (error.code === SdkErrorCode.ConnectionClosed) return "It closed the connection.";
  if (error.code !== SdkErrorCode.ClientHttpUnexpectedContent) return mistakeBehind(cause);
  return notMcp(z.object({ contentType: z.string() }).safeParse(error.data).data?.contentType ?? "?");
}

export function giveUp(session: McpSession, error: unknown, why?: string): ServerDown | SignInNeeded {
  if (session.pipe.refusal) return session.pipe.refusal;
  const reason = cut(why ?? explain(session, error), 500);
  const down = new ServerDown(`The MCP server ${session.server.name} is down: ${reason}`);
  return Object.assign(down, { reason, stderr: session.pipe.stderr.trim() });
}

export function explain({ server, pipe }: McpSession, error: unknown): string {
  if (pipe.overflowed)
    return `The answer was too large: its size is over the limit of ${MAX_MESSAGE_MIB[server.type]} MiB. Ask for less.`;
  if (timedOut(error)) return `No answer came within the timeout of ${server.timeout} s.`;
  const { cause } = error as Error;
  const status = error instanceof SdkHttpError && `HTTP ${error.status}`;
  return [status, messageOf(error), cause && messageOf(cause)].filter(Boolean).join(": ");
}

/** `freshMs` is how long the list may be used without asking again. */
export async function listTools({
  server,
  client,
  pipe,
}: McpSession): Promise<{ tools: unknown[]; freshMs: number }> {
  const tools: unknown[] = [];
  // A program's tools change only when it says so. A server with no session may be replaced unseen.
  let freshMs =
    server.type === "stdio" ? Number.POSITIVE_INFINITY : pipe.transport.sessionId ? SESSION_FRESH_MS : 0;
  let cursor: string | undefined;
  for (let pages = 0; pages < MAX_PAGES && client.getServerCapabilities()?.tools; pages++) {
    const page = await client.request({ method: "tools/list", params: { cursor } }, toolPage, {
      timeout: server.timeout * 1000,
    });
    tools.push(...(page.tools ?? []));
    if (page.ttlMs !== undefined) freshMs = Math.min(page.ttlMs, LONGEST_FRESH_MS);
    if (!page.nextCursor || page.nextCursor === cursor) break;
    cursor = page.nextCursor;
  }
  return { tools, freshMs };
}

/**
 * Whether the connection still works. Any answer shows that, even an error. The current revision has no ping, and some
 * older servers never answer one, so those are asked for their tools.
 */
export async function isAlive(session: McpSession): Promise<boolean> {
  const { server, client, pipe } = session;
  if (server.type === "http" && !pipe.transport.sessionId) return !pipe.overflowed;
  const timeout = server.timeout * 1000;
  const pings = !session.ignoresPing && client.getProtocolEra() !== "modern";
  try {
    if (pings) await client.ping({ timeout: Math.min(timeout, PING_MS) });
    else await client.request({ method: "tools/list" }, toolPage, { timeout });
    return true;
  } catch (error) {
    if (!timedOut(error)) return error instanceof ProtocolError;
    session.ignoresPing = true;
    return pings && isAlive(session);
  }
}
