// Turns a Feishu message's content into Markdown.
import { z } from "zod";
import { cleanDeep } from "../../text/clean.ts";

/** The text that stands for each `@_user_N` key. */
export type Mentions = ReadonlyMap<string, string>;

const node = z.object({
  tag: z.string(),
  text: z.string().default(""),
  href: z.string().optional(),
  user_id: z.string().optional(),
  user_name: z.string().optional(),
  language: z.string().optional(),
  emoji_type: z.string().optional(),
});
const post = z.object({ title: z.string().nullish(), content: z.array(z.array(node)) });
const plain = z.object({ text: z.string() });

export function contentToText(type: string, content: string, mentions: Mentions): string {
  const value = parse(content);
  const text =
    type === "text" ? plain.safeParse(value).data?.text : type === "post" ? postToText(value) : undefined;
  // One pass, since @_user_1 is a prefix of @_user_10.
  return (
    text?.replace(/@_user_\d+|@_all/g, (key) => mentions.get(key) ?? key) ??
    `[${type} message that could not be read]`
  );
}

function parse(content: string): unknown {
  try {
    return cleanDeep(JSON.parse(content));
  } catch {
    return undefined;
  }
}

function postToText(value: unknown): string | undefined {
  // Some senders wrap the post in a locale key.
  const candidates = [value, ...Object.values(value ?? {})];
  const found = candidates.map((candidate) => post.safeParse(candidate).data).find(Boolean);
  if (!found) return undefined;
  const lines = found.content.map((row) => row.map(nodeToText).join(""));
  return (found.title ? [found.title, ...lines] : lines).join("\n");
}

function nodeToText(item: z.infer<typeof node>): string {
  switch (item.tag) {
    case "text":
    case "md":
      return item.text;
    case "a":
      return `[${item.text}](${item.href})`;
    case "at":
      return item.user_id?.startsWith("@_") ? item.user_id : `@${item.user_name ?? item.user_id}`;
    case "code_block":
      return `\`\`\`${item.language?.toLowerCase() ?? ""}\n${item.text.trimEnd()}\n\`\`\``;
    case "emotion":
      return `:${item.emoji_type}:`;
    case "hr":
      return "---";
    default:
      return `[${item.tag} that could not be read]`;
  }
}
