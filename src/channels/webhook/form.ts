import type { ChannelForm } from "../../sdk/channel.ts";
import { defineWords } from "../../text/locale.ts";
import en from "./locales/en.json" with { type: "json" };
import zh from "./locales/zh.json" with { type: "json" };

const words = defineWords({ en, zh }).inEveryLocale;

/** The templates are left out, because Jinja is a program. */
export const form: ChannelForm = {
  title: words("form.title"),
  steps: [words("form.call")],
  fields: {
    "auth.scheme": {
      label: words("form.scheme"),
      options: { bearer: "Bearer token", standard: "Standard Webhooks", github: "GitHub", gitlab: "GitLab" },
    },
    "auth.secret": { label: words("form.secret"), kind: "secret" },
    "callback.url": { label: words("form.callback"), hint: words("form.callbackHint"), kind: "url" },
    "callback.secret": { label: words("form.callbackSecret"), kind: "secret" },
  },
};
