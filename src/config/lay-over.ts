// Lays a tenant's own settings over the operator's. It starts from settings that are already loaded, and is
// given neither the environment nor a folder, so nothing that a tenant wrote is ever filled in or read from disk.
import type { z } from "zod";
import type { ChannelDefinition } from "../sdk/channel.ts";
import { sha256 } from "../text/secrets.ts";
import type { AgentConfig } from "./agent.ts";
import { type ChannelConfig, channelSchema, chatKeyOf, definitionOf, sharedApp } from "./channels.ts";
import { declaredFields, type Field } from "./own-fields.ts";
import { isServiceSecret, withServiceSecrets } from "./own-services.ts";
import { expectNoProblems, type OwnConfig } from "./own-settings.ts";
import type { TenantConfig } from "./schema.ts";
import { type Problem, tryParse } from "./source.ts";
import { claimsOf, tenantProblems } from "./tenant.ts";
import { merge, valueAt, withValue } from "./values.ts";

/** Throws `BadFields`, which names each key that does not fit. `label` tells this version of `own` from others. */
export function layOver(
  base: TenantConfig,
  definitions: readonly ChannelDefinition[],
  own: OwnConfig,
  label: string,
): TenantConfig {
  const { locale = base.locale, timezone = base.timezone, api_keys = [], channels = {} } = own.settings;
  const problems: Problem[] = [];
  if (base.alerts && own.settings.alerts) problems.push([["alerts"], "the operator has set where alerts go"]);
  const tenant: TenantConfig = {
    ...base,
    locale,
    timezone,
    operatorTimezone: base.timezone,
    alerts: base.alerts ?? own.settings.alerts,
    settingsVersion: `${base.settingsVersion}.${label}`,
    // Its own come first, so that a problem's index is the one that the admin wrote.
    api_keys: [
      ...api_keys.map(({ name, role, internal }, index) => ({
        name,
        role,
        internal,
        digest: own.keyDigests[index] ?? "",
      })),
      ...base.api_keys,
    ],
    agents: agentsOf(base, own, problems),
    channels: channelsOf(base, definitions, own, problems),
    ownChannels: Object.keys(channels).filter((name) => channels[name]?.type),
  };
  expectNoProblems(problems);
  const claims = claimsOf(tenant);
  const twice = claims.filter(
    ({ digest }, index) => claims.findIndex((first) => first.digest === digest) < index,
  );
  expectNoProblems([
    ...tenantProblems(tenant),
    ...twice.map(({ path, shown }): Problem => [path, `${shown} is already in use`]),
  ]);
  return tenant;
}

function agentsOf(base: TenantConfig, own: OwnConfig, problems: Problem[]): Map<string, AgentConfig> {
  const written = new Map(Object.entries(withServiceSecrets(base, own) ?? {}));
  for (const [id, { model }] of written) {
    if (!base.agents.has(id))
      problems.push([
        ["agents", id],
        `must be one of the operator's agents: ${[...base.agents.keys()].join(", ")}`,
      ]);
    if (model !== undefined && !base.models.has(model)) {
      const offered = [...base.models.keys()].join(", ") || "none";
      problems.push([
        ["agents", id, "model"],
        `must be one of the models that the operator offers: ${offered}`,
      ]);
    }
  }
  return new Map(
    [...base.agents].map(([id, usual]) => {
      const mine = written.get(id) ?? {};
      const { model = "", system_prompt, name = usual.name, description = usual.description } = mine;
      const values = declaredFields(base).flatMap((field): [Field, unknown][] => {
        const path = field.key.split(".");
        const value = valueAt(mine, path);
        if (value === undefined) return [];
        // The plug-in may have changed since this was saved.
        const { data, problems: found } = tryParse(field.schema, value, ["agents", id, ...path]);
        problems.push(...found);
        return found.length ? [] : [[field, data]];
      });
      const agent = { ...withValues(base.models.get(model)?.get(id) ?? usual, values), name, description };
      if (system_prompt !== undefined) {
        agent.plainPrompt = system_prompt.trim();
        agent.system_prompt = agent.system_prompt_suffix?.trim() ?? "";
      }
      if (written.has(id))
        agent.fingerprint = sha256(agent.fingerprint + JSON.stringify(own.settings.agents?.[id]));
      return [id, agent];
    }),
  );
}

/** It always copies, because plug-ins keep state by agent and a template's agents serve many tenants. */
function withValues(agent: AgentConfig, values: [Field, unknown][]): AgentConfig {
  const keys = values.reduce<unknown>((before, [{ key, tighten }, value]) => {
    const path = key.split(".");
    return withValue(before, path, tighten ? tighten(valueAt(before, path), value) : value);
  }, agent.keys);
  return {
    ...agent,
    keys: keys as AgentConfig["keys"],
    sub_agents: agent.sub_agents.map((sub) => ({
      ...sub,
      agent: withValues(
        sub.agent,
        values.filter(([{ services }]) => !services),
      ),
    })),
  };
}

const schemas = new WeakMap<readonly ChannelDefinition[], z.ZodType<ChannelConfig>>();

function channelsOf(
  base: TenantConfig,
  definitions: readonly ChannelDefinition[],
  own: OwnConfig,
  problems: Problem[],
): Map<string, ChannelConfig> {
  const schema = schemas.get(definitions) ?? channelSchema(definitions, "");
  schemas.set(definitions, schema);
  const withSecrets = Object.entries(own.secrets)
    .filter(([key]) => !isServiceSecret(key))
    .reduce<unknown>(
      (value, [path, secret]) => withValue(value, path.split("."), secret),
      own.settings.channels ?? {},
    ) as Record<string, Record<string, unknown>>;
  const channels = new Map(base.channels);
  for (const [name, written] of Object.entries(withSecrets)) {
    const path = ["channels", name];
    // A tenant keeps a channel of its own when the operator adds a shared one of that name.
    const operators =
      written.type && sharedApp(base.channels.get(name)) ? undefined : base.channels.get(name);
    if (operators && written.type) problems.push([path, "the operator has a channel of this name"]);
    else if (operators) channels.set(name, withChatKeys(operators, written, path, problems));
    else {
      const { data, problems: found } = tryParse(schema, written, path);
      problems.push(...found);
      if (data) channels.set(name, data);
    }
  }
  return channels;
}

function withChatKeys(
  channel: ChannelConfig,
  { chats = {}, ...written }: { chats?: ChannelConfig["chats"] },
  path: string[],
  problems: Problem[],
): ChannelConfig {
  const keyed = Object.entries(chats).map(([key, chat]) => {
    const { data = key, error } = chatKeyOf(definitionOf(channel)).safeParse(key);
    for (const { message } of error?.issues ?? []) problems.push([[...path, "chats", key], message]);
    return [data, chat];
  });
  return { ...channel, ...written, chats: merge(channel.chats, Object.fromEntries(keyed)) as typeof chats };
}
