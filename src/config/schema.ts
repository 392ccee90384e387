import { resolve } from "node:path";
import { z } from "zod";
import type { Plugin } from "../sdk/plugin.ts";
import type { AgentConfig } from "./agent.ts";
import { type ChannelConfig, channelSchema } from "./channels.ts";
import { baseUrl, integer, name, nonNegative, trimmedString } from "./fields.ts";

const timezone = trimmedString.refine((timeZone) => {
  try {
    // PostgreSQL would read an offset such as +08:00 with the opposite sign.
    return /^[a-z]/i.test(new Intl.DateTimeFormat("en", { timeZone }).resolvedOptions().timeZone);
  } catch {
    return false;
  }
}, "must be a zone name such as Asia/Shanghai");

const price = z.strictObject({
  input: nonNegative,
  output: nonNegative,
  cache_read: nonNegative.optional(),
  cache_write: nonNegative.optional(),
  currency: trimmedString.default("USD"),
});

export const pluginList = z.array(trimmedString).default([]);

export function tenantSchema(dir: string, plugins: readonly Plugin[]) {
  const withSettings = plugins.flatMap(({ name, settings }) =>
    settings ? [[name, z.unknown().optional()]] : [],
  );
  return z.strictObject({
    locale: z.enum(["en", "zh"]).default("en"),
    timezone: timezone.default("UTC"),
    api_keys: z
      .array(
        z.strictObject({
          name: trimmedString,
          key: trimmedString,
          role: z.enum(["admin", "viewer", "chat"]).default("chat"),
        }),
      )
      .default([]),
    limits: z
      .strictObject({
        concurrent_turns: integer(1).default(50),
        daily_tokens: integer(0).optional(),
        requests_per_minute: integer(1).default(60_000),
        backlog: integer(1).default(100_000),
        sender_backlog: integer(1).default(100),
        workspace_bytes: integer(1).default(100 * 1024 * 1024),
      })
      .prefault({}),
    retention_days: integer(1, 36_500).optional(),
    audit_days: integer(1, 36_500).default(365),
    plugins: z.strictObject(Object.fromEntries(withSettings)).prefault({}),
    agents: z.record(name, z.unknown()),
    channels: z
      .record(
        name,
        channelSchema(
          plugins.flatMap(({ channels }) => channels ?? []),
          dir,
        ),
      )
      .default({}),
  });
}

export function configSchema(dir: string) {
  return z.strictObject({
    variables: z.unknown().optional(),
    server: z
      .strictObject({
        host: trimmedString.default("127.0.0.1"),
        port: integer(0, 65535).default(8080),
        admin_token: trimmedString.optional(),
        public_url: baseUrl
          .refine((url) => /^https?:\/\/[^/?#@]+[\w./~-]*$/i.test(url), "must be a host and a plain path")
          .optional(),
      })
      .prefault({}),
    storage: z
      .strictObject({
        data_dir: trimmedString.default("./data").transform((path): string | undefined => resolve(dir, path)),
        database_url: trimmedString.optional(),
        redis_url: trimmedString.optional(),
        query_seconds: integer(0, 86_400).optional(),
      })
      .prefault({}),
    worker: z
      .strictObject({
        concurrency: integer(1).default(100),
        lease_seconds: nonNegative.pipe(z.number().min(1)).default(15),
        drain_seconds: nonNegative.default(25),
      })
      .prefault({}),
    network: z.strictObject({ allow_private: z.array(trimmedString).default([]) }).prefault({}),
    prices: z.record(z.string(), price).default({}),
    plugins: pluginList,
    tenants: z.record(name, z.unknown()),
  });
}

export type Price = z.infer<typeof price>;

export interface TenantConfig
  extends Omit<z.infer<ReturnType<typeof tenantSchema>>, "agents" | "channels" | "plugins"> {
  name: string;
  agents: Map<string, AgentConfig>;
  channels: Map<string, ChannelConfig>;
  /** By the plug-in's name, as its schema parsed them. */
  pluginSettings: Record<string, unknown>;
  /** Digests of its API keys and platform accounts, which no other tenant may have. */
  claims: string[];
}

/** What is set for all tenants. With neither URLs nor `storage.data_dir`, state is held in memory. */
export interface Deployment
  extends Omit<z.infer<ReturnType<typeof configSchema>>, "tenants" | "variables" | "plugins"> {
  /** Set by the local commands: agents work in this directory and not in the database. */
  workDir?: string;
}

/** A tenant whose new settings cannot be used, and why. */
export interface Rejection {
  tenant: string;
  message: string;
}

export interface Config extends Deployment {
  plugins: readonly Plugin[];
  tenants: Map<string, TenantConfig>;
  rejected: Rejection[];
  warnings: string[];
}

/** The path that a proxy serves Talaria under, such as `/talaria`, or nothing. */
export function subPath({ server }: Deployment): string {
  return server.public_url ? new URL(server.public_url).pathname.replace(/\/$/, "") : "";
}

/** The named agent, or else `main` or the only one. */
export function findAgent(tenant: TenantConfig, agentName?: string): AgentConfig | undefined {
  if (agentName !== undefined) return tenant.agents.get(agentName);
  return tenant.agents.get("main") ?? (tenant.agents.size === 1 ? [...tenant.agents.values()][0] : undefined);
}

/** A tenant's agents and all their sub-agents, which are named like `main/reader`. */
export function everyAgent({ agents }: TenantConfig): { name: string; agent: AgentConfig }[] {
  const family = (name: string, agent: AgentConfig): { name: string; agent: AgentConfig }[] => [
    { name, agent },
    ...agent.sub_agents.flatMap((sub) => family(`${name}/${sub.name}`, sub.agent)),
  ];
  return [...agents.values()].flatMap((agent) => family(agent.id, agent));
}
