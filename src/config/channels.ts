import { createRequire } from "node:module";
import { resolve } from "node:path";
import type * as Jinja from "@huggingface/jinja";
import { z } from "zod";
import { messageOf } from "../text/clean.ts";
import { baseUrl, flag, httpUrl, prose, whole, word } from "./fields.ts";
import { readZuliprc } from "./zuliprc.ts";

const respond = z.enum(["mention", "always"]);
const observe = whole(0, 1000);
const teach = z.enum(["everyone", "admins"]);

const chatSettings = z.strictObject({ agent: word, respond, observe, teach }).partial();

/** What Feishu and Zulip channels have in common. */
const room = {
  agent: word.optional(),
  allow: z.array(word, { error: 'must list who may talk to the bot, such as ["*"] for everyone' }),
  admins: z.array(word).default([]),
  pace: flag.default(true),
  respond: respond.default("mention"),
  observe: observe.default(50),
  teach: teach.default("everyone"),
  chats: z.record(z.string(), chatSettings).default({}),
};

const DOMAINS: Record<string, string> = {
  feishu: "https://open.feishu.cn",
  lark: "https://open.larksuite.com",
};

const feishu = z
  .strictObject({
    type: z.literal("feishu"),
    ...room,
    mode: z.enum(["webhook", "websocket"]).default("webhook"),
    domain: word
      .default("feishu")
      .transform((domain): unknown => DOMAINS[domain] ?? domain)
      .pipe(baseUrl),
    app_id: word,
    app_secret: word,
    verification_token: word.optional(),
    encrypt_key: word.optional(),
    streaming: flag.default(true),
    reactions: flag.default(true),
  })
  .refine((channel) => channel.mode !== "webhook" || channel.verification_token, {
    path: ["verification_token"],
    error: "is required in webhook mode",
  })
  // The SDK would neither connect nor report an error.
  .refine((channel) => channel.mode !== "websocket" || /^cli_[0-9a-fA-F]{16}$/.test(channel.app_id), {
    path: ["app_id"],
    error: "must be cli_ and 16 hex digits, as under Credentials & Basic Info in the developer console",
  });

const streamKey = z
  .string()
  .regex(/^(stream:)?\d+$/, "must be a stream's id, such as stream:7, since its name may change")
  .transform((key) => key.replace(/^(?=\d)/, "stream:"));

function zulip(dir: string) {
  return z
    .strictObject({
      type: z.literal("zulip"),
      ...room,
      chats: z.record(streamKey, chatSettings).default({}),
      mode: z.enum(["events", "webhook"]).default("events"),
      site: baseUrl.optional(),
      email: word.optional(),
      api_key: word.optional(),
      token: word.optional(),
      zuliprc: word.optional(),
      max_message_length: whole(500, 100_000).default(10_000),
    })
    .transform((written, context) => {
      const channel = { ...(written.zuliprc ? readZuliprc(resolve(dir, written.zuliprc)) : {}), ...written };
      const required = (key: "site" | "email" | "api_key" | "token"): string => {
        if (!channel[key])
          context.addIssue({ code: "custom", path: [key], message: "is required, here or in a zuliprc" });
        return channel[key] ?? "";
      };
      if (channel.mode === "webhook") required("token");
      return { ...channel, site: required("site"), email: required("email"), api_key: required("api_key") };
    });
}

/** The library loads only when a channel has a template. */
export function compileTemplate(source: string): Jinja.Template {
  const { Template }: typeof Jinja = createRequire(import.meta.url)("@huggingface/jinja");
  return new Template(source);
}

const template = prose.superRefine((source, context) => {
  try {
    compileTemplate(source);
  } catch (error) {
    context.addIssue({ code: "custom", message: `is not a valid Jinja template: ${messageOf(error)}` });
  }
});

const webhook = z.strictObject({
  type: z.literal("webhook"),
  agent: word.optional(),
  auth: z.strictObject({ scheme: z.enum(["bearer", "standard", "github", "gitlab"]), secret: word }),
  callback: z.strictObject({ url: httpUrl, secret: word }).optional(),
  template: template.optional(),
  session_template: template.optional(),
  idempotency_template: template.optional(),
  deliver_to: z
    .strictObject({
      channel: word,
      chat: word.optional(),
      stream: whole(1).optional(),
      topic: prose
        .transform((topic) => topic.trim())
        .refine(
          (topic) => [...topic].length <= 60,
          "must have at most 60 characters, as Zulip cuts longer names",
        )
        .optional(),
    })
    .optional(),
});

export function channelSchema(dir: string): z.ZodType<ChannelConfig> {
  return z.discriminatedUnion("type", [feishu, zulip(dir), webhook], {
    error: "must be feishu, zulip or webhook",
  });
}

export type FeishuConfig = z.infer<typeof feishu>;
export type ZulipConfig = z.infer<ReturnType<typeof zulip>>;
export type WebhookConfig = z.infer<typeof webhook>;
export type Destination = NonNullable<WebhookConfig["deliver_to"]>;
export type RoomConfig = FeishuConfig | ZulipConfig;
export type ChannelConfig = RoomConfig | WebhookConfig;

/** The platform account behind a channel. Two channels on one account would both answer. */
export function accountOf(channel: ChannelConfig): string | undefined {
  if (channel.type === "feishu") return `the Feishu app ${channel.app_id} at ${channel.domain}`;
  if (channel.type === "zulip") return `the Zulip bot ${channel.email} at ${channel.site}`.toLowerCase();
  return undefined;
}

/** Problems that span keys, as `[path within the channel, problem]`. */
export function channelProblems(
  channel: ChannelConfig,
  all: Record<string, ChannelConfig>,
): [string[], string][] {
  if (channel.type !== "webhook" || !channel.deliver_to) return [];
  const { channel: name, chat, stream, topic } = channel.deliver_to;
  const type = all[name]?.type;
  if (type === "feishu") return chat ? [] : [[["deliver_to", "chat"], "is required for a Feishu channel"]];
  if (type !== "zulip")
    return [[["deliver_to", "channel"], `${name} is not a Feishu or Zulip channel of this tenant`]];
  return stream && topic !== undefined
    ? []
    : [[["deliver_to"], "needs stream and topic for a Zulip channel"]];
}

export function channelWarnings(channel: ChannelConfig): string[] {
  if (channel.type === "webhook" && channel.deliver_to && channel.callback)
    return ["has deliver_to, so replies go to that chat and its callback is not called"];
  const unsigned = channel.type === "feishu" && channel.mode === "webhook" && !channel.encrypt_key;
  return unsigned ? ["has no encrypt_key, so Feishu's events are neither signed nor encrypted"] : [];
}
