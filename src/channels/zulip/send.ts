// Zulip honours no idempotency key, so a retry first looks for the message that it is about to send.
import { z } from "zod";
import { type Delivery, SendError } from "../channel.ts";
import { type ZulipApi, ZulipError } from "./api.ts";
import { messagePage, RAW } from "./events.ts";
import { type ZulipAddress, zulipAddress } from "./parse.ts";
import type { People } from "./people.ts";
import { normalise } from "./render.ts";

const part = z.object({ text: z.string() });
const sent = z.object({ id: z.number() });

export async function send(api: ZulipApi, people: People, delivery: Delivery): Promise<string> {
  const to = zulipAddress.parse(delivery.address);
  const { text } = part.parse(delivery.payload);
  try {
    if (!delivery.retry) return String(await post(api, to, text));
    const after = Math.max(to.messageId, Number(delivery.retry.after ?? 0));
    const look = async (): Promise<number[]> => copiesOf(api, (await people.me()).user_id, to, text, after);
    let copies = await look();
    if (copies.length === 0) {
      const id = await post(api, to, text);
      // The earlier request may have landed meanwhile.
      copies = [id, ...(await look().catch(() => [])).filter((other) => other !== id)];
    }
    await Promise.allSettled(copies.slice(1).map((twin) => api.call("DELETE", `/messages/${twin}`)));
    return String(copies[0]);
  } catch (error) {
    if (!(error instanceof ZulipError)) throw error;
    const final = error.code !== undefined && error.code !== "RATE_LIMIT_HIT";
    throw new SendError(error.message, { final, waitMs: error.waitMs });
  }
}

async function post(api: ZulipApi, to: ZulipAddress, content: string): Promise<number> {
  const target =
    "streamId" in to
      ? { type: "stream", to: to.streamId, topic: to.topic }
      : { type: "direct", to: to.userIds };
  return sent.parse(await api.call("POST", "/messages", { ...target, content })).id;
}

async function copiesOf(
  api: ZulipApi,
  botId: number,
  to: ZulipAddress,
  text: string,
  after: number,
): Promise<number[]> {
  const narrow =
    "streamId" in to
      ? [
          { operator: "stream", operand: to.streamId },
          { operator: "topic", operand: to.topic },
        ]
      : [{ operator: "dm", operand: to.userIds }];
  const range = { anchor: after, include_anchor: false, num_before: 0, num_after: 1000 };
  const { messages } = messagePage.parse(await api.call("GET", "/messages", { ...range, narrow, ...RAW }));
  return messages
    .filter((message) => message.sender_id === botId && normalise(message.content) === text)
    .map(({ id }) => id);
}
