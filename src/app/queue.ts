import type { JobsOptions } from "bullmq";
import type { Queue, Wake } from "../kernel/services.ts";
import type { Log } from "../telemetry/log.ts";

export const QUEUE_NAME = "talaria-turns";

/** As much of BullMQ as both of its backends share. */
interface Closable {
  on(event: "error", listener: (error: Error) => void): unknown;
  close(force?: boolean): Promise<void>;
}

interface Backend {
  queue: Closable & { add(name: string, data: Wake, options: JobsOptions): Promise<unknown> };
  worker(concurrency: number, process: (job: { data: Wake }) => Promise<void>): Closable;
  available(): boolean;
}

export function wakeQueue(
  { queue, worker, available }: Backend,
  log: Log,
): Queue & { close(): Promise<void> } {
  const closing: Promise<unknown>[] = [];
  const report = throttled(log);
  queue.on("error", report);
  return {
    add({ tenant, conversationId, epoch }, priority, delay) {
      if (!available()) return;
      // A delayed job must not stand in for an immediate one.
      const jobId = delay ? undefined : `${conversationId}.${epoch}`;
      const options = { jobId, priority, delay, removeOnComplete: true, removeOnFail: true };
      queue.add("wake", { tenant, conversationId, epoch }, options).catch(report);
    },
    consume(concurrency, handle) {
      const consumer = worker(concurrency, (job) => handle(job.data));
      consumer.on("error", report);
      return () => void closing.push(consumer.close().catch(report));
    },
    async close() {
      await Promise.all([...closing, queue.close().catch(report)]);
    },
  };
}

/** An outage raises the same error many times a second. */
export function throttled(log: Log): (error: unknown) => void {
  let last = 0;
  return (error) => {
    if (Date.now() - last < 10_000) return;
    last = Date.now();
    log.warn({ error }, "the queue is unavailable; messages are kept and wait for it");
  };
}
