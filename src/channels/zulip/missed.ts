import type { ChannelStore } from "../../sdk/channel.ts";
import { isRefusal, type ZulipApi } from "./api.ts";
import type { ZulipEvent } from "./apply.ts";
import { messagePage, RAW, type ZulipMessage } from "./parse.ts";
import { isKnown, narrowTo, type Topic, topicOf } from "./topics.ts";

/**
 * Catching up does not replay the renaming of topics. If an unknown topic holds the first message of a known one, and
 * that one is now empty, this returns the event that was missed.
 */
export async function missedRename(
  api: ZulipApi,
  store: ChannelStore,
  message: ZulipMessage,
): Promise<ZulipEvent | undefined> {
  const here = { streamId: message.stream_id ?? 0, topic: message.subject };
  if (message.type !== "stream" || (await isKnown(store, here))) return undefined;
  const oldest = async (topic: Topic, num_after: number): Promise<ZulipMessage[]> =>
    messagePage.parse(
      await api.call("GET", "/messages", {
        anchor: 0,
        num_before: 0,
        num_after,
        narrow: narrowTo(topic),
        ...RAW,
      }),
    ).messages;
  try {
    for (const { id } of await oldest(here, 100)) {
      const was = await topicOf(store, String(id));
      if (!was || (await oldest(was, 1)).length) continue;
      const move = {
        stream_id: was.streamId,
        orig_subject: was.topic,
        new_stream_id: here.streamId,
        subject: here.topic,
      };
      return { type: "update_message", propagate_mode: "change_all", ...move };
    }
  } catch (error) {
    // A bot may be mentioned in a stream that it cannot read.
    if (!isRefusal(error)) throw error;
  }
  return undefined;
}
