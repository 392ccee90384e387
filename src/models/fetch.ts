import { request } from "undici";
import type { LlmConfig } from "../config/agent.ts";

/** How long the provider may send nothing. */
export function quietMsOf(config: LlmConfig): number {
  return Math.ceil((config.stream ? config.idle_timeout : (config.timeout ?? 300)) * 1000);
}

/**
 * As much of `fetch` as the model SDKs need, at a fraction of its cost. It follows no redirect, and fails a
 * body that is silent for `quietMs`. That counts bytes, so keep-alive comments are not silence.
 */
export function modelFetch(quietMs: number): typeof fetch {
  return async (url, init) => {
    const { statusCode, headers, body } = await request(String(url), {
      method: init?.method,
      // Nothing here decodes a compressed body.
      headers: { ...Object.fromEntries(init?.headers as Headers), "accept-encoding": "identity" },
      body: init?.body as string | undefined,
      signal: init?.signal,
      // The SDKs time the wait for the headers.
      headersTimeout: 0,
      bodyTimeout: quietMs,
    });
    return new Response(body, { status: statusCode, headers: headers as Record<string, string> });
  };
}
