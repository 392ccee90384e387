import type { EmbeddingsConfig } from "../config/agent-services.ts";
import { meteredCall, type Spender } from "../kernel/tenants/metering.ts";
import { ModelError } from "../models/model.ts";
import { embed } from "../models/services.ts";
import { head, isBlank } from "../text/clean.ts";

const MAX_CHARS = 4000;
const SHORTEST_CUT = 100;
/** Nobody waits for background calls, and a batch takes a small machine longer than a question does. */
const BACKGROUND_SECONDS = 120;

/** Returns a vector for each text, or an empty one for a text that the service will not take. */
export async function embedTexts(
  spender: Spender,
  config: EmbeddingsConfig,
  texts: string[],
  signal: AbortSignal,
): Promise<number[][]> {
  const patient = { ...config, timeout: Math.max(config.timeout, BACKGROUND_SECONDS) };
  const call = (batch: string[]): Promise<number[][]> =>
    meteredCall(spender, "embedding", config, signal, () =>
      embed(
        patient,
        batch.map((text) => config.document_prefix + text),
        signal,
      ),
    );
  const isRefusal = (error: unknown): boolean =>
    error instanceof ModelError && [400, 413, 422, 500].includes(error.detail.status ?? 0);
  const attempt = async (batch: string[]): Promise<number[][]> => {
    try {
      return await call(batch);
    } catch (error) {
      if (!isRefusal(error)) throw error;
    }
    // Servers refuse a long text or a large batch in many ways. If one word passes, the input was the cause.
    await call(["ok"]);
    const [text = ""] = batch;
    if (batch.length === 1)
      return text.length > SHORTEST_CUT
        ? attempt([head(text, text.length >> 1)])
        : call(batch).catch((error: unknown) => (isRefusal(error) ? [[]] : Promise.reject(error)));
    const half = batch.length >> 1;
    return [...(await attempt(batch.slice(0, half))), ...(await attempt(batch.slice(half)))];
  };
  return attempt(texts.map((text) => (isBlank(text) ? "-" : head(text, MAX_CHARS))));
}
