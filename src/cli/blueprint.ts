// What `init` knows about providers and platforms, and the settings that it makes of them.

export interface Provider {
  api_type: string;
  model: string;
  base_url: string;
  /** Nothing for a server that takes no key. */
  keyVariable?: string;
  media?: false;
}

export interface ChannelBlueprint {
  name: string;
  settings: object;
  /** By the variable that takes the answer. */
  questions: Record<string, string>;
}

export interface Blueprint {
  provider: Provider;
  tenant: string;
  locale: string;
  channels: ChannelBlueprint[];
}

const variable = (name: string): string => `\${env.${name}}`;
const api_type = "openai_chat_completion";

export const PROVIDERS: Record<string, Provider> = {
  anthropic: {
    api_type: "anthropic_chat_completion",
    model: "claude-opus-5-6",
    base_url: "https://api.anthropic.com",
    keyVariable: "ANTHROPIC_API_KEY",
  },
  openai: {
    api_type,
    model: "gpt-5.4",
    base_url: "https://api.openai.com/v1",
    keyVariable: "OPENAI_API_KEY",
  },
  deepseek: {
    api_type,
    model: "deepseek-chat",
    base_url: "https://api.deepseek.com",
    keyVariable: "DEEPSEEK_API_KEY",
    media: false,
  },
  qwen: {
    api_type,
    model: "qwen-plus",
    base_url: "https://dashscope.aliyuncs.com/compatible-mode/v1",
    keyVariable: "DASHSCOPE_API_KEY",
    media: false,
  },
  ollama: { api_type, model: "qwen3", base_url: "http://127.0.0.1:11434/v1", media: false },
};

function feishu(domain: string): ChannelBlueprint {
  const credentials = { app_id: variable("FEISHU_APP_ID"), app_secret: variable("FEISHU_APP_SECRET") };
  return {
    name: domain,
    settings: { type: "feishu", mode: "websocket", domain, ...credentials, allow: ["*"] },
    questions: { FEISHU_APP_ID: "App ID", FEISHU_APP_SECRET: "App Secret" },
  };
}

export const CHANNELS: Record<string, ChannelBlueprint> = {
  feishu: feishu("feishu"),
  lark: feishu("lark"),
  zulip: {
    name: "zulip",
    settings: {
      type: "zulip",
      site: variable("ZULIP_SITE"),
      email: variable("ZULIP_EMAIL"),
      api_key: variable("ZULIP_API_KEY"),
      allow: ["*"],
    },
    questions: {
      ZULIP_SITE: "Zulip's URL",
      ZULIP_EMAIL: "The bot's e-mail address",
      ZULIP_API_KEY: "The bot's API key",
    },
  },
};

export function settingsFor({
  provider: { keyVariable, ...llm },
  tenant,
  locale,
  channels,
}: Blueprint): object {
  const webhook = { type: "webhook", auth: { scheme: "bearer", secret: variable("TALARIA_WEBHOOK_SECRET") } };
  return {
    server: { host: "127.0.0.1", port: 8080, admin_token: variable("TALARIA_ADMIN_TOKEN") },
    tenants: {
      [tenant]: {
        locale,
        timezone: new Intl.DateTimeFormat().resolvedOptions().timeZone,
        api_keys: [{ name: "admin", key: variable("TALARIA_API_KEY"), role: "admin" }],
        agents: { main: { llm_config: { ...llm, api_key: keyVariable ? variable(keyVariable) : "unused" } } },
        channels: { webhook, ...Object.fromEntries(channels.map(({ name, settings }) => [name, settings])) },
      },
    },
  };
}
