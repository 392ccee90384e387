// A topic has no id, so its conversation is named after the first message seen in it, and the name is tracked.
import { z } from "zod";
import type { ChannelStore, Intake } from "../../sdk/index.ts";
import { sha256 } from "../../sdk/text.ts";
import { noteReaders } from "./eras.ts";
import { eraIn, inEra, targetOf } from "./parse.ts";

const RESOLVED = "✔ ";
const MAX_TOPIC = 60;

export interface Topic {
  streamId: number;
  topic: string;
}

/** What the store keeps under a topic's name: its thread. Version 0.2.0 also stored the thread that a moved topic came from. */
const named = z.union([
  z.string(),
  z.object({ streamId: z.number(), topic: z.string(), thread: z.string() }),
]);
/** What the store keeps under a thread: its topic's present name, and the thread that it was merged into. */
const whereabouts = z.object({ streamId: z.number(), topic: z.string(), into: z.string().optional() });

const keyOf = ({ streamId, topic }: Topic): string => `topic:${streamId}:${topic.toLowerCase()}`;

export function sameTopic(a: Topic, b: Topic): boolean {
  return keyOf(a) === keyOf(b);
}

export async function threadAt(store: ChannelStore, topic: Topic): Promise<string | undefined> {
  return z.string().safeParse(await store.get(keyOf(topic))).data;
}

/** The next topic of this thread's name gets a new one. */
export async function forgetTopic(store: ChannelStore, thread: string): Promise<void> {
  const at = await topicOf(store, thread);
  if (at && (await threadAt(store, at)) === thread) await store.delete(keyOf(at));
  await store.delete(`thread:${thread}`);
}

/** A shared bot keeps no topic's name from a stream that is no tenant's. */
export async function isServed({ serves }: Intake, { streamId }: Topic): Promise<boolean> {
  return (await serves?.(`stream:${streamId}`)) ?? true;
}

/** The topic's thread in its stream's present era. One that has none gets `firstId`. `present` are known to be there. */
export async function threadOf(
  intake: Pick<Intake, "store" | "carry">,
  at: Topic,
  firstId: string,
  present?: number[],
): Promise<string> {
  const { store } = intake;
  const era = await noteReaders(store, at.streamId, { present });
  const newId = inEra(firstId, era);
  const known = named.parse(await store.claim(keyOf(at), newId));
  if (typeof known === "string" && known !== newId && eraIn(known) === era) return known;
  await store.set(`thread:${newId}`, { ...at });
  if (known === newId) return newId;
  const outgrown = typeof known === "string";
  const from = targetOf({ ...(outgrown ? { ...at, thread: known } : known), messageId: 0 });
  await intake.carry(from, targetOf({ ...at, thread: newId, messageId: 0 }), { unseen: outgrown });
  if (outgrown) await store.set(`thread:${known}`, { ...at, into: newId });
  await store.set(keyOf(at), newId);
  return newId;
}

/**
 * Records that the whole of a topic has been renamed within its stream. If the destination has a conversation, that one
 * goes on, unless this one `displaces` it.
 */
export async function moveTopic(
  store: ChannelStore,
  from: Topic,
  to: Topic,
  displaces = false,
): Promise<void> {
  const source = named.safeParse(await store.get(keyOf(from))).data;
  if (source === undefined) return;
  await store.delete(keyOf(from));
  const rival = await store.claim(keyOf(to), source);
  if (typeof source !== "string") return;
  const merges = typeof rival === "string" && rival !== source;
  await store.set(`thread:${source}`, { ...to, into: merges && !displaces ? rival : undefined });
  if (!merges || !displaces) return;
  await store.set(keyOf(to), source);
  await store.set(`thread:${rival}`, { ...to, into: source });
}

/** Zulip refuses some characters. It would cut a long name, and so put incidents that differ only at the end in one topic. */
export function topicNamed(name: string): string {
  const characters = [...name.replace(/[\s\p{Cc}\p{Cs}\p{Noncharacter_Code_Point}]+/gu, " ").trim()];
  if (characters.length <= MAX_TOPIC) return characters.join("");
  return `${characters.slice(0, MAX_TOPIC - 7).join("")}…${sha256(name).slice(0, 6)}`;
}

export async function topicOf(store: ChannelStore, thread: string): Promise<Topic | undefined> {
  const found = whereabouts.safeParse(await store.get(`thread:${thread}`)).data;
  return found?.into ? ((await topicOf(store, found.into)) ?? found) : found;
}

/** Outgoing webhooks report no moves, but resolving a topic shows in its name. */
export async function inferResolve(store: ChannelStore, at: Topic): Promise<void> {
  if (await store.get(keyOf(at))) return;
  const topic = at.topic.startsWith(RESOLVED) ? at.topic.slice(RESOLVED.length) : RESOLVED + at.topic;
  await moveTopic(store, { ...at, topic }, at);
}

export function narrowTo({ streamId, topic }: Topic): { operator: string; operand: string | number }[] {
  return [
    { operator: "stream", operand: streamId },
    { operator: "topic", operand: topic },
  ];
}
