// Checks each thing that a deployment depends on. It migrates nothing and posts to no chat.

import { sharedApp } from "../../config/channels.ts";
import { keylessAgents } from "../../config/load.ts";
import type { Config, TenantConfig } from "../../config/schema.ts";
import { everyAgent } from "../../config/schema.ts";
import { FULL_SIGHT } from "../../kernel/conversations/sight.ts";
import { lobbyConfig } from "../../kernel/shared/lobby.ts";
import { checkChannel, checkChannelIds, openForCheck } from "../../kernel/tenants/channel-check.ts";
import { tenantHandle } from "../../kernel/tenants/handle.ts";
import type { Configured, Tenant } from "../../kernel/types.ts";
import type { Channel, Finding } from "../../sdk/channel.ts";
import { createLogging } from "../../telemetry/log.ts";
import { messageOf } from "../../text/clean.ts";
import { createServices } from "../services.ts";
import { openStorage, type Storage } from "../storage.ts";
import { modelCheck } from "./models.ts";
import { checkProxies } from "./proxy.ts";
import { serviceCheck } from "./services.ts";
import { checkStorage, reasonToSkipStore } from "./storage.ts";

const { log } = createLogging("silent");

export async function* diagnose(config: Config, offline: boolean): AsyncGenerator<Finding> {
  for (const text of config.warnings) yield { level: "warn", subject: "settings", text };
  const keyless = keylessAgents(config);
  for (const name of keyless) {
    yield {
      level: "fail",
      subject: `model of ${name}`,
      text: "it has no key",
      fix: "Set llm_config.api_key, or ANTHROPIC_API_KEY in .env.",
    };
  }
  for (const tenant of config.tenants.values()) yield* checkChannelIds(tenant);
  for (const tenant of [...config.tenants.values(), ...config.templates.values()])
    for (const text of config.plugins.flatMap(({ validate }) => validate?.(configured(config, tenant)) ?? []))
      yield { level: "fail", subject: "settings", text };
  if (config.templates.size && !config.server.secret_key) {
    const text = "without a secret key, tenants cannot connect a bot of their own";
    yield { level: "warn", subject: "settings", text, fix: "Set server.secret_key to a long random text." };
  }
  yield* checkProxies(offline);
  if (offline) return;
  if (config.server.oidc)
    yield await (await import("../../console/oidc.ts")).checkProvider(config.server.oidc);

  const skipped = await reasonToSkipStore(config);
  if (skipped) yield { level: "skip", subject: "database and queue", text: skipped };
  const storage = skipped ? undefined : await openStorage(config, log);
  try {
    const db = storage && (yield* checkStorage(storage));
    const checkModels = modelCheck(db);
    const checkServices = serviceCheck(db);

    for (const tenant of config.tenants.values()) {
      for (const { name, agent } of everyAgent(tenant)) {
        if (!keyless.includes(`${tenant.name}/${name}`)) yield* checkModels(tenant, name, agent);
        yield* checkServices(tenant, name, agent);
      }
      yield* checkPlugins(configured(config, tenant), db && storage);
      for (const [name, channel] of tenant.channels)
        if (!sharedApp(channel)) yield* checkChannel(tenant, name, channel, db);
    }
    const lobby = lobbyConfig(config);
    for (const [name, channel] of lobby.channels) yield* checkChannel(lobby, name, channel, db);
    for (const template of config.templates.values()) {
      // The calls are metered under a name that no tenant can have.
      const tenant = { ...template, name: `templates.${template.name}` };
      for (const agents of [template.agents, ...template.models.values()]) {
        for (const { name, agent } of everyAgent({ ...tenant, agents }))
          if (!keyless.includes(`${template.name}/${name}`)) yield* checkModels(tenant, name, agent);
      }
    }
  } finally {
    await storage?.close();
  }
}

function configured(config: Config, tenant: TenantConfig): Configured {
  return { ...tenant, deployment: config, plugins: config.plugins };
}

/** Nothing is set up or started for the check, so the handle only serves what a plug-in asks of it. */
async function* checkPlugins(tenant: Configured, storage: Storage | undefined): AsyncGenerator<Finding> {
  const open = new Map<string, Channel>();
  for (const [name, config] of tenant.channels) {
    // A channel that cannot be opened fails its own check.
    const channel = await openForCheck(tenant, name, config, storage?.db).catch(() => undefined);
    if (channel) open.set(name, channel);
  }
  const services = storage && createServices(storage, log);
  const live: Tenant | undefined =
    services &&
    tenantHandle({
      ...{ ...tenant, open, services, log, db: services.db, now: services.now, sight: FULL_SIGHT },
      afterCommit: (action) => action(),
      latest: () => live as Tenant,
      withDraft: () => Promise.reject(new Error("doctor tries no draft settings.")),
    });
  for (const { name, check } of tenant.plugins) {
    const subject = `plug-in ${name} of ${tenant.name}`;
    try {
      for (const finding of (await check?.({ ...tenant, open }, live)) ?? []) yield { subject, ...finding };
    } catch (error) {
      yield { level: "fail", subject, text: messageOf(error) };
    }
  }
}
