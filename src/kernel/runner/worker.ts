import { sql } from "drizzle-orm";
import { rows, secondsFromNow } from "../../db/database.ts";
import type { Job } from "../../sdk/plugin.ts";
import { Draining } from "../conversations/interruptions.ts";
import { deliver } from "../delivery/outbox.ts";
import type { Core } from "../services.ts";
import { runTurn } from "./runner.ts";
import { dueDeliveries, sweepWakes } from "./sweeper.ts";

const SWEEP_MS = 500;
const RETRIES_PER_CHANNEL = 50;

/**
 * Takes turns, sweeps and runs the features' jobs until `signal` aborts.
 * Returns the function that hands back the turns that are still running.
 */
export function startWorker(core: Core, signal: AbortSignal): () => void {
  const { tasks } = core;
  const running = new Set<AbortController>();
  const stopTaking = core.queue.consume(core.config.worker.concurrency, async (job) => {
    if (signal.aborted) return;
    const controller = new AbortController();
    running.add(controller);
    await tasks.run("a turn", () => runTurn(core, job, controller));
    running.delete(controller);
  });
  signal.addEventListener("abort", stopTaking);

  tasks.repeat("the sweep", SWEEP_MS, signal, async () => {
    await sweepWakes(core);
    for (const id of await dueDeliveries(core, RETRIES_PER_CHANNEL))
      void tasks.run("a delivery", () => deliver(core, id));
  });
  for (const job of core.features.flatMap((feature) => feature.jobs ?? [])) {
    const pauseMs = job.exclusive ? Math.min(job.everyMs, 60_000) : job.everyMs;
    tasks.repeat(job.name, pauseMs, signal, async () => {
      if (!job.exclusive || (await claimJob(core, job))) await job.run(signal);
    });
  }
  return () => {
    for (const controller of running) controller.abort(new Draining("The worker is shutting down."));
  };
}

async function claimJob({ db }: Core, { name, everyMs }: Job): Promise<boolean> {
  const claimed = await rows(
    db,
    sql`insert into talaria.jobs as j values (${name}, now())
      on conflict (name) do update set started_at = now() where j.started_at <= ${secondsFromNow(-everyMs / 1000)}
      returning name`,
  );
  return claimed.length > 0;
}
