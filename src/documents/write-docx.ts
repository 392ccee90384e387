// Writes Markdown as a Word document. Nothing is fetched, so a picture becomes its description.

import { randomUUID } from "node:crypto";
import * as word from "docx";
import type { Nodes, PhrasingContent, Table } from "mdast";
import { fromMarkdown } from "mdast-util-from-markdown";
import { gfmFromMarkdown } from "mdast-util-gfm";
import { gfm } from "micromark-extension-gfm";

/** Word measures in twentieths of a point. */
const INDENT = 420;
const PAGE_WIDTH = 9000;
const CODE = { font: "Consolas" };

type Block = word.Paragraph | word.Table;

function lines(text: string, style: word.IRunOptions): word.TextRun[] {
  // XML cannot hold most control characters.
  const parts = text.replace(/[^\P{Cc}\t\n]/gu, "").split("\n");
  return parts.map((line, index) => new word.TextRun({ ...style, text: line, break: index ? 1 : undefined }));
}

function runs(nodes: PhrasingContent[], style: word.IRunOptions = {}): word.ParagraphChild[] {
  return nodes.flatMap((node): word.ParagraphChild[] => {
    if (node.type === "strong") return runs(node.children, { ...style, bold: true });
    if (node.type === "emphasis") return runs(node.children, { ...style, italics: true });
    if (node.type === "delete") return runs(node.children, { ...style, strike: true });
    if (node.type === "inlineCode") return lines(node.value, { ...style, ...CODE });
    if (node.type === "break" || (node.type === "html" && /^<br ?\/?>$/i.test(node.value)))
      return lines("\n", style);
    // Markdown sees no bold where punctuation touches the stars, as is usual in Chinese.
    if (node.type === "text" && /\p{sc=Han}/u.test(node.value))
      return node.value
        .split(/\*\*([^*]+[^\P{P}*]|[^\P{P}*][^*]+)\*\*/u)
        .flatMap((part, index) => lines(part, index % 2 ? { ...style, bold: true } : style));
    if (node.type === "link" && /^(https?|mailto):/i.test(node.url))
      return [
        new word.ExternalHyperlink({
          link: node.url,
          children: runs(node.children, { ...style, style: "Hyperlink" }),
        }),
      ];
    if (node.type === "link" && /^[^#]/.test(node.url))
      return [...runs(node.children, style), ...lines(` (${node.url})`, style)];
    if ("children" in node) return runs(node.children, style);
    if (node.type === "footnoteReference") return lines(`[${node.identifier}]`, style);
    return lines("value" in node ? node.value : (node.alt ?? ""), style);
  });
}

function tableOf({ children, align }: Table): word.Table {
  const count = children[0]?.children.length ?? 1;
  const rows = children.map((row, index) => {
    const cells = Array.from({ length: count }, (_, column) => {
      const text = runs(row.children[column]?.children ?? [], { bold: index === 0 || undefined });
      return new word.TableCell({
        children: [new word.Paragraph({ children: text, alignment: align?.[column] ?? undefined })],
      });
    });
    return new word.TableRow({ children: cells, tableHeader: index === 0 || undefined });
  });
  const columnWidths = Array(count).fill(Math.floor(PAGE_WIDTH / count));
  return new word.Table({
    rows,
    columnWidths,
    width: { size: PAGE_WIDTH, type: "dxa" },
    margins: { left: 100, right: 100 },
  });
}

export async function docxOf(markdown: string): Promise<Uint8Array> {
  const lists = new Map<string, word.INumberingOptions["config"][number]>();
  // The library replaces a list's name throughout the file, so the text must not be able to hold it.
  const unique = randomUUID();
  const blocks = (node: Nodes, depth: number, marker: word.IParagraphOptions = {}): Block[] => {
    const paragraph = (children: word.ParagraphChild[]): Block[] => [
      new word.Paragraph({
        children,
        indent: marker.numbering ? undefined : { left: depth * INDENT },
        ...marker,
      }),
    ];
    switch (node.type) {
      case "heading":
        return [
          new word.Paragraph({
            children: runs(node.children),
            heading: `Heading${node.depth}`,
            spacing: { before: 240, after: 120 },
          }),
        ];
      case "paragraph":
        return paragraph(runs(node.children));
      case "code":
      case "html":
        return paragraph(lines(node.value, node.type === "code" ? CODE : {}));
      case "definition":
        return paragraph(lines(`[${node.identifier}] ${node.url}`, {}));
      case "footnoteDefinition":
        if (node.children[0]?.type === "paragraph")
          node.children[0].children.unshift({ type: "text", value: `[${node.identifier}] ` });
        return node.children.flatMap((child) => blocks(child, depth));
      case "thematicBreak":
        return [new word.Paragraph({ thematicBreak: true })];
      case "table":
        // Word joins two tables that have no paragraph between them.
        return [tableOf(node), new word.Paragraph({})];
      case "list": {
        // A numbered list starts where its first item says. Bullets share, as each reference costs a pass over the file.
        const reference = unique + (node.ordered ? `list${lists.size}` : `bullet${depth}`);
        const numbering = { reference, level: 0 };
        const look = node.ordered
          ? ({ format: "decimal", text: "%1." } as const)
          : ({ format: "bullet", text: "•" } as const);
        const style = { paragraph: { indent: { left: (depth + 1) * INDENT, hanging: INDENT } } };
        lists.set(reference, { reference, levels: [{ level: 0, start: node.start ?? 1, style, ...look }] });
        return node.children.flatMap(({ children, checked }) => {
          const [first] = children;
          if (typeof checked === "boolean" && first?.type === "paragraph")
            first.children.unshift({ type: "text", value: checked ? "☑ " : "☐ " });
          return children.flatMap((child, index) => blocks(child, depth + 1, index ? {} : { numbering }));
        });
      }
      default:
        return "children" in node
          ? node.children.flatMap((child) => blocks(child, depth + Number(node.type !== "root")))
          : [];
    }
  };
  const children = blocks(
    fromMarkdown(markdown, { extensions: [gfm()], mdastExtensions: [gfmFromMarkdown()] }),
    0,
  );
  const document = {
    run: { size: 22, font: { ascii: "Calibri", hAnsi: "Calibri", eastAsia: "DengXian" } },
    paragraph: { spacing: { after: 120 } },
  };
  return word.Packer.toBuffer(
    new word.Document({
      numbering: { config: [...lists.values()] },
      styles: { default: { document } },
      sections: [{ children }],
    }),
  );
}
