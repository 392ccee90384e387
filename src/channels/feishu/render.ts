import { splitMarkdown } from "../../text/split.ts";

/** A post's request may be 30 KB. The rest is room for the envelope and for markup that counts extra. */
const POST_BYTES = 26_000;

/** Feishu reads `<at>` tags anywhere. Deleting one could join its remains into another. */
export function defuse(text: string): string {
  return text.replace(/<(?=\s*(?:\/\s*)?at\b)/gi, "＜");
}

export function postContent(markdown: string): string {
  return JSON.stringify({ zh_cn: { content: [[{ tag: "md", text: markdown }]] } });
}

export function renderParts(markdown: string): string[] {
  // The content is JSON inside JSON, so it is measured after both encodings.
  const fits = (text: string): boolean => Buffer.byteLength(JSON.stringify(postContent(text))) <= POST_BYTES;
  return splitMarkdown(defuse(markdown), fits);
}
