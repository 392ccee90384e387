// Rewrites the parts of CommonMark that Zulip would show as they are typed.
import type { Definition, Nodes } from "mdast";
import { applyEdits, type Edit, nodesOf, spanOf } from "../markdown.ts";

/** Most answers have none of these, and need no parsing. */
const FOREIGN = /[_\\]|\]:|!\[|^(?:=+|-+)[ \t]*$|^[ \t]+(?:[-*+]|\d+\.) /m;

export function toDialect(markdown: string): string {
  if (!FOREIGN.test(markdown)) return markdown;
  const nodes = nodesOf(markdown);
  const definitions = new Map(
    nodes.flatMap((node) => (node.type === "definition" ? [[node.identifier, node] as const] : [])),
  );
  const used = new Set(nodes.flatMap((node) => (node.type === "linkReference" ? node.identifier : [])));
  for (const identifier of definitions.keys()) if (!used.has(identifier)) definitions.delete(identifier);
  const depths = new Map<Nodes, number>();
  for (const node of nodes) {
    const depth = (depths.get(node) ?? 0) + (node.type === "listItem" ? 1 : 0);
    if ("children" in node) for (const child of node.children) depths.set(child, depth);
  }
  return applyEdits(
    markdown,
    nodes.flatMap((node) => editsFor(markdown, node, depths.get(node) ?? 0, definitions)),
  );
}

function editsFor(
  markdown: string,
  node: Nodes,
  depth: number,
  definitions: Map<string, Definition>,
): Edit[] {
  const [from, to] = spanOf(node);
  const innerEnd = "children" in node && node.children.length ? spanOf(node.children.at(-1))[1] : from + 1;
  switch (node.type) {
    case "emphasis":
    case "strong": {
      // `__init__.py` and `@_**Name**` are not emphasis.
      if (
        markdown[from] !== "_" ||
        markdown[from - 1] === "@" ||
        /^(?:\.\w|\()/.test(markdown.slice(to, to + 2))
      )
        return [];
      const text = node.type === "strong" ? "**" : "*";
      return [
        { from, to: from + text.length, text },
        { from: to - text.length, to, text },
      ];
    }
    case "heading":
      return markdown[from] === "#"
        ? []
        : [
            { from, to: from, text: `${"#".repeat(node.depth)} ` },
            { from: innerEnd, to, text: "" },
          ];
    case "image":
      return [{ from, to: from + 1, text: "" }];
    case "linkReference":
      return [{ from: innerEnd, to, text: `](${definitions.get(node.identifier)?.url})` }];
    case "definition":
      return definitions.has(node.identifier) ? [{ from, to, text: "" }] : [];
    case "listItem": {
      const lineStart = markdown.lastIndexOf("\n", from) + 1;
      return depth && /^[ \t]+$/.test(markdown.slice(lineStart, from))
        ? [{ from: lineStart, to: from, text: "  ".repeat(depth) }]
        : [];
    }
    case "text":
      // Zulip has no backslash escapes, but it reads entities. Maths keeps its backslashes.
      if (node.value.includes("$$")) return [];
      return [...markdown.slice(from, to).matchAll(/\\([*`_#~$.!+-])/g)].map(({ index, 1: mark = "" }) => ({
        from: from + index,
        to: from + index + 2,
        text: "_!".includes(mark) ? mark : `&#${mark.charCodeAt(0)};`,
      }));
    default:
      return [];
  }
}
