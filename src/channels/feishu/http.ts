// Sets up the SDK's client without its token cache, its logger and its transport, which has no time-outs.
import { createRequire } from "node:module";
import type * as Lark from "@larksuiteoapi/node-sdk";
import { type Dispatcher, request } from "undici";
import { jsonOrNull } from "../../text/json.ts";

// `require` loads this 6 MB bundle in half the time of `import`.
export const lark: typeof Lark = createRequire(import.meta.url)("@larksuiteoapi/node-sdk");

/** The SDK's default logger prints secrets. Its errors are thrown as well, so nothing is lost. */
export const silent = { error() {}, warn() {}, info() {}, debug() {}, trace() {} };

/** Nothing here decodes a compressed body. */
const UNCOMPRESSED = { "accept-encoding": "identity" };
const QUIET_MS = 15_000;
const FILE_TIMEOUT_MS = 60_000;

export interface RawResponse {
  status: number;
  headers: Record<string, unknown>;
  data: unknown;
}

interface HttpCall {
  method: string;
  url: string;
  headers: Record<string, string>;
  data?: object;
}

async function read({ statusCode, headers, body }: Dispatcher.ResponseData): Promise<RawResponse> {
  return { status: statusCode, headers, data: jsonOrNull(await body.text()) };
}

export function callJson(
  { method, url, headers, data }: HttpCall,
  dispatcher?: Dispatcher,
): Promise<RawResponse> {
  return request(url, {
    dispatcher,
    method,
    headers: { ...headers, ...UNCOMPRESSED, "content-type": "application/json" },
    body: data && JSON.stringify(data),
    headersTimeout: QUIET_MS,
    bodyTimeout: QUIET_MS,
  }).then(read);
}

/** Posts a form without the SDK's client, which would copy it into a plain object and so empty it. */
export async function postForm(
  url: string,
  token: string,
  form: FormData,
  dispatcher?: Dispatcher,
): Promise<RawResponse> {
  const encoded = new Response(form);
  return request(url, {
    dispatcher,
    method: "POST",
    headers: { ...Object.fromEntries(encoded.headers), ...UNCOMPRESSED, authorization: `Bearer ${token}` },
    body: Buffer.from(await encoded.arrayBuffer()),
    signal: AbortSignal.timeout(FILE_TIMEOUT_MS),
  }).then(read);
}

export function openFile(
  url: string,
  token: string,
  dispatcher?: Dispatcher,
): Promise<Dispatcher.ResponseData> {
  const headers = { ...UNCOMPRESSED, authorization: `Bearer ${token}` };
  return request(url, { dispatcher, headers, signal: AbortSignal.timeout(FILE_TIMEOUT_MS) });
}

const clients = new Map<Dispatcher | undefined, Map<string, Lark.Client>>();

/** With its token cache off a client holds no credentials, so one serves every app on a domain. */
export function clientFor(domain: string, dispatcher?: Dispatcher): Lark.Client {
  const byDomain = clients.get(dispatcher) ?? new Map<string, Lark.Client>();
  const client =
    byDomain.get(domain) ??
    new lark.Client({
      appId: "unused",
      appSecret: "unused",
      domain,
      disableTokenCache: true,
      logger: silent,
      httpInstance: { request: (call: HttpCall) => callJson(call, dispatcher) } as Lark.HttpInstance,
    });
  clients.set(dispatcher, byDomain.set(domain, client));
  return client;
}
