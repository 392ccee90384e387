// Reads what a tenant's own admin wrote, and takes the secrets out of it.
import type { ChannelDefinition, ChannelField } from "../sdk/channel.ts";
import { cleanDeep } from "../text/clean.ts";
import { isRecord } from "../text/json.ts";
import { BadFields } from "../text/refusal.ts";
import { sha256 } from "../text/secrets.ts";
import { definitionOf, sharedApp } from "./channels.ts";
import {
  agentFields,
  channelFields,
  commonFields,
  declaredFields,
  type OwnSettings,
  schemaOf,
  tenantFields,
} from "./own-fields.ts";
import { closedLists, HIDDEN, pathOfSecret, takeServiceSecrets } from "./own-services.ts";
import type { TenantConfig } from "./schema.ts";
import { type Problem, tryParse } from "./source.ts";
import { valueAt, withValue } from "./values.ts";

const OUTSIDE_SUBSET = "is not a setting that a tenant's admin may write";
const MAX_CHANNELS = 20;

export interface OwnConfig {
  /** These settings have `HIDDEN` in place of each secret. */
  settings: OwnSettings;
  /** The channels' secrets, by a path such as `lark.app_secret`, and those of the agents' services. */
  secrets: Record<string, string>;
  /** The API keys' digests, in the order of `settings.api_keys`. */
  keyDigests: string[];
}

export const NOTHING_OWN: OwnConfig = { settings: {}, secrets: {}, keyDigests: [] };

export function expectNoProblems(problems: Problem[]): void {
  const named = problems.slice(0, 20).map(([path, problem]) => [path.join(".") || "settings", problem]);
  if (named.length) throw new BadFields(Object.fromEntries(named));
}

/** Returns the fields of one kind in the channels that a tenant set up. Each `path` starts with the channel's name. */
export function fieldsOfKind(
  { channels = {} }: OwnSettings,
  definitions: readonly ChannelDefinition[],
  kind: ChannelField["kind"],
): { path: string[]; value: string }[] {
  return Object.entries(channels).flatMap(([name, channel]) => {
    const fields = definitions.find(({ type }) => type === channel.type)?.form?.fields ?? {};
    return Object.entries(fields).flatMap(([key, field]) => {
      const value = valueAt(channel, key.split("."));
      return field.kind === kind && typeof value === "string"
        ? { path: [name, ...key.split(".")], value }
        : [];
    });
  });
}

/** Checks `written` against the safe subset. `base` is the operator's settings, and `before` has the secrets to keep. */
export function readOwn(
  base: TenantConfig,
  definitions: readonly ChannelDefinition[],
  written: unknown,
  before: OwnConfig,
): OwnConfig {
  expectNoProblems(closedLists(base, written, before.settings));
  const { data = {}, problems } = tryParse(
    schemaOf(tenantFields(base)),
    cleanDeep(written),
    [],
    OUTSIDE_SUBSET,
  );
  const settings: OwnSettings = data;
  const channels = settings.channels ?? {};
  for (const [name, channel] of Object.entries(channels))
    channels[name] = readChannel(base, definitions, name, channel, before, problems);
  if (Object.values(channels).filter(({ type }) => type).length > MAX_CHANNELS)
    problems.push([["channels"], `a tenant may add at most ${MAX_CHANNELS} channels`]);
  expectNoProblems(problems);

  const keyDigests = digestKeys(base, settings, before, problems);
  const secrets = {
    ...takeSecrets(settings, definitions, before, problems),
    ...takeServiceSecrets(base, settings, before, problems),
  };
  expectNoProblems(problems);
  return { settings, secrets, keyDigests };
}

/** Only a channel that the tenant set up keeps its `type`. */
function readChannel(
  base: TenantConfig,
  definitions: readonly ChannelDefinition[],
  name: string,
  written: Record<string, unknown>,
  before: OwnConfig,
  problems: Problem[],
): Record<string, unknown> {
  const path = ["channels", name];
  const staysOwn =
    written.type && valueAt(before.settings, [...path, "type"]) && sharedApp(base.channels.get(name));
  const operators = staysOwn ? undefined : base.channels.get(name);
  const offered = definitions.filter(({ form }) => form);
  const definition = operators ? definitionOf(operators) : offered.find(({ type }) => type === written.type);
  if (!definition) {
    problems.push([[...path, "type"], `must be one of ${offered.map(({ type }) => type).join(", ")}`]);
    return {};
  }
  const schema = schemaOf(channelFields(base, definition, !!operators));
  const unknownKey = operators ? `${OUTSIDE_SUBSET} in a channel of the operator's` : OUTSIDE_SUBSET;
  const parsed = tryParse(schema, written, path, unknownKey);
  problems.push(...parsed.problems);
  const { type, ...rest } = parsed.data ?? {};
  return operators ? rest : { type, ...rest };
}

/** Replaces each key in `settings` with `HIDDEN`, and returns their digests. */
function digestKeys(
  base: TenantConfig,
  settings: OwnSettings,
  before: OwnConfig,
  problems: Problem[],
): string[] {
  const names = new Set(base.api_keys.map(({ name }) => name));
  return (settings.api_keys ?? []).map((entry, index) => {
    // The audit log knows a key by its name.
    if (names.has(entry.name)) problems.push([["api_keys", index, "name"], "another key has this name"]);
    names.add(entry.name);
    const earlier = before.settings.api_keys?.findIndex(({ name }) => name === entry.name) ?? -1;
    const digest = entry.key === HIDDEN ? before.keyDigests[earlier] : sha256(entry.key);
    if (!digest) problems.push([["api_keys", index, "key"], "is required"]);
    entry.key = HIDDEN;
    return digest ?? "";
  });
}

/** Replaces each channel's secrets in `settings` with `HIDDEN`, and returns them. */
function takeSecrets(
  settings: OwnSettings,
  definitions: readonly ChannelDefinition[],
  before: OwnConfig,
  problems: Problem[],
): OwnConfig["secrets"] {
  /** Returns the type and the URLs beside a secret, which say where it is sent. */
  const sentTo = (given: OwnSettings, secret: string[]): string =>
    JSON.stringify([
      valueAt(given.channels, [...secret.slice(0, 1), "type"]),
      fieldsOfKind(given, definitions, "url").filter(
        ({ path }) => path.slice(0, -1).join() === secret.slice(0, -1).join(),
      ),
    ]);
  const secrets: OwnConfig["secrets"] = {};
  for (const { path, value } of fieldsOfKind(settings, definitions, "secret")) {
    const secret = value === HIDDEN ? before.secrets[path.join(".")] : value;
    if (secret === undefined) problems.push([["channels", ...path], "is required"]);
    // Otherwise a server of one's own could be made to receive a secret that is never shown.
    else if (value === HIDDEN && sentTo(settings, path) !== sentTo(before.settings, path))
      problems.push([["channels", ...path], "must be entered again, because the address changed"]);
    else secrets[path.join(".")] = secret;
    settings.channels = withValue(settings.channels, path, HIDDEN) as OwnSettings["channels"];
  }
  return secrets;
}

/** Leaves out what refers to an agent, model, plug-in or channel that the operator has since taken away. */
export function withoutWithdrawn<Given extends OwnConfig>(base: TenantConfig, own: Given): Given {
  const { agents = {}, channels = {} } = own.settings;
  const offered = agentFields(base).map(({ key }) => `${key}.`);
  const notOffered = (value: unknown, path: string[]): string[][] => {
    const prefix = path.map((key) => `${key}.`).join("");
    if (offered.includes(prefix)) return [];
    if (!isRecord(value) || !offered.some((key) => key.startsWith(prefix))) return [path];
    return Object.entries(value).flatMap(([key, inner]) => notOffered(inner, [...path, key]));
  };
  const gone = [
    ...Object.entries(agents).flatMap(([id, agent]) => {
      if (!base.agents.has(id)) return [["agents", id]];
      const model = agent.model === undefined || base.models.has(agent.model) ? [] : [["model"]];
      return [...model, ...notOffered(agent, [])].map((path) => ["agents", id, ...path]);
    }),
    ...Object.entries(channels).flatMap(([name, { type }]) =>
      type || base.channels.has(name) ? [] : [["channels", name]],
    ),
  ];
  const settings = gone.reduce<unknown>((value, path) => withValue(value, path, undefined), own.settings);
  return { ...own, settings: (settings ?? {}) as OwnSettings };
}

/**
 * Throws if a guard was saved for an agent or channel that is gone, while another has nothing saved. That one may
 * be the same under a new name, and would run without the guard.
 */
export function expectGuardsKept(base: TenantConfig, settings: OwnSettings): void {
  const problems = (["agents", "channels"] as const).flatMap((part) => {
    const saved: Record<string, object> = settings[part] ?? {};
    const others = [...base[part].keys()].filter((name) => !Object.hasOwn(saved, name));
    return Object.entries(saved).flatMap(([name, value]): Problem[] => {
      if (base[part].has(name) || "type" in value || !others.length) return [];
      const fields = part === "agents" ? declaredFields(base) : commonFields(base);
      const guards = Object.keys(value).filter((saved) =>
        fields.some(({ key, guard, services }) => guard && !services && key.split(".")[0] === saved),
      );
      if (!guards.length) return [];
      const problem = `is no longer in the operator's settings, and what was saved for it (${guards.join(", ")}) does not apply to ${others.join(", ")}. Check the settings and save them again`;
      return [[[part, name], problem]];
    });
  });
  expectNoProblems(problems);
}

/** Returns the paths of the keys that differ, secrets included. A channel that came or went is named whole. */
export function changedPaths(before: OwnConfig, after: OwnConfig): string[] {
  const walk = (old: unknown, next: unknown, path: string[]): string[] => {
    const whole =
      path[0] === "channels" && path.length === 2 && valueAt(old, ["type"]) !== valueAt(next, ["type"]);
    if (whole || !(isRecord(old) || isRecord(next)))
      return JSON.stringify(old) === JSON.stringify(next) ? [] : [path.join(".")];
    const keys = new Set([old, next].flatMap((value) => Object.keys(value ?? {})));
    return [...keys].flatMap((key) => walk(valueAt(old, [key]), valueAt(next, [key]), [...path, key]));
  };
  const replaced = Object.entries(after.secrets).flatMap(([path, secret]) =>
    (before.secrets[path] ?? secret) === secret ? [] : pathOfSecret(path),
  );
  const keys = before.keyDigests.join() === after.keyDigests.join() ? [] : ["api_keys"];
  return [...new Set([...walk(before.settings, after.settings, []), ...replaced, ...keys])];
}
