// In a stream with protected history, people cannot read what was said before they joined. So each newcomer starts
// a new era of the stream, which is an audience of its own, and the bot there knows nothing of the earlier ones.
import { z } from "zod";
import { cached } from "../../sdk/chat.ts";
import { type ChannelStore, RIGHTS_MS } from "../../sdk/index.ts";
import { isRefusal, type ZulipApi } from "./api.ts";

/** `readers` are those who have been there since the era began. A stream whose history is shared has none. */
const stored = z.object({ era: z.number(), readers: z.array(z.number()).optional() });
const listing = z.object({
  streams: z.array(
    z.object({
      stream_id: z.number(),
      invite_only: z.boolean().default(false),
      history_public_to_subscribers: z.boolean().default(true),
    }),
  ),
});
const subscribers = z.object({ subscribers: z.array(z.number()) });

export async function eraOf(store: ChannelStore, streamId: number): Promise<z.infer<typeof stored>> {
  return stored.safeParse(await store.get(`era:${streamId}`)).data ?? { era: 0 };
}

/** Returns the stream's era, which is a new one if any of those `present` is new. */
export async function noteReaders(
  store: ChannelStore,
  streamId: number,
  { present = [], gone = [] }: { present?: number[]; gone?: number[] },
): Promise<number> {
  const { era, readers } = await eraOf(store, streamId);
  const joined = present.filter((id) => !readers?.includes(id));
  if (!readers || joined.length + gone.length === 0) return era;
  const next = {
    era: joined.length && readers.length ? era + 1 : era,
    readers: [...readers.filter((id) => !gone.includes(id)), ...joined],
  };
  await store.set(`era:${streamId}`, next);
  return next.era;
}

export interface Streams {
  isPublic(streamId: number): Promise<boolean>;
  /** For a stream that is listed with shared history, it reads nothing. */
  isProtected(streamId: number): Promise<boolean>;
  /** Records whether the stream's history is protected. Call it before storing a message of the stream. */
  learn(streamId: number): Promise<void>;
  /** Looks for newcomers and leavers of whom no event has told. */
  recount(streamId: number): Promise<void>;
  /**
   * If someone has joined since `era`, returns those who are there now. With `asking`, Zulip is asked too, since
   * the events may be behind.
   */
  outgrown(streamId: number, era: number, asking: boolean): Promise<number[] | undefined>;
  /** Makes the next look-up ask Zulip. */
  expire(): void;
}

export function zulipStreams(api: ZulipApi, store: ChannelStore, now: () => Date): Streams {
  const all = cached(now, RIGHTS_MS, async () => {
    const { streams } = listing.parse(await api.call("GET", "/streams"));
    return new Map(streams.map((stream) => [stream.stream_id, stream]));
  });
  let edition = 0;
  // Zulip lists no private stream that the bot is not in, and a stream may be newer than the list.
  const find = async (id: number) =>
    (await all(String(edition))).get(id) ?? (await all(String(++edition))).get(id);
  const membersOf = (id: number): Promise<number[] | undefined> =>
    api.call("GET", `/streams/${id}/members`).then(
      (answer) => subscribers.parse(answer).subscribers,
      (error: unknown) => (isRefusal(error) ? undefined : Promise.reject(error)),
    );
  return {
    expire: () => void edition++,
    isPublic: async (id) => (await find(id))?.invite_only === false,
    async isProtected(id) {
      const listed = await all(String(edition)).catch(() => undefined);
      return !listed?.get(id)?.history_public_to_subscribers && !!(await eraOf(store, id)).readers;
    },
    async learn(id) {
      const isProtected = !(await find(id))?.history_public_to_subscribers;
      const { era, readers } = await eraOf(store, id);
      if (isProtected === !!readers) return;
      await store.set(`era:${id}`, { era, readers: isProtected ? ((await membersOf(id)) ?? []) : undefined });
    },
    async outgrown(id, since, asking) {
      const { era, readers } = await eraOf(store, id);
      if (!readers) return undefined;
      const present = (asking && (await membersOf(id))) || readers;
      const joined = readers.length > 0 && present.some((one) => !readers.includes(one));
      return era !== since || joined ? present : undefined;
    },
    async recount(id) {
      const { readers } = await eraOf(store, id);
      const present = readers && (await membersOf(id));
      if (present)
        await noteReaders(store, id, { present, gone: readers.filter((one) => !present.includes(one)) });
    },
  };
}
