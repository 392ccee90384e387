// What one process has, whatever its tenants. `app/` builds it, and nothing in it is replaced afterwards.
import type { Db } from "../db/database.ts";
import type { ChannelStore } from "../sdk/channel.ts";
import type { Awaitable } from "../sdk/plugin.ts";
import type { Closable } from "../sdk/tenant.ts";
import type { Log } from "../telemetry/log.ts";
import type { Metrics } from "../telemetry/metrics.ts";
import type { Json } from "../text/json.ts";
import type { RecentConversations } from "./conversations/recent.ts";
import type { DeliveryLane } from "./delivery/lane.ts";
import type { Tasks } from "./tasks.ts";

export interface Services {
  readonly db: Db;
  readonly queue: Queue;
  readonly signals: Signals;
  readonly counters: Counters;
  readonly tasks: Tasks;
  readonly lane: DeliveryLane;
  readonly log: Log;
  readonly metrics: Metrics;
  /** Each tenant's waiting messages, as last counted plus those accepted here since. */
  readonly backlog: Map<string, number>;
  readonly recent: RecentConversations;
  /** What plug-ins keep open, with the number of loaded settings that need each. */
  readonly resources: Map<string, { users: number; resource?: Awaitable<Closable> }>;
  now(): Date;
}

/** A job only wakes a conversation. All that matters is in the database. */
export interface Wake {
  tenant: string;
  conversationId: string;
  /** The last lease's epoch. Wake-ups for the same one are merged. */
  epoch: number;
}

export interface Queue {
  /** Never waits or fails: the sweeper makes up for a lost job. A lower priority goes first. */
  add(wake: Wake, priority: number, delayMs?: number): void;
  /** Returns the function that stops taking jobs. */
  consume(concurrency: number, handle: (wake: Wake) => Promise<void>): () => void;
  /** Why the queue takes no jobs, if it takes none. */
  problem(): string | undefined;
}

/** Live hints between processes. A lost one only delays. */
export interface Signals {
  publish(topic: string, data?: Json): void;
  /** Returns the function that unsubscribes. */
  subscribe(topic: string, listener: (data: Json | undefined) => void): () => void;
}

/** Counts by the minute, and paces calls, over all processes. While Redis is down, each process counts by itself. */
export interface Counters {
  /** Returns the key's count with `points` added, and the time until it starts again. `points` may be negative. */
  add(key: string, points: number): Promise<{ count: number; msLeft: number }>;
  reserve: ChannelStore["reserve"];
}

/** BullMQ alone is first in, first out. A priority by backlog lets a quiet tenant pass a busy one. */
export function wake({ queue, backlog }: Services, job: Wake, delayMs?: number): void {
  queue.add(job, 1 + Math.floor(Math.log2(1 + (backlog.get(job.tenant) ?? 0))), delayMs);
}
