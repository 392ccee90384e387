// With no file: one tenant, `default`, described by environment variables.

import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import type { Plugin } from "../sdk/plugin.ts";
import type { Environment } from "./interpolate.ts";
import { configFrom, expectNoneRejected } from "./load.ts";
import type { Config } from "./schema.ts";
import { type KeyPath, readTextFile } from "./source.ts";

const VARIABLES: Record<string, string> = {
  "server.port": "PORT",
  "feishu.app_id": "FEISHU_APP_ID",
  "feishu.app_secret": "FEISHU_APP_SECRET",
  "feishu.domain": "FEISHU_DOMAIN",
  "zulip.site": "ZULIP_SITE",
  "zulip.email": "ZULIP_EMAIL",
  "zulip.api_key": "ZULIP_API_KEY",
  "llm_config.base_url": "ANTHROPIC_BASE_URL or OPENAI_BASE_URL",
};

/** The secret kept in `file`, made on first use. */
export function keptSecret(file: string): string {
  if (!existsSync(file)) {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, `tal_${randomBytes(24).toString("base64url")}\n`, { mode: 0o600 });
  }
  return readTextFile(file).trim();
}

export function configFromEnvironment(
  given: Environment,
  apiKey: string,
  plugins: readonly Plugin[],
): Config {
  const env: Environment = Object.fromEntries(Object.entries(given).filter(([, value]) => value?.trim()));
  const warnings: string[] = [];
  const allowed = (variable: string): string[] => {
    if (!env[variable]) warnings.push(`${variable} is not set, so everyone who can reach the bot may use it`);
    return (env[variable] ?? "*").split(/[\s,，]+/).filter(Boolean);
  };

  const channels: Record<string, unknown> = {
    webhook: { type: "webhook", auth: { scheme: "bearer", secret: apiKey } },
  };
  if (env.FEISHU_APP_ID || env.FEISHU_APP_SECRET) {
    channels.feishu = {
      type: "feishu",
      mode: env.FEISHU_VERIFICATION_TOKEN ? "webhook" : "websocket",
      domain: env.FEISHU_DOMAIN,
      app_id: env.FEISHU_APP_ID,
      app_secret: env.FEISHU_APP_SECRET,
      verification_token: env.FEISHU_VERIFICATION_TOKEN,
      encrypt_key: env.FEISHU_ENCRYPT_KEY,
      allow: allowed("FEISHU_ALLOWED_USERS"),
    };
  }
  if (env.ZULIP_SITE || env.ZULIP_EMAIL || env.ZULIP_API_KEY) {
    channels.zulip = {
      type: "zulip",
      site: env.ZULIP_SITE,
      email: env.ZULIP_EMAIL,
      api_key: env.ZULIP_API_KEY,
      allow: allowed("ZULIP_ALLOWED_USERS"),
    };
  }
  const tenant = {
    api_keys: [{ name: "default", key: apiKey, role: "admin" }],
    agents: { main: { llm_config: { model: env.MODEL, ...provider(env) } } },
    channels,
  };
  const value = { server: { host: env.TALARIA_HOST, port: env.PORT }, tenants: { default: tenant } };
  const describe = (path: KeyPath, problem: string): string =>
    `${VARIABLES[path.slice(-2).join(".")] ?? path.at(-1)?.toString()} ${problem}`;
  const config = expectNoneRejected(configFrom({ dir: process.cwd(), value, describe }, env, plugins));
  config.warnings.push(...warnings);
  return config;
}

function provider(env: Environment): Record<string, string | undefined> {
  return env.OPENAI_API_KEY && !env.ANTHROPIC_API_KEY
    ? { api_type: "openai_chat_completion", api_key: env.OPENAI_API_KEY, base_url: env.OPENAI_BASE_URL }
    : { api_key: env.ANTHROPIC_API_KEY, base_url: env.ANTHROPIC_BASE_URL };
}
