// Turns one tenant's settings into a working handle: its channels opened, and every plug-in set up.

import { isDeepStrictEqual } from "node:util";
import { renderPrompt } from "../../agent/template.ts";
import { definitionOf, sharedApp } from "../../config/channels.ts";
import { SetupError } from "../../config/error.ts";
import { type Deployment, everyAgent, type TenantConfig } from "../../config/schema.ts";
import type { AddressGuard, ChannelDefinition } from "../../sdk/channel.ts";
import type { Cleanup } from "../../sdk/plugin.ts";
import { messageOf } from "../../text/clean.ts";
import { FULL_SIGHT } from "../conversations/sight.ts";
import { pacedStore } from "../ingress/channel-store.ts";
import type { Services } from "../services.ts";
import { type Confining, confine } from "../shared/confine.ts";
import { fairStore } from "../shared/fair-store.ts";
import type { OpenChannel, Plugin, Tenant } from "../types.ts";
import { tenantHandle } from "./handle.ts";

export interface OpenedTenant {
  tenant: Tenant;
  /** Undoes what the plug-ins set up. */
  close(): Promise<void>;
}

export interface OpenContext
  extends Pick<Tenant, "services" | "db" | "plugins" | "deployment" | "withDraft"> {
  /** The tenant as it runs now. Its channels are kept where their settings are the same. */
  before: Tenant | undefined;
  newest(): Tenant | undefined;
  sharing: Pick<Confining, "routing" | "sync"> & { lobby(): Tenant | undefined };
}

const definitions = new WeakMap<readonly Plugin[], ChannelDefinition[]>();

export function channelDefinitions(plugins: readonly Plugin[]): readonly ChannelDefinition[] {
  const known = definitions.get(plugins) ?? plugins.flatMap(({ channels }) => channels ?? []);
  definitions.set(plugins, known);
  return known;
}

export async function openTenant(
  config: TenantConfig,
  { before, newest, sharing, ...shared }: OpenContext,
): Promise<OpenedTenant> {
  const { services, db, plugins, deployment } = shared;
  const tenant: Tenant = tenantHandle({
    ...config,
    ...shared,
    now: services.now,
    sight: FULL_SIGHT,
    log: services.log.child({ tenant: config.name }),
    open: await openChannels(
      { ...services, db, ...sharing },
      config,
      deployment,
      before?.db === db ? before : undefined,
    ),
    afterCommit: (action) => action(),
    latest: () => newest() ?? tenant,
  });
  const cleanups: Cleanup[] = [];
  const close = async (): Promise<void> => {
    for (const cleanup of cleanups) await services.tasks.run(`closing ${config.name}`, async () => cleanup());
  };
  // What made a tenant halt must not keep its admin out as well.
  if (config.halted) return { tenant, close };
  try {
    await checkPrompts(tenant);
    for (const plugin of plugins) {
      const [problem] = plugin.validate?.(tenant) ?? [];
      if (problem) throw new SetupError(problem);
      const cleanup = await plugin.setup?.(tenant);
      if (cleanup) cleanups.push(cleanup);
    }
  } catch (error) {
    await close();
    throw error;
  }
  return { tenant, close };
}

/** The hosts that a channel may reach despite a private address, or nothing if it may reach any. */
function allowedFor(
  { ownChannels }: TenantConfig,
  { network }: Deployment,
  channel: string,
): string[] | undefined {
  return ownChannels.includes(channel) ? network.allow_private : undefined;
}

export async function guardFor(
  config: TenantConfig,
  deployment: Deployment,
  channel: string,
): Promise<AddressGuard | undefined> {
  const allowed = allowedFor(config, deployment, channel);
  return allowed && (await import("../../network/guard.ts")).addressGuard(allowed);
}

/** A channel whose settings have not changed stays open, with its connection. */
async function openChannels(
  { db, counters, log, now, routing, sync, lobby }: Services & OpenContext["sharing"],
  config: TenantConfig,
  deployment: Deployment,
  before: Tenant | undefined,
): Promise<Map<string, OpenChannel>> {
  const { name: tenant, locale } = config;
  const open = new Map<string, OpenChannel>();
  for (const [channel, settings] of config.channels) {
    const same =
      before?.locale === locale &&
      isDeepStrictEqual(before.channels.get(channel), settings) &&
      isDeepStrictEqual(
        allowedFor(before, before.deployment, channel),
        allowedFor(config, deployment, channel),
      );
    const app = sharedApp(settings);
    const context = {
      log: log.child({ tenant, channel }),
      store: (app ? fairStore : pacedStore)({ db, counters }, tenant, channel),
      guard: await guardFor(config, deployment, channel),
      locale,
      now,
    };
    const opening = async (): Promise<OpenChannel> => {
      const opened = await definitionOf(settings).open({ ...app, ...settings }, context);
      if (!app) return opened;
      return confine(opened, {
        tenant,
        name: channel,
        db,
        routing,
        sync,
        now,
        app: () => lobby()?.open.get(channel),
      });
    };
    open.set(channel, (same && before.open.get(channel)) || (await opening()));
  }
  return open;
}

/** Renders each system prompt once, so that a broken template is found now and not in a turn. */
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
