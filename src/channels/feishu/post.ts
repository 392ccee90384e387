// Puts one message in its place, at the rates that Feishu allows.
import { z } from "zod";
import { type Pace, SEND_PATIENCE_MS } from "../../sdk/chat.ts";
import type { ChannelContext, ChannelStore } from "../../sdk/index.ts";
import type { FeishuApi } from "./api.ts";
import { FeishuError } from "./errors.ts";
import type { FeishuAddress } from "./parse.ts";
import type { Quota } from "./quota.ts";

/** What the parts of a Feishu channel work with. */
export interface Feishu extends ChannelContext {
  api: FeishuApi;
  pace: Pace;
  quota: Quota;
}

/** Feishu allows an app 1,000 calls a minute to each API, and 5 messages a second to each chat. */
export const APP_RATE = { everyMs: 63, burst: 20 };
const CHAT_RATE = { everyMs: 250, burst: 0 };

const THREAD_KEEP_SECONDS = 90 * 86_400;

const NO_THREADS = [230071, 230072];
const TARGET_GONE = [230011, 230019, 230050, 230054, 230111, 231003];

const sent = z.object({ data: z.object({ message_id: z.string() }) });

export interface FeishuMessage {
  msg_type: string;
  content: string;
  uuid: string;
}

/** The key under which the store keeps a thread's name. `first` is the thread's first message. */
export const threadKey = (chatId: string, first: string): string => `topic:${chatId}:${first}`;

export function nameThread(store: ChannelStore, chatId: string, first: string, name: string): Promise<void> {
  return store.set(threadKey(chatId, first), name, THREAD_KEEP_SECONDS);
}

export async function post(
  feishu: Feishu,
  to: FeishuAddress,
  message: FeishuMessage,
  patienceMs = SEND_PATIENCE_MS,
): Promise<string> {
  const { chatId, thread } = to;
  if (to.messageId || !thread) return (await place(feishu, to, message, patienceMs)).messageId;
  // A thread that answers nobody's message starts with the bot's first post, and all later ones reply to that.
  const key = `first:${chatId}:${thread}`;
  const first = z.string().safeParse(await feishu.store.get(key)).data;
  const { messageId, replied } = await place(feishu, { ...to, messageId: first }, message, patienceMs);
  if (!replied) {
    await nameThread(feishu.store, chatId, messageId, thread);
    await feishu.store.set(key, messageId, THREAD_KEEP_SECONDS);
  }
  return messageId;
}

/** Replies where Feishu allows it, and otherwise posts to the same chat. */
async function place(
  feishu: Feishu,
  to: FeishuAddress,
  message: FeishuMessage,
  patienceMs: number,
): Promise<{ messageId: string; replied: boolean }> {
  const { api, pace } = feishu;
  await pace("send", APP_RATE, patienceMs);
  await pace(to.chatId, CHAT_RATE, patienceMs);
  try {
    const body = to.messageId
      ? await api.call("POST", `/im/v1/messages/${to.messageId}/reply`, {
          reply_in_thread: !!to.thread,
          ...message,
        })
      : await api.call("POST", `/im/v1/messages?receive_id_type=${idTypeOf(to)}`, {
          receive_id: to.chatId,
          ...message,
        });
    return { messageId: sent.parse(body).data.message_id, replied: !!to.messageId };
  } catch (error) {
    const code = error instanceof FeishuError && to.messageId ? (error.code ?? 0) : 0;
    if (NO_THREADS.includes(code) && to.thread)
      return place(feishu, { ...to, thread: undefined }, message, patienceMs);
    if (TARGET_GONE.includes(code))
      return place(feishu, { ...to, messageId: undefined }, message, patienceMs);
    throw error;
  }
}

function idTypeOf({ chatId, toPerson }: FeishuAddress): string {
  if (!toPerson) return "chat_id";
  return chatId.startsWith("ou_") ? "open_id" : chatId.startsWith("on_") ? "union_id" : "user_id";
}

export async function retract({ api }: Feishu, messageId: string): Promise<void> {
  await api.call("DELETE", `/im/v1/messages/${encodeURIComponent(messageId)}`);
}
