import { resolve } from "node:path";
import { z } from "zod";
import { BUILT_IN_CHANNELS } from "../channels/registry.ts";
import type { AgentConfig } from "./agent.ts";
import { type ChannelConfig, channelSchema } from "./channels.ts";
import { amount, name, whole, word } from "./fields.ts";

const timezone = word.refine((timeZone) => {
  try {
    // PostgreSQL would read an offset such as +08:00 with the opposite sign.
    return /^[a-z]/i.test(new Intl.DateTimeFormat("en", { timeZone }).resolvedOptions().timeZone);
  } catch {
    return false;
  }
}, "must be a zone name such as Asia/Shanghai");

const price = z.strictObject({
  input: amount,
  output: amount,
  cache_read: amount.optional(),
  cache_write: amount.optional(),
  currency: word.default("USD"),
});

function tenantSchema(dir: string) {
  return z.strictObject({
    locale: z.enum(["en", "zh"]).default("en"),
    timezone: timezone.default("UTC"),
    api_keys: z
      .array(z.strictObject({ name: word, key: word, role: z.enum(["admin", "chat"]).default("chat") }))
      .default([]),
    limits: z
      .strictObject({
        concurrent_turns: whole(1).default(50),
        daily_tokens: whole(0).optional(),
        requests_per_minute: whole(1).default(60_000),
        backlog: whole(1).default(100_000),
        workspace_bytes: whole(1).default(100 * 1024 * 1024),
      })
      .prefault({}),
    retention_days: whole(1, 36_500).optional(),
    agents: z.record(name, z.unknown()),
    channels: z.record(name, channelSchema(BUILT_IN_CHANNELS, dir)).default({}),
  });
}

export function configSchema(dir: string) {
  return z.strictObject({
    variables: z.unknown().optional(),
    server: z
      .strictObject({
        host: word.default("127.0.0.1"),
        port: whole(0, 65535).default(8080),
        admin_token: word.optional(),
      })
      .prefault({}),
    storage: z
      .strictObject({
        data_dir: word.default("./data").transform((path): string | undefined => resolve(dir, path)),
        database_url: word.optional(),
        redis_url: word.optional(),
        query_seconds: whole(0, 86_400).optional(),
      })
      .prefault({}),
    worker: z
      .strictObject({
        concurrency: whole(1).default(100),
        lease_seconds: amount.pipe(z.number().min(1)).default(15),
        drain_seconds: amount.default(25),
      })
      .prefault({}),
    network: z.strictObject({ allow_private: z.array(word).default([]) }).prefault({}),
    prices: z.record(z.string(), price).default({}),
    tenants: z.record(name, tenantSchema(dir)),
  });
}

type Parsed = z.infer<ReturnType<typeof configSchema>>;

export type Price = z.infer<typeof price>;

export type TenantConfig = Omit<Parsed["tenants"][string], "agents" | "channels"> & {
  name: string;
  agents: Map<string, AgentConfig>;
  channels: Map<string, ChannelConfig>;
};

/** With neither URLs nor `storage.data_dir`, state is held in memory. */
export type Config = Omit<Parsed, "tenants" | "variables"> & {
  tenants: Map<string, TenantConfig>;
  warnings: string[];
  /** Set by the local commands: agents work in this directory and not in the database. */
  workDir?: string;
};

/** The named agent, or else `main` or the only one. */
export function findAgent(tenant: TenantConfig, agentName?: string): AgentConfig | undefined {
  if (agentName !== undefined) return tenant.agents.get(agentName);
  return tenant.agents.get("main") ?? (tenant.agents.size === 1 ? [...tenant.agents.values()][0] : undefined);
}
