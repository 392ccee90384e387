// The bot's Markdown as elements. Raw HTML shows as text, and an image as a link, so nothing loads or runs.
import type { Child } from "hono/jsx";
import type { RootContent } from "mdast";
import { markdownBlocks } from "../text/split.ts";
import type { Html } from "./parts.tsx";

const TAGS: Partial<
  Record<
    RootContent["type"],
    "blockquote" | "del" | "em" | "h3" | "li" | "p" | "strong" | "table" | "td" | "tr"
  >
> = {
  blockquote: "blockquote",
  delete: "del",
  emphasis: "em",
  heading: "h3",
  listItem: "li",
  paragraph: "p",
  strong: "strong",
  table: "table",
  tableCell: "td",
  tableRow: "tr",
};

/** Deeper nesting shows as it was written. */
const MAX_DEPTH = 20;

export function Markdown({ text }: { text: string }): Html {
  const show = (node: RootContent, depth: number): Child => {
    const source = text.slice(node.position?.start.offset, node.position?.end.offset);
    if (depth > MAX_DEPTH) return source;
    const children = "children" in node ? node.children.map((child) => show(child, depth + 1)) : source;
    switch (node.type) {
      case "text":
        return node.value;
      case "inlineCode":
        return <code>{node.value}</code>;
      case "code":
        return <pre>{node.value}</pre>;
      case "break":
        return <br />;
      case "thematicBreak":
        return <hr />;
      case "list":
        return node.ordered ? <ol start={node.start ?? 1}>{children}</ol> : <ul>{children}</ul>;
      case "link":
      case "image":
        return /^https?:\/\//i.test(node.url) ? (
          <a href={node.url} rel="noreferrer" title={node.url}>
            {children}
          </a>
        ) : (
          source
        );
      default: {
        const Tag = TAGS[node.type];
        return Tag ? <Tag>{children}</Tag> : source;
      }
    }
  };
  return <>{markdownBlocks(text).map((node) => show(node, 0))}</>;
}
