// One MCP server, connected on first use and again whenever the connection has died.
import { setTimeout as sleep } from "node:timers/promises";
import type { Tool } from "@modelcontextprotocol/client";
import { type JsonObject, type Part, SignInNeeded } from "../../sdk/index.ts";
import { conform, messageOf } from "../../sdk/text.ts";
import { type Catalogue, catalogueOf } from "./catalogue.ts";
import type { McpServer } from "./key.ts";
import { partsOf, toolResult } from "./result.ts";
import { explain, giveUp, isAlive, listTools, type McpSession, openSession, ServerDown } from "./session.ts";
import { type Route, rawNumber } from "./transport.ts";

/** A turn that has an older list waits this long for a new one. */
const PATIENCE_MS = 2000;
const PROBE_EVERY_MS = 15_000;
/** A server that lists its tools only to those who have signed in is not asked again for this long. */
const LOCKED_MS = 5 * 60_000;
const NO_TOOLS: Catalogue = { tools: [], leftOut: [], listed: [] };

export interface McpConnection {
  /** While the server is down this is what it last offered, so that the prefix holds. It makes no call. */
  known(): Catalogue;
  /** The last attempt to reach the server failed. */
  isDown(): boolean;
  /** Asks again if the list may be out of date. It fails only if a person's token is refused. */
  refresh(): Promise<void>;
  /** Asks for the sake of `onHealth`, unless it has just done so. It never fails. */
  probe(): Promise<void>;
  /** Asks now, and throws `ServerDown` if the server cannot be reached. */
  check(): Promise<Catalogue>;
  call(name: string, input: JsonObject, signal: AbortSignal, meta?: JsonObject): Promise<Part[]>;
  close(): Promise<void>;
}

export function mcpConnection(
  server: McpServer,
  route: Route = {},
  onHealth?: (problem: string | null) => void,
): McpConnection {
  const { log, token } = route;
  let current: Promise<McpSession> | undefined;
  let known: { catalogue: Catalogue; source: string } | undefined;
  let [freshUntil, nextProbe] = [0, 0];
  let listing: Promise<Catalogue> | undefined;
  /** The last attempt was slow to fail, which no later turn should wait for again. */
  let hangs = false;
  let [isDown, closed] = [false, false];

  const list = async (session: McpSession): Promise<void> => {
    const { tools, freshMs } = await listTools(session);
    [freshUntil, isDown, hangs] = [performance.now() + freshMs, false, false];
    const instructions = session.client.getInstructions();
    const source = JSON.stringify([tools, instructions]);
    if (source === known?.source) return onHealth?.(known.catalogue.refusal ?? null);
    known = { catalogue: catalogueOf(server, tools, instructions), source };
    const { refusal, leftOut } = known.catalogue;
    onHealth?.(refusal ?? null);
    if (refusal) log?.error(`the MCP server ${server.name}: ${refusal}`);
    for (const { name, reason } of leftOut) log?.warn(`the MCP tool ${name} is left out: ${reason}`);
  };
  const open = async (): Promise<McpSession> => {
    const began = performance.now();
    try {
      if (closed) throw new ServerDown(`The connection to the MCP server ${server.name} was closed.`);
      const session = await openSession(server, route);
      session.client.setNotificationHandler("notifications/tools/list_changed", () =>
        list(session).catch(() => undefined),
      );
      await list(session).catch((error: unknown) => {
        session.client.close().catch(() => undefined);
        throw giveUp(session, error);
      });
      return session;
    } catch (error) {
      if (error instanceof SignInNeeded) {
        [current, known, isDown, hangs] = [undefined, undefined, false, false];
        freshUntil = token ? 0 : performance.now() + LOCKED_MS;
        onHealth?.(null);
        throw error;
      }
      [current, freshUntil, isDown, hangs] = [undefined, 0, true, performance.now() - began > PATIENCE_MS];
      const { reason, stderr } = error as ServerDown;
      log?.warn(
        { error: reason ? new Error(reason) : error, stderr },
        `the MCP server ${server.name} is down`,
      );
      if (!closed) onHealth?.(messageOf(error));
      throw error;
    }
  };
  const connect = (): Promise<McpSession> => {
    current ??= Promise.resolve().then(open);
    return current;
  };
  /** Returns the present session if it passes the test, and else a new one. */
  const sessionThat = async (works: (session: McpSession) => Promise<boolean>): Promise<McpSession> => {
    const used = current;
    if (!used) return connect();
    const session = await used;
    if (await works(session).catch(() => false)) return session;
    if (current === used) current = undefined;
    // Another turn's call may still be under way on it.
    setTimeout(
      () => session.client.close().catch(() => undefined),
      server.type === "http" ? server.timeout * 1000 : 0,
    ).unref();
    return connect();
  };
  const check = (): Promise<Catalogue> => {
    listing ??= sessionThat((session) => list(session).then(() => true))
      .then(() => known?.catalogue ?? NO_TOOLS)
      .finally(() => {
        listing = undefined;
      });
    return listing;
  };

  return {
    known: () => known?.catalogue ?? NO_TOOLS,
    isDown: () => isDown,
    check,
    async probe() {
      if (performance.now() < nextProbe) return;
      nextProbe = performance.now() + PROBE_EVERY_MS;
      await check().catch(() => undefined);
    },
    async refresh() {
      if (performance.now() < freshUntil) return;
      const attempt = check().catch((error: unknown) => {
        if (token && error instanceof SignInNeeded) throw error;
      });
      attempt.catch(() => undefined);
      if (!hangs)
        await (known ? Promise.race([attempt, sleep(PATIENCE_MS, undefined, { ref: false })]) : attempt);
    },
    async call(name, input, signal, meta) {
      // A call is never sent twice, so this finds out first whether the connection still stands.
      const session = await sessionThat(isAlive);
      const tool = known?.catalogue.tools.find((each) => each.name === name);
      const exact = tool?.restoreNames(conform(tool.spec.inputSchema, input, { large: rawNumber })) ?? input;
      const params = { name, arguments: exact, _meta: meta };
      // The SDK leaves its listener on the signal that it is given.
      const options = { timeout: server.timeout * 1000, signal: AbortSignal.any([signal]) };
      // The SDK's `callTool` throws away a result that strays from the protocol, but only it copies arguments into headers.
      const sent = tool?.withHeaders
        ? session.client.callTool(params, { ...options, toolDefinition: tool.withHeaders as Tool })
        : session.client.request({ method: "tools/call", params }, toolResult, options);
      const result = await sent.catch((error: unknown) => {
        // The tool may have gone, or changed.
        freshUntil = 0;
        // This call's own request was turned away, so it did not run.
        const refusal = [error, (error as Error).cause].find((one) => one instanceof SignInNeeded);
        throw refusal ?? new Error(explain(session, error));
      });
      return partsOf(toolResult.parse(result));
    },
    async close() {
      closed = true;
      await (await current?.catch(() => undefined))?.client.close();
    },
  };
}
