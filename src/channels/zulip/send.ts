// Zulip honours no idempotency key, so a retry first looks for the message that it is about to send.

import { z } from "zod";
import { type ChannelContext, type Delivery, type JsonObject, SendError } from "../../sdk/index.ts";
import { isRefusal, type ZulipApi, ZulipError } from "./api.ts";
import type { Streams } from "./eras.ts";
import {
  eraIn,
  messagePage,
  RAW,
  type ZulipAddress,
  type ZulipMessage,
  zulipAddress,
  zulipMessage,
} from "./parse.ts";
import type { People } from "./people.ts";
import { movedKey } from "./renames.ts";
import { defuse, normalise } from "./render.ts";
import { moveTopic, narrowTo, type Topic, topicNamed, topicOf } from "./topics.ts";
import { t } from "./words.ts";

/** What the parts of a Zulip channel work with. */
export interface Zulip extends ChannelContext {
  api: ZulipApi;
  people: People;
  streams: Streams;
  /** The bot has an event queue, which tells it of a stream's newcomers. */
  hearsEvents: boolean;
}

const fetched = z.object({ message: zulipMessage });
const sent = z.object({ id: z.number() });
const onlyUnnamed = z.object({ stream: z.object({ topics_policy: z.literal("empty_topic_only") }) });
/** Zulip takes each of these for the empty topic. */
const UNNAMED = ["", "(no topic)", "general chat"];

/** A question shows that the events were current, for about this long. */
const CURRENT_MS = 60_000;

export async function send(zulip: Zulip, delivery: Delivery): Promise<string> {
  try {
    const [landed] = delivery.retry ? await copies(zulip, delivery) : [];
    if (landed) return landed;
    const address = await safeAddress(zulip, delivery);
    const [moved] = delivery.retry && address ? await copies(zulip, { ...delivery, address }) : [];
    return moved ?? (await postReply(zulip, { ...delivery, address: address ?? delivery.address }));
  } catch (error) {
    if (!(error instanceof ZulipError)) throw error;
    if (isRefusal(error))
      await tellAsker(zulip, delivery.address, error).catch((cause: unknown) =>
        zulip.log.warn({ error: cause }, "the asker was not told that the answer was refused"),
      );
    throw new SendError(error.message, {
      final: isRefusal(error),
      channelDown: error.concernsBot,
      waitMs: error.waitMs,
    });
  }
}

/**
 * What follows from a protected history must not reach someone who has joined since, however late it is sent. Then
 * this returns the asker's DM, or throws if they are not there to be told.
 */
async function safeAddress(zulip: Zulip, { address, payload }: Delivery): Promise<JsonObject | undefined> {
  const { api, store, streams, locale, hearsEvents, now } = zulip;
  const to = zulipAddress.parse(address);
  if (!("streamId" in to) || payload.text === t(locale, "newcomer.withheld")) return undefined;
  if (!(await streams.isProtected(to.streamId))) return undefined;
  const question = to.messageId ? await messageIfVisible(api, to.messageId) : undefined;
  const isRecent = !to.detached && now().getTime() - (question?.timestamp ?? 0) * 1000 < CURRENT_MS;
  const present = await streams.outgrown(to.streamId, eraIn(to.thread), !(hearsEvents && isRecent));
  if (!present) return undefined;
  if (!question || !present.includes(question.sender_id))
    throw new SendError("Someone has joined the stream who cannot read what this follows from.", {
      final: true,
      notice: t.inEveryLocale("newcomer.withheld"),
    });
  const dm = { userIds: [question.sender_id], messageId: to.messageId };
  const key = `redirected:${to.messageId}`;
  if (!(await store.get(key))) {
    const text = t(locale, "newcomer.moved", { place: placeOf(to) });
    await post(api, { text: defuse(text) }, async () => dm);
    await store.set(key, true, 86_400);
  }
  return dm;
}

function messageIfVisible(api: ZulipApi, id: number): Promise<ZulipMessage | undefined> {
  return api.call("GET", `/messages/${id}`, RAW).then(
    (body) => fetched.parse(body).message,
    (error: unknown) => (isRefusal(error) ? undefined : Promise.reject(error)),
  );
}

const placeOf = ({ stream, streamId, topic }: Topic & { stream?: string }): string =>
  `${stream ?? streamId} > ${topic}`;

/** A bot can be mentioned in a stream where it may not post. Only a DM can then explain its silence. */
async function tellAsker(
  { api, store, locale }: Zulip,
  address: JsonObject,
  refusal: ZulipError,
): Promise<void> {
  const to = zulipAddress.parse(address);
  if (!("streamId" in to) || !to.messageId) return;
  // One notice serves all the parts of an answer, and all the reminders of a day.
  const key = `refused:${to.messageId}`;
  if (await store.get(key)) return;
  await store.set(key, true, 86_400);
  const { message } = fetched.parse(await api.call("GET", `/messages/${to.messageId}`, RAW));
  const text = t(locale, "cannot_post", { place: placeOf(to), reason: refusal.message });
  await post(api, { text: defuse(text) }, async () => ({ userIds: [message.sender_id], messageId: 0 }));
}

async function postReply(zulip: Zulip, { address, payload }: Delivery): Promise<string> {
  const { api, store } = zulip;
  let to = zulipAddress.parse(address);
  try {
    // The topic may be renamed while the reply waits for its place in the rate.
    return await post(api, payload, async () => {
      to = await locate(zulip, address);
      return to;
    });
  } catch (error) {
    if (!isRefusal(error) || error.concernsBot || !("streamId" in to)) throw error;
    const topic = await permittedTopic(zulip, to);
    if (topic === undefined) throw error;
    const instead = { ...to, topic };
    const receipt = await post(api, payload, async () => instead);
    await moveTopic(store, to, { streamId: to.streamId, topic });
    return receipt;
  }
}

/** A stream may take only the empty topic, or only named ones. Returns the topic to try in place of a refused one. */
async function permittedTopic(
  { api, people }: Zulip,
  { streamId, topic }: Topic,
): Promise<string | undefined> {
  if (UNNAMED.includes(topic)) return topicNamed((await people.me()).full_name);
  const body = await api.call("GET", `/streams/${streamId}`).catch(() => undefined);
  return onlyUnnamed.safeParse(body).success ? "" : undefined;
}

/** Where the topic is now. Posting to an old name would start another topic. */
async function locate({ api, store }: Zulip, address: JsonObject): Promise<ZulipAddress> {
  const to = zulipAddress.parse(address);
  if (!("streamId" in to)) return to;
  if (to.messageId && !to.detached) {
    // Zulip knows of a move before its event is stored, and sends an outgoing webhook no such event.
    const body = await api.spare("GET", `/messages/${to.messageId}`, RAW);
    const question = fetched.safeParse(body).data?.message;
    const topic =
      question?.stream_id === to.streamId ? question.subject : await store.get(movedKey(to.messageId));
    if (typeof topic === "string") return { ...to, topic };
  }
  return { ...to, topic: (to.thread ? await topicOf(store, to.thread) : undefined)?.topic ?? to.topic };
}

async function post(
  api: ZulipApi,
  { text, widget }: JsonObject,
  where: () => Promise<ZulipAddress>,
): Promise<string> {
  const params = async (): Promise<JsonObject> => {
    const to = await where();
    const target =
      "streamId" in to
        ? { type: "stream", to: to.streamId, topic: to.topic }
        : { type: "direct", to: to.userIds };
    return { ...target, content: text, widget_content: widget };
  };
  return String(sent.parse(await api.call("POST", "/messages", params)).id);
}

export async function copies(zulip: Zulip, { address, payload, retry }: Delivery): Promise<string[]> {
  const { api, people } = zulip;
  const to = await locate(zulip, address);
  const { user_id } = await people.me();
  const narrow = "streamId" in to ? narrowTo(to) : [{ operator: "dm", operand: to.userIds }];
  const after = Math.max(to.messageId, Number(retry?.after ?? 0));
  const range = after
    ? { anchor: after, include_anchor: false, num_before: 0, num_after: 1000 }
    : { anchor: "newest", num_before: 100, num_after: 0 };
  const page = await api.call("GET", "/messages", { ...range, narrow, ...RAW }).catch((error: unknown) => {
    // A bot may post where it cannot read. There, a duplicate is better than no answer.
    if (!isRefusal(error)) throw error;
    return { messages: [] };
  });
  const { messages } = messagePage.parse(page);
  return messages
    .filter((message) => message.sender_id === user_id && normalise(message.content) === payload.text)
    .map(({ id }) => String(id));
}
