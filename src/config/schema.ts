import { resolve } from "node:path";
import { z } from "zod";
import type { Plugin } from "../kernel/types.ts";
import type { AgentKey } from "../sdk/agent.ts";
import type { AgentConfig } from "./agent.ts";
import { type ChannelConfig, channelSchema, destinationSchema } from "./channels.ts";
import { baseUrl, flag, httpUrl, integer, name, nonNegative, trimmedString } from "./fields.ts";
import { llmSchema } from "./llm.ts";
import type { SharedChannel } from "./shared.ts";

export const locale = z.enum(["en", "zh"]);
export const keyRole = z.enum(["admin", "editor", "viewer", "chat"]);

export const timezone = trimmedString.refine((timeZone) => {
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

const claimed = { claim: trimmedString, value: trimmedString };
const grant = z.discriminatedUnion("role", [
  z.strictObject({ ...claimed, role: z.literal("operator") }),
  z.strictObject({
    ...claimed,
    role: z.enum(["admin", "editor", "viewer"]),
    tenant: trimmedString.refine(
      (tenant) => tenant === "*" || name.safeParse(tenant).success,
      'must be a tenant\'s name, or "*" for every tenant',
    ),
  }),
]);

const oidc = z.strictObject({
  issuer: httpUrl,
  client_id: trimmedString,
  client_secret: trimmedString.optional(),
  scopes: z.array(trimmedString).default(["profile", "email"]),
  grants: z.array(grant),
});

export const pluginList = z
  .array(z.union([trimmedString, z.strictObject({ module: trimmedString, replaces: name.optional() })]))
  .default([]);

export function tenantSchema(dir: string, plugins: readonly Plugin[]) {
  const withSettings = plugins.flatMap(({ name, settings }) =>
    settings ? [[name, z.unknown().optional()]] : [],
  );
  return z.strictObject({
    locale: locale.default("en"),
    timezone: timezone.default("UTC"),
    self_service: flag.default(false),
    tool_hosts: z
      .array(
        trimmedString.pipe(
          z
            .string()
            .regex(
              /^(\*|(\*\.)?[a-z\d][a-z\d.-]*|\[[\da-f:]+\])(:\d+)?$/i,
              "must be a host, such as api.example.com or *.example.com",
            ),
        ),
      )
      .default([]),
    api_keys: z
      .array(
        z.strictObject({
          name: trimmedString,
          key: trimmedString,
          role: keyRole.default("chat"),
          internal: flag.optional(),
        }),
      )
      .default([]),
    limits: z
      .strictObject({
        concurrent_turns: integer(1).default(50),
        daily_tokens: integer(0).optional(),
        person_daily_tokens: integer(0).optional(),
        monthly_cost: nonNegative.optional(),
        requests_per_minute: integer(1).default(60_000),
        backlog: integer(1).default(100_000),
        sender_backlog: integer(1).default(100),
        workspace_bytes: integer(1).default(100 * 1024 * 1024),
      })
      .prefault({}),
    alerts: destinationSchema.optional(),
    retention_days: integer(1, 36_500).optional(),
    audit_days: integer(1, 36_500).default(365),
    plugins: z.strictObject(Object.fromEntries(withSettings)).prefault({}),
    models: z.record(trimmedString, llmSchema).default({}),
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
        proxy_hops: integer(0, 10).default(0),
        cors_origins: z.array(baseUrl.transform((url) => new URL(url).origin)).default([]),
        watch_files: flag.default(true),
        secret_key: trimmedString.optional(),
        old_secret_keys: z.array(trimmedString).default([]),
        oidc: oidc.optional(),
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
    defaults: z.record(z.string(), z.unknown()).default({}),
    shared_channels: z.record(name, z.unknown()).optional(),
    templates: z.record(name, z.unknown()).optional(),
    tenants: z.record(name, z.unknown()).optional(),
  });
}

export type Price = z.infer<typeof price>;

export type OidcConfig = z.infer<typeof oidc>;

/** Only the digest is known of a key that is kept in the database. */
export interface ApiKey {
  name: string;
  role: z.infer<typeof keyRole>;
  /** Its callers count as the organisation. */
  internal?: boolean;
  digest: string;
  key?: string;
}

export interface TenantConfig
  extends Omit<
    z.infer<ReturnType<typeof tenantSchema>>,
    "api_keys" | "models" | "agents" | "channels" | "plugins"
  > {
  name: string;
  /** The template that it was made from, unless it is in the file. */
  template?: string;
  /** The operator's `timezone`, where the tenant's own settings are laid over it. */
  operatorTimezone?: string;
  /** It changes with any setting but a credential, and is the same on every process and after a restart. */
  settingsVersion: string;
  api_keys: ApiKey[];
  agents: Map<string, AgentConfig>;
  /** The keys that plug-ins add to its agents. */
  agentKeys: readonly AgentKey[];
  channels: Map<string, ChannelConfig>;
  /** Each plug-in's settings are under its name, as its schema parsed them. */
  pluginSettings: Record<string, unknown>;
  /** For each of the models that the operator offers, the agents as they are with that model. */
  models: Map<string, Map<string, AgentConfig>>;
  /** The channels that the tenant's own admin set up. They may reach only public addresses. */
  ownChannels: string[];
  /** Its own settings cannot be applied. It runs nothing, and is only there for its admin to mend them. */
  halted?: true;
}

/** What is set for all tenants. With neither URLs nor `storage.data_dir`, state is held in memory. */
export interface Deployment
  extends Omit<
    z.infer<ReturnType<typeof configSchema>>,
    "tenants" | "defaults" | "templates" | "variables" | "plugins" | "shared_channels"
  > {
  shared: Map<string, SharedChannel>;
  /** One agent runs for one user, and not as a server. */
  local?: boolean;
  /** The local commands set this, so that agents work in this directory and not in the database. */
  workDir?: string;
}

/** A tenant whose new settings cannot be used, and why. A template is named like `templates.department`. */
export interface Rejection {
  tenant: string;
  message: string;
}

export interface Config extends Deployment {
  plugins: readonly Plugin[];
  tenants: Map<string, TenantConfig>;
  templates: Map<string, TenantConfig>;
  rejected: Rejection[];
  warnings: string[];
}

/** Returns the path that a proxy serves Talaria under, such as `/talaria`, or nothing. */
export function subPath({ server }: Deployment): string {
  return server.public_url ? new URL(server.public_url).pathname.replace(/\/$/, "") : "";
}

/** Returns the named agent, or else `main` or the only one. */
export function findAgent<Agent>(
  tenant: { agents: ReadonlyMap<string, Agent> },
  agentName?: string,
): Agent | undefined {
  if (agentName !== undefined) return tenant.agents.get(agentName);
  return tenant.agents.get("main") ?? (tenant.agents.size === 1 ? [...tenant.agents.values()][0] : undefined);
}

/** Returns a tenant's agents and all their sub-agents, which are named like `main/reader`. */
export function everyAgent({ agents }: TenantConfig): { name: string; agent: AgentConfig }[] {
  const family = (name: string, agent: AgentConfig): { name: string; agent: AgentConfig }[] => [
    { name, agent },
    ...agent.sub_agents.flatMap((sub) => family(`${name}/${sub.name}`, sub.agent)),
  ];
  return [...agents.values()].flatMap((agent) => family(agent.id, agent));
}
