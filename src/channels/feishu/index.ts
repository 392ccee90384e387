import { z } from "zod";
import type { ChannelSetup } from "../../sdk/chat.ts";
import { type ChannelForm, defineChannel } from "../../sdk/index.ts";
import { draftSettings, settings } from "./settings.ts";
import { t } from "./words.ts";

const words = t.inEveryLocale;

const form: ChannelForm = {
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
    monthly_calls: {
      label: words("form.monthlyCalls"),
      hint: words("form.monthlyCallsHint"),
      kind: "number",
      advanced: true,
    },
    pace: { kind: "flag" },
  },
  async scan(given, scanning) {
    const scanned = await (await import("./scan.ts")).scanApp(
      { ...draftSettings.parse(given), userScopes: scanning.userScopes },
      scanning,
    );
    return { ...scanned, settings: { mode: String(given.mode ?? "websocket"), ...scanned.settings } };
  },
};

export const feishu = defineChannel({
  type: "feishu",
  settings,
  form,
  shareable: true,
  open: async (config, context) => (await import("./channel.ts")).feishuChannel(config, context),
  account: ({ app_id, domain }) => `the Feishu app ${app_id} at ${domain}`,
  warnings: ({ mode, encrypt_key }) =>
    mode === "webhook" && !encrypt_key
      ? ["has no encrypt_key, so Feishu's events are neither signed nor encrypted"]
      : [],
  ids: {
    // An organisation chooses its own user ids, so only what is plainly something else is ruled out.
    person: /^(?!(?:oc|om|omt|cli)_|od-|(?:OU|ON|OC)_)\w[\w.-]*$/,
    own: /^ou_[\w-]+$/,
    chat: /^oc_[\w-]+$/,
    group: /^od-[\w-]+$/,
    hint: "A person's id starts with ou_ and a group's with oc_. The bot tells a stranger their id in a DM, and /status shows a chat's.",
  },
  destination: z.object({ chat: z.string({ error: "is required for a Feishu channel" }) }),
  whySilent({ mode }, hookPath) {
    const delivery =
      mode === "websocket"
        ? "an app set to webhook delivery connects but gets nothing. Choose persistent connection in Feishu's console"
        : `set the request URL in Feishu's console to this server's ${hookPath}`;
    return `${delivery}, subscribe to im.message.receive_v1 and publish a version.`;
  },
});

export const feishuSetup: ChannelSetup = {
  type: "feishu",
  variables: {
    domain: "FEISHU_DOMAIN",
    app_id: "FEISHU_APP_ID",
    app_secret: "FEISHU_APP_SECRET",
    verification_token: "FEISHU_VERIFICATION_TOKEN",
    encrypt_key: "FEISHU_ENCRYPT_KEY",
  },
  allowVariable: "FEISHU_ALLOWED_USERS",
  fromEnvironment: (env) =>
    env.FEISHU_APP_ID || env.FEISHU_APP_SECRET
      ? { mode: env.FEISHU_VERIFICATION_TOKEN ? "webhook" : "websocket" }
      : undefined,
  hookAlias: "/feishu/webhook",
  choices: { feishu: { mode: "websocket", domain: "feishu" }, lark: { mode: "websocket", domain: "lark" } },
  questions: { app_id: "App ID", app_secret: "App Secret" },
  adminIds: "ids that start with ou_",
  ownsId: (id) => /^o[un]_/.test(id),
};
