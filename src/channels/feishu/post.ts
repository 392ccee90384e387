// Puts one message in its place, at the rates that Feishu allows.
import { z } from "zod";
import type { ChannelContext } from "../../sdk/channel.ts";
import { type Pace, SEND_PATIENCE_MS } from "../pace.ts";
import type { FeishuApi } from "./api.ts";
import { FeishuError } from "./errors.ts";
import type { FeishuAddress } from "./parse.ts";

/** What the parts of a Feishu channel work with. */
export interface Feishu extends ChannelContext {
  api: FeishuApi;
  pace: Pace;
}

/** Feishu allows an app 1,000 calls a minute to each API, and 5 messages a second to each chat. */
export const APP_RATE = { everyMs: 63, burst: 20 };
const CHAT_RATE = { everyMs: 250, burst: 0 };

const NO_THREADS = [230071, 230072];
const TARGET_GONE = [230011, 230019, 230050, 230054, 230111, 231003];

const sent = z.object({ data: z.object({ message_id: z.string() }) });

export interface Post {
  msg_type: string;
  content: string;
  uuid: string;
}

/** Replies where Feishu allows it, and otherwise posts to the same chat. */
export async function post(
  feishu: Feishu,
  to: FeishuAddress,
  message: Post,
  patienceMs = SEND_PATIENCE_MS,
): Promise<string> {
  const { api, pace } = feishu;
  await pace("send", APP_RATE, patienceMs);
  await pace(to.chatId, CHAT_RATE, patienceMs);
  try {
    const body = to.messageId
      ? await api.call("POST", `/im/v1/messages/${to.messageId}/reply`, {
          ...message,
          reply_in_thread: !!to.thread,
        })
      : await api.call("POST", "/im/v1/messages?receive_id_type=chat_id", {
          ...message,
          receive_id: to.chatId,
        });
    return sent.parse(body).data.message_id;
  } catch (error) {
    const code = error instanceof FeishuError && to.messageId ? (error.code ?? 0) : 0;
    if (NO_THREADS.includes(code) && to.thread)
      return post(feishu, { ...to, thread: undefined }, message, patienceMs);
    if (TARGET_GONE.includes(code)) return post(feishu, { ...to, messageId: undefined }, message, patienceMs);
    throw error;
  }
}

export async function retract({ api }: Feishu, messageId: string): Promise<void> {
  await api.call("DELETE", `/im/v1/messages/${encodeURIComponent(messageId)}`);
}
