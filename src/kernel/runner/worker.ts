// The worker role: it takes turns, and sweeps for the work that no wake-up announced.

import { takeOverdue } from "../conversations/backlog.ts";
import { Draining } from "../conversations/interruptions.ts";
import { dueDeliveries } from "../delivery/outbox.ts";
import type { Kernel } from "../kernel.ts";
import { wake } from "../services.ts";
import { runTurn } from "./runner.ts";

const SWEEP_MS = 500;
const RETRIES_PER_CHANNEL = 64;

/** Works until `signal` aborts. Returns the function that hands back the turns that are still running. */
export function startWorker({ services, tenants, stopping: signal }: Kernel): () => void {
  const { tasks, queue, db } = services;
  const running = new Set<AbortController>();
  const stopTaking = queue.consume(tenants.deployment().worker.concurrency, async (job) => {
    const tenant = tenants.get(job.tenant);
    if (signal.aborted || !tenant) return;
    const controller = new AbortController();
    running.add(controller);
    await tasks.run("a turn", () => runTurn(tenant, job.conversationId, controller));
    running.delete(controller);
  });
  signal.addEventListener("abort", stopTaking);

  // A plain timer finds what the queue lost, since a repeatable job would die with Redis.
  tasks.repeat("the sweep", SWEEP_MS, signal, async () => {
    for (const job of await takeOverdue(db, tenants.all())) wake(services, job);
    for (const due of await dueDeliveries(db, RETRIES_PER_CHANNEL)) {
      const tenant = tenants.get(due.tenant);
      if (tenant?.open.has(due.channel)) services.lane.add(tenant, due);
    }
  });
  return () => {
    for (const controller of running) controller.abort(new Draining("The worker is shutting down."));
  };
}
