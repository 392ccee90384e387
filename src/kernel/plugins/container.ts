// Runs one outside plug-in's code under a deadline, names the plug-in in its errors, and gives it its own handles.

import { Interruption } from "../../agent/steps.ts";
import { isDatabaseError } from "../../db/database.ts";
import type { ChatContext, InTransaction, Tenant, Turn } from "../../sdk/plugin.ts";
import { SendError } from "../../sdk/sending.ts";
import { messageOf } from "../../text/clean.ts";
import { Refusal } from "../../text/refusal.ts";
import { PluginFailed } from "../conversations/interruptions.ts";
import { tenantHandle } from "../tenants/handle.ts";

/** This is short because a transaction holds locks and, on the embedded store, the only connection. */
export const TRANSACTION_SECONDS = 5;

export interface Container {
  /** The plug-in's name. */
  name: string;
  /** `member` names the part of the plug-in in an error. */
  run<T>(member: string, seconds: number, work: (clock: Clock) => T | Promise<T>): Promise<T>;
  runSync<T>(member: string, work: () => T): T;
  /** These three return a handle that carries the plug-in's own settings, storage and log. */
  tenant(tenant: Tenant): Tenant;
  chat<Context extends ChatContext>(context: Context): Context;
  turn(turn: Turn): Turn;
  /** Bounds writes that join a transaction. */
  writes<T>(member: string, work: InTransaction<T>): InTransaction<T>;
}

export function containerFor(name: string): Container {
  const blame = (member: string, error: unknown): unknown =>
    error instanceof Interruption ||
    error instanceof Refusal ||
    error instanceof SendError ||
    isDatabaseError(error)
      ? error
      : new PluginFailed(`The plug-in ${name} failed in ${member}: ${messageOf(error)}`);
  const container: Container = {
    name,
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
    tenant(tenant) {
      const own = tenantHandle({ ...tenant, log: tenant.log.child({ plugin: name }) }, name);
      return { ...own, transaction: (work) => tenant.transaction(container.writes("a transaction", work)) };
    },
    chat: (context) => ({ ...context, tenant: container.tenant(context.tenant) }),
    turn: (turn) => ({
      ...container.chat(turn),
      commit: (work) => turn.commit(container.writes("a transaction", work)),
    }),
    writes: (member, work) => (tx) =>
      container.run(member, TRANSACTION_SECONDS, () => work(container.tenant(tx))),
  };
  return container;
}

/** Times a plug-in's own work. */
export interface Clock {
  expired: Promise<never>;
  /** Runs Talaria's own work, such as the model or tool that the plug-in wraps, whose time and errors are not the plug-in's. */
  excluding<T>(work: () => Promise<T>): Promise<T>;
  passedThrough(error: unknown): boolean;
  stop(): void;
}

function startClock(seconds: number): Clock {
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
