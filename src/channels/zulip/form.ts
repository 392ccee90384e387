import type { ChannelForm } from "../../sdk/channel.ts";
import { defineWords } from "../../text/locale.ts";
import en from "./locales/en.json" with { type: "json" };
import zh from "./locales/zh.json" with { type: "json" };

const words = defineWords({ en, zh }).inEveryLocale;

export const form: ChannelForm = {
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
    pace: { label: words("form.pace"), kind: "flag", initial: true, advanced: true },
  },
};
