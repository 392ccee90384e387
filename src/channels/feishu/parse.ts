import { z } from "zod";
import type { Incoming } from "../channel.ts";
import { contentToText } from "./content.ts";

/** Ids become path segments, which the SDK does not encode. */
const id = z.string().regex(/^[\w-]{1,128}$/);

export const received = z.object({
  sender: z.object({
    sender_id: z
      .object({
        open_id: z.string().max(128).nullish(),
        union_id: z.string().nullish(),
        user_id: z.string().nullish(),
      })
      .optional(),
    sender_type: z.string(),
  }),
  message: z.object({
    message_id: id,
    chat_id: id,
    chat_type: z.string(),
    thread_id: id.or(z.literal("")).nullish(),
    message_type: z.string(),
    content: z.string(),
    mentions: z
      .array(
        z.object({
          key: z.string(),
          id: z.object({ open_id: z.string().nullish() }),
          name: z.string().default(""),
        }),
      )
      .nullish(),
  }),
});

export type Received = z.infer<typeof received>;

export const feishuAddress = z.object({
  chatId: id,
  messageId: id.optional(),
  inThread: z.boolean().default(false),
});

/** Marks the bot's mention until it is known whether it leads the text. Cleaned text has no NUL. */
const SELF = "\0";

/** With no `botId`, nothing counts as a mention of the bot. */
export function toIncoming({ sender, message }: Received, botId: string | undefined): Incoming {
  const listed = message.mentions ?? [];
  const own = listed.filter((mention) => botId && mention.id.open_id === botId);
  const names = new Map(
    listed.map((mention) => [mention.key, own.includes(mention) ? SELF : `@${mention.name}`]),
  );
  const text = contentToText(message.message_type, message.content, names.set("@_all", "@all"));
  const direct = message.chat_type === "p2p";
  // Only `thread_id` marks a thread: `root_id` is also set on plain quotes.
  const thread = message.thread_id || undefined;
  const ids = sender.sender_id;
  return {
    sourceId: message.message_id,
    place: direct
      ? { kind: "dm", audience: ["dm", message.chat_id] }
      : { kind: "group", audience: ["group", message.chat_id], thread },
    chatIds: [message.chat_id],
    sender: {
      id: ids?.open_id ?? "",
      aliases: [ids?.union_id, ids?.user_id].filter((alias) => typeof alias === "string"),
      human: sender.sender_type === "user" && !!ids?.open_id,
    },
    text: text.replace(/^\s*\0\s*/, "").replaceAll(SELF, () => `@${own[0]?.name}`),
    addressed: direct || own.length > 0,
    address: { chatId: message.chat_id, messageId: message.message_id, inThread: !!thread },
  };
}
