// What each event means. Nothing here calls Zulip.
import { randomUUID } from "node:crypto";
import { z } from "zod";
import type { Intake } from "../../sdk/receiving.ts";
import { greet, thumb } from "../gestures.ts";
import { othersIn, targetOf, toIncoming, type ZulipUser, zulipAddress, zulipMessage } from "./parse.ts";
import { moveTopic, threadOf } from "./topics.ts";

const THUMBS = new Map([
  ["+1", true],
  ["thumbs_up", true],
  ["like", true],
  ["-1", false],
  ["thumbs_down", false],
]);

export const EVENT_TYPES = ["message", "update_message", "delete_message", "reaction", "subscription"];

/** The events that the bot acts on. Of the edits, only the move of a whole topic matches. */
export const knownEvent = z.discriminatedUnion("type", [
  z.object({
    type: z.literal("message"),
    message: zulipMessage,
    flags: z.array(z.string()).default([]),
    /** Set by `addedMention`, never by Zulip. */
    edited: z.boolean().optional(),
  }),
  z.object({
    type: z.literal("update_message"),
    propagate_mode: z.literal("change_all"),
    stream_id: z.number(),
    orig_subject: z.string(),
    new_stream_id: z.number().optional(),
    subject: z.string().optional(),
  }),
  z.object({
    type: z.literal("delete_message"),
    message_id: z.number().optional(),
    message_ids: z.array(z.number()).optional(),
  }),
  z.object({
    type: z.literal("reaction"),
    op: z.enum(["add", "remove"]),
    user_id: z.number(),
    message_id: z.number(),
    emoji_name: z.string(),
  }),
  z.object({
    type: z.literal("subscription"),
    op: z.literal("add"),
    subscriptions: z.array(z.object({ stream_id: z.number() })),
  }),
]);

export type ZulipEvent = z.infer<typeof knownEvent>;

export interface EventContext {
  site: string;
  bot: ZulipUser;
  /** Those among the events' users who are not bots. */
  humans: ReadonlySet<number>;
  emailOf(userId: number): string | undefined;
  /** The id of the one person with this name. */
  idOf(name: string): number | undefined;
  intake: Intake;
}

/** All edits of a message share one source id, so that only the first can be answered. */
function editId(messageId: number): string {
  return `${messageId}:edited`;
}

export async function applyEvent(
  { site, bot, humans, emailOf, idOf, intake }: EventContext,
  event: ZulipEvent,
): Promise<void> {
  if (event.type === "message") {
    const { message, flags } = event;
    if (message.sender_id === bot.user_id) return;
    const at = { streamId: message.stream_id ?? 0, topic: message.subject };
    const thread = message.type === "stream" ? await threadOf(intake, at, String(message.id)) : undefined;
    const incoming = toIncoming(site, { ...message, flags }, bot, humans.has(message.sender_id), thread);
    incoming.mentions = othersIn(message.content, bot).flatMap(({ name, id = idOf(name) }) =>
      id ? { id: String(id), name } : [],
    );
    await intake.accept(
      event.edited ? { ...incoming, sourceId: editId(message.id), editOf: incoming.sourceId } : incoming,
    );
  } else if (event.type === "update_message") {
    const from = { streamId: event.stream_id, topic: event.orig_subject };
    await moveTopic(intake.store, from, {
      streamId: event.new_stream_id ?? from.streamId,
      topic: event.subject ?? from.topic,
    });
  } else if (event.type === "delete_message") {
    for (const id of event.message_ids ?? (event.message_id ? [event.message_id] : []))
      for (const sourceId of [String(id), editId(id)]) await intake.withdraw(sourceId);
  } else if (event.type === "subscription") {
    for (const { stream_id: streamId } of event.subscriptions) {
      const at = { streamId, topic: bot.full_name.slice(0, 60) };
      const thread = await threadOf(intake, at, randomUUID());
      // Zulip does not say who added the bot.
      await greet(intake, targetOf({ ...at, thread, messageId: 0 }), { id: "", human: true });
    }
  } else {
    const up = THUMBS.get(event.emoji_name);
    const email = emailOf(event.user_id);
    const sender = {
      id: String(event.user_id),
      aliases: email ? [email] : [],
      human: humans.has(event.user_id),
    };
    if (up !== undefined)
      await thumb(
        intake,
        { receipt: String(event.message_id), sender, up, removed: event.op === "remove" },
        (address) => targetOf(zulipAddress.parse(address)),
      );
  }
}
