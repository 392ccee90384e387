// Which streams and addresses are a person's, and which chats have no guest, for the readers of documents.
import { z } from "zod";
import { cached } from "../../sdk/chat.ts";
import { type Channel, type ChannelContext, RIGHTS_MS } from "../../sdk/index.ts";
import { messageOf } from "../../sdk/text.ts";
import type { ZulipApi } from "./api.ts";

const subscription = z.object({ is_subscribed: z.boolean() });
const user = z.object({ user: z.object({ email: z.string(), delivery_email: z.string().nullish() }) });
const standing = z.object({ user_id: z.number(), is_guest: z.boolean(), is_active: z.boolean() });
const streamInfo = z.object({ stream: z.object({ is_web_public: z.boolean() }) });
const subscribers = z.object({ subscribers: z.array(z.number()) });

/** A guest may join at any moment, so one listing serves only the look-ups of one search. */
const SUBSCRIBERS_MS = 2000;

const isMember = ({ is_guest, is_active }: z.infer<typeof standing>): boolean => is_active && !is_guest;

/** A guest reads only the streams that they are subscribed to, but anybody reads one that is open to the web. */
export function zulipIsInternal(api: ZulipApi, { now }: ChannelContext): Channel["isInternal"] {
  const isStaff = cached(now, RIGHTS_MS, async (id) =>
    isMember(z.object({ user: standing }).parse(await api.call("GET", `/users/${Number(id)}`)).user),
  );
  const staff = cached(now, RIGHTS_MS, async () => {
    const { members } = z.object({ members: z.array(standing) }).parse(await api.call("GET", "/users"));
    return new Map(members.map((member) => [member.user_id, isMember(member)]));
  });
  const isOnTheWeb = cached(
    now,
    RIGHTS_MS,
    async (path) => streamInfo.parse(await api.call("GET", path)).stream.is_web_public,
  );
  const readersOf = cached(now, SUBSCRIBERS_MS, async (id) => {
    const path = `/streams/${Number.parseInt(id, 10)}`;
    if (await isOnTheWeb(path)) return undefined;
    return subscribers.parse(await api.call("GET", `${path}/members`)).subscribers;
  });
  return async ([sort, id]) => {
    const people = sort === "stream" ? await readersOf(id) : id.split(",").map(Number);
    if (!people) return false;
    // One call lists everyone, but for those who have joined since.
    const known = sort === "stream" ? await staff("") : undefined;
    for (const person of people) if (!(known?.get(person) ?? (await isStaff(String(person))))) return false;
    return true;
  };
}

export function zulipMemberships(api: ZulipApi, { now, log }: ChannelContext): Channel["memberships"] {
  const get = cached(now, RIGHTS_MS, (path) => api.call("GET", path));
  const covers = async (userId: number, id: string): Promise<boolean> => {
    const stream = /^stream:(\d+)$/.exec(id)?.[1];
    if (stream)
      return subscription.parse(await get(`/users/${userId}/subscriptions/${stream}`)).is_subscribed;
    if (!id.includes("@")) return false;
    const { email, delivery_email } = user.parse(await get(`/users/${userId}`)).user;
    return [email, delivery_email].some((address) => address?.toLowerCase() === id.toLowerCase());
  };
  return async (userId, ids) => {
    const covered = await Promise.all(
      ids.map((id) =>
        covers(Number(userId), id).catch((error: unknown) =>
          log.warn(
            `Some documents may be withheld, as the reader ${id} could not be resolved: ${messageOf(error)}`,
          ),
        ),
      ),
    );
    return ids.filter((_, index) => covered[index]);
  };
}
