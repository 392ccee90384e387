// What each event means. Nothing here calls Zulip.
import { randomUUID } from "node:crypto";
import { z } from "zod";
import { greet, thumb } from "../../sdk/chat.ts";
import type { Intake } from "../../sdk/index.ts";
import { noteReaders } from "./eras.ts";
import { setActive } from "./leavers.ts";
import {
  asMentioned,
  isNotice,
  othersIn,
  targetOf,
  toIncoming,
  type ZulipUser,
  zulipAddress,
  zulipMessage,
} from "./parse.ts";
import { editId, type Removal, remove } from "./removals.ts";
import { followMessages, renameTopic } from "./renames.ts";
import { isServed, type Topic, threadAt, threadOf, topicNamed } from "./topics.ts";

const THUMBS = new Map([
  ["+1", true],
  ["thumbs_up", true],
  ["like", true],
  ["-1", false],
  ["thumbs_down", false],
]);

export const EVENT_TYPES = [
  "message",
  "update_message",
  "delete_message",
  "reaction",
  "subscription",
  "stream",
  "realm_user",
];

/** The events that the bot acts on. Of the edits, only moves match. */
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
    propagate_mode: z.string(),
    message_ids: z.array(z.number()).default([]),
    stream_id: z.number(),
    orig_subject: z.string(),
    new_stream_id: z.number().optional(),
    subject: z.string().optional(),
  }),
  z.object({
    type: z.literal("delete_message"),
    message_id: z.number().optional(),
    message_ids: z.array(z.number()).optional(),
    stream_id: z.number().optional(),
    topic: z.string().optional(),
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
    op: z.enum(["add", "peer_add", "peer_remove"]),
    subscriptions: z.array(z.object({ stream_id: z.number() })).default([]),
    stream_ids: z.array(z.number()).default([]),
    user_ids: z.array(z.number()).default([]),
  }),
  z.object({
    type: z.literal("realm_user"),
    op: z.enum(["add", "remove", "update"]),
    person: z.object({
      user_id: z.number(),
      is_active: z.boolean().optional(),
      new_email: z.string().optional(),
      full_name: z.string().optional(),
    }),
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

/** Whether the event takes messages away from a chat. */
export function removes(event: ZulipEvent): boolean {
  if (event.type !== "update_message") return event.type === "delete_message";
  return event.new_stream_id !== undefined && event.new_stream_id !== event.stream_id;
}

async function threadIn({ store }: Intake, at: Topic): Promise<Removal["from"]> {
  const thread = await threadAt(store, at);
  return thread ? { streamId: at.streamId, thread } : undefined;
}

export async function applyEvent(
  { site, bot: self, humans, emailOf, idOf, intake }: EventContext,
  event: ZulipEvent,
): Promise<void> {
  if (event.type === "message") {
    const { message, flags } = event;
    if (message.sender_id === self.user_id) return;
    const at = { streamId: message.stream_id ?? 0, topic: message.subject };
    // Zulip posts its notice of a move under the old name too, which must not start a conversation there.
    if (isNotice(message) && message.type === "stream" && !(await threadAt(intake.store, at))) return;
    const bot = asMentioned(self, message.content, flags);
    const present = humans.has(message.sender_id) ? [message.sender_id] : [];
    const thread =
      message.type === "stream" && (await isServed(intake, at))
        ? await threadOf(intake, at, String(message.id), present)
        : undefined;
    const incoming = toIncoming(site, { ...message, flags }, bot, humans.has(message.sender_id), thread);
    incoming.mentions = othersIn(message.content, bot).flatMap(({ name, id = idOf(name) }) =>
      id ? { id: String(id), name } : [],
    );
    await intake.accept(
      event.edited ? { ...incoming, sourceId: editId(message.id), editOf: incoming.sourceId } : incoming,
    );
  } else if (event.type === "update_message") {
    const from = { streamId: event.stream_id, topic: event.orig_subject };
    const to = { streamId: event.new_stream_id ?? from.streamId, topic: event.subject ?? from.topic };
    const whole = event.propagate_mode === "change_all";
    if (removes(event))
      await remove(intake, { ids: event.message_ids, from: await threadIn(intake, from), to, whole });
    else if (whole) await renameTopic(intake, from, to);
    else if (await isServed(intake, to)) await followMessages(intake, event.message_ids, to);
  } else if (event.type === "delete_message") {
    // A move to a stream that the bot cannot see arrives as a deletion too.
    const { message_id, message_ids: ids = message_id ? [message_id] : [], stream_id, topic = "" } = event;
    await remove(intake, {
      ids,
      from: stream_id ? await threadIn(intake, { streamId: stream_id, topic }) : undefined,
    });
  } else if (event.type === "realm_user") {
    // Before Zulip 8, a deactivation was a `remove` and a reactivation an `add`.
    const active = event.person.is_active ?? { add: true, remove: false, update: undefined }[event.op];
    if (active !== undefined) await setActive(intake, [event.person.user_id], active);
  } else if (event.type === "subscription") {
    for (const streamId of event.stream_ids)
      await noteReaders(intake.store, streamId, {
        [event.op === "peer_add" ? "present" : "gone"]: event.user_ids,
      });
    for (const { stream_id: streamId } of event.subscriptions) {
      const at = { streamId, topic: topicNamed(self.full_name) };
      const thread = (await isServed(intake, at)) ? await threadOf(intake, at, randomUUID()) : undefined;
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
