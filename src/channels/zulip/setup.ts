import type { ChannelSetup } from "../setup.ts";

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
