// Runs a listed plug-in's code under a deadline, and names the plug-in in its errors. So when it throws or hangs,
// only its own turn, job or request fails.

import { Interruption } from "../agent/steps.ts";
import { isDatabaseError } from "../db/database.ts";
import { PluginFailed } from "../kernel/conversations/interruptions.ts";
import { SignInNeeded } from "../sdk/connections.ts";
import { SendError } from "../sdk/sending.ts";
import { messageOf } from "../text/clean.ts";
import { BadInput, Refusal } from "../text/refusal.ts";

/** This is short because a transaction holds locks and, on the embedded store, the only connection. */
const TRANSACTION_SECONDS = 5;

export interface Container {
  /** `member` names the part of the plug-in in an error. */
  run<T>(member: string, seconds: number, work: (clock: Clock) => T | Promise<T>): Promise<T>;
  runSync<T>(member: string, work: () => T): T;
  inTransaction<T>(member: string, work: (clock: Clock) => T | Promise<T>): Promise<T>;
}

/** Lets a plug-in run Talaria's own work, such as the model or tool that it wraps, whose time and errors are not its own. */
export interface Clock {
  excluding<T>(work: () => Promise<T>): Promise<T>;
}

const UNTIMED: Clock = { excluding: (work) => work() };

/** A built-in bounds its own work, and its failure is Talaria's, which a later attempt may get past. */
export const BUILT_IN: Container = {
  run: async (_member, _seconds, work) => work(UNTIMED),
  runSync: (_member, work) => work(),
  inTransaction: async (_member, work) => work(UNTIMED),
};

export function containerFor(name: string): Container {
  const blame = (member: string, error: unknown): unknown =>
    [Interruption, Refusal, BadInput, SendError, SignInNeeded].some((kind) => error instanceof kind) ||
    isDatabaseError(error)
      ? error
      : new PluginFailed(`The plug-in ${name} failed in ${member}: ${messageOf(error)}`);
  const container: Container = {
    async run(member, seconds, work) {
      const clock = startClock(seconds);
      try {
        return await Promise.race([work(clock), clock.expired]);
      } catch (error) {
        throw clock.passedThrough(error) ? error : blame(member, error);
      } finally {
        clock.stop();
      }
    },
    runSync(member, work) {
      try {
        const result = work();
        if (!(result instanceof Promise)) return result;
        // Nothing will wait for the promise, so its rejection must not go unhandled.
        result.catch(() => {});
        throw new Error("it must not be async");
      } catch (error) {
        throw blame(member, error);
      }
    },
    inTransaction: (member, work) => container.run(member, TRANSACTION_SECONDS, work),
  };
  return container;
}

interface RunningClock extends Clock {
  expired: Promise<never>;
  passedThrough(error: unknown): boolean;
  stop(): void;
}

function startClock(seconds: number): RunningClock {
  const errors = new Set<unknown>();
  let [waits, stopped] = [0, false];
  let timer: NodeJS.Timeout | undefined;
  const expired = new Promise<never>((_, reject) => {
    timer = setTimeout(
      () => waits === 0 && reject(new Error(`it did not finish within ${seconds} s`)),
      seconds * 1000,
    );
  });
  return {
    expired,
    async excluding(work) {
      if (stopped) throw new Error("The call has already ended.");
      waits++;
      try {
        return await work();
      } catch (error) {
        errors.add(error);
        throw error;
      } finally {
        if (--waits === 0 && !stopped) timer?.refresh();
      }
    },
    passedThrough: (error) => errors.has(error),
    stop() {
      stopped = true;
      clearTimeout(timer);
    },
  };
}
