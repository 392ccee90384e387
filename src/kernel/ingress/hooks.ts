import { SHARED } from "../../config/shared.ts";
import type { HookIntake, Incoming } from "../../sdk/receiving.ts";
import type { Kernel } from "../kernel.ts";
import type { Services } from "../services.ts";
import { sharedHookIntake } from "../shared/intake.ts";
import type { Tenant } from "../types.ts";
import { awaitAnswer } from "./answers.ts";
import { checkRate } from "./limits.ts";
import { intakeOf } from "./receive.ts";

/** The last write of each chat. Two connections of the pool could otherwise swap its messages. */
const arriving = new WeakMap<Services, Map<string, Promise<unknown>>>();

/** What a channel may do while it answers one request. `signal` aborts when the caller has gone. */
export function hookIntake(
  kernel: Kernel,
  tenant: Tenant,
  channel: string,
  signal: () => AbortSignal,
): HookIntake {
  const isShared = tenant.name === SHARED;
  const intake = isShared ? sharedHookIntake(kernel, tenant, channel) : intakeOf({ tenant, channel });
  return {
    answer: (id, waitMs) => awaitAnswer(tenant, { channel, id }, waitMs, signal()),
    ...intake,
    accept: (incoming) =>
      inArrivalOrder(tenant.services, `${tenant.name}/${channel}`, incoming, async () => {
        if (!isShared) await checkRate(tenant);
        return intake.accept(incoming);
      }),
  };
}

async function inArrivalOrder<T>(
  services: Services,
  scope: string,
  incoming: Incoming,
  accept: (incoming: Incoming) => Promise<T>,
): Promise<T> {
  const lines = arriving.get(services) ?? new Map<string, Promise<unknown>>();
  arriving.set(services, lines);
  const key = `${scope}/${incoming.scope.audience}/${incoming.scope.thread}`;
  const next = (): Promise<T> => accept(incoming);
  const result = lines.get(key)?.then(next, next) ?? next();
  lines.set(key, result);
  try {
    return await result;
  } finally {
    if (lines.get(key) === result) lines.delete(key);
  }
}
