// What each event means, whether it came by webhook or over the long connection.
import { z } from "zod";
import { greet, thumb } from "../../sdk/chat.ts";
import { expectShape, type Intake, type JsonObject, pause, Refusal } from "../../sdk/index.ts";
import type { Directory } from "./directory.ts";
import { FeishuError } from "./errors.ts";
import {
  feishuAddress,
  id,
  isDirect,
  type Received,
  received,
  senderOf,
  targetOf,
  toIncoming,
  userIds,
} from "./parse.ts";
import { type Feishu, nameThread } from "./post.ts";
import { card } from "./render.ts";
import { findThread } from "./threads.ts";
import type { Envelope } from "./verify.ts";

const THUMBS: Record<string, boolean> = { thumbsup: true, thumbsdown: false };

const recalled = z.object({ message_id: id });
const employee = z.object({ object: z.object({ open_id: id }) });
const reacted = z.object({
  message_id: id,
  reaction_type: z.object({ emoji_type: z.string() }),
  operator_type: z.string(),
  user_id: userIds.nullish(),
});
const added = z.object({ chat_id: id, operator_id: userIds.nullish() });
const clicked = z.object({
  operator: userIds,
  action: z.object({
    value: z.object({ command: z.string(), address: feishuAddress }),
    form_value: z.record(z.string(), z.string()).nullish(),
  }),
  context: z.object({ open_message_id: id, open_chat_id: id }),
});

/** Stores the event's effect and returns the body of its ack. It calls no platform. */
export type Handler = (intake: Intake) => Promise<JsonObject | undefined>;

export async function handlerFor(
  feishu: Feishu,
  directory: Directory,
  { header, event }: Envelope,
): Promise<Handler | undefined> {
  switch (header?.event_type) {
    case "im.message.receive_v1":
      return onMessage(feishu, directory, expectShape(received, event), header.tenant_key);
    case "im.message.recalled_v1": {
      const { message_id } = expectShape(recalled, event);
      return async (intake) => void (await intake.withdraw(message_id));
    }
    case "contact.user.deleted_v3": {
      const { open_id } = expectShape(employee, event).object;
      return async (intake) => void (await intake.deactivate(open_id));
    }
    case "contact.user.created_v3": {
      // Someone who is hired again may get their old id back.
      const { open_id } = expectShape(employee, event).object;
      return async (intake) => void (await intake.activate(open_id));
    }
    case "im.message.reaction.created_v1":
    case "im.message.reaction.deleted_v1": {
      const { message_id, reaction_type, operator_type, user_id } = expectShape(reacted, event);
      const up = THUMBS[reaction_type.emoji_type.toLowerCase()];
      if (typeof up !== "boolean") return undefined;
      const sender = senderOf(user_id, operator_type);
      const removed = header.event_type === "im.message.reaction.deleted_v1";
      const given = { receipt: message_id, sender, up, removed, eventId: header.event_id ?? undefined };
      return async (intake) =>
        void (await thumb(intake, given, (address) => targetOf(feishuAddress.parse(address))));
    }
    case "im.chat.member.bot.added_v1": {
      const { chat_id: chatId, operator_id } = expectShape(added, event);
      const sourceId = header.event_id && `added:${header.event_id}`;
      return async (intake) =>
        void (await greet(
          intake,
          targetOf({ chatId, direct: false }),
          senderOf(operator_id, "user"),
          sourceId,
        ));
    }
    case "card.action.trigger": {
      const click = clicked.safeParse(event).data;
      return click && ((intake) => onClick(intake, header.event_id, click));
    }
    default:
      return undefined;
  }
}

async function onMessage(
  feishu: Feishu,
  directory: Directory,
  { sender, message }: Received,
  organisation: string | null | undefined,
): Promise<Handler> {
  const botId = isDirect(message) && !message.mentions?.length ? undefined : await ownId(feishu, directory);
  const mentioned = !!botId && !!message.mentions?.some(({ id }) => id.open_id === botId);
  const threadIn = await findThread(feishu, directory, message, mentioned);
  return async (intake) => {
    const thread_id = await threadIn(intake.store);
    const incoming = toIncoming({ sender, message: { ...message, thread_id } }, botId);
    incoming.sender.name = directory.names.known(incoming.sender.id);
    if (organisation && sender.tenant_key && sender.tenant_key !== organisation)
      incoming.extra = { ...incoming.extra, outsider: true };
    const { chat_id, message_id } = message;
    if ((await intake.accept(incoming))?.inNewThread)
      await nameThread(intake.store, chat_id, message_id, message_id);
    return undefined;
  };
}

async function ownId({ log }: Feishu, { bot }: Directory): Promise<string | undefined> {
  try {
    return (await bot()).open_id;
  } catch (error) {
    log.warn({ error }, "the bot's own id is unknown, so it cannot tell when it is mentioned");
    // Feishu delivers the event again, and by then the id may be known.
    if (error instanceof FeishuError && error.transient) throw new Refusal(503, "unavailable", error.message);
    return undefined;
  }
}

async function onClick(
  intake: Intake,
  eventId: string | undefined,
  { operator, action, context }: z.infer<typeof clicked>,
): Promise<JsonObject | undefined> {
  const { command: pressed, address: sentTo } = action.value;
  const text = [pressed, ...Object.values(action.form_value ?? {})].join(" ");
  const ownDm = sentTo.toPerson && (await isOwn(intake, context.open_message_id));
  const address = ownDm ? { chatId: context.open_chat_id, direct: true } : sentTo;
  // A card that was forwarded to another chat has no say in this one.
  if (address.chatId !== context.open_chat_id) return undefined;
  const sender = senderOf(operator, "user");
  const sourceId = eventId && `click:${eventId}`;
  const { command } =
    (await intake.accept({
      ...targetOf(address),
      sourceId,
      sender,
      text,
      addressed: true,
      gesture: "click",
      replyTo: context.open_message_id,
    })) ?? {};
  if (!command) return undefined;
  const toast = command.reply ? { type: "info", content: command.reply.replaceAll("`", "") } : undefined;
  // Feishu may undo a rewrite that arrives before this answer, so the answer holds the card as well.
  const settled = (await intake.store.sent(context.open_message_id))?.amendment?.text;
  return settled ? { toast, card: { type: "raw", data: card(String(settled)) } } : { toast };
}

/** A click can arrive before its card's receipt is stored, and Feishu waits three seconds for the answer. */
async function isOwn({ store }: Intake, messageId: string): Promise<boolean> {
  for (let tries = 0; tries < 10; tries++) {
    if (await store.sent(messageId)) return true;
    await pause(150);
  }
  return false;
}
