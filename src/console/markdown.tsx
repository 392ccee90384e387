// The bot's Markdown as elements. Raw HTML shows as text, and an image as a link, so nothing loads or runs.
import type { Child } from "hono/jsx";
import type { RootContent } from "mdast";
import { fromMarkdown } from "mdast-util-from-markdown";
import { gfmFromMarkdown } from "mdast-util-gfm";
import { gfm } from "micromark-extension-gfm";
import type { Html } from "./parts.tsx";

const TAGS: Partial<
  Record<RootContent["type"], "blockquote" | "del" | "em" | "h2" | "p" | "strong" | "td" | "tr">
> = {
  blockquote: "blockquote",
  delete: "del",
  emphasis: "em",
  heading: "h2",
  paragraph: "p",
  strong: "strong",
  tableCell: "td",
  tableRow: "tr",
};

/** Deeper nesting shows as it was written. */
const MAX_DEPTH = 20;

const isWeb = (url: string): boolean => /^https?:\/\//i.test(url);

export function markdownBlocks(markdown: string): RootContent[] {
  return fromMarkdown(markdown, { extensions: [gfm()], mdastExtensions: [gfmFromMarkdown()] }).children;
}

export function Markdown({ text }: { text: string }): Html {
  const blocks = markdownBlocks(text);
  const urls = new Map(
    blocks
      .flatMap((node) => (node.type === "definition" ? [[node.identifier, node.url] as const] : []))
      .reverse(),
  );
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
      case "listItem":
        return typeof node.checked === "boolean" ? (
          <li class="task">
            <span>{node.checked ? "☑" : "☐"}</span>
            <div>{children}</div>
          </li>
        ) : (
          <li>{children}</li>
        );
      case "table":
        return (
          <div class="scrolls" tabindex={0}>
            <table>{children}</table>
          </div>
        );
      case "definition":
        return isWeb(node.url) ? null : <p>{source}</p>;
      case "link":
      case "image":
      case "linkReference":
      case "imageReference": {
        const url = "url" in node ? node.url : urls.get(node.identifier);
        return url && isWeb(url) ? (
          <a href={url} rel="noreferrer" title={url}>
            {children}
          </a>
        ) : (
          source
        );
      }
      default: {
        const Tag = TAGS[node.type];
        return Tag ? <Tag>{children}</Tag> : source;
      }
    }
  };
  return <>{blocks.map((node) => show(node, 0))}</>;
}
