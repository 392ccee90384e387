import { randomUUID } from "node:crypto";
import { z } from "zod";
import { lookups } from "../../sdk/chat.ts";
import type { ChatCapabilities, JsonObject, Preview } from "../../sdk/index.ts";
import { sha256 } from "../../sdk/text.ts";
import type { ZulipApi } from "./api.ts";
import { eraOf } from "./eras.ts";
import { zulipNamed } from "./named.ts";
import { eraIn, isNotice, messagePage, RAW, targetOf, zulipAddress, zulipRefs } from "./parse.ts";
import type { People } from "./people.ts";
import { defuse, defuseMentions } from "./render.ts";
import type { Zulip } from "./send.ts";
import { narrowTo, threadOf, topicNamed, topicOf } from "./topics.ts";
import { uploadGuard } from "./upload-rights.ts";

/** Older servers show the status for 15 seconds. */
const TYPING_EVERY_MS = 12_000;

const NAME_KEEP_MS = 3600_000;
const THREAD_KEEP_SECONDS = 90 * 86_400;

/** This many messages may have followed a question by the time that its turn starts. */
const NEWER = 20;

const subscribers = z.object({ subscribers: z.array(z.number()) });
const streamInfo = z.object({ stream: z.object({ name: z.string() }) });
const uploaded = z.union([
  z.object({ url: z.string() }).transform(({ url }) => url),
  z.object({ uri: z.string() }).transform(({ uri }) => uri),
]);

export function zulipChat({ api, people, streams: eras, store, now, hearsEvents }: Zulip): ChatCapabilities {
  const expectReadable = uploadGuard(api, store, now);
  const recount = async (streamId: number): Promise<void> =>
    hearsEvents ? undefined : eras.recount(streamId);
  const botName = lookups(now, NAME_KEEP_MS, async () => {
    // Only the process that reads the events hears of a new name, so the others ask now and then.
    await people.among([]);
    return (await people.me()).full_name;
  });
  const streams = lookups(
    now,
    NAME_KEEP_MS,
    async (id) => streamInfo.parse(await api.call("GET", `/streams/${id}`)).stream.name,
  );
  return {
    async describe(address) {
      const to = zulipAddress.safeParse(address).data;
      const bot = botName.find("").then((name) => name && people.me().then(({ full_name }) => full_name));
      if (!to || !("streamId" in to)) return { bot: await bot };
      // A reminder's address is as old as the reminder, and its topic may have been renamed since.
      const moved =
        to.detached && to.thread ? await topicOf(store, to.thread).catch(() => undefined) : undefined;
      const chat = to.stream ?? (await streams.find(String(to.streamId)));
      return { bot: await bot, chat, topic: (moved ?? to).topic || undefined };
    },
    directory: zulipNamed(api, now),
    preview: ({ address }) => typing(api, address),
    read: async (refs) =>
      zulipRefs.parse(refs).map((ref) => ({
        kind: "file",
        name: ref.name,
        download: (maxBytes) => expectReadable(ref).then(() => api.download(ref.path, maxBytes)),
      })),
    async upload(name, content) {
      const url = uploaded
        .parse(await api.upload(name, content))
        .replace(/[\s()]/g, (mark) => `%${mark.charCodeAt(0).toString(16).padStart(2, "0")}`);
      return { text: `[${defuse(name.replace(/[[\]`\p{Cc}]/gu, "_"))}](${defuseMentions(url)})` };
    },
    async aliasesOf(userId) {
      // An address may have changed hands since it was last looked up.
      await people.refresh(Number(userId));
      return [people.emailOf(Number(userId)) ?? []].flat();
    },
    mentions: true,
    async members(address) {
      const to = zulipAddress.parse(address);
      const ids =
        "streamId" in to
          ? subscribers.parse(await api.call("GET", `/streams/${to.streamId}/members`)).subscribers
          : to.userIds;
      return (await people.among(ids)).map(({ user_id, full_name, email }) => ({
        id: String(user_id),
        name: full_name,
        aliases: email ? [email] : [],
      }));
    },
    async earlier(address, { limit }) {
      const to = zulipAddress.parse(address);
      // A group DM is a new chat for each set of people, so the bot has seen all of it.
      if (!("streamId" in to) || !to.messageId) return [];
      // The bot may have been in a stream with protected history for longer than the person who asks.
      if ((await eraOf(store, to.streamId)).readers) return [];
      const at = (to.thread && (await topicOf(store, to.thread))) || to;
      const params = {
        anchor: "newest",
        num_before: limit + NEWER,
        num_after: 0,
        narrow: narrowTo(at),
        ...RAW,
      };
      const { user_id } = await people.me();
      return messagePage
        .parse(await api.call("GET", "/messages", params))
        .messages.filter(
          (message) => message.id < to.messageId && message.sender_id !== user_id && !isNotice(message),
        )
        .map(({ id, sender_id, sender_full_name, sender_email, content, timestamp }) => ({
          sourceId: String(id),
          sender: { id: String(sender_id), name: sender_full_name, aliases: [sender_email] },
          text: content,
          sentAt: timestamp * 1000,
        }));
    },
    async follow(address, intake) {
      const old = zulipAddress.safeParse(address).data;
      if (!old || !("streamId" in old) || !old.thread) return;
      await recount(old.streamId);
      if ((await eraOf(intake.store, old.streamId)).era === eraIn(old.thread)) return;
      const { streamId, topic } = (await topicOf(intake.store, old.thread)) ?? old;
      const thread = await threadOf(intake, { streamId, topic }, randomUUID());
      // If the old thread was merged into another, `threadOf` has carried only that one.
      await intake.carry(targetOf(old), targetOf({ streamId, topic, thread, messageId: 0 }), {
        unseen: true,
      });
    },
    async locate({ stream: streamId = 0, topic = "", thread: name, person }, intake) {
      if (person) return [targetOf({ userIds: [await userIdOf(people, person)], messageId: 0 })];
      await recount(streamId);
      const at = { streamId, topic: topicNamed(name || topic) };
      // The name keeps its thread when people rename or resolve the topic.
      const key = `named:${streamId}:${sha256(name ?? "")}`;
      const known = name ? z.string().safeParse(await intake.store.get(key)).data : undefined;
      const moved = known ? await topicOf(intake.store, known) : undefined;
      const here = moved?.streamId === streamId ? { streamId, topic: moved.topic } : at;
      // A topic that the webhook itself starts has no first message to be named after.
      const thread = await threadOf(intake, here, randomUUID());
      if (name) await intake.store.set(key, thread, THREAD_KEEP_SECONDS);
      return [targetOf({ ...here, thread, messageId: 0 })];
    },
  };
}

async function userIdOf(people: People, person: string): Promise<number> {
  if (/^\d+$/.test(person)) return Number(person);
  await people.learn([person]);
  const id = people.idOf(person);
  if (!id) throw new Error(`Zulip shows the bot nobody with the address ${person}.`);
  return id;
}

/** Shows "typing" until the turn ends. It is left out when replies need the bot's rate, and never delays the answer. */
function typing(api: ZulipApi, address: JsonObject): Preview {
  const to = zulipAddress.parse(address);
  const target =
    "streamId" in to ? { type: "stream", stream_id: to.streamId, topic: to.topic } : { to: to.userIds };
  const start = (): Promise<unknown> => api.spare("POST", "/typing", { op: "start", ...target });
  let shown = start();
  const timer = setInterval(() => {
    shown = Promise.all([shown, start()]).then((answers) => answers.find(Boolean));
  }, TYPING_EVERY_MS);
  return {
    async end() {
      clearInterval(timer);
      // What was shown is always taken down, even if that has to wait for the rate.
      void shown
        .then((answer) => answer && api.call("POST", "/typing", { op: "stop", ...target }))
        .catch(() => undefined);
    },
  };
}
