// Zulip replays no moves, edits or deletions once a queue has expired, and reports none in webhook mode or from a
// stream that the bot is not in. They are found by comparing what Talaria holds with what Zulip shows now.
import { z } from "zod";
import type { ChatTarget, ConnectionLease, Intake } from "../../sdk/index.ts";
import type { ZulipApi } from "./api.ts";
import { eraOf } from "./eras.ts";
import { findMessages, IDS_PER_CALL, messagesAfter } from "./messages.ts";
import { inEra, messagePage, RAW, targetOf, textOf, type ZulipMessage } from "./parse.ts";
import { type Kept, keptMessages, remove, revise } from "./removals.ts";
import type { Zulip } from "./send.ts";
import { moveTopic, sameTopic, type Topic, threadAt, topicOf } from "./topics.ts";

/** A stream's newest ids are checked with each message, and all of them this often. */
const RECHECK_ALL_SECONDS = 3600;

const subscriptions = z.object({ subscriptions: z.array(z.object({ stream_id: z.number() })) });

type Commit = ConnectionLease["commit"];

export async function subscribedStreams(api: ZulipApi): Promise<Set<number>> {
  const found = subscriptions.parse(await api.call("GET", "/users/me/subscriptions"));
  return new Set(found.subscriptions.map(({ stream_id }) => stream_id));
}

/** A DM counts as stream 0. */
const placeOf = ({ stream_id, subject }: ZulipMessage): Topic => ({
  streamId: stream_id ?? 0,
  topic: subject,
});

interface Chat {
  streamId: number;
  thread?: string;
  ids: number[];
}

/** Oldest first. Messages up to `since` were another bot's, so their absence means nothing. */
async function keptSince(commit: Commit, since: number, chat?: ChatTarget): Promise<Kept[]> {
  const read: Intake["kept"] = async (which) => {
    let page: Awaited<ReturnType<Intake["kept"]>> = [];
    await commit(async (intake) => {
      page = await intake.kept(which);
    });
    return page;
  };
  return (await keptMessages(read, chat)).filter(({ id }) => id > since).sort((a, b) => a.id - b.id);
}

export async function applyMissed(
  zulip: Zulip,
  lease: ConnectionLease,
  since: number,
  subscribed: Set<number>,
): Promise<void> {
  const kept = await keptSince(lease.commit, since);
  if (!kept[0]) return;
  const held = new Set(kept.map(({ id }) => id));
  const shown = new Map<number, ZulipMessage>();
  for await (const message of messagesAfter(zulip.api, kept[0].id - 1)) {
    lease.signal.throwIfAborted();
    if (held.has(message.id)) shown.set(message.id, message);
  }
  // In a stream that the bot has left, a message that it cannot see may still be there.
  const isVisible = (streamId: number): boolean => streamId === 0 || subscribed.has(streamId);
  // The bot's history is not all that it may read, so Zulip is asked about each one that is not in it.
  const unseen = [...chatsOf(kept)].flatMap(({ streamId, ids }) =>
    isVisible(streamId) ? ids.filter((id) => !shown.has(id)) : [],
  );
  for (const message of await findMessages(zulip.api, unseen)) shown.set(message.id, message);
  await reconcile(zulip, lease.commit, kept, shown, isVisible);
}

/** Catches up with a stream that sends the bot no events, before it answers there. Only a public one can be read. */
export async function recheck(
  zulip: Zulip,
  commit: Commit,
  streamId: number,
  since: number = 0,
): Promise<void> {
  const { api, store, streams, now } = zulip;
  if (!(await streams.isPublic(streamId))) return;
  const thread = inEra("", (await eraOf(store, streamId)).era);
  const { scope, ...stream } = targetOf({ streamId, thread, topic: "", messageId: 0 });
  const all = await keptSince(commit, since, { ...stream, scope: { ...scope, thread: undefined } });
  const key = `rechecked:${streamId}`;
  const due = all.length > IDS_PER_CALL && Number((await store.get(key)) ?? 0) < now().getTime();
  const kept = due ? all : all.slice(-IDS_PER_CALL);
  const shown = new Map<number, ZulipMessage>();
  for (let start = 0; start < kept.length; start += IDS_PER_CALL) {
    const message_ids = kept.slice(start, start + IDS_PER_CALL).map(({ id }) => id);
    // Zulip takes `message_ids` from version 10 on.
    const page = messagePage.safeParse(await api.spare("GET", "/messages", { message_ids, ...RAW })).data;
    if (!page) return;
    for (const message of page.messages) shown.set(message.id, message);
  }
  if (shown.size < kept.length) {
    // A stream that has just been made private hides its messages too.
    streams.expire();
    if (!(await streams.isPublic(streamId))) return;
  }
  await reconcile(zulip, commit, kept, shown, () => true);
  if (due) await store.set(key, now().getTime() + RECHECK_ALL_SECONDS * 1000, RECHECK_ALL_SECONDS);
}

/** A message that is not `shown` has gone only if its stream `isVisible`. */
async function reconcile(
  { people }: Zulip,
  commit: Commit,
  kept: Kept[],
  shown: Map<number, ZulipMessage>,
  isVisible: (streamId: number) => boolean,
): Promise<void> {
  const bot = await people.me();
  const stayed = new Map<string, Topic[]>();
  for (const { streamId, thread, ids } of chatsOf(kept)) {
    const isGone = (message?: ZulipMessage): boolean =>
      message ? placeOf(message).streamId !== streamId : isVisible(streamId);
    const gone = ids.filter((id) => isGone(shown.get(id)));
    const seen = ids.flatMap((id) => shown.get(id) ?? []);
    const to = seen.map(placeOf).findLast((place) => place.streamId !== streamId);
    const from = thread ? { streamId, thread } : undefined;
    if (gone.length) await commit((intake) => remove(intake, { ids: gone, from, to }));
    const left = seen.filter((message) => !isGone(message));
    for (const { id, content, last_edit_timestamp } of left)
      if (last_edit_timestamp) await commit((intake) => revise(intake, id, textOf(content, bot)));
    if (thread) stayed.set(thread, left.map(placeOf));
  }
  await commit((intake) => followRenames(intake, stayed));
}

function chatsOf(kept: Kept[]): Iterable<Chat> {
  const chats = new Map<string, Chat>();
  for (const { id, address } of kept) {
    const { streamId, thread } = "streamId" in address ? address : { streamId: 0, thread: undefined };
    const key = "streamId" in address ? `${streamId}:${thread}` : address.userIds.join();
    const chat = chats.get(key) ?? { streamId, thread, ids: [] };
    chats.set(key, chat);
    chat.ids.push(id);
  }
  return chats.values();
}

/** A topic has been renamed if none of its messages has the name that the bot knows. */
async function followRenames({ store }: Intake, stayed: Map<string, Topic[]>): Promise<void> {
  const renames: { from: Topic; to: Topic }[] = [];
  for (const [thread, places] of stayed) {
    const [from, to] = [await topicOf(store, thread), places.at(-1)];
    if (
      from &&
      to &&
      !places.some((place) => sameTopic(place, from)) &&
      (await threadAt(store, from)) === thread
    )
      renames.push({ from, to });
  }
  while (renames.length) {
    // A topic gives up its name before another takes it, or the two would count as merged.
    const next = renames.findIndex(({ to }) => !renames.some(({ from }) => sameTopic(from, to)));
    for (const { from, to } of renames.splice(Math.max(next, 0), 1)) await moveTopic(store, from, to);
  }
}
