// Every attachment is saved in the workspace, and shown to the model where it can be. A failure leaves a marker.

import { isUtf8 } from "node:buffer";
import { posix } from "node:path";
import { Interruption } from "../../agent/steps.ts";
import type { Part } from "../../models/model.ts";
import type { Attachment } from "../../sdk/channel.ts";
import type { ChatContext, Message, Turn } from "../../sdk/plugin.ts";
import { clean, decode, head, messageOf } from "../../text/clean.ts";
import { MAX_IMAGE_BYTES, mediaTypeOf } from "../../text/media.ts";
import { element, prompt } from "../../text/prompts.ts";
import { workspaceOf } from "../workspace/index.ts";

const MIB = 1024 * 1024;
const MAX_BYTES = 20 * MIB;
const MAX_FILES = 10;
const INLINE_BYTES = 16 * 1024;
/** Media stays in the history, so it is sent again with every later request. */
const MEDIA_BYTES_PER_TURN = 12 * MIB;

type File = Extract<Attachment, { kind: "file" }>;

/** Text from a file or a quote must not pass for somebody's message. */
export function inert(text: string): string {
  return text.replace(/<(?=\s*(?:\/\s*)?message\b)/gi, "&lt;");
}

/** The limits count across all calls of the returned function. */
export function attachmentReader(turn: Turn): (file: File, message: Message) => Promise<Part[]> {
  let files = 0;
  let mediaBytes = 0;
  return async ({ name: given, download }, message) => {
    const name = fileName(given);
    const from = message.speaker ?? undefined;
    const note = (text: string, path?: string): Part => ({
      type: "text",
      text: element("attachment", { name, from, path }, inert(text)),
    });
    const unread = (reason: string): Part[] => [note(prompt("attachments/unread", { reason }))];
    if (++files > MAX_FILES) return unread(`One turn reads at most ${MAX_FILES} files.`);
    const content = await download(MAX_BYTES).catch(messageOf);
    if (typeof content === "string") return unread(content);

    const mediaType = mediaTypeOf(content);
    const typed = mediaType && !posix.extname(name) ? `${name}.${mediaType.split("/")[1]}` : name;
    const owner = { ...turn, actor: { ...turn.actor, person: message.person ?? undefined } };
    const saved = await turn
      .commit((tx) => save({ ...owner, tenant: tx }, typed, content))
      .then(
        (path) => ({ path, problem: undefined }),
        (error: unknown) => {
          if (error instanceof Interruption) throw error;
          return { path: undefined, problem: messageOf(error) };
        },
      );
    const room = Math.min(
      MEDIA_BYTES_PER_TURN - mediaBytes,
      mediaType?.startsWith("image/") ? MAX_IMAGE_BYTES : MAX_BYTES,
    );
    if (mediaType && content.length <= room) {
      mediaBytes += content.length;
      return [
        note(prompt("attachments/follows"), saved.path),
        { type: "media", mediaType, name: typed, data: content.toString("base64") },
      ];
    }
    if (content.length <= INLINE_BYTES && isUtf8(content) && !content.includes(0))
      return [note(decode(content), saved.path)];
    return saved.problem
      ? unread(saved.problem)
      : [note(prompt("attachments/saved", { bytes: content.length }), saved.path)];
  };
}

/** One path segment, whatever the sender called it. */
function fileName(given: string): string {
  const name =
    clean(given)
      .replace(/[\p{Cc}\p{Cf}/\\]/gu, "_")
      .trim()
      .replace(/^\.+$/, "") || "file";
  const extension = head(posix.extname(name), 20);
  return name.length <= 120 ? name : head(name, 100) + extension;
}

/** Never replaces a different file, and finds its own from an earlier attempt. */
async function save(context: ChatContext, name: string, content: Buffer): Promise<string> {
  const workspace = workspaceOf(context);
  const sizes = new Map((await workspace.list("uploads")).map(({ path, size }) => [path, size]));
  const { name: stem, ext } = posix.parse(name);
  for (let copy = 1; ; copy++) {
    const path = `uploads/${copy === 1 ? name : `${stem}-${copy}${ext}`}`;
    if (!sizes.has(path)) return workspace.write(path, content).then(() => path);
    if (sizes.get(path) === content.length && (await workspace.read(path))?.equals(content)) return path;
  }
}
