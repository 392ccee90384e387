import type { ChannelSetup } from "../setup.ts";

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
