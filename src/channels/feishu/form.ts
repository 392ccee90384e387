import type { ChannelForm } from "../../sdk/channel.ts";
import { defineWords } from "../../text/locale.ts";
import en from "./locales/en.json" with { type: "json" };
import zh from "./locales/zh.json" with { type: "json" };

const words = defineWords({ en, zh }).inEveryLocale;

export const form: ChannelForm = {
  title: words("form.title"),
  steps: [words("form.create"), words("form.scopes"), words("form.copy"), words("form.publish")],
  fields: {
    app_id: { label: "App ID" },
    app_secret: { label: "App Secret", kind: "secret" },
    domain: {
      label: words("form.domain"),
      hint: words("form.domainHint"),
      kind: "url",
      options: { feishu: words("form.feishu"), lark: "Lark" },
      initial: "feishu",
    },
    mode: {
      label: words("form.mode"),
      options: { webhook: words("form.webhook"), websocket: words("form.websocket") },
      initial: "websocket",
    },
    verification_token: { label: "Verification Token", hint: words("form.webhookOnly"), kind: "secret" },
    encrypt_key: { label: "Encrypt Key", hint: words("form.webhookOnly"), kind: "secret" },
    streaming: { label: words("form.streaming"), kind: "flag", initial: true, advanced: true },
    reactions: { label: words("form.reactions"), kind: "flag", initial: true, advanced: true },
    pace: { label: words("form.pace"), kind: "flag", initial: true, advanced: true },
  },
};
