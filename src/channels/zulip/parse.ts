import { z } from "zod";
import type { Incoming, Intake } from "../channel.ts";

export const zulipMessage = z.object({
  id: z.number().int(),
  type: z.string(),
  sender_id: z.number().int(),
  sender_email: z.string(),
  sender_full_name: z.string(),
  content: z.string(),
  subject: z.string().max(200).default(""),
  stream_id: z.number().int().optional(),
  display_recipient: z.union([z.string(), z.array(z.object({ id: z.number().int() }))]),
  flags: z.array(z.string()).default([]),
});

export type ZulipMessage = z.infer<typeof zulipMessage>;

export const zulipUser = z.object({
  user_id: z.number(),
  full_name: z.string(),
  is_bot: z.boolean().default(false),
});

export type ZulipUser = z.infer<typeof zulipUser>;

/** `messageId` is the message being answered. */
export const zulipAddress = z.union([
  z.object({ streamId: z.number(), topic: z.string(), messageId: z.number().default(0) }),
  z.object({ userIds: z.array(z.number()), messageId: z.number().default(0) }),
]);

export type ZulipAddress = z.infer<typeof zulipAddress>;

/** Stores one message. A topic has no id, so its conversation is named after the first message seen in it. */
export async function take(
  intake: Intake,
  message: ZulipMessage,
  bot: ZulipUser,
  human: boolean,
): Promise<void> {
  if (message.sender_id === bot.user_id) return;
  const topicKey = `topic:${message.stream_id}:${message.subject.toLowerCase()}`;
  const thread =
    message.type === "stream" ? String(await intake.store.claim(topicKey, message.id)) : undefined;
  await intake.accept(toIncoming(message, bot, human, thread));
}

export function toIncoming(message: ZulipMessage, bot: ZulipUser, human: boolean, thread?: string): Incoming {
  const common = {
    sourceId: String(message.id),
    sender: {
      id: String(message.sender_id),
      name: message.sender_full_name,
      aliases: [message.sender_email],
      human,
    },
    text: withoutLeadingMention(message.content, bot),
  };
  const mentioned = message.flags.includes("mentioned");
  if (typeof message.display_recipient === "string") {
    return {
      ...common,
      place: { kind: "group", audience: ["stream", String(message.stream_id)], thread },
      chatIds: [`stream:${message.stream_id}`],
      addressed: mentioned,
      address: { streamId: message.stream_id, topic: message.subject, messageId: message.id },
    };
  }
  const userIds = message.display_recipient
    .map(({ id }) => id)
    .filter((id) => id !== bot.user_id)
    .sort((a, b) => a - b);
  return {
    ...common,
    place: { kind: userIds.length > 1 ? "group" : "dm", audience: ["dm", userIds.join(",")] },
    chatIds: [],
    // Whoever adds the bot to a DM is talking to it, as Zulip's outgoing webhooks also assume.
    addressed: true,
    address: { userIds, messageId: message.id },
  };
}

function withoutLeadingMention(content: string, bot: ZulipUser): string {
  const [mention, name, id] = /^\s*@_?\*\*([^*|\n]*)(?:\|(\d+))?\*\*[\s,:，：]*/.exec(content) ?? [];
  const own = id ? Number(id) === bot.user_id : name?.toLowerCase() === bot.full_name.toLowerCase();
  return mention && own ? content.slice(mention.length) : content;
}
