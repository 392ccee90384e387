// A message's content in OpenAI's form: text, or parts that may hold pictures, files and sound.

import { z } from "zod";
import type { SentFile } from "../../kernel/conversations/message-files.ts";
import type { RuntimeRequest } from "../../kernel/conversations/request.ts";
import type { Question } from "../../kernel/ingress/ask.ts";
import { cut } from "../../text/clean.ts";
import { MIB } from "../../text/numbers.ts";
import { Refusal } from "../../text/refusal.ts";
import { sha256 } from "../../text/secrets.ts";

export const MAX_BODY_BYTES = 32 * MIB;
const MAX_TEXT_BYTES = MIB;
const MAX_FILE_BYTES = 20 * MIB;

const DATA_URL = /^data:[^,]{0,200};base64,/i;
const encoded = z
  .string()
  .refine(
    (data) => /^[\w+/=\s-]+$/.test(data.replace(DATA_URL, "")),
    "must be base64 or a data: URL in base64. Other URLs are not fetched",
  );

const part = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text"), text: z.string() }),
  z.object({ type: z.literal("refusal"), refusal: z.string() }),
  z.object({ type: z.literal("image_url"), image_url: z.object({ url: encoded }) }),
  z.object({
    type: z.literal("file"),
    file: z.object({
      filename: z.string().nullish(),
      file_data: z
        .string({ error: "is required, as there are no stored files for file_id to name" })
        .pipe(encoded),
    }),
  }),
  z.object({
    type: z.literal("input_audio"),
    input_audio: z.object({ data: encoded, format: z.string().regex(/^\w{1,8}$/) }),
  }),
]);

export const contentParts = z.array(part).max(100);

export interface RequestContent {
  /** It has a marker in the place of each file. */
  text: string;
  files: SentFile[];
}

export function readContent(
  content: string | z.infer<typeof contentParts> | null | undefined,
): RequestContent {
  if (!Array.isArray(content)) return { text: content ?? "", files: [] };
  const pieces = content.map((given) => {
    if (given.type === "text") return given.text;
    if (given.type === "refusal") return given.refusal;
    if (given.type === "file")
      return fileOf(given.file.file_data, (tag) => given.file.filename || `file-${tag}`);
    if (given.type === "image_url") return fileOf(given.image_url.url, (tag) => `image-${tag}`);
    return fileOf(given.input_audio.data, (tag) => `audio-${tag}.${given.input_audio.format}`);
  });
  return {
    text: pieces.map((piece) => (typeof piece === "string" ? piece : `[file: ${piece.name}]`)).join("\n"),
    files: pieces.filter((piece) => typeof piece !== "string"),
  };
}

/** A client sends a picture again with each later request. Named by its content, it is saved only once. */
function fileOf(data: string, nameFor: (tag: string) => string): SentFile {
  const content = Buffer.from(data.replace(DATA_URL, ""), "base64");
  if (content.length > MAX_FILE_BYTES)
    throw new Refusal(413, "too_large", `A file is over ${MAX_FILE_BYTES / MIB} MiB.`);
  return { name: cut(nameFor(sha256(content).slice(0, 8)), 255), content };
}

/** The body's limit leaves room for files, which text must not take up. */
export function checkTextSize({ text, extra }: Question): void {
  const { history = [], addition = "" } = (extra?.runtime ?? {}) as RuntimeRequest;
  const texts = [text, addition, ...history.map(({ content }) => content)];
  if (texts.reduce((sum, one) => sum + Buffer.byteLength(one), 0) > MAX_TEXT_BYTES)
    throw new Refusal(413, "too_large", `The request's text is over ${MAX_TEXT_BYTES / MIB} MiB.`);
}
