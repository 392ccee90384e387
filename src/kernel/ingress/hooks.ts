import type { HookIntake, Incoming, Intake } from "../../sdk/channel.ts";
import type { Core, Tenant } from "../services.ts";
import { awaitAnswer } from "./answers.ts";
import { channelStore } from "./channel-store.ts";
import { checkRate } from "./limits.ts";
import { intakeOf } from "./receive.ts";

/** The last write of each chat. Two connections of the pool could otherwise swap its messages. */
const arriving = new WeakMap<Core, Map<string, Promise<unknown>>>();

/** What a channel may do while it answers one request. `signal` aborts when the caller has gone. */
export function hookIntake(
  core: Core,
  tenant: Tenant,
  channel: string,
  signal: () => AbortSignal,
): HookIntake {
  const act = async <T>(work: (intake: Intake) => Promise<T>): Promise<T> => {
    const actions: (() => void)[] = [];
    const result = await work(
      intakeOf({ core, db: core.db, tenant, channel, afterCommit: (action) => actions.push(action) }),
    );
    for (const action of actions) action();
    return result;
  };
  const accept: Intake["accept"] = (incoming) => act((intake) => intake.accept(incoming));
  return {
    withdraw: (sourceId) => act((intake) => intake.withdraw(sourceId)),
    carry: (from, to) => act((intake) => intake.carry(from, to)),
    store: channelStore(core.db, tenant.name, channel),
    accept(incoming) {
      checkRate(tenant, core.now());
      return inArrivalOrder(core, `${tenant.name}/${channel}`, incoming, accept);
    },
    answer: (id, waitMs) => awaitAnswer(core, { tenant: tenant.name, channel, id }, waitMs, signal()),
  };
}

async function inArrivalOrder<T>(
  core: Core,
  scope: string,
  incoming: Incoming,
  accept: (incoming: Incoming) => Promise<T>,
): Promise<T> {
  const lines = arriving.get(core) ?? new Map<string, Promise<unknown>>();
  arriving.set(core, lines);
  const key = `${scope}/${incoming.place.audience}/${incoming.place.thread}`;
  const next = (): Promise<T> => accept(incoming);
  const result = lines.get(key)?.then(next, next) ?? next();
  lines.set(key, result);
  try {
    return await result;
  } finally {
    if (lines.get(key) === result) lines.delete(key);
  }
}
