// The parts that the pipeline is made of. `app/` builds them; everything else is handed them.

import type { Config, TenantConfig } from "../config/schema.ts";
import type { Db } from "../db/database.ts";
import type { Channel } from "../sdk/channel.ts";
import type { Feature } from "../sdk/plugin.ts";
import type { Log } from "../telemetry/log.ts";
import type { Metrics } from "../telemetry/metrics.ts";
import type { Json } from "../text/json.ts";
import type { Tasks } from "./tasks.ts";

export interface Core {
  db: Db;
  queue: Queue;
  signals: Signals;
  tasks: Tasks;
  log: Log;
  metrics: Metrics;
  features: Feature[];
  /** Each tenant's waiting messages, as last counted plus those accepted here since. */
  backlog: Map<string, number>;
  /** Replaced as a whole on reload, as is `tenants`. */
  config: Config;
  tenants: ReadonlyMap<string, Tenant>;
  now(): Date;
}

export interface Tenant extends TenantConfig {
  /** Its channels, opened. */
  open: ReadonlyMap<string, Channel>;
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

/** BullMQ alone is first in, first out. A priority by backlog lets a quiet tenant pass a busy one. */
export function wake(core: Core, job: Wake, delayMs?: number): void {
  core.queue.add(job, 1 + Math.floor(Math.log2(1 + (core.backlog.get(job.tenant) ?? 0))), delayMs);
}
