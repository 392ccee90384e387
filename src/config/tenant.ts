// One tenant or template as the operator wrote it, with `defaults` under it, and the checks that span its keys.

import type { Plugin } from "../kernel/types.ts";
import { isRecord } from "../text/json.ts";
import { sha256 } from "../text/secrets.ts";
import { type AgentConfig, agentReader, loadAgent } from "./agent.ts";
import { keyProblems } from "./agent-keys.ts";
import { accountOf, channelProblems, channelWarnings, destinationProblems, sharedApp } from "./channels.ts";
import { SetupError } from "./error.ts";
import type { Environment } from "./interpolate.ts";
import type { LlmSettings } from "./llm.ts";
import { priceProblems } from "./prices.ts";
import { type Deployment, findAgent, type TenantConfig, tenantSchema } from "./schema.ts";
import { SECRET_NAME } from "./secrets.ts";
import { channelOfTenant, tenantsNamed } from "./shared.ts";
import { type KeyPath, type Problem, parseSource, type Source } from "./source.ts";
import { merge, valueAt, withValue } from "./values.ts";

type Loader = (
  section: "tenants" | "templates",
  name: string,
  value: unknown,
) => { tenant: TenantConfig; warnings: string[] };

export function tenantLoader(
  file: Source,
  env: Environment,
  plugins: readonly Plugin[],
  defaults: Record<string, unknown>,
  { prices, shared }: Pick<Deployment, "prices" | "shared">,
): Loader {
  const schema = tenantSchema(file.dir, plugins);
  const reader = agentReader(plugins, env);
  const routed = new Map([...shared].map(([id, settings]) => [id, tenantsNamed(settings)]));
  return (section, name, given) => {
    const unfilled = file.unfilled?.get(`${section}.${name}`);
    if (unfilled) throw new SetupError(unfilled);
    const source: Source = {
      ...file,
      describe(path, problem) {
        const inherited = depthIn(defaults, path) > depthIn(given, path);
        return file.describe([...(inherited ? ["defaults"] : [section, name]), ...path], problem);
      },
    };
    const whole = merge(defaults, given);
    // Under a shared channel's name, a tenant has either its own rules for that one, or a channel with a type.
    const sharing = [...shared].filter(([id]) => valueAt(whole, ["channels", id, "type"]) === undefined);
    const own = sharing.reduce((value, [id]) => withValue(value, ["channels", id], undefined), whole);
    const { agents, models, channels, plugins: written, ...rest } = parseSource(schema, source, own);
    for (const [id, settings] of sharing) {
      const at = ["channels", id];
      const rules = valueAt(whole, at);
      const channel = channelOfTenant(settings, name, rules, (keys, value) =>
        parseSource(keys, source, value, at),
      );
      // A tenant that has no agent for the channel is wrong only if it is meant to use it.
      const hasAgent = findAgent({ agents: new Map(Object.entries(agents)) }, channel.agent) !== undefined;
      if (hasAgent || rules !== undefined || routed.get(id)?.has(name)) channels[id] = channel;
    }
    const clash = [...routed].find(
      ([id, named]) => named.has(name) && section === "tenants" && !sharedApp(channels[id]),
    );
    if (clash)
      throw new SetupError(
        source.describe(
          ["channels", clash[0]],
          "has the name of a shared channel that is routed to this tenant",
        ),
      );
    const agentsWith = (model?: LlmSettings): Map<string, AgentConfig> =>
      new Map(
        Object.entries(agents).map(([id, agent]) => [
          id,
          loadAgent(id, agent, source, ["agents", id], reader, model),
        ]),
      );
    const settings = plugins.flatMap(({ name, settings }) =>
      settings ? [[name, parseSource(settings, source, written[name] ?? {}, ["plugins", name])]] : [],
    );
    const self_service = rest.self_service || section === "templates";
    const loaded = agentsWith();
    const tenant: TenantConfig = {
      ...rest,
      name,
      self_service,
      settingsVersion: versionOf([rest, channels, models, written, [...loaded.values()]]),
      api_keys: rest.api_keys.map((entry) => ({ ...entry, digest: sha256(entry.key) })),
      agents: loaded,
      agentKeys: reader.keys,
      models: new Map(
        self_service ? Object.entries(models).map(([label, model]) => [label, agentsWith(model)]) : [],
      ),
      channels: new Map(Object.entries(channels)),
      ownChannels: [],
      pluginSettings: Object.fromEntries(settings),
    };
    const problems = [...tenantProblems(tenant), ...priceProblems(tenant, prices)].map((problem) =>
      source.describe(...problem),
    );
    if (problems.length) throw new SetupError(problems.join("\n"));
    const warnings = [
      ...[...loaded.values()].flatMap((agent) => agent.warnings),
      ...[...tenant.channels].flatMap(([id, channel]) =>
        channelWarnings(channel).map((warning) => source.describe(["channels", id], warning)),
      ),
    ];
    return { tenant, warnings };
  };
}

/** Counts how many keys of `path` are written in `value`. A list counts as all of them, since it is taken whole. */
function depthIn(value: unknown, [key, ...rest]: KeyPath): number {
  if (Array.isArray(value)) return Number.POSITIVE_INFINITY;
  return isRecord(value) && typeof key === "string" && key in value ? 1 + depthIn(value[key], rest) : 0;
}

/** Returns a short digest of settings. Credentials and line numbers are left out, since they change no answer. */
export function versionOf(settings: unknown): string {
  const kept = (key: string, value: unknown): unknown =>
    (typeof value === "string" && SECRET_NAME.test(key)) || /^(api_keys|fingerprint|warnings)$/.test(key)
      ? undefined
      : value;
  return sha256(JSON.stringify(settings, kept)).slice(0, 12);
}

/** An API key or platform account, which only one tenant may have. */
export interface Claim {
  digest: string;
  shown: string;
  path: KeyPath;
}

export function claimsOf({ api_keys, channels }: Pick<TenantConfig, "api_keys" | "channels">): Claim[] {
  return [
    ...api_keys.map(({ digest }, index) => ({ digest, shown: "this key", path: ["api_keys", index] })),
    ...[...channels].flatMap(([name, channel]) => {
      const account = accountOf(channel);
      return account
        ? { digest: sha256(`account ${account}`), shown: account, path: ["channels", name] }
        : [];
    }),
  ];
}

/** Finds the problems that involve several keys. It runs on the file, and again with a tenant's own settings laid over. */
export function tenantProblems(tenant: TenantConfig): Problem[] {
  const problems = keyProblems(tenant);
  if (tenant.agents.size === 0) problems.push([["agents"], "needs at least one agent"]);
  const all = Object.fromEntries(tenant.channels);
  for (const [keys, problem] of tenant.alerts ? destinationProblems(tenant.alerts, all) : [])
    problems.push([["alerts", ...keys], problem]);
  for (const [name, channel] of tenant.channels) {
    if (name === "api") problems.push([["channels", name], "the name api is reserved"]);
    for (const [keys, problem] of [...agentProblems(tenant, name), ...channelProblems(channel, all)])
      problems.push([["channels", name, ...keys], problem]);
  }
  return problems;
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
