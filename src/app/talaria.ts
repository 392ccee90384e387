// The one place where the parts are built and wired.
import { setMaxListeners } from "node:events";
import { secretsOf } from "../config/load.ts";
import type { Config } from "../config/schema.ts";
import { startOwners } from "../kernel/ingress/connections.ts";
import { countBacklog } from "../kernel/runner/sweeper.ts";
import { startWorker } from "../kernel/runner/worker.ts";
import type { Core } from "../kernel/services.ts";
import { createTasks } from "../kernel/tasks.ts";
import { openTenants } from "../kernel/tenants/registry.ts";
import { adminFeature } from "../plugins/usage/index.ts";
import type { Feature } from "../sdk/plugin.ts";
import { createLogging, type Logging } from "../telemetry/log.ts";
import { createMetrics } from "../telemetry/metrics.ts";
import { learningFeatures } from "./learning.ts";
import { roomFeatures } from "./rooms.ts";
import { runtimeFeatures } from "./runtime.ts";
import { openStorage, type Storage } from "./storage.ts";

export type Role = "all" | "gateway" | "worker";

export interface Options {
  logging?: Logging;
  now?: () => Date;
  /** Added to the built-in ones. */
  features?: Feature[];
}

export interface Talaria {
  core: Core;
  storage: Storage;
  /** Migrates and starts the role's work. It may be called again if it fails. */
  start(role: Role): Promise<void>;
  /** Whether it has started and is not stopping. */
  ready(): boolean;
  /** Takes on new tenants, agents and channels. Running turns end under the old ones. */
  reload(config: Config): Promise<void>;
  /** Lets running turns end for up to `worker.drain_seconds`, then hands them back. */
  drain(): Promise<void>;
  /** Drains, then closes the storage. */
  close(): Promise<void>;
}

export async function createTalaria(config: Config, options: Options = {}): Promise<Talaria> {
  const { log, hide } = options.logging ?? createLogging("warn");
  hide(secretsOf(config));
  const storage = await openStorage(config, log);
  const { db, queue, signals } = storage;
  const core: Core = {
    db,
    queue,
    signals,
    log,
    config,
    tasks: createTasks(log),
    metrics: createMetrics(),
    features: [],
    backlog: new Map(),
    tenants: new Map(),
    now: options.now ?? (() => new Date()),
  };
  core.features = [
    ...roomFeatures(core),
    ...runtimeFeatures(core),
    ...learningFeatures(core),
    adminFeature(core),
    ...(options.features ?? []),
  ];

  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  let started = false;
  let syncOwners: (() => void) | undefined;
  let handBack: (() => void) | undefined;

  const configure = async (next: Config): Promise<void> => {
    hide(secretsOf(next));
    core.tenants = await openTenants(core, next);
    core.config = next;
    for (const warning of next.warnings) log.warn(warning);
    for (const feature of core.features) await feature.configure?.();
  };
  const drain = async (): Promise<void> => {
    if (stopping.signal.aborted) return;
    stopping.abort();
    await core.tasks.settle(core.config.worker.drain_seconds * 1000);
    handBack?.();
    await core.tasks.settle(2000);
  };

  return {
    core,
    storage,
    drain,
    ready: () => started && !stopping.signal.aborted,
    async start(role) {
      await storage.prepare();
      await configure(config);
      core.tasks.repeat("counting the backlog", 1000, stopping.signal, () => countBacklog(core));
      if (role !== "gateway") handBack = startWorker(core, stopping.signal);
      if (role !== "worker") syncOwners = startOwners(core, stopping.signal);
      started = true;
    },
    async reload(next) {
      await configure(next);
      syncOwners?.();
    },
    async close() {
      await drain();
      await Promise.allSettled(core.features.map((feature) => feature.close?.()));
      await storage.close();
    },
  };
}
