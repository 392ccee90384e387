// Small rewrites of Markdown that leave the rest of it, code above all, as it was written.
import type { Nodes } from "mdast";
import { markdownBlocks } from "../text/split.ts";

export interface Edit {
  from: number;
  to: number;
  text: string;
}

/** Every node, parents first. */
export function nodesOf(markdown: string): Nodes[] {
  const nodes: Nodes[] = markdownBlocks(markdown);
  for (const node of nodes) if ("children" in node) for (const child of node.children) nodes.push(child);
  return nodes;
}

export function spanOf(node: Nodes | undefined): [number, number] {
  return [node?.position?.start.offset ?? 0, node?.position?.end.offset ?? 0];
}

/** Of two edits that overlap, the earlier wins. */
export function applyEdits(source: string, edits: Edit[]): string {
  let result = "";
  let at = 0;
  for (const { from, to, text } of edits.toSorted((a, b) => a.from - b.from || a.to - b.to)) {
    if (from < at) continue;
    result += source.slice(at, from) + text;
    at = to;
  }
  return result + source.slice(at);
}

/** `pattern` must be global. */
export function replaceOutsideCode(markdown: string, pattern: RegExp, text: string): string {
  const found = [...markdown.matchAll(pattern)];
  if (found.length === 0) return markdown;
  const inCode = new Uint8Array(markdown.length);
  for (const node of nodesOf(markdown))
    if (node.type === "code" || node.type === "inlineCode") inCode.fill(1, ...spanOf(node));
  const edits = found
    .filter(({ index }) => !inCode[index])
    .map(({ index, 0: match }) => ({ from: index, to: index + match.length, text }));
  return applyEdits(markdown, edits);
}

/** What follows a leading mention. Text that starts on a later line keeps its indentation. */
export function afterMention(rest: string): string {
  return rest.replace(/^[^\S\n]*(?:[,:，：][^\S\n]*)?(?:\s*\n)?/, "");
}
