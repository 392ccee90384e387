import { existsSync } from "node:fs";
import { unescape as unescapeQuery } from "node:querystring";
import { parse as parseDotenv } from "dotenv";
import { type LlmConfig, loadAgent } from "./agent.ts";
import { accountOf, channelProblems, channelWarnings } from "./channels.ts";
import { SetupError } from "./error.ts";
import { type Environment, isRecord } from "./interpolate.ts";
import { type Config, configSchema, findAgent, type TenantConfig } from "./schema.ts";
import { type KeyPath, parseSource, readSource, readTextFile, type Source } from "./source.ts";

/** The process's variables over those of `.env`. Read anew on each reload. */
export function readEnvironment(file: string = ".env"): Environment {
  return { ...(existsSync(file) ? parseDotenv(readTextFile(file)) : {}), ...process.env };
}

export function loadConfig(file: string, env: Environment): Config {
  return configFrom(readSource(file, env), env);
}

export function configFrom(source: Source, env: Environment): Config {
  const { variables: _, ...parsed } = parseSource(configSchema(source.dir), source, source.value ?? {});
  const config: Config = { ...parsed, tenants: new Map(), warnings: [] };
  for (const [name, tenant] of Object.entries(parsed.tenants)) {
    const agents = Object.entries(tenant.agents).map(
      ([id, agent]) => [id, loadAgent(id, agent, source, ["tenants", name, "agents", id], env)] as const,
    );
    const channels = new Map(Object.entries(tenant.channels));
    config.tenants.set(name, { ...tenant, name, agents: new Map(agents), channels });
  }
  config.storage.database_url ??= env.DATABASE_URL || undefined;
  config.storage.redis_url ??= env.REDIS_URL || undefined;
  config.server.admin_token ??= env.TALARIA_ADMIN_TOKEN || undefined;
  crossCheck(config, source);
  return config;
}

function crossCheck(config: Config, source: Source): void {
  const problems: string[] = [];
  const report = (path: KeyPath, problem: string): void => void problems.push(source.describe(path, problem));
  const users = new Map<string, string>();
  const exclusive = (thing: string, shown: string, path: KeyPath): void => {
    const first = users.get(thing);
    if (first) report(path, `${shown} is already used by ${first}`);
    else users.set(thing, path.join("."));
  };

  if (!config.storage.database_url !== !config.storage.redis_url) {
    report(["storage"], "set both database_url (DATABASE_URL) and redis_url (REDIS_URL), or neither");
  }
  const { database_url = "postgres://", redis_url = "redis://" } = config.storage;
  if (!/^postgres(ql)?:\/\//.test(database_url))
    report(["storage"], "database_url (DATABASE_URL) must start with postgres://");
  if (!/^rediss?:\/\//.test(redis_url))
    report(["storage"], "redis_url (REDIS_URL) must start with redis:// or rediss://");
  for (const tenant of config.tenants.values()) {
    const at = ["tenants", tenant.name];
    if (tenant.agents.size === 0) report([...at, "agents"], "needs at least one agent");
    for (const [index, { key }] of tenant.api_keys.entries()) {
      exclusive(`key ${key}`, "this key", [...at, "api_keys", index]);
    }
    for (const agent of tenant.agents.values()) config.warnings.push(...agent.warnings);
    const all = Object.fromEntries(tenant.channels);
    for (const [name, channel] of tenant.channels) {
      const path = [...at, "channels", name];
      const account = accountOf(channel);
      if (account) exclusive(account, account, path);
      if (name === "api") report(path, "the name api is reserved");
      for (const [keys, problem] of [...agentProblems(tenant, name), ...channelProblems(channel, all)]) {
        report([...path, ...keys], problem);
      }
      config.warnings.push(...channelWarnings(channel).map((warning) => source.describe(path, warning)));
    }
  }
  if (problems.length) throw new SetupError(problems.join("\n"));
}

function agentProblems(tenant: TenantConfig, channelName: string): [string[], string][] {
  const channel = tenant.channels.get(channelName);
  const chats = channel && "chats" in channel ? Object.entries(channel.chats) : [];
  const uses: [string[], string | undefined][] = [
    [["agent"], channel?.agent],
    ...chats.map(([id, chat]): [string[], string | undefined] => [["chats", id, "agent"], chat.agent]),
  ];
  const problem = `must name one of this tenant's agents: ${[...tenant.agents.keys()].join(", ")}`;
  return uses
    .filter(([path, agent]) => (agent !== undefined || path.length === 1) && !findAgent(tenant, agent))
    .map(([path]) => [path, problem]);
}

/** As `tenant/agent`. A self-hosted OpenAI-compatible server may need no key. */
export function keylessAgents({ tenants }: Config): string[] {
  const keyless = ({ api_key, api_type, base_url }: LlmConfig): boolean =>
    !api_key && (api_type === "anthropic_chat_completion" || !base_url || api_key === "");
  return [...tenants.values()].flatMap(({ name, agents }) =>
    [...agents.values()].filter((agent) => keyless(agent.llm_config)).map(({ id }) => `${name}/${id}`),
  );
}

/** Any value under these may be a credential, whatever it is called. */
const OPAQUE = /^(env|headers)$/;
const SECRET_NAME = /(key|secret|token|password|authorization|cookie|auth)$/i;

/** Every credential in the settings, for the log to hide. */
export function secretsOf(value: unknown, key: string = "", opaque: boolean = false): string[] {
  if (typeof value === "string") {
    // A header's value may have a scheme in front of the credential.
    const named = opaque || SECRET_NAME.test(key) ? [value, value.replace(/^\w+ /, "")] : [];
    return [...named, ...secretsInUrl(value)];
  }
  if (key === "args" && Array.isArray(value)) {
    const words = value.flatMap((arg) => String(arg).split(/(?<=^-[\w-]+)=/));
    return words.flatMap((word, index) => secretsOf(word, words[index - 1]?.match(/^-.*/)?.[0]));
  }
  if (value instanceof Map || Array.isArray(value))
    return [...value.values()].flatMap((item) => secretsOf(item));
  if (!isRecord(value)) return [];
  return Object.entries(value).flatMap(([name, item]) => secretsOf(item, name, OPAQUE.test(key)));
}

function secretsInUrl(text: string): string[] {
  if (!/^[\w+]+:\/\/\S+$/.test(text) || !URL.canParse(text)) return [];
  const { password, search } = new URL(text);
  const encoded = [password, ...search.split("&").map((pair) => pair.slice(pair.indexOf("=") + 1))];
  return encoded.flatMap((part) => (part ? [part, unescapeQuery(part)] : []));
}
