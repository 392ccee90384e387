import { z } from "zod";
import { type ChatCapabilities, type JsonObject, type PlatformApi, SendError } from "../../sdk/index.ts";
import { mediaTypeOf, sha256 } from "../../sdk/text.ts";
import type { Directory } from "./directory.ts";
import { ifRefused } from "./errors.ts";
import { earlierMessages } from "./history.ts";
import { feishuAddress, targetOf } from "./parse.ts";
import { APP_RATE, type Feishu } from "./post.ts";
import { cardPreview } from "./preview.ts";
import { read } from "./read.ts";
import { safeMarkdown } from "./render.ts";
import type { FeishuConfig } from "./settings.ts";

const IMAGE_BYTES = 10_000_000;
const FILE_BYTES = 30_000_000;

const otherIds = z.object({
  data: z.object({ user: z.object({ union_id: z.string(), user_id: z.string() }).partial() }),
});
const member = z.object({ member_id: z.string(), name: z.string().optional() });
const image = z.object({ data: z.object({ image_key: z.string() }) });
const file = z.object({ data: z.object({ file_key: z.string() }) });

export function feishuChat(
  config: FeishuConfig,
  feishu: Feishu,
  { names, chats, botName }: Directory,
  platform: PlatformApi,
  cardless: (turnId: string) => void,
): ChatCapabilities {
  return {
    acknowledge: config.reactions ? (address) => react(feishu, address) : undefined,
    preview: config.streaming
      ? ({ turnId, address, store, ...turn }) =>
          cardPreview({ ...feishu, store }, turnId, feishuAddress.parse(address), turn, () =>
            cardless(turnId),
          )
      : undefined,
    read: (refs, first) => read(feishu, names, refs, first),
    nameOf: names.find,
    async describe(address) {
      const to = feishuAddress.safeParse(address).data;
      const [bot, chat] = await Promise.all([
        botName(),
        to?.direct === false ? chats.find(to.chatId) : undefined,
      ]);
      return { bot, chat: chat?.name };
    },
    upload: (name, content) => upload(feishu, name, content),
    async aliasesOf(openId) {
      const path = `/contact/v3/users/${encodeURIComponent(openId)}?user_id_type=open_id`;
      const body = await feishu.api.call("GET", path).catch(ifRefused({ data: { user: {} } }));
      return Object.values(otherIds.parse(body).data.user);
    },
    mentions: true,
    async members(address) {
      const query = { member_id_type: "open_id", page_size: "100" };
      const call = { path: "/im/v1/chats/{}/members", ids: [feishuAddress.parse(address).chatId], query };
      return (await platform.all(call, "items", member)).map(({ member_id, name }) => ({
        id: member_id,
        name,
      }));
    },
    async earlier(address, { limit, threadRootId }) {
      const to = feishuAddress.parse(address);
      // A thread that this very message starts has no past, and each call counts against the month's quota.
      const isNew = to.thread && !(threadRootId && to.thread.startsWith("omt_"));
      return isNew || !to.messageId ? [] : earlierMessages(feishu, names, to, limit);
    },
    amend: ({ text }, note) => ({ text: `${text}\n\n${safeMarkdown(note)}` }),
    async locate({ chat: chatId = "", person, thread }) {
      if (person) return [targetOf(feishuAddress.parse({ chatId: person, direct: true, toPerson: true }))];
      // Feishu gives a thread its id only once it exists, so this one is known by a name of ours.
      const named = thread && `t-${sha256(thread).slice(0, 24)}`;
      return [targetOf({ chatId, direct: false, thread: named }), targetOf({ chatId, direct: true })];
    },
  };
}

async function react({ api, pace, quota, log }: Feishu, address: JsonObject): Promise<void> {
  try {
    if (!(await quota.hasSpare())) return;
    await pace("reaction", APP_RATE, 1000);
    const { messageId } = feishuAddress.parse(address);
    await api.call("POST", `/im/v1/messages/${messageId}/reactions`, {
      reaction_type: { emoji_type: "OnIt" },
    });
  } catch (error) {
    if (!(error instanceof SendError && error.advice.deferred))
      log.warn({ error }, "a reaction was not added");
  }
}

async function upload({ api }: Feishu, name: string, content: Buffer): Promise<JsonObject> {
  if (content.length > FILE_BYTES) throw new Error("Feishu takes files of up to 30 MB.");
  const form = (fields: Record<string, string>, field: string): FormData => {
    const body = new FormData();
    for (const [key, value] of Object.entries(fields)) body.set(key, value);
    body.set(field, new Blob([content]), name);
    return body;
  };
  const text = `[file: ${name}]`;
  if (mediaTypeOf(content)?.startsWith("image/") && content.length <= IMAGE_BYTES) {
    // An image that Feishu refuses, as for its dimensions, can still go as a file.
    const body = await api
      .call("POST", "/im/v1/images", form({ image_type: "message" }, "image"))
      .catch(() => undefined);
    if (body) return { text, upload: { type: "image", key: image.parse(body).data.image_key } };
  }
  const body = await api.call("POST", "/im/v1/files", form({ file_type: "stream", file_name: name }, "file"));
  return { text, upload: { type: "file", key: file.parse(body).data.file_key } };
}
