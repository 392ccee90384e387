import { recentConversations } from "../kernel/conversations/recent.ts";
import { createDeliveryLane } from "../kernel/delivery/lane.ts";
import type { Services } from "../kernel/services.ts";
import { createTasks } from "../kernel/tasks.ts";
import type { Log } from "../telemetry/log.ts";
import { createMetrics } from "../telemetry/metrics.ts";
import { createCounters } from "./counters.ts";
import type { Storage } from "./storage.ts";

export function createServices(
  { db, queue, signals, counters = createCounters() }: Storage,
  log: Log,
  now: () => Date = () => new Date(),
): Services {
  const tasks = createTasks(log);
  return {
    ...{ db, queue, signals, counters, log, tasks, now },
    lane: createDeliveryLane(tasks),
    metrics: createMetrics(),
    resources: new Map(),
    backlog: new Map(),
    recent: recentConversations(),
  };
}
