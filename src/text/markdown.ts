// Finds Markdown's blocks and code in linear time. A full syntax tree takes seconds for one large payload.
import MarkdownIt from "markdown-it";

const parser = new MarkdownIt({ maxNesting: 32 });
parser.core.ruler.enableOnly(["normalize", "block"]);

const TYPES = {
  paragraph_open: "paragraph",
  heading_open: "heading",
  table_open: "table",
  fence: "fence",
  code_block: "indented code",
  hr: "rule",
  blockquote_open: "quote",
  bullet_list_open: "list",
  ordered_list_open: "list",
  list_item_open: "item",
} as const;

export type Span = [from: number, to: number];

export interface Block {
  type: (typeof TYPES)[keyof typeof TYPES];
  /** The start of its first line, so the markers of its parents are included. */
  from: number;
  /** The end of its last line, before the line break. */
  to: number;
  /** Whether it is inside a list or a quote. */
  nested: boolean;
  /** How many list items it is in. */
  depth: number;
  /** The fence, the item's bullet, or the heading's `#`s or underline. */
  markup: string;
  /** What follows an opening fence. */
  info: string;
  /** The text of code, a paragraph or a heading, without its parents' markers and indentation. */
  content: string;
}

/** Every block, parents first. */
export function blocksOf(markdown: string): Block[] {
  const starts = [0];
  const ends: number[] = [];
  for (const { index, 0: lineBreak } of markdown.matchAll(/\r\n?|\n/g)) {
    ends.push(index);
    starts.push(index + lineBreak.length);
  }
  const tokens = parser.parse(markdown, {});
  const blocks: Block[] = [];
  let depth = 0;
  for (const [index, { type, map, level, markup, info, content }] of tokens.entries()) {
    const next = tokens[index + 1];
    if (map && Object.hasOwn(TYPES, type))
      blocks.push({
        type: TYPES[type as keyof typeof TYPES],
        from: starts[map[0]] ?? markdown.length,
        to: ends[map[1] - 1] ?? markdown.length,
        nested: level > 0,
        depth,
        markup,
        info,
        content: next?.type === "inline" ? next.content : content,
      });
    if (type === "list_item_open") depth++;
    if (type === "list_item_close") depth--;
  }
  return blocks;
}

/** The stretches of text outside code blocks and code spans, in order. */
export function proseOf(markdown: string): Span[] {
  const code = blocksOf(markdown).flatMap(({ type, from, to }): Span[] => {
    if (type === "fence" || type === "indented code") return [[from, to]];
    return ["paragraph", "heading", "table"].includes(type) ? codeSpans(markdown.slice(from, to), from) : [];
  });
  return [0, ...code.map(([, to]) => to)].map((from, index) => [from, code[index]?.[0] ?? markdown.length]);
}

/** A run of backticks is closed by the next run of the same length. */
function codeSpans(text: string, offset: number): Span[] {
  if (!text.includes("`")) return [];
  const runs = [...text.matchAll(/`+/g)].map(({ index, 0: run }) => ({
    at: index,
    length: run.length,
    end: 0,
  }));
  const nextEnd = new Map<number, number>();
  for (const run of runs.toReversed()) {
    run.end = nextEnd.get(run.length) ?? 0;
    nextEnd.set(run.length, run.at + run.length);
  }
  const spans: Span[] = [];
  let reached = 0;
  for (const { at, end } of runs) {
    if (at < reached || !end || text[at - 1] === "\\") continue;
    spans.push([offset + at, offset + end]);
    reached = end;
  }
  return spans;
}
