// The program of a `processPool`'s processes. A task may block its main thread, so another thread watches over it.
import { writeSync } from "node:fs";
import { isMainThread, parentPort, Worker, workerData } from "node:worker_threads";
import { messageOf } from "../text/clean.ts";
import type { Answer, Request } from "./processes.ts";

/** The parent ends a task at its deadline. This is for one that cannot, and it outlasts the time that a process is kept idle. */
const GRACE_SECONDS = 30;

interface Watched {
  maxBytes: number;
  /** The parent gives its own id, because it may be gone by the time that this process could look it up. */
  parent: number;
}

function serve(module: string, watched: Watched): void {
  const watcher = new Worker(new URL(import.meta.url), { workerData: watched });
  const tasks: Promise<Record<string, (input: unknown) => unknown>> = import(module);
  process.on("message", async ({ name, input, seconds }: Request) => {
    watcher.postMessage(seconds + GRACE_SECONDS);
    const outcome = await tasks
      .then((all) => all[name]?.(input))
      .then(
        (result) => ({ result }),
        (error: unknown) => ({ error: messageOf(error) }),
      );
    process.send?.({ ...outcome, rss: process.memoryUsage.rss() } satisfies Answer);
  });
  process.on("disconnect", end);
  // These reach the whole group when the server is stopped, and its turns may still need their files.
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => undefined);
}

function watch({ maxBytes, parent }: Watched): void {
  let deadline: NodeJS.Timeout | undefined;
  parentPort?.on("message", (seconds: number) => {
    clearTimeout(deadline);
    deadline = setTimeout(end, seconds * 1000);
  });
  setInterval(() => {
    if (process.ppid !== parent) end();
    if (process.memoryUsage.rss() <= maxBytes) return;
    writeSync(2, "RSS_LIMIT");
    end();
  }, 100);
}

function end(): void {
  process.kill(process.pid, "SIGKILL");
}

const [module = "", maxBytes, parent] = process.argv.slice(2);
if (isMainThread) serve(module, { maxBytes: Number(maxBytes), parent: Number(parent) });
else watch(workerData);
