// Feishu's REST calls. The SDK's own client has no time-outs, and loading it takes 15 MB.

import { type Dispatcher, request } from "undici";
import { VERSION } from "../../sdk/index.ts";
import { jsonOrNull } from "../../sdk/text.ts";

/** Nothing here decodes a compressed body. */
const HEADERS = { "accept-encoding": "identity", "user-agent": `talaria/${VERSION}` };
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
    headers: { "content-type": "application/json", ...headers, ...HEADERS },
    body: method === "GET" ? undefined : JSON.stringify(data ?? {}),
    headersTimeout: QUIET_MS,
    bodyTimeout: QUIET_MS,
  }).then(read);
}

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
    headers: { ...Object.fromEntries(encoded.headers), ...HEADERS, authorization: `Bearer ${token}` },
    body: Buffer.from(await encoded.arrayBuffer()),
    signal: AbortSignal.timeout(FILE_TIMEOUT_MS),
  }).then(read);
}

export function openFile(
  url: string,
  token: string,
  dispatcher?: Dispatcher,
): Promise<Dispatcher.ResponseData> {
  const headers = { ...HEADERS, authorization: `Bearer ${token}` };
  return request(url, { dispatcher, headers, signal: AbortSignal.timeout(FILE_TIMEOUT_MS) });
}
