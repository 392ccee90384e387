// Zulip's REST API through zulip-js, going round its missing time-outs, status checks and encoding.
import { createRequire } from "node:module";
import { z } from "zod";
import type { ZulipConfig } from "../../config/channels.ts";
import { cleanDeep } from "../../text/clean.ts";
import type { JsonObject } from "../../text/json.ts";
import { remember } from "../remember.ts";

interface Sdk {
  callEndpoint(path: string, method: string, params: Record<string, string>): Promise<unknown>;
}

// Loading zulip-js replaces the global FormData with a class that `fetch` cannot send.
const nativeFormData = globalThis.FormData;
const connect: (options: { username: string; apiKey: string; realm: string }) => Promise<Sdk> = createRequire(
  import.meta.url,
)("zulip-js");
globalThis.FormData = nativeFormData;

const TIMEOUT_MS = 15_000;

const result = z.looseObject({
  result: z.string(),
  msg: z.string().default(""),
  code: z.string().default("BAD_REQUEST"),
  "retry-after": z.number().optional(),
});

export class ZulipError extends Error {
  constructor(
    message: string,
    /** Zulip's own code. Without one, the request's outcome is unknown. */
    readonly code?: string,
    readonly waitMs?: number,
  ) {
    super(message);
  }
}

export interface ZulipApi {
  call(method: "GET" | "POST" | "DELETE", path: string, params?: JsonObject): Promise<unknown>;
  /** A long poll. The SDK cannot abort one. */
  poll(params: JsonObject, timeoutMs: number, signal: AbortSignal): Promise<unknown>;
}

export function zulipApi(config: ZulipConfig): ZulipApi {
  const sdk = remember(() => connect({ username: config.email, apiKey: config.api_key, realm: config.site }));
  const authorization = `Basic ${Buffer.from(`${config.email}:${config.api_key}`).toString("base64")}`;
  return {
    call: (method, path, params = {}) =>
      settle(path, TIMEOUT_MS, undefined, async () =>
        (await sdk()).callEndpoint(path, method, encode(params)),
      ),
    poll: (params, timeoutMs, stop) =>
      settle("/events", timeoutMs, stop, async (signal) => {
        const url = `${config.site}/api/v1/events?${new URLSearchParams(encode(params))}`;
        return (await fetch(url, { headers: { authorization }, signal, redirect: "error" })).json();
      }),
  };
}

function encode(params: JsonObject): Record<string, string> {
  const given = Object.entries(params).filter(([, value]) => value !== undefined);
  return Object.fromEntries(
    given.map(([key, value]) => [key, typeof value === "string" ? value : JSON.stringify(value)]),
  );
}

async function settle(
  path: string,
  timeoutMs: number,
  stop: AbortSignal | undefined,
  request: (signal: AbortSignal) => Promise<unknown>,
): Promise<unknown> {
  stop?.throwIfAborted();
  const controller = new AbortController();
  const abort = (): void => controller.abort();
  const timer = setTimeout(abort, timeoutMs);
  stop?.addEventListener("abort", abort);
  const aborted = new Promise<undefined>((resolve) =>
    controller.signal.addEventListener("abort", () => resolve(undefined)),
  );
  // The SDK's errors quote the whole URL, so only their code is kept.
  const answer = await Promise.race([request(controller.signal), aborted]).catch(
    (error: NodeJS.ErrnoException) => error.code,
  );
  clearTimeout(timer);
  stop?.removeEventListener("abort", abort);
  const body = result.safeParse(answer).data;
  if (!body)
    throw new ZulipError(
      `Zulip gave no answer to ${path}${typeof answer === "string" ? ` (${answer})` : ""}.`,
    );
  if (body.result === "success") return cleanDeep(body);
  const waitMs = body["retry-after"] === undefined ? undefined : body["retry-after"] * 1000;
  // Zulip reports its own crashes with the catch-all code, and the SDK hides the status.
  const code = /internal server error/i.test(body.msg) ? undefined : body.code;
  throw new ZulipError(`Zulip refused ${path}: ${body.msg}`, code, waitMs);
}
