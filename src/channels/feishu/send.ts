import { z } from "zod";
import { type Delivery, SendError } from "../channel.ts";
import { type FeishuApi, FeishuError } from "./api.ts";
import { feishuAddress } from "./parse.ts";
import { postContent } from "./render.ts";

const NO_THREADS = [230071, 230072];
const TARGET_GONE = [230011, 230019, 230050, 230054, 230111, 231003];

const part = z.object({ text: z.string() });
const sent = z.object({ data: z.object({ message_id: z.string() }) });

export async function send(api: FeishuApi, delivery: Delivery): Promise<string> {
  const { text } = part.parse(delivery.payload);
  const message = { msg_type: "post", content: postContent(text), uuid: delivery.key };
  try {
    return sent.parse(await place(api, feishuAddress.parse(delivery.address), message)).data.message_id;
  } catch (error) {
    if (!(error instanceof FeishuError)) throw error;
    throw new SendError(error.message, { final: !error.transient, waitMs: error.waitMs });
  }
}

/** Replies where Feishu allows it, and otherwise posts to the same chat. */
async function place(api: FeishuApi, to: z.infer<typeof feishuAddress>, message: object): Promise<unknown> {
  if (!to.messageId) {
    return api.call("POST", "/im/v1/messages?receive_id_type=chat_id", { ...message, receive_id: to.chatId });
  }
  try {
    return await api.call("POST", `/im/v1/messages/${to.messageId}/reply`, {
      ...message,
      reply_in_thread: to.inThread,
    });
  } catch (error) {
    const code = error instanceof FeishuError ? (error.code ?? 0) : 0;
    if (NO_THREADS.includes(code) && to.inThread) return place(api, { ...to, inThread: false }, message);
    if (TARGET_GONE.includes(code)) return place(api, { ...to, messageId: undefined }, message);
    throw error;
  }
}
