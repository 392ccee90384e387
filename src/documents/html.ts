import Turndown from "turndown";
import { markdownTable } from "./document.ts";

const MAX_SPAN = 100;

/** As much of an element as is read here. The project compiles without the DOM's types. */
interface Element {
  nodeName: string;
  parentNode: Element | null;
  children: ArrayLike<Element>;
  getAttribute(name: string): string | null;
  querySelector(selector: string): Element | null | undefined;
}

/** With `url`, relative links become whole. */
export function htmlToMarkdown(html: string, url?: string): string {
  const cells = new Map<Element, string>();
  const turndown = new Turndown({ headingStyle: "atx", codeBlockStyle: "fenced", bulletListMarker: "-" });
  // The text is read by a model and by search, which backslashes would only hinder.
  turndown.escape = (text) => text;
  return turndown
    .remove(["script", "style", "noscript", "template", "iframe"])
    .remove((node: Element) => node.nodeName.toLowerCase() === "svg")
    .addRule("images", { filter: "img", replacement: (_, node: Element) => node.getAttribute("alt") ?? "" })
    .addRule("struck", { filter: ["del", "s"], replacement: (text) => text && `~~${text}~~` })
    .addRule("links", {
      filter: "a",
      replacement(text, node: Element) {
        const href = node.getAttribute("href");
        return text && href && URL.canParse(href, url) ? `[${text}](${new URL(href, url)})` : text;
      },
    })
    .addRule("cells", {
      filter: ["td", "th", "caption"],
      replacement(text, node: Element) {
        cells.set(node, text.trim());
        return `\n\n${text}\n\n`;
      },
    })
    .addRule("tables", {
      // A table around headings or other tables is the page's layout.
      filter: (node: Element) => node.nodeName === "TABLE" && !node.querySelector("table, h1, h2"),
      replacement(_, table: Element) {
        const caption = childrenOf(table, /^CAPTION$/).map((node) => cells.get(node));
        return `\n\n${[...caption, markdownTable(gridOf(table, cells))].join("\n\n")}\n\n`;
      },
    })
    .turndown(html);
}

function childrenOf(node: Element, names: RegExp): Element[] {
  return Array.from(node.children).filter(({ nodeName }) => names.test(nodeName));
}

/** A cell that spans rows is repeated in each, so that every row reads alone. */
function gridOf(table: Element, cells: Map<Element, string>): string[][] {
  const rows = [table, ...childrenOf(table, /^T(HEAD|BODY|FOOT)$/)].flatMap((group) =>
    childrenOf(group, /^TR$/),
  );
  const grid = rows.map((): string[] => []);
  for (const [top, row] of rows.entries()) {
    let left = 0;
    for (const cell of childrenOf(row, /^T[DH]$/)) {
      while (grid[top]?.[left] !== undefined) left++;
      const span = (name: string): number =>
        Math.min(MAX_SPAN, Math.max(1, Number.parseInt(cell.getAttribute(name) ?? "", 10) || 1));
      for (const line of grid.slice(top, top + span("rowspan")))
        for (let across = 0; across < span("colspan"); across++)
          line[left + across] = across ? "" : (cells.get(cell) ?? "");
    }
  }
  return grid;
}
