import { head, isBlank } from "./clean.ts";
import { type Block, blocksOf } from "./markdown.ts";

/** Whether a platform takes this text as one message, once escaped and encoded. */
export type Fits = (text: string) => boolean;

/**
 * Splits Markdown between blocks. A block too large for one message is split by lines, then words,
 * then characters, and each piece of a code block or table gets its fence or header again.
 */
export function splitMarkdown(markdown: string, fits: Fits): string[] {
  if (isBlank(markdown)) return [];
  if (fits(markdown)) return [markdown];
  const blocks = blocksOf(markdown).filter(({ nested }) => !nested);
  // A list's last line may be blank, and the last block takes whatever follows it.
  const ends = blocks.slice(0, -1).map(({ from, to }) => from + markdown.slice(from, to).trimEnd().length);
  const bounds = [0, ...ends, markdown.length];
  const parts: string[] = [];
  for (let index = 0; index < bounds.length - 1; ) {
    const source = markdown.slice(bounds[index], bounds[index + 1]).replace(/^\s*\n/, "");
    const pieces = splitBlock(source, blocks[index]?.type, fits);
    const last = pieces.pop() ?? "";
    const next = ++index;
    const packed = (count: number): string => last + markdown.slice(bounds[next], bounds[next + count]);
    const count = largest(0, bounds.length - 1 - next, (candidate) => fits(packed(candidate)));
    parts.push(...pieces, packed(count));
    index += count;
  }
  return parts.filter((part) => !isBlank(part));
}

function splitBlock(source: string, type: Block["type"] | undefined, fits: Fits): string[] {
  if (fits(source)) return [source];
  const { before, body, after } = frameOf(source, type);
  const framed = (piece: string): string => before + piece + after;
  // A fence or header that would take half of each message is not repeated.
  if (!fits(framed(before + "😀".repeat(8)))) return splitText(source, fits);
  return splitText(body, (piece) => fits(framed(piece))).map(framed);
}

function frameOf(
  source: string,
  type: Block["type"] | undefined,
): Record<"before" | "body" | "after", string> {
  const lines = source.trimEnd().split("\n");
  const fence = type === "fence" ? /^ {0,3}(`{3,}|~{3,})/.exec(source)?.[1] : undefined;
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
    const units = largest(2, rest.length, (candidate) => fits(head(rest, candidate)));
    const end = units >= rest.length ? rest.length : breakIn(head(rest, units));
    pieces.push(rest.slice(0, end).replace(/\n$/, ""));
    rest = rest.slice(end);
  }
  return pieces;
}

/**
 * Returns the largest number up to `most` for which `holds` is true, or else `least`. It tries none much larger
 * than the result.
 */
function largest(least: number, most: number, holds: (candidate: number) => boolean): number {
  let low = least;
  let high = least + 1;
  for (; high <= most && holds(high); high *= 2) low = high;
  high = Math.min(high - 1, most);
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (holds(middle)) low = middle;
    else high = middle - 1;
  }
  return low;
}

/** Returns where to cut: at the last line end, or else at the last sentence or word end in the second half. */
function breakIn(text: string): number {
  const line = text.lastIndexOf("\n");
  if (line > 0) return line + 1;
  const word = Math.max(text.lastIndexOf(" "), text.lastIndexOf("。"));
  return word > text.length / 2 ? word + 1 : text.length;
}
