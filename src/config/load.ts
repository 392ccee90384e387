import { existsSync } from "node:fs";
import { parse as parseDotenv } from "dotenv";
import type { Plugin } from "../kernel/types.ts";
import { isRecord } from "../text/json.ts";
import type { LlmConfig } from "./agent.ts";
import { channelWarnings } from "./channels.ts";
import { SetupError } from "./error.ts";
import { noteRead } from "./files-read.ts";
import type { Environment } from "./interpolate.ts";
import { inCloud } from "./llm.ts";
import { type Config, configSchema, type Rejection, type TenantConfig } from "./schema.ts";
import { loadShared, tenantsNamed } from "./shared.ts";
import { type KeyPath, parseSource, readTextFile, type Source } from "./source.ts";
import { claimsOf, tenantLoader } from "./tenant.ts";

export const DEFAULT_FILE = "talaria.yaml";

/** Returns the process's variables over those of `.env`, which each reload reads anew. */
export function readEnvironment(file: string = ".env"): Environment {
  noteRead(file);
  return { ...(existsSync(file) ? parseDotenv(readTextFile(file)) : {}), ...process.env };
}

/** Whether a file describes a deployment, and not a single agent. */
export function isDeployment({ value }: Source): boolean {
  return isRecord(value) && ("tenants" in value || "templates" in value);
}

/** Parses each tenant and template by itself. One with a problem is left out, and listed under `rejected`. */
export function configFrom(source: Source, env: Environment, plugins: readonly Plugin[]): Config {
  const {
    variables: _,
    defaults,
    shared_channels = {},
    templates = {},
    tenants = {},
    ...parsed
  } = parseSource(configSchema(source.dir), source, source.value ?? {});
  if (!isDeployment(source))
    throw new SetupError(source.describe(["tenants"], "is required") + (source.hint ?? ""));
  const config: Config = {
    ...parsed,
    plugins,
    shared: loadShared(source, shared_channels, plugins, defaults),
    tenants: new Map(),
    templates: new Map(),
    rejected: [],
    warnings: plugins.flatMap(({ warnings }) => warnings ?? []),
  };
  config.storage.database_url ??= env.DATABASE_URL || undefined;
  config.storage.redis_url ??= env.REDIS_URL || undefined;
  config.server.admin_token ??= env.TALARIA_ADMIN_TOKEN || undefined;
  config.server.secret_key ??= env.TALARIA_SECRET_KEY?.trim() || undefined;
  checkStorage(config, source);
  const load = tenantLoader(source, env, plugins, defaults, config);
  const owners = checkShared(config, source, tenants, Object.keys(templates).length > 0);
  for (const [section, entries] of [
    ["tenants", tenants],
    ["templates", templates],
  ] as const) {
    for (const [name, value] of Object.entries(entries)) {
      try {
        const { tenant, warnings } = load(section, name, value);
        expectUnclaimed(tenant, section, source, section === "tenants" ? owners : new Map());
        config[section].set(name, tenant);
        config.warnings.push(...warnings);
      } catch (error) {
        if (!(error instanceof SetupError)) throw error;
        const tenant = section === "tenants" ? name : `templates.${name}`;
        config.rejected.push({ tenant, message: error.message });
      }
    }
  }
  config.warnings = [...new Set(config.warnings)];
  return config;
}

/** Returns where each shared app's account is claimed. A route may name a tenant that is yet to be made from a template. */
function checkShared(
  { shared, warnings }: Config,
  source: Source,
  tenants: Record<string, unknown>,
  hasTemplates: boolean,
): Map<string, string> {
  const owners = new Map<string, string>();
  const problems: string[] = [];
  for (const [name, settings] of shared) {
    const { channel, routes, default: usual } = settings;
    const describe = (path: KeyPath, text: string): string =>
      source.describe(["shared_channels", name, ...path], text);
    for (const { digest, shown } of claimsOf({ api_keys: [], channels: new Map([[name, channel]]) })) {
      if (owners.has(digest))
        problems.push(describe([], `${shown} is already used by ${owners.get(digest)}`));
      owners.set(digest, `shared_channels.${name}`);
    }
    warnings.push(...channelWarnings(channel).map((warning) => describe([], warning)));
    for (const [tenant, path] of tenantsNamed(settings)) {
      if (Object.hasOwn(tenants, tenant)) continue;
      if (hasTemplates)
        warnings.push(describe(path, `${tenant} is not in this file, so it must be made from a template`));
      else problems.push(describe(path, `there is no tenant named ${tenant}`));
    }
    const isOpen = routes.some((route) => route.tenant === usual && (route.people ?? route.departments));
    if (usual && !isOpen)
      warnings.push(
        describe(["default"], `${usual} answers no DM until a route gives it people or departments`),
      );
  }
  if (problems.length) throw new SetupError(problems.join("\n"));
  return owners;
}

/** At start-up, a problem in any tenant stops the server. */
export function expectNoneRejected<T extends { rejected: Rejection[] }>(result: T): T {
  // A mistake under `defaults` is the same in every tenant.
  const messages = new Set(result.rejected.map(({ message }) => message));
  if (messages.size) throw new SetupError([...messages].join("\n"));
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

/** `owners` says where each claim was first made, and gains this tenant's. */
function expectUnclaimed(
  tenant: TenantConfig,
  section: string,
  source: Source,
  owners: Map<string, string>,
): void {
  const problems = claimsOf(tenant).flatMap(({ digest, shown, path }) => {
    const at = [section, tenant.name, ...path];
    const first = owners.get(digest);
    if (!first) owners.set(digest, at.join("."));
    return first ? source.describe(at, `${shown} is already used by ${first}`) : [];
  });
  if (problems.length) throw new SetupError(problems.join("\n"));
}

/** Lists the agents that lack a key, as `tenant/agent`. A self-hosted OpenAI-compatible server may need no key. */
export function keylessAgents({ tenants, templates }: Config): string[] {
  const keyless = ({ api_key, api_type, base_url, ...rest }: LlmConfig): boolean =>
    !api_key && !inCloud(rest) && (api_type === "anthropic_chat_completion" || !base_url || api_key === "");
  return [...tenants.values(), ...templates.values()].flatMap(({ name, agents }) =>
    [...agents.values()].filter((agent) => keyless(agent.llm_config)).map(({ id }) => `${name}/${id}`),
  );
}
