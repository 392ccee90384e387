import { setTimeout as sleep } from "node:timers/promises";
import type { Log } from "../telemetry/log.ts";

/** Work that no caller waits for, but that shutdown does. */
export interface Tasks {
  /** Never rejects: a failure is logged. */
  run(name: string, work: () => Promise<unknown>): Promise<void>;
  /** Runs `work` now and then after each pause, until `signal` aborts. */
  repeat(name: string, pauseMs: number, signal: AbortSignal, work: () => Promise<unknown>): void;
  /** Resolves when nothing is running, or after `limitMs`. */
  settle(limitMs: number): Promise<void>;
}

/** Ends early, without an error, when `signal` aborts. */
export function pause(ms: number, signal?: AbortSignal): Promise<void> {
  return sleep(ms, undefined, { signal }).catch(() => undefined);
}

export function createTasks(log: Log): Tasks {
  let running = 0;
  const run: Tasks["run"] = async (name, work) => {
    running++;
    try {
      await work();
    } catch (error) {
      log.error({ error }, `${name} failed`);
    } finally {
      running--;
    }
  };
  return {
    run,
    async repeat(name, pauseMs, signal, work) {
      let failures = 0;
      const once = async (): Promise<void> => {
        try {
          await work();
          failures = 0;
        } catch (error) {
          // An outage fails every round, so only the 1st, 10th, 100th and so on are logged.
          if (Number.isInteger(Math.log10(++failures))) throw error;
        }
      };
      while (!signal.aborted) {
        await run(name, once);
        await pause(pauseMs, signal);
      }
    },
    async settle(limitMs) {
      const deadline = performance.now() + limitMs;
      while (running > 0 && performance.now() < deadline) await pause(20);
    },
  };
}

/** Calls `renew` three times in each lease period while `work` runs. A failed renewal is tried at the next. */
export async function whileRenewing<T>(
  leaseSeconds: number,
  renew: () => Promise<unknown>,
  work: () => Promise<T>,
): Promise<T> {
  const timer = setInterval(() => renew().catch(() => undefined), (leaseSeconds * 1000) / 3);
  try {
    return await work();
  } finally {
    clearInterval(timer);
  }
}

/** Stops waiting even for work that ignores its signal. */
export function unlessAborted<T>(work: () => Promise<T>, signal: AbortSignal): Promise<T> {
  signal.throwIfAborted();
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    signal.addEventListener("abort", abort);
    work()
      .then(resolve, reject)
      .finally(() => signal.removeEventListener("abort", abort));
  });
}

/** Gives up after `seconds` with the message `tooSlow`, or when `stop` aborts, even if `work` ignores the signal that it is given. */
export async function withinSeconds<T>(
  seconds: number,
  tooSlow: string,
  work: (signal: AbortSignal) => Promise<T>,
  stop?: AbortSignal,
): Promise<T> {
  stop?.throwIfAborted();
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(new Error(tooSlow)), seconds * 1000);
  const signal = stop ? AbortSignal.any([stop, deadline.signal]) : deadline.signal;
  return unlessAborted(async () => work(signal), signal).finally(() => clearTimeout(timer));
}
