// The one place where the parts are built and wired.

import { setMaxListeners } from "node:events";
import { expectNoneRejected } from "../config/load.ts";
import type { Config, Rejection } from "../config/schema.ts";
import { secretsOf } from "../config/secrets.ts";
import { migratePlugins } from "../db/migrate-plugins.ts";
import { hostPlugin } from "../host/host.ts";
import { countBacklog } from "../kernel/conversations/backlog.ts";
import { holdConnections } from "../kernel/ingress/connections.ts";
import type { Kernel } from "../kernel/kernel.ts";
import { createJobs, type Jobs } from "../kernel/runner/jobs.ts";
import { startWorker } from "../kernel/runner/worker.ts";
import { restingWork } from "../kernel/tenants/health.ts";
import type { Applied } from "../kernel/tenants/registry.ts";
import { createTenants } from "../kernel/tenants/registry.ts";
import { TENANTS_CHANGED } from "../kernel/tenants/stored.ts";
import type { Job } from "../kernel/types.ts";
import { proxyWarnings } from "../network/proxy.ts";
import type * as api from "../sdk/index.ts";
import { createLogging, type Logging } from "../telemetry/log.ts";
import { createServices } from "./services.ts";
import { openStorage, type Storage } from "./storage.ts";

export type Role = "all" | "gateway" | "worker";

/** How often stored tenants are looked at, in case the signal of a change was lost. */
const SYNC_MS = 2000;

export interface Options {
  logging?: Logging;
  now?: () => Date;
  /** Added to the built-in ones. */
  plugins?: api.Plugin[];
  /** Picks the periodic jobs that run by themselves. By default all do. */
  timedJobs?(job: Job): boolean;
}

export interface Talaria {
  kernel: Kernel;
  storage: Storage;
  jobs: Jobs;
  /** Migrates and starts the role's work. It may be called again if it fails. */
  start(role: Role): Promise<void>;
  /** Whether it has started and is not stopping. */
  ready(): boolean;
  /** Takes on each tenant's new settings, if they work. Running turns end under the old ones. */
  reload(config: Config): Promise<Applied>;
  /** Lets running turns end for up to `worker.drain_seconds`, then hands them back. */
  drain(): Promise<void>;
  /** Drains, then closes the storage. */
  close(): Promise<void>;
}

export async function createTalaria(config: Config, options: Options = {}): Promise<Talaria> {
  const { log, hide } = options.logging ?? createLogging("warn");
  const hideSecrets = ({ plugins: _, ...settings }: Config): void => hide(secretsOf(settings));
  hideSecrets(config);
  for (const warning of proxyWarnings()) log.warn(warning);
  const storage = await openStorage(config, log);
  const services = createServices(storage, log, options.now);
  const { db, signals, tasks } = services;
  const plugins = [
    ...config.plugins,
    ...(options.plugins ?? []).map((plugin) => hostPlugin(plugin, "program")),
  ];
  const tenants = createTenants(services, plugins, config, hide);
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  const kernel: Kernel = { services, tenants, plugins, stopping: stopping.signal };

  const jobs = createJobs(kernel);
  let started = false;
  let handBack: (() => void) | undefined;
  const drain = async (): Promise<void> => {
    if (stopping.signal.aborted) return;
    stopping.abort();
    await tasks.settle(tenants.deployment().worker.drain_seconds * 1000);
    handBack?.();
    await tasks.settle(2000);
  };
  const warnOfRestingWork = async (): Promise<void> => {
    for (const work of await restingWork(db, tenants.all()))
      log.warn(work, "this work rests until its tenant, channel or agent is back in the settings");
  };

  return {
    kernel,
    storage,
    jobs,
    drain,
    ready: () => started && !stopping.signal.aborted,
    async start(role) {
      await storage.prepare();
      await migratePlugins(db, plugins);
      const { rejected } = await tenants.apply(config);
      // What a tenant's admin saved must not be able to keep the server down.
      const isStored = ({ tenant, message }: Rejection): boolean =>
        tenants.problems().get(tenant) === message;
      expectNoneRejected({ rejected: rejected.filter((rejection) => !isStored(rejection)) });
      for (const { tenant, message } of rejected)
        log.error({ tenant, error: message }, "the tenant's stored settings are not in force");
      signals.subscribe(
        TENANTS_CHANGED,
        () => stopping.signal.aborted || void tasks.run("taking on a tenant's change", tenants.sync),
      );
      tasks.repeat("looking for changed tenants", SYNC_MS, stopping.signal, async () => {
        const mayChange = tenants.templates().size || tenants.deployment().shared.size;
        if (mayChange || tenants.all().some(({ self_service }) => self_service)) await tenants.sync();
      });
      tasks.repeat("counting the backlog", 1000, stopping.signal, () =>
        countBacklog(services, tenants.all()),
      );
      if (role !== "gateway") {
        handBack = startWorker(kernel);
        jobs.start(options.timedJobs);
      }
      if (role !== "worker") holdConnections(kernel);
      started = true;
      void tasks.run("looking for resting work", warnOfRestingWork);
      // Not a task, since shutdown must not wait for it.
      storage.buildIndexes?.().catch((error: unknown) => {
        if (!stopping.signal.aborted)
          log.warn({ error }, "an index was not built; talaria migrate, or the next start, tries again");
      });
    },
    async reload(next) {
      hideSecrets(next);
      const result = await tenants.apply(next);
      for (const { tenant, message } of result.rejected)
        log.error({ tenant, error: message }, "the tenant's settings were not reloaded; the old ones stay");
      await tasks.run("looking for resting work", warnOfRestingWork);
      return result;
    },
    async close() {
      await drain();
      await tenants.close();
      await storage.close();
    },
  };
}
