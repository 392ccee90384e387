// The queue of wake-ups, on either of BullMQ's backends. A worker with room to spare takes its own at once.

import type { JobsOptions } from "bullmq";
import pLimit from "p-limit";
import type { Queue, Wake } from "../kernel/services.ts";
import type { Log } from "../telemetry/log.ts";
import { messageOf } from "../text/clean.ts";

export const QUEUE_NAME = "talaria-turns";

/** As much of BullMQ as both of its backends share. */
interface Closable {
  on(event: "error", listener: (error: Error) => void): unknown;
  close(force?: boolean): Promise<void>;
}

export interface QueueBackend {
  queue: Closable & { add(name: string, data: Wake, options: JobsOptions): Promise<unknown> };
  worker(
    concurrency: number,
    process: (job: { data: Wake }) => Promise<void>,
  ): Closable & { concurrency: number };
  available(): boolean;
}

/** Remembers how the last use of the queue went, and logs its failures. */
export interface QueueHealth {
  succeeded(): void;
  failed(error: unknown): void;
  /** Why the queue takes no jobs, if it takes none. */
  problem(): string | undefined;
}

export function queueHealth(log: Log): QueueHealth {
  let problem: string | undefined;
  let loggedAt = 0;
  return {
    problem: () => problem,
    succeeded() {
      problem = undefined;
    },
    failed(error) {
      problem = messageOf(error);
      // An outage raises the same error many times a second.
      if (Date.now() - loggedAt < 10_000) return;
      loggedAt = Date.now();
      log.warn({ error }, "the queue is unavailable; messages are kept and wait for it");
    },
  };
}

/** Until `opening` resolves, jobs are dropped. The sweeper makes them again. */
export function wakeQueue(
  opening: Promise<QueueBackend>,
  { succeeded, failed, problem }: QueueHealth,
): Queue & { close(): Promise<void> } {
  let backend: QueueBackend | undefined;
  const closing: Promise<unknown>[] = [];
  let takeHere: ((wake: Wake) => boolean) | undefined;
  const opened = opening.then((open) => {
    open.queue.on("error", failed);
    backend = open;
    return open;
  });
  return {
    problem,
    add(wake, priority, delay) {
      if ((!delay && takeHere?.(wake)) || !backend?.available()) return;
      const { tenant, conversationId, epoch } = wake;
      // A delayed job must not stand in for an immediate one.
      const jobId = delay ? undefined : `${conversationId}.${epoch}`;
      const options = { jobId, priority, delay, removeOnComplete: true, removeOnFail: true };
      backend.queue.add("wake", { tenant, conversationId, epoch }, options).then(succeeded, failed);
    },
    consume(concurrency, handle) {
      const places = pLimit(concurrency);
      let consumer: ReturnType<QueueBackend["worker"]> | undefined;
      let takenHere = 0;
      const count = (change: number): void => {
        takenHere += change;
        if (consumer) consumer.concurrency = Math.max(1, concurrency - takenHere);
      };
      takeHere = (wake) => {
        // While half the places are free, the queue holds no job that this one would pass.
        if (places.activeCount + places.pendingCount >= Math.floor(concurrency / 2)) return false;
        count(1);
        void places(handle, wake).finally(() => count(-1));
        return true;
      };
      void opened.then(({ worker }) => {
        if (!takeHere) return;
        consumer = worker(concurrency, (job) => places(handle, job.data));
        consumer.on("error", failed);
        count(0);
      });
      return () => {
        takeHere = undefined;
        if (consumer) closing.push(consumer.close().catch(failed));
      };
    },
    async close() {
      await Promise.all([...closing, backend?.queue.close().catch(failed)]);
    },
  };
}
