// Each long-lived connection has one owner across all gateways, under a lease with an epoch.

import { type SQL, sql } from "drizzle-orm";
import { SHARED } from "../../config/shared.ts";
import { rows, secondsFromNow } from "../../db/database.ts";
import type { Channel } from "../../sdk/channel.ts";
import type { ConnectionLease } from "../../sdk/receiving.ts";
import { clean, messageOf } from "../../text/clean.ts";
import type { Kernel } from "../kernel.ts";
import { whileLacking, withSharedIntake } from "../shared/intake.ts";
import { pause, whileRenewing } from "../tasks.ts";
import type { Tenant } from "../types.ts";
import { intakeOf } from "./receive.ts";

const LONGEST_WAIT_MS = 30_000;

interface Target {
  tenant: string;
  name: string;
  channel: Channel;
}

/** Holds the connections that the settings ask for, now and after each change, until `signal` aborts. */
export function holdConnections(kernel: Kernel): void {
  const { services, tenants, stopping: signal } = kernel;
  const owned = new Map<Channel, AbortController>();
  const sync = (): void => {
    const targets = [...tenants.all(), tenants.get(SHARED) ?? []]
      .flat()
      .flatMap((tenant) =>
        [...tenant.open].map(([name, channel]) => ({ tenant: tenant.name, name, channel })),
      );
    const wanted = new Map(
      targets.filter(({ channel }) => channel.listen && !signal.aborted).map((t) => [t.channel, t]),
    );
    for (const [channel, controller] of owned) {
      if (!wanted.has(channel) && owned.delete(channel)) controller.abort();
    }
    for (const [channel, target] of wanted) {
      if (owned.has(channel)) continue;
      const controller = new AbortController();
      owned.set(channel, controller);
      const pauseMs = Math.min(2000, (tenants.deployment().worker.lease_seconds * 1000) / 3);
      services.tasks.repeat(`owning ${target.tenant}/${target.name}`, pauseMs, controller.signal, () =>
        own(kernel, target, controller.signal),
      );
    }
  };
  signal.addEventListener("abort", sync);
  tenants.onChange(sync);
  sync();
}

async function own(kernel: Kernel, target: Target, signal: AbortSignal): Promise<void> {
  const { db } = kernel.services;
  const seconds = kernel.tenants.deployment().worker.lease_seconds;
  const [lease] = await rows<{ lease_epoch: number }>(
    db,
    sql`insert into talaria.channel_state as s (tenant, channel, lease_epoch, lease_until)
      values (${target.tenant}, ${target.name}, 1, ${secondsFromNow(seconds)})
      on conflict (tenant, channel) do update set lease_epoch = s.lease_epoch + 1, lease_until = excluded.lease_until,
        connected_at = null
      where s.lease_until is null or s.lease_until < now() returning lease_epoch`,
  );
  if (!lease) return;
  const ours = sql`tenant = ${target.tenant} and channel = ${target.name} and lease_epoch = ${lease.lease_epoch}`;
  const lost = new AbortController();
  const stop = (): void => lost.abort();
  signal.addEventListener("abort", stop);
  if (signal.aborted) stop();
  const renew = async (): Promise<void> => {
    const held = await rows(
      db,
      sql`update talaria.channel_state set lease_until = ${secondsFromNow(seconds)} where ${ours} returning 1`,
    );
    if (held.length === 0) stop();
  };
  await whileRenewing(seconds, renew, () =>
    keepListening(kernel, target, leaseFor(kernel, target, ours, lost)),
  );
  signal.removeEventListener("abort", stop);
  await rows(db, sql`update talaria.channel_state set lease_until = null where ${ours}`);
}

async function keepListening(
  kernel: Kernel,
  { tenant, name, channel }: Target,
  owner: ConnectionLease,
): Promise<void> {
  let waitMs = 250;
  while (!owner.signal.aborted) {
    const began = performance.now();
    try {
      await channel.listen?.(owner);
    } catch (error) {
      if (owner.signal.aborted) return;
      kernel.services.log.warn({ tenant, channel: name, error }, "the channel's connection failed");
      owner.report(messageOf(error));
    }
    waitMs = performance.now() - began > 5000 ? 500 : Math.min(waitMs * 2, LONGEST_WAIT_MS);
    await pause(waitMs, owner.signal);
  }
}

function leaseFor(kernel: Kernel, target: Target, ours: SQL, lost: AbortController): ConnectionLease {
  let reported: string | null | undefined;
  return {
    signal: lost.signal,
    report(problem) {
      if (problem === reported) return;
      reported = problem;
      void kernel.services.tasks.run("reporting health", () =>
        rows(
          kernel.services.db,
          sql`update talaria.channel_state set problem = ${problem && clean(problem)},
            connected_at = case when ${problem === null} then now() end where ${ours}`,
        ),
      );
    },
    async commit(work) {
      const channel = target.name;
      const take = async (tx: Tenant): Promise<boolean> => {
        const locked = await rows(
          tx.db,
          sql`select from talaria.channel_state where ${ours} for no key update`,
        );
        if (locked.length)
          await (tx.name === SHARED
            ? withSharedIntake({ kernel, tx, channel }, work)
            : work(intakeOf({ tenant: tx, channel })));
        return locked.length > 0;
      };
      if (await whileLacking(async () => kernel.tenants.get(target.tenant)?.transaction(take))) return;
      lost.abort();
      throw new Error("This process no longer owns the channel.");
    },
  };
}
