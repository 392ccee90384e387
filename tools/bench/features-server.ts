// The built server, in a process that also runs a daily job on request and says how long its event loop stood still.
import { monitorEventLoopDelay } from "node:perf_hooks";

const built = (path: string) => import(new URL(`../../dist/${path}.js`, import.meta.url).href);
const [{ startServer }, { loadConfig }] = await Promise.all([built("app/server"), built("app/settings")]);

let aheadMs = 0;
const read = async () => loadConfig(process.argv[2], {});
const server = await startServer(await read(), "all", {
  source: { read },
  now: () => new Date(Date.now() + aheadMs),
  timedJobs: ({ name, everyMs }) => everyMs < 60_000 && name !== "folding",
});
const delay = monitorEventLoopDelay({ resolution: 2 });
delay.enable();

process.on("message", async ({ job, hoursAhead = 0 }: { job?: string; hoursAhead?: number }) => {
  aheadMs = hoursAhead * 3600_000;
  if (job) await server.talaria.jobs.run(job);
  aheadMs = 0;
  process.send!(delay.max / 1e6);
  if (!job) delay.reset();
});
process.on("disconnect", () => server.close().finally(() => process.exit()));
process.send!(server.url);
