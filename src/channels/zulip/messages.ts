// Fetches messages as they are now, with their Markdown.
import { z } from "zod";
import { isRefusal, type ZulipApi } from "./api.ts";
import { messagePage, RAW, type ZulipMessage, zulipMessage } from "./parse.ts";

const PAGE = 1000;
/** This many ids fit in a request's address. */
export const IDS_PER_CALL = 400;

/** Returns nothing if it has been deleted, or moved out of the bot's sight. */
export async function findMessage(api: ZulipApi, id: number): Promise<ZulipMessage | undefined> {
  try {
    return z.object({ message: zulipMessage }).parse(await api.call("GET", `/messages/${id}`, RAW)).message;
  } catch (error) {
    if (!isRefusal(error) || error.concernsBot) throw error;
    return undefined;
  }
}

/** Returns those that the bot can see. Before version 10, Zulip takes one id at a time. */
export async function findMessages(api: ZulipApi, ids: number[]): Promise<ZulipMessage[]> {
  const found: ZulipMessage[] = [];
  for (let start = 0; start < ids.length; start += IDS_PER_CALL) {
    const message_ids = ids.slice(start, start + IDS_PER_CALL);
    try {
      found.push(...messagePage.parse(await api.call("GET", "/messages", { message_ids, ...RAW })).messages);
    } catch (error) {
      if (!isRefusal(error) || error.concernsBot) throw error;
      for (const id of message_ids) found.push(...[(await findMessage(api, id)) ?? []].flat());
    }
  }
  return found;
}

/** Oldest first. Unless `narrow` names streams, they are the messages that the bot has sent or received. */
export async function* messagesAfter(
  api: ZulipApi,
  after: number,
  narrow: { operator: string; operand: string | number }[] = [],
): AsyncGenerator<ZulipMessage> {
  for (let anchor: number | undefined = after; anchor !== undefined; ) {
    const range = { anchor, include_anchor: false, num_before: 0, num_after: PAGE };
    const page = messagePage.parse(await api.call("GET", "/messages", { ...range, narrow, ...RAW }));
    yield* page.messages;
    anchor = page.found_newest ? undefined : page.messages.at(-1)?.id;
  }
}
