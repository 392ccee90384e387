// What is special to each provider. `init`, `doctor` and the adapters all read this table.
import type { ApiType } from "../config/llm.ts";

/** How a Chat Completions server differs from the plain form. Each is also learned from its refusals. */
export interface Dialect {
  /** What it calls the output limit. */
  limitName: "max_tokens" | "max_completion_tokens";
  /** Which assistant messages it wants `reasoning_content` on, whoever wrote them. */
  reasoningOn?: "all" | "all, never empty";
  /** It refuses to be sent the fields that it attached to its own replies. */
  refusesAttached?: boolean;
  /** It wants a `<think>` block back in every message, and not only beside calls. */
  keepsThinkTags?: boolean;
  /** It takes tools only with `reasoning_effort: none`. */
  toolsWithoutReasoning?: boolean;
  /** It refuses a call that has no thought signature. */
  signsCalls?: boolean;
  /** Call ids must be nine letters or digits. */
  shortCallIds?: boolean;
  /** A user message may not follow a tool's result directly. */
  answersAfterResults?: boolean;
  /** Its chat template has no system role. */
  noSystemRole?: boolean;
}

export interface Provider {
  /** Matches its models' names, which identify it behind a gateway too. */
  models?: RegExp;
  base_url: string;
  /** The code `insufficient_quota` means that credit has run out. Elsewhere it is a throttle. */
  quotaIsCredit?: boolean;
  /** Models that it no longer serves, each with its successor. */
  retired?: Record<string, string>;
  /** What `init` writes. */
  preset: Preset;
}

export interface Preset {
  api_type: ApiType;
  model: string;
  /** Nothing for a server that takes no key. */
  keyVariable?: string;
  media?: false;
  /** The server's default window, where that is below the agent's default. */
  window?: number;
  /** List prices per million tokens, as of December 2026. */
  prices: Record<string, ListPrice>;
}

interface ListPrice {
  input: number;
  output: number;
  cache_read?: number;
  cache_write?: number;
  currency?: string;
}

export const OLLAMA_DEFAULT_WINDOW = 4096;
const api_type = "openai_chat_completion";

const TABLE = {
  anthropic: {
    models: /^claude-/,
    base_url: "https://api.anthropic.com",
    preset: {
      api_type: "anthropic_chat_completion",
      model: "claude-opus-5-6",
      keyVariable: "ANTHROPIC_API_KEY",
      prices: {
        "claude-opus-5-6": { input: 4, output: 20, cache_read: 0.2, cache_write: 5 },
        "claude-sonnet-5-6": { input: 2, output: 10, cache_read: 0.2, cache_write: 2.5 },
      },
    },
  },
  openai: {
    models: /^(gpt-\d|o\d)/,
    base_url: "https://api.openai.com/v1",
    quotaIsCredit: true,
    preset: {
      api_type: "openai_responses",
      model: "gpt-5.6-terra",
      keyVariable: "OPENAI_API_KEY",
      prices: { "gpt-5.6-terra": { input: 2, output: 12, cache_read: 0.2, cache_write: 2.5 } },
    },
  },
  gemini: {
    models: /gemini/i,
    base_url: "https://generativelanguage.googleapis.com/v1beta/openai",
    preset: {
      api_type,
      model: "gemini-3.8-flash",
      keyVariable: "GEMINI_API_KEY",
      prices: { "gemini-3.8-flash": { input: 1.5, output: 7.5, cache_read: 0.15 } },
    },
  },
  deepseek: {
    models: /deepseek/i,
    base_url: "https://api.deepseek.com",
    retired: { "deepseek-chat": "deepseek-flash", "deepseek-reasoner": "deepseek-flash" },
    preset: {
      api_type,
      model: "deepseek-flash",
      keyVariable: "DEEPSEEK_API_KEY",
      // These are the peak rates. Other hours cost half.
      prices: {
        "deepseek-flash": { input: 2, output: 8, cache_read: 0.04, currency: "CNY" },
        "deepseek-v4-pro": { input: 9, output: 27, cache_read: 0.3, currency: "CNY" },
      },
    },
  },
  qwen: {
    models: /qwen|qwq/i,
    base_url: "https://dashscope.aliyuncs.com/compatible-mode/v1",
    preset: {
      api_type,
      model: "qwen-plus",
      keyVariable: "DASHSCOPE_API_KEY",
      media: false,
      prices: { "qwen-plus": { input: 0.8, output: 2, cache_read: 0.2, currency: "CNY" } },
    },
  },
  ollama: {
    base_url: "http://127.0.0.1:11434/v1",
    preset: { api_type, model: "qwen3", media: false, window: OLLAMA_DEFAULT_WINDOW, prices: {} },
  },
} satisfies Record<string, Provider>;

export const PROVIDERS: Record<keyof typeof TABLE, Provider> = TABLE;

/** Habits that are known from a model's name, so that its first request is not refused. */
const DIALECTS: [models: RegExp, dialect: Partial<Dialect>][] = [
  [/deepseek/i, { reasoningOn: "all" }],
  [/kimi/i, { reasoningOn: "all, never empty" }],
  [/minimax/i, { keepsThinkTags: true }],
  [/(mi[sx]|magis|minis|codes|devs|pix)tral/i, { shortCallIds: true, answersAfterResults: true }],
  [/^gpt-5\.6/, { toolsWithoutReasoning: true }],
];

export function dialectOf(model: string): Partial<Dialect> {
  return DIALECTS.find(([models]) => models.test(model))?.[1] ?? {};
}

/** The provider at this URL or, behind a gateway, the maker of this model. */
export function providerOf(model: string, baseUrl: string | undefined): Provider | undefined {
  const all = Object.values(PROVIDERS);
  return providerAt(baseUrl) ?? all.find(({ models }) => models?.test(model));
}

/** The provider whose own address this is. */
export function providerAt(baseUrl: string | undefined): Provider | undefined {
  const host = baseUrl && new URL(baseUrl).host;
  return Object.values(PROVIDERS).find(({ base_url }) => new URL(base_url).host === host);
}
