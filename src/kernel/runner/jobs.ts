// The periodic jobs: the kernel's own, and those of the plug-ins under their plug-in's name.

import { sql } from "drizzle-orm";
import pLimit from "p-limit";
import { type Db, rows, secondsFromNow } from "../../db/database.ts";
import { DAY_MS } from "../../text/time.ts";
import { resumeErasures } from "../conversations/erase-in-batches.ts";
import { eraseWithdrawn } from "../conversations/withdraw.ts";
import { removeDuplicateSends } from "../delivery/duplicate-sends.ts";
import { pruneChannelData } from "../ingress/channel-store.ts";
import type { Kernel } from "../kernel.ts";
import { qualifiedName } from "../plugins/precedence.ts";
import { pruneGroupNotices, pruneShared } from "../shared/owners.ts";
import { finishDeletions } from "../tenants/lifecycle.ts";
import type { Job } from "../types.ts";
import { expireWaits } from "../waits/settle.ts";
import { startFolds } from "./folding.ts";
import { prune, rollUp } from "./prune.ts";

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
  { name: "expiring waits", everyMs: 1000, run: expireWaits },
  { name: "resuming erasures", everyMs: 10_000, run: resumeErasures },
  { name: "erasing withdrawn turns", everyMs: 2000, run: eraseWithdrawn },
  { name: "folding", everyMs: 2000, run: startFolds },
  { name: "rolling up", everyMs: 300_000, exclusive: true, run: rollUp },
  { name: "pruning notices", everyMs: 2000, run: pruneGroupNotices },
  { name: "pruning shared channels", everyMs: DAY_MS, exclusive: true, run: pruneShared },
  { name: "pruning", everyMs: DAY_MS, exclusive: true, run: prune },
];

export interface Jobs {
  /** Puts the jobs that `timed` accepts on their timers. The others run only when `run` is called. */
  start(timed?: (job: Job) => boolean): void;
  /** Runs a job now, such as `memory: forgetting`, once any run of it in this process has ended. */
  run(name: string): Promise<void>;
}

export function createJobs({ services, tenants, plugins, stopping: signal }: Kernel): Jobs {
  const ofPlugins = plugins.flatMap((plugin) =>
    (plugin.jobs ?? []).map((job) => ({ ...job, name: `${qualifiedName(plugin)}: ${job.name}` })),
  );
  const jobs = [...HOUSEKEEPING, ...ofPlugins].map((job) => {
    const inTurn = pLimit(1);
    return { job, run: () => inTurn(() => job.run({ tenants: [...tenants.all()], services, signal })) };
  });
  return {
    start(timed = () => true) {
      for (const { job, run } of jobs.filter(({ job }) => timed(job))) {
        const pauseMs = Math.min(job.everyMs, job.exclusive ? 60_000 : LONGEST_TIMER_MS);
        services.tasks.repeat(job.name, pauseMs, signal, async () => {
          if (!job.exclusive || (await claimJob(services.db, job))) await run();
        });
      }
    },
    async run(name) {
      const found = jobs.find(({ job }) => job.name === name);
      if (!found) throw new Error(`There is no job named ${name}.`);
      await found.run();
    },
  };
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
