import { z } from "zod";
import type { ChannelSetup } from "../../sdk/chat.ts";
import { type ChannelForm, defineChannel } from "../../sdk/index.ts";
import { settings } from "./settings.ts";
import { t } from "./words.ts";

const words = t.inEveryLocale;

const form: ChannelForm = {
  title: words("form.title"),
  steps: [words("form.create"), words("form.copy"), words("form.subscribe")],
  fields: {
    site: { label: words("form.site"), hint: words("form.siteHint"), kind: "url" },
    email: { label: words("form.email") },
    api_key: { label: words("form.key"), kind: "secret" },
    mode: {
      label: words("form.mode"),
      options: { events: "Generic bot", webhook: "Outgoing webhook" },
      advanced: true,
    },
    token: { label: words("form.token"), hint: words("form.tokenHint"), kind: "secret", advanced: true },
    max_message_length: { label: words("form.length"), kind: "number", advanced: true },
    pace: { kind: "flag" },
  },
};

export const zulip = defineChannel({
  type: "zulip",
  settings,
  form,
  shareable: true,
  open: async (config, context) => (await import("./channel.ts")).zulipChannel(config, context),
  kindOf([sort, id]) {
    if (sort === "dm") return id.includes(",") ? "group" : "dm";
    return sort === "stream" ? "group" : undefined;
  },
  account: ({ email, site }) => `the Zulip bot ${email} at ${site}`.toLowerCase(),
  ids: {
    person: /^(?:[1-9]\d*|[^\s@*<>,:]+@[^\s@*<>,]+)$/,
    own: /^[1-9]\d*$/,
    chat: /^stream:[1-9]\d*$/,
    chatKey: z
      .string()
      .regex(/^(stream:)?\d+$/, "must be a stream's id, such as stream:7, since its name may change")
      .transform((key) => key.replace(/^(?=\d)/, "stream:")),
    hint: "Name a person by the user id or e-mail address in their profile, and a stream as stream:7, with the number in its URL.",
  },
  destination: z
    .object({
      stream: z.number().optional(),
      thread_template: z.string().optional(),
      topic: z
        .string()
        .refine(
          (topic) => [...topic].length <= 60,
          "must have at most 60 characters, as Zulip cuts longer names",
        )
        .optional(),
    })
    .refine(
      ({ stream, topic, thread_template }) => stream && (topic ?? thread_template) !== undefined,
      "needs stream and topic for a Zulip channel",
    ),
  whySilent: ({ mode }, hookPath) =>
    mode === "events"
      ? "make it a generic bot, and DM or mention it."
      : `set its endpoint URL to this server's ${hookPath}.`,
});

export const zulipSetup: ChannelSetup = {
  type: "zulip",
  variables: { site: "ZULIP_SITE", email: "ZULIP_EMAIL", api_key: "ZULIP_API_KEY" },
  allowVariable: "ZULIP_ALLOWED_USERS",
  fromEnvironment: (env) => (env.ZULIP_SITE || env.ZULIP_EMAIL || env.ZULIP_API_KEY ? {} : undefined),
  choices: { zulip: {} },
  questions: { site: "Zulip's URL", email: "The bot's e-mail address", api_key: "The bot's API key" },
  adminIds: "e-mail addresses or user ids",
  ownsId: (id) => /^\d+$|@/.test(id),
};
