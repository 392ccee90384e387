import { existsSync } from "node:fs";
import { unescape as unescapeQuery } from "node:querystring";
import { parse as parseDotenv } from "dotenv";
import type { Plugin } from "../sdk/plugin.ts";
import { sha256 } from "../text/secrets.ts";
import { type LlmConfig, loadAgent } from "./agent.ts";
import { accountOf, channelProblems, channelWarnings } from "./channels.ts";
import { SetupError } from "./error.ts";
import { type Environment, isRecord } from "./interpolate.ts";
import type { Rejection } from "./schema.ts";
import { type Config, configSchema, findAgent, type TenantConfig, tenantSchema } from "./schema.ts";
import { type KeyPath, parseSource, readTextFile, type Source } from "./source.ts";

/** The process's variables over those of `.env`. Read anew on each reload. */
export function readEnvironment(file: string = ".env"): Environment {
  return { ...(existsSync(file) ? parseDotenv(readTextFile(file)) : {}), ...process.env };
}

/** Parses each tenant by itself. One with a problem is left out, and listed under `rejected`. */
export function configFrom(source: Source, env: Environment, plugins: readonly Plugin[]): Config {
  const {
    variables: _,
    tenants,
    ...parsed
  } = parseSource(configSchema(source.dir), source, source.value ?? {});
  const config: Config = { ...parsed, plugins, tenants: new Map(), rejected: [], warnings: [] };
  config.storage.database_url ??= env.DATABASE_URL || undefined;
  config.storage.redis_url ??= env.REDIS_URL || undefined;
  config.server.admin_token ??= env.TALARIA_ADMIN_TOKEN || undefined;
  checkStorage(config, source);
  const schema = tenantSchema(source.dir, plugins);
  const users = new Map<string, string>();
  for (const [name, value] of Object.entries(tenants)) {
    try {
      const unfilled = source.unfilled?.get(name);
      if (unfilled) throw new SetupError(unfilled);
      const at = ["tenants", name];
      const { agents, channels, plugins: written, ...rest } = parseSource(schema, source, value, at);
      const settings = plugins.flatMap(({ name, settings }) =>
        settings
          ? [[name, parseSource(settings, source, written[name] ?? {}, [...at, "plugins", name])]]
          : [],
      );
      const tenant: TenantConfig = {
        ...rest,
        name,
        agents: new Map(
          Object.entries(agents).map(([id, agent]) => [
            id,
            loadAgent(id, agent, source, [...at, "agents", id], env),
          ]),
        ),
        channels: new Map(Object.entries(channels)),
        pluginSettings: Object.fromEntries(settings),
        claims: [],
      };
      config.warnings.push(...crossCheck(tenant, source, users));
      config.tenants.set(name, tenant);
    } catch (error) {
      if (!(error instanceof SetupError)) throw error;
      config.rejected.push({ tenant: name, message: error.message });
    }
  }
  return config;
}

/** At start-up, a problem in any tenant stops the server. */
export function expectNoneRejected<T extends { rejected: Rejection[] }>(result: T): T {
  if (result.rejected.length) throw new SetupError(result.rejected.map(({ message }) => message).join("\n"));
  return result;
}

function checkStorage({ storage }: Config, source: Source): void {
  const { database_url = "postgres://", redis_url = "redis://" } = storage;
  const problems = [
    !storage.database_url !== !storage.redis_url &&
      "set both database_url (DATABASE_URL) and redis_url (REDIS_URL), or neither",
    !/^postgres(ql)?:\/\//.test(database_url) && "database_url (DATABASE_URL) must start with postgres://",
    !/^rediss?:\/\//.test(redis_url) && "redis_url (REDIS_URL) must start with redis:// or rediss://",
  ].flatMap((problem) => (problem ? source.describe(["storage"], problem) : []));
  if (problems.length) throw new SetupError(problems.join("\n"));
}

/** Checks what spans keys, fills the tenant's `claims` and returns its warnings. `users` says who has each claim so far. */
function crossCheck(tenant: TenantConfig, source: Source, users: Map<string, string>): string[] {
  const problems: string[] = [];
  const report = (path: KeyPath, problem: string): void => void problems.push(source.describe(path, problem));
  const exclusive = (thing: string, shown: string, path: KeyPath): void => {
    const first = users.get(thing);
    if (first) report(path, `${shown} is already used by ${first}`);
    else users.set(thing, path.join("."));
    tenant.claims.push(sha256(thing));
  };
  const at = ["tenants", tenant.name];
  const warnings = [...tenant.agents.values()].flatMap((agent) => agent.warnings);
  if (tenant.agents.size === 0) report([...at, "agents"], "needs at least one agent");
  for (const [index, { key }] of tenant.api_keys.entries())
    exclusive(`key ${key}`, "this key", [...at, "api_keys", index]);
  const all = Object.fromEntries(tenant.channels);
  for (const [name, channel] of tenant.channels) {
    const path = [...at, "channels", name];
    const account = accountOf(channel);
    if (account) exclusive(account, account, path);
    if (name === "api") report(path, "the name api is reserved");
    for (const [keys, problem] of [...agentProblems(tenant, name), ...channelProblems(channel, all)])
      report([...path, ...keys], problem);
    warnings.push(...channelWarnings(channel).map((warning) => source.describe(path, warning)));
  }
  if (problems.length) throw new SetupError(problems.join("\n"));
  return warnings;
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
