import { z } from "zod";
import { baseUrl, type ChatSettings, flag, integer, trimmedString } from "../../sdk/index.ts";

export const DOMAINS = {
  feishu: "https://open.feishu.cn",
  lark: "https://open.larksuite.com",
};

/** Returns the address at which people sign in. A domain of the organisation's own serves that too. */
export function accountsOf(domain: string): string {
  return Object.values(DOMAINS).includes(domain) ? domain.replace("//open.", "//accounts.") : domain;
}

export const domain = trimmedString
  .default("feishu")
  .transform((given): unknown => new Map(Object.entries(DOMAINS)).get(given) ?? given)
  .pipe(baseUrl);

export const settings = z
  .strictObject({
    mode: z.enum(["webhook", "websocket"]).default("webhook"),
    domain,
    app_id: trimmedString,
    app_secret: trimmedString,
    verification_token: trimmedString.optional(),
    encrypt_key: trimmedString.optional(),
    streaming: flag.default(true),
    reactions: flag.default(true),
    pace: flag.default(true),
    monthly_calls: integer(1).optional(),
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

export type FeishuConfig = z.infer<typeof settings> & ChatSettings;

const respond = z.enum(["mention", "always", "auto"]);
/** A variable that is empty or not set stands for nothing. */
const credential = trimmedString
  .refine((text) => !text.includes("${"))
  .optional()
  .catch(undefined);
/** Reads a channel whose app may not exist yet. */
export const draftSettings = z.object({
  domain,
  mode: z.string().default("webhook"),
  app_id: credential,
  app_secret: credential,
  streaming: flag.default(true),
  reactions: flag.default(true),
  respond: respond.default("mention"),
  chats: z.record(z.string(), z.object({ respond: respond.optional() })).default({}),
  allow: z.array(trimmedString).catch([]),
  admins: z.array(trimmedString).catch([]),
});
