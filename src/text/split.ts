import type { RootContent } from "mdast";
import { fromMarkdown } from "mdast-util-from-markdown";
import { gfmFromMarkdown } from "mdast-util-gfm";
import { gfm } from "micromark-extension-gfm";
import { head, isBlank } from "./clean.ts";

/** Whether a platform takes this text as one message, once escaped and encoded. */
export type Fits = (text: string) => boolean;

export function markdownBlocks(markdown: string): RootContent[] {
  return fromMarkdown(markdown, { extensions: [gfm()], mdastExtensions: [gfmFromMarkdown()] }).children;
}

/**
 * Splits Markdown between blocks. A block too large for one message is split by lines, then words,
 * then characters, and each piece of a code block or table gets its fence or header again.
 */
export function splitMarkdown(markdown: string, fits: Fits): string[] {
  if (isBlank(markdown)) return [];
  if (fits(markdown)) return [markdown];
  const parts: string[] = [];
  let from = 0;
  let open = "";
  const blocks = markdownBlocks(markdown);
  for (const [index, block] of blocks.entries()) {
    const to = index === blocks.length - 1 ? markdown.length : (block.position?.end.offset ?? from);
    const source = markdown.slice(from, to);
    from = to;
    if (open && fits(open + source)) {
      open += source;
      continue;
    }
    const pieces = splitBlock(source.replace(/^\s*\n/, ""), block.type, fits);
    parts.push(open, ...pieces.slice(0, -1));
    open = pieces.at(-1) ?? "";
  }
  return [...parts, open].filter((part) => !isBlank(part));
}

function splitBlock(source: string, type: RootContent["type"], fits: Fits): string[] {
  if (fits(source)) return [source];
  const { before, body, after } = frameOf(source, type);
  const framed = (piece: string): string => before + piece + after;
  // A frame that leaves no room cannot be repeated.
  if (!fits(framed("😀".repeat(8)))) return splitText(source, fits);
  return splitText(body, (piece) => fits(framed(piece))).map(framed);
}

function frameOf(source: string, type: RootContent["type"]): { before: string; body: string; after: string } {
  const lines = source.trimEnd().split("\n");
  const fence = type === "code" ? /^ {0,3}(`{3,}|~{3,})/.exec(source)?.[1] : undefined;
  if (fence && lines.length > 1) {
    const closed = lines.at(-1)?.trim().startsWith(fence) && /^[\s`~]+$/.test(lines.at(-1) ?? "");
    const body = lines.slice(1, closed ? -1 : undefined).join("\n");
    return { before: `${lines[0]}\n`, body, after: `\n${fence}` };
  }
  if (type === "table" && lines.length > 2) {
    return { before: `${lines[0]}\n${lines[1]}\n`, body: lines.slice(2).join("\n"), after: "" };
  }
  return { before: "", body: source, after: "" };
}

function splitText(text: string, fits: Fits): string[] {
  const pieces: string[] = [];
  let rest = text;
  while (rest) {
    const longest = longestFit(rest, fits);
    const end = longest.length === rest.length ? rest.length : breakIn(longest);
    pieces.push(rest.slice(0, end).replace(/\n$/, ""));
    rest = rest.slice(end);
  }
  return pieces;
}

function longestFit(text: string, fits: Fits): string {
  let low = 2;
  let high = 1024;
  while (high < text.length && fits(head(text, high))) high *= 2;
  high = Math.min(high, text.length);
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (fits(head(text, middle))) low = middle;
    else high = middle - 1;
  }
  return head(text, low);
}

/** The last line end, or else the last sentence or word end in the second half. */
function breakIn(text: string): number {
  const line = text.lastIndexOf("\n");
  if (line > 0) return line + 1;
  const word = Math.max(text.lastIndexOf(" "), text.lastIndexOf("。"));
  return word > text.length / 2 ? word + 1 : text.length;
}
