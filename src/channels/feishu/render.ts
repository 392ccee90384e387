import { blocksOf, MENTION, replaceMentions, replaceOutsideCode } from "../../sdk/chat.ts";
import { type JsonObject, splitMarkdown } from "../../sdk/index.ts";
import { cut, isBlank } from "../../sdk/text.ts";

/** The request for a post or a card may be 30 KB. The rest is room for the envelope and for markup that counts extra. */
const TEXT_BYTES = 26_000;
const TABLES_PER_CARD = 3;
const TYPING_MS = 40;

const IMAGE_KEY = /(?:\][(:]\s{0,9}<?|_key\s{0,9}=\s{0,9}["']?)img(?=_)/gi;

export const BODY_ELEMENT = "body";

/**
 * Feishu reads `<at>` tags anywhere. Their `<` is replaced, since deleting a tag could join the text round it
 * into another.
 */
export function defuse(text: string): string {
  return text.replace(/<(?=\s*(?:\/\s*)?at\b)/gi, "＜");
}

/**
 * An image becomes a link: its key could show any picture that the bot has sent or received. In code, which Feishu
 * may not take for code, the key is broken instead.
 */
export function safeMarkdown(markdown: string): string {
  return defuse(replaceOutsideCode(markdown, /(?<!!)!+(?=\[)/g, "")).replace(IMAGE_KEY, "$&\u200b");
}

/** Cards read many more tags, such as `<person>` and `<font>`. An autolink is not one. */
export function cardMarkdown(safe: string, mentions?: string[]): string {
  const escaped = replaceOutsideCode(safe, /<(?!https?:\/\/)(?=\/?[a-z])/gi, "&#60;");
  return tagMentions(escaped, mentions, (id) => `<at id=${id}></at>`);
}

/** Writes mentions as a post or a text message has them. Feishu fills in the name. */
export function withMentions(safe: string, mentions: string[] | undefined): string {
  return tagMentions(safe, mentions, (id) => `<at user_id="${id}"></at>`);
}

/** Changes nothing but the allowed mentions, since any other change to safe text could form a tag. */
function tagMentions(safe: string, mentions: string[] | undefined, tag: (id: string) => string): string {
  const left = new Set(mentions);
  return left.size
    ? replaceOutsideCode(safe, MENTION, ([, , id = ""]) => (left.delete(id) ? tag(id) : undefined))
    : safe;
}

export function postContent(markdown: string): string {
  return JSON.stringify({ zh_cn: { content: [[{ tag: "md", text: markdown }]] } });
}

export function summaryOf(safe: string): JsonObject {
  return {
    content: cut(
      replaceMentions(safe.slice(0, 400))
        .slice(0, 200)
        .toWellFormed()
        .replace(/[\s<>*#`]+/g, " ")
        .trim(),
      60,
    ),
  };
}

/** Feishu types each update out. At the model's own speed, it ends at about the time that the next one comes. */
function typing(charsPerSecond: number): JsonObject {
  const step = Math.min(Math.max(Math.round((charsPerSecond * TYPING_MS) / 1000), 1), 30);
  return {
    streaming_mode: true,
    streaming_config: {
      print_frequency_ms: { default: TYPING_MS },
      print_step: { default: step },
      print_strategy: "fast",
    },
  };
}

/** With `charsPerSecond`, it is a live card. */
export function card(
  safe: string,
  {
    charsPerSecond,
    buttons = [],
    mentions,
  }: { charsPerSecond?: number; buttons?: JsonObject[]; mentions?: string[] } = {},
): JsonObject {
  return {
    schema: "2.0",
    config: {
      update_multi: true,
      ...(charsPerSecond === undefined
        ? { streaming_mode: false, summary: summaryOf(safe) }
        : typing(charsPerSecond)),
    },
    body: {
      elements: [
        { tag: "markdown", element_id: BODY_ELEMENT, content: cardMarkdown(safe, mentions) },
        ...buttons,
      ],
    },
  };
}

export function button(label: string, value: JsonObject, primary: boolean): JsonObject {
  return {
    tag: "button",
    type: primary ? "primary" : "default",
    text: { tag: "plain_text", content: label },
    behaviors: [{ type: "callback", value }],
  };
}

/** Makes a button submit what is typed above it. Each name must be the only one in its card. */
export function withField(submit: JsonObject, field: string | undefined, index: number): JsonObject {
  if (field === undefined) return submit;
  const input = {
    tag: "input",
    name: `text_${index}`,
    input_type: "multiline_text",
    width: "fill",
    required: true,
  };
  return {
    tag: "form",
    name: `form_${index}`,
    elements: [
      { ...input, placeholder: { tag: "plain_text", content: field } },
      { ...submit, name: `submit_${index}`, form_action_type: "submit" },
    ],
  };
}

/** The text is JSON inside JSON, so it is measured after both encodings, and with every `<` escaped. */
export function fits(text: string): boolean {
  return Buffer.byteLength(JSON.stringify(JSON.stringify(text.replaceAll("<", "&#60;")))) <= TEXT_BYTES;
}

/** Each part fits a card, a post and a text message alike, so that one can stand in for another. */
export function renderParts(markdown: string, cards: boolean, mentions?: string[]): string[] {
  // Mentions that may not notify become plain names before the text is made safe, since a name could complete a tag.
  const kept = replaceMentions(
    markdown,
    mentions,
    (id, name) => `[${name.replace(/[<>]/g, "")}](mention:${id})`,
  );
  const parts = splitMarkdown(safeMarkdown(kept), fits);
  return cards ? parts.flatMap(splitAtTables) : parts;
}

function splitAtTables(markdown: string): string[] {
  if (!markdown.includes("|")) return [markdown];
  const tables = blocksOf(markdown).filter(({ type }) => type === "table");
  const ends = tables
    .filter((_, index) => (index + 1) % TABLES_PER_CARD === 0 && index + 1 < tables.length)
    .map(({ to }) => to);
  return [0, ...ends]
    .map((from, index) => markdown.slice(from, ends[index]).replace(/^\n+/, ""))
    .filter((part) => !isBlank(part));
}
