// The worker role: it takes turns, sweeps, and runs the periodic jobs.

import { sql } from "drizzle-orm";
import type { Db } from "../../db/database.ts";
import { rows, secondsFromNow } from "../../db/database.ts";
import type { Job, Plugin } from "../../sdk/plugin.ts";
import { DAY_MS } from "../../text/time.ts";
import { takeOverdue } from "../conversations/backlog.ts";
import { resumeErasures } from "../conversations/erase-in-batches.ts";
import { Draining } from "../conversations/interruptions.ts";
import { removeDuplicateSends } from "../delivery/duplicate-sends.ts";
import { dueDeliveries } from "../delivery/outbox.ts";
import { pruneChannelData } from "../ingress/channel-store.ts";
import type { Kernel } from "../kernel.ts";
import { qualifiedName } from "../plugins/precedence.ts";
import { wake } from "../services.ts";
import { finishDeletions } from "../tenants/lifecycle.ts";
import { prune, rollUp } from "./prune.ts";
import { runTurn } from "./runner.ts";

const SWEEP_MS = 500;
const RETRIES_PER_CHANNEL = 64;
/** Node runs a longer timer at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** The kernel's own periodic work. */
const HOUSEKEEPING: Job[] = [
  { name: "removing duplicate sends", everyMs: 2000, run: removeDuplicateSends },
  {
    name: "pruning channel data",
    everyMs: 3600_000,
    exclusive: true,
    run: ({ services }) => pruneChannelData(services.db),
  },
  { name: "finishing deletions", everyMs: 300_000, exclusive: true, run: finishDeletions },
  { name: "resuming erasures", everyMs: 10_000, run: resumeErasures },
  { name: "rolling up", everyMs: 300_000, exclusive: true, run: rollUp },
  { name: "pruning", everyMs: DAY_MS, exclusive: true, run: prune },
];

/** Works until `signal` aborts. Returns the function that hands back the turns that are still running. */
export function startWorker({ services, tenants, plugins }: Kernel, signal: AbortSignal): () => void {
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
  for (const job of jobsOf(plugins)) {
    const pauseMs = Math.min(job.everyMs, job.exclusive ? 60_000 : LONGEST_TIMER_MS);
    tasks.repeat(job.name, pauseMs, signal, async () => {
      if (!job.exclusive || (await claimJob(db, job)))
        await job.run({ tenants: [...tenants.all()], services, signal });
    });
  }
  return () => {
    for (const controller of running) controller.abort(new Draining("The worker is shutting down."));
  };
}

/** The kernel's jobs, and those of the plug-ins under their plug-in's name. */
export function jobsOf(plugins: readonly Plugin[]): Job[] {
  const ofPlugins = plugins.flatMap((plugin) =>
    (plugin.jobs ?? []).map((job) => ({ ...job, name: `${qualifiedName(plugin)}: ${job.name}` })),
  );
  return [...HOUSEKEEPING, ...ofPlugins];
}

async function claimJob(db: Db, { name, everyMs }: Job): Promise<boolean> {
  const claimed = await rows(
    db,
    sql`insert into talaria.jobs as j values (${name}, now())
      on conflict (name) do update set started_at = now() where j.started_at <= ${secondsFromNow(-everyMs / 1000)}
      returning name`,
  );
  return claimed.length > 0;
}
