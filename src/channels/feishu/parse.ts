import { z } from "zod";
import { afterMention } from "../../sdk/chat.ts";
import type { ChatTarget, Incoming } from "../../sdk/index.ts";
import { isBlank } from "../../sdk/text.ts";
import { readContent } from "./content.ts";

/** Ids become path segments, which the SDK does not encode. */
export const id = z.string().regex(/^[\w-]{1,128}$/);

const maybeId = id.or(z.literal("")).nullish();

export const userIds = z.object({
  open_id: z.string().max(128).nullish(),
  union_id: z.string().nullish(),
  user_id: z.string().nullish(),
});

export const received = z.object({
  sender: z.object({
    sender_id: userIds.nullish(),
    sender_type: z.string(),
    tenant_key: z.string().nullish(),
  }),
  message: z.object({
    message_id: id,
    chat_id: id,
    chat_type: z.string(),
    thread_id: maybeId,
    root_id: maybeId,
    parent_id: maybeId,
    message_type: z.string(),
    content: z.string(),
    mentions: z
      .array(
        z.object({
          key: z.string(),
          // @everyone has no ids.
          id: z.object({ open_id: z.string().nullish() }).catch({}),
          name: z.string().catch(""),
        }),
      )
      .nullish(),
  }),
});

export type Received = z.infer<typeof received>;

/** Lark calls a DM `private`. */
export function isDirect({ chat_type }: Received["message"]): boolean {
  return chat_type === "p2p" || chat_type === "private";
}

export const feishuAddress = z.object({
  chatId: id,
  messageId: id.optional(),
  direct: z.boolean().default(false),
  /** `chatId` is a user's id, because the id of the DM with them is not known. */
  toPerson: z.boolean().optional(),
  /** In a DM this places the reply, but makes no conversation of its own. */
  thread: id.optional(),
});

export type FeishuAddress = z.infer<typeof feishuAddress>;

/** What has to be fetched before the message can be read in full. */
export const feishuRefs = z.object({
  messageId: id,
  files: z.array(z.object({ type: z.enum(["image", "file"]), key: z.string(), name: z.string() })),
  forward: z.boolean(),
  /** The message is a card. This is what its event showed of it, in case it cannot be fetched. */
  card: z.string().optional(),
  quote: id.optional(),
  /** The first message of the thread. */
  root: id.optional(),
});

export function targetOf(address: FeishuAddress): ChatTarget {
  const { chatId, direct, thread } = address;
  return {
    scope: direct
      ? { kind: "dm", audience: ["dm", chatId] }
      : { kind: "group", audience: ["group", chatId], thread },
    chatIds: [chatId],
    address,
  };
}

export function senderOf(ids: z.infer<typeof userIds> | null | undefined, type: string): Incoming["sender"] {
  return {
    id: ids?.open_id ?? "",
    aliases: [ids?.union_id, ids?.user_id].filter((alias) => typeof alias === "string"),
    human: type === "user" && !!ids?.open_id,
  };
}

/** Marks the bot's mention until it is known whether it leads the text. Cleaned text has no NUL. */
const SELF = "\0";

/** With no `botId`, nothing counts as a mention of the bot. */
export function toIncoming({ sender, message }: Received, botId: string | undefined): Incoming {
  const listed = message.mentions ?? [];
  const own = listed.filter((mention) => botId && mention.id.open_id === botId);
  const names = new Map(
    listed.map((mention) => [mention.key, own.includes(mention) ? SELF : `@${mention.name}`]),
  );
  const { text, words, files } = readContent(
    message.message_type,
    message.content,
    names.set("@_all", "@all"),
  );
  const direct = isDirect(message);
  // Only `thread_id` marks a thread: `root_id` is also set on plain quotes.
  const thread = message.thread_id || undefined;
  const forward = message.message_type === "merge_forward";
  const card = message.message_type === "interactive" ? text.replaceAll(SELF, "") : undefined;
  const addressed = direct || own.length > 0;
  const parent = message.parent_id || undefined;
  const refs = {
    messageId: message.message_id,
    files,
    forward,
    card,
    [thread && !direct ? "root" : "quote"]: parent,
  };
  const address = { chatId: message.chat_id, messageId: message.message_id, direct, thread };
  const leads = text.trimStart().startsWith(SELF);
  const rest = (leads ? afterMention(text.trimStart().slice(1)) : text).replaceAll(
    SELF,
    () => `@${own[0]?.name}`,
  );
  return {
    sourceId: message.message_id,
    ...targetOf(address),
    sender: senderOf(sender.sender_id, sender.sender_type),
    // A card's words are not its sender's own. An overheard card keeps them, since it may never be fetched.
    text: card === undefined ? rest : `[card]${addressed || !card ? "" : `\n${card}`}`,
    addressed,
    mentionsOthers: listed.length > own.length,
    mentions: listed.flatMap(({ id: { open_id }, name }) =>
      open_id && open_id !== botId ? { id: open_id, name } : [],
    ),
    replyTo: parent,
    threadRootId: (thread && (message.root_id || parent)) || undefined,
    newThread: direct || thread ? undefined : targetOf({ ...address, thread: message.message_id }),
    attachmentOnly:
      card !== undefined || ((forward || files.length > 0) && isBlank(words.replaceAll(SELF, ""))),
    extra: files.length || forward || parent || card !== undefined ? { refs } : undefined,
  };
}
