// The tenants in force. New settings are checked whole and then swapped in, one tenant at a time.
import { isDeepStrictEqual } from "node:util";
import pLimit from "p-limit";
import { renderPrompt } from "../../agent/template.ts";
import { definitionOf } from "../../config/channels.ts";
import { SetupError } from "../../config/error.ts";
import type { Config, Deployment, Rejection, TenantConfig } from "../../config/schema.ts";
import { everyAgent } from "../../config/schema.ts";
import type { Channel } from "../../sdk/channel.ts";
import type { Cleanup, Plugin, Tenant } from "../../sdk/plugin.ts";
import { messageOf } from "../../text/clean.ts";
import { channelStore } from "../ingress/channel-store.ts";
import type { Services } from "../services.ts";
import { tenantHandle } from "./handle.ts";

export interface Tenants {
  get(name: string): Tenant | undefined;
  /** The same array until settings change. */
  all(): readonly Tenant[];
  deployment(): Deployment;
  /** Takes on new settings. A tenant that they do not work for keeps its old ones. */
  apply(config: Config): Promise<Applied>;
  /** Runs `listener` after each `apply`. */
  onChange(listener: () => void): void;
  close(): Promise<void>;
}

export interface Applied {
  applied: string[];
  rejected: Rejection[];
}

interface Opened {
  tenant: Tenant;
  cleanups: Cleanup[];
}

export function createTenants(services: Services, plugins: readonly Plugin[], first: Deployment): Tenants {
  const inForce = new Map<string, Opened>();
  const listeners: (() => void)[] = [];
  let deployment = first;
  let all: Tenant[] = [];
  const get: Tenants["get"] = (name) => inForce.get(name)?.tenant;

  const cleanUp = async ({ tenant, cleanups }: Opened): Promise<void> => {
    for (const cleanup of cleanups) await services.tasks.run(`closing ${tenant.name}`, async () => cleanup());
  };

  const open = async (config: TenantConfig, next: Deployment): Promise<Opened> => {
    const { db, now } = services;
    const log = services.log.child({ tenant: config.name });
    const tenant: Tenant = tenantHandle({
      ...config,
      ...{ db, log, now, services, plugins, deployment: next },
      open: await openChannels(services, config, get(config.name)),
      afterCommit: (action) => action(),
      latest: () => get(config.name) ?? tenant,
    });
    const opened: Opened = { tenant, cleanups: [] };
    try {
      await checkPrompts(tenant);
      for (const plugin of plugins) {
        const cleanup = await plugin.setup?.(tenant);
        if (cleanup) opened.cleanups.push(cleanup);
      }
    } catch (error) {
      await cleanUp(opened);
      throw error;
    }
    return opened;
  };

  const apply = async ({
    tenants,
    rejected: unread,
    warnings,
    plugins: _,
    ...next
  }: Config): Promise<Applied> => {
    const rejected = [...unread];
    const candidates = new Map<string, Opened>();
    for (const config of tenants.values()) {
      try {
        candidates.set(config.name, await open(config, next));
      } catch (error) {
        rejected.push({ tenant: config.name, message: messageOf(error) });
      }
    }
    // A mistake in one tenant, such as wrong indentation, may be why another is missing. So none is removed.
    const named = new Set([...tenants.keys(), ...rejected.map(({ tenant }) => tenant)]);
    for (const tenant of rejected.length ? inForce.keys() : []) {
      if (!named.has(tenant))
        rejected.push({ tenant, message: "It is removed once the other tenants' settings have no mistake." });
    }
    const retired: Opened[] = [];
    // A rejected tenant keeps its old keys and accounts, so nobody else may take them. That may reject another.
    for (const { tenant: name } of rejected) {
      const kept = new Set(get(name)?.claims);
      for (const [other, candidate] of candidates) {
        if (!candidate.tenant.claims.some((claim) => kept.has(claim))) continue;
        candidates.delete(other);
        retired.push(candidate);
        rejected.push({
          tenant: other,
          message: `${name} keeps its old settings, which hold a key or account that ${other} now names.`,
        });
      }
    }
    const keeping = new Set(rejected.map(({ tenant }) => tenant));
    for (const [name, old] of inForce) if (!keeping.has(name) && inForce.delete(name)) retired.push(old);
    for (const [name, opened] of candidates) inForce.set(name, opened);
    deployment = next;
    all = [...inForce.values()].map(({ tenant }) => tenant);
    for (const warning of warnings) services.log.warn(warning);
    for (const listener of listeners) listener();
    await Promise.all(retired.map(cleanUp));
    return { applied: [...candidates.keys()], rejected };
  };

  const oneAtATime = pLimit(1);
  return {
    get,
    all: () => all,
    deployment: () => deployment,
    apply: (config) => oneAtATime(() => apply(config)),
    onChange: (listener) => void listeners.push(listener),
    close: async () => void (await Promise.all([...inForce.values()].map(cleanUp))),
  };
}

/** A channel whose settings have not changed stays open, with its connection. */
async function openChannels(
  { db, log, now }: Services,
  { name: tenant, locale, channels }: TenantConfig,
  before: Tenant | undefined,
): Promise<Map<string, Channel>> {
  const open = new Map<string, Channel>();
  for (const [channel, settings] of channels) {
    const same = before?.locale === locale && isDeepStrictEqual(before.channels.get(channel), settings);
    const context = {
      log: log.child({ tenant, channel }),
      store: channelStore(db, tenant, channel),
      locale,
      now,
    };
    open.set(
      channel,
      (same && before.open.get(channel)) || (await definitionOf(settings).open(settings, context)),
    );
  }
  return open;
}

/** Finds now what would otherwise fail in a turn. */
async function checkPrompts(tenant: Tenant): Promise<void> {
  for (const { name, agent } of everyAgent(tenant)) {
    await renderPrompt(agent, { date: "2000-01-01", username: "user", working_directory: "/" }).catch(
      (error: unknown) => {
        throw new SetupError(
          `The agent ${agent.name ?? name} of ${tenant.name}: system_prompt: ${messageOf(error)}`,
        );
      },
    );
  }
}
