// Which streams and addresses are a person's, for the readers of documents.
import { z } from "zod";
import type { Channel, ChannelContext } from "../../sdk/channel.ts";
import { messageOf } from "../../text/clean.ts";
import { cached } from "../cache.ts";
import { RIGHTS_MS } from "../library.ts";
import type { ZulipApi } from "./api.ts";

const subscription = z.object({ is_subscribed: z.boolean() });
const user = z.object({ user: z.object({ email: z.string(), delivery_email: z.string().nullish() }) });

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
