import { setTimeout as sleep } from "node:timers/promises";
import { isTransient, type Model, ModelError } from "./model.ts";

const LONGEST_WAIT_MS = 60_000;

export interface RetryOptions {
  /** If the provider asks for a longer wait than this, its error is thrown at once for the caller to wait out. */
  longestWaitMs?: number;
}

/** SDKs retry only until the headers arrive. This also covers errors and silence in the stream. */
export function withRetries(
  model: Model,
  retries: number,
  { longestWaitMs = Number.POSITIVE_INFINITY }: RetryOptions = {},
): Model {
  return {
    name: model.name,
    async complete(request, options) {
      for (let attempt = 0; ; attempt++) {
        try {
          return await model.complete(request, options);
        } catch (error) {
          if (!(error instanceof ModelError) || !isTransient(error) || attempt >= retries) throw error;
          if ((error.detail.retryAfterMs ?? 0) > longestWaitMs) throw error;
          const backoff = Math.min(500 * 2 ** attempt, 8000) * (0.75 + Math.random() / 4);
          const wait = Math.min(error.detail.retryAfterMs ?? backoff, LONGEST_WAIT_MS);
          await sleep(wait, undefined, { signal: options.signal }).catch(() =>
            options.signal.throwIfAborted(),
          );
          options.onRestart?.();
        }
      }
    },
  };
}

/** Bounds one whole call, which no SDK's `timeout` does for a stream. */
export function withDeadline(model: Model, seconds: number): Model {
  return {
    name: model.name,
    async complete(request, options) {
      options.signal.throwIfAborted();
      const controller = new AbortController();
      const forward = (): void => controller.abort(options.signal.reason);
      const expire = (): void => controller.abort(new ModelError("outage", `No answer within ${seconds} s.`));
      const timer = setTimeout(expire, seconds * 1000);
      options.signal.addEventListener("abort", forward);
      try {
        return await model.complete(request, { ...options, signal: controller.signal });
      } catch (error) {
        throw controller.signal.aborted ? controller.signal.reason : error;
      } finally {
        clearTimeout(timer);
        options.signal.removeEventListener("abort", forward);
      }
    },
  };
}
