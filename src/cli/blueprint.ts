// The settings that `init` writes.

import { CHAT_SETUPS, starterChannel } from "../channels/registry.ts";
import type { ApiType } from "../config/llm.ts";
import { readEnvironment } from "../config/load.ts";
import { endpointOf } from "../models/endpoint.ts";
import type { Provider } from "../models/providers.ts";
import type { ChannelSetup } from "../sdk/chat.ts";
import { inEveryLocale, type Locale } from "../text/locale.ts";

export interface ChannelBlueprint extends Pick<ChannelSetup, "type" | "adminIds" | "ownsId"> {
  name: string;
  settings: object;
  /** By the variable that takes the answer. */
  questions: Record<string, string>;
}

export interface Blueprint {
  provider: Provider;
  model: string;
  base_url?: string;
  /** The `bedrock` or `vertex` key of `llm_config`. */
  cloud?: object;
  hasKey: boolean;
  tenant: string;
  locale: Locale;
  channels: (ChannelBlueprint & { admins: string[] })[];
}

const variable = (name: string): string => `\${env.${name}}`;

const SYSTEM_PROMPTS: Record<Locale, string> = inEveryLocale("init.system_prompt");

function blueprintsOf(setup: ChannelSetup): ChannelBlueprint[] {
  const asked = Object.entries(setup.questions).map(([key, text]) => ({
    key,
    text,
    name: setup.variables[key] ?? key,
  }));
  const answers = Object.fromEntries(asked.map(({ key, name }) => [key, variable(name)]));
  return Object.entries(setup.choices).map(([name, keys]) => ({
    ...setup,
    name,
    settings: { type: setup.type, ...keys, ...answers, allow: ["*"] },
    questions: Object.fromEntries(asked.map(({ name, text }) => [name, text])),
  }));
}

export const CHANNELS: Record<string, ChannelBlueprint> = Object.fromEntries(
  CHAT_SETUPS.flatMap(blueprintsOf).map((blueprint) => [blueprint.name, blueprint]),
);

/** A gateway in front of OpenAI may lack the Responses API, but every one has Chat Completions. */
function apiTypeFor({ provider, base_url }: Blueprint): ApiType {
  const usual = provider.preset.api_type;
  if (usual !== "openai_responses" || !base_url || base_url === provider.base_url) return usual;
  const { root, route, isAzure } = endpointOf(base_url);
  return route === "/responses" || (isAzure && !route && root.endsWith("/v1"))
    ? usual
    : "openai_chat_completion";
}

/** A private deployment of a platform is named by the variable that would name it with no file. */
function addressOf(type: string): { domain?: string } {
  const name = CHAT_SETUPS.find((setup) => setup.type === type)?.variables.domain;
  const domain = name && readEnvironment()[name];
  return domain ? { domain } : {};
}

export function settingsFor(blueprint: Blueprint): object {
  const { provider, model, base_url, cloud, hasKey, tenant, locale, channels } = blueprint;
  const { keyVariable, keyIsOptional, media, more, window, prices } = provider.preset;
  const key = keyVariable ? variable(keyVariable) : "unused";
  const api_key = keyIsOptional && !hasKey ? undefined : key;
  const main = {
    system_prompt: SYSTEM_PROMPTS[locale],
    llm_config: { api_type: apiTypeFor(blueprint), model, base_url, ...cloud, media, api_key, ...more },
    max_context_tokens: window,
  };
  const chats = channels.map(({ name, type, settings, admins }) => [
    name,
    { ...settings, ...addressOf(type), admins },
  ]);
  return {
    server: {
      host: "127.0.0.1",
      port: 8080,
      admin_token: variable("TALARIA_ADMIN_TOKEN"),
      secret_key: variable("TALARIA_SECRET_KEY"),
    },
    // A model on one's own machine costs nothing per token.
    prices: keyVariable ? prices : { [model]: { input: 0, output: 0 } },
    // A shared app, and each tenant that is added later, then speaks the same language.
    defaults: { locale, timezone: new Intl.DateTimeFormat().resolvedOptions().timeZone },
    tenants: {
      [tenant]: {
        api_keys: [{ name: "admin", key: variable("TALARIA_API_KEY"), role: "admin" }],
        agents: { main },
        channels: { ...starterChannel(variable("TALARIA_WEBHOOK_SECRET")), ...Object.fromEntries(chats) },
      },
    },
  };
}

/** What the operator should still change in those settings. */
export function adviceFor({ provider: { preset }, model, channels }: Blueprint): string[] {
  const advice = channels
    .filter(({ admins }) => admins.length === 0)
    .map(
      ({ name, adminIds }) =>
        `List ${name}'s admins (${adminIds}). They approve tool calls and share skills.`,
    );
  if (preset.keyVariable && !Object.hasOwn(preset.prices, model))
    advice.push(`Add ${model} under prices, to see what it costs.`);
  if (preset.window)
    advice.push(
      `Ollama's default window of ${preset.window} tokens is small. Start it with OLLAMA_CONTEXT_LENGTH=32768, and set max_context_tokens to the same.`,
    );
  return advice;
}
