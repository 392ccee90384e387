// A PDF has only pieces of text at positions. Headings, paragraphs and tables are worked out from those.
import { markdownTable } from "./document.ts";

/** These are in multiples of the font's size. */
const CELL_GAP = 0.9;
const WORD_GAP = 0.15;
const PARAGRAPH_GAP = 1.7;
const HEADING_SIZE = 1.14;
const MAX_HEADING_CHARS = 120;

const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}，。、；：（）]/u;

export interface PdfText {
  str: string;
  x: number;
  y: number;
  width: number;
  fontSize: number;
}

interface Cell {
  left: number;
  right: number;
  text: string;
}

interface PdfLine {
  y: number;
  size: number;
  cells: Cell[];
}

/** Each page's Markdown. Pieces keep the order that they were written in, which is nearly always the reading order. */
export function layOut(pages: PdfText[][]): string[] {
  const lines = pages.map(linesOf);
  const charsBySize = new Map<number, number>();
  for (const line of lines.flat())
    charsBySize.set(line.size, (charsBySize.get(line.size) ?? 0) + textOf(line).length);
  const body = [...charsBySize].sort((a, b) => b[1] - a[1])[0]?.[0] ?? 0;
  const headingSizes = [...charsBySize.keys()]
    .filter((size) => size >= body * HEADING_SIZE)
    .sort((a, b) => b - a);
  return lines.map((page) => pageOf(page, headingSizes));
}

function linesOf(items: PdfText[]): PdfLine[] {
  const lines: PdfLine[] = [];
  let spaced = false;
  for (const { str, x, y, width, fontSize } of items) {
    if (!str.trim()) {
      spaced ||= str !== "";
      continue;
    }
    // Some fonts map a Chinese character to the radical that looks the same, which no search would find.
    const text = str
      .replace(/[\u2e80-\u2fdf\ufb00-\ufb06]/g, (char) => char.normalize("NFKC"))
      .replace(/[\uf0a7\uf0b7]/g, "•");
    const piece = { left: x, right: x + width, text };
    const line = lines.at(-1);
    const cell = line?.cells.at(-1);
    if (!line || !cell || Math.abs(line.y - y) > 0.6 * Math.max(line.size, fontSize))
      lines.push({ y, size: Math.round(fontSize), cells: [piece] });
    else if (x - cell.right > CELL_GAP * fontSize && !/^([•◦▪–-]|\d+[.)])$/.test(cell.text))
      line.cells.push(piece);
    else {
      const gap = x - cell.right;
      // Word processors set a thin gap between Chinese and digits, where no space was typed.
      const thin = gap < 0.4 * fontSize && UNSPACED.test(cell.text.slice(-1) + text.charAt(0));
      cell.text += (spaced || gap > WORD_GAP * fontSize) && !thin ? ` ${text}` : text;
      cell.right = piece.right;
    }
    spaced = false;
  }
  return lines;
}

function textOf({ cells }: PdfLine): string {
  return cells.map(({ text }) => text.trim()).join(" ");
}

function pageOf(lines: PdfLine[], headingSizes: number[]): string {
  const right = lines.reduce((most, { cells }) => Math.max(most, cells.at(-1)?.right ?? 0), 0);
  let markdown = "";
  let previous: PdfLine | undefined;
  for (let at = 0, line = lines[0]; line; line = lines[at]) {
    let end = at;
    while ((lines[end]?.cells.length ?? 0) > 1) end++;
    const text = textOf(line);
    const level = text.length <= MAX_HEADING_CHARS ? headingSizes.indexOf(line.size) + 1 : 0;
    if (end - at > 1) markdown += `\n\n${tableOf(lines.slice(at, end))}`;
    else if (
      !previous ||
      previous.size !== line.size ||
      Math.abs(previous.y - line.y) > PARAGRAPH_GAP * line.size
    )
      markdown += `\n\n${level ? `${"#".repeat(Math.min(level, 6))} ` : ""}${text}`;
    else {
      // A break inside a Chinese sentence would cut a word in two.
      const wrapped = (previous.cells.at(-1)?.right ?? 0) > right - 2 * line.size;
      const joined =
        (wrapped || level) && UNSPACED.test(textOf(previous).slice(-1)) && UNSPACED.test(text.charAt(0));
      markdown += (joined ? "" : level ? " " : "\n") + text;
    }
    previous = end - at > 1 ? undefined : line;
    at = Math.max(end, at + 1);
  }
  return markdown.trim();
}

/** The row with the most cells gives the columns, and each cell goes to the one that it overlaps most. */
function tableOf(lines: PdfLine[]): string {
  const columns = lines.reduce((widest, line) =>
    line.cells.length > widest.cells.length ? line : widest,
  ).cells;
  const rows = lines.map(({ cells }) => {
    if (cells.length === columns.length) return cells.map(({ text }) => text);
    const row = columns.map(() => "");
    for (const { left, right, text } of cells) {
      const overlaps = columns.map((column) => Math.min(right, column.right) - Math.max(left, column.left));
      const index = overlaps.indexOf(Math.max(...overlaps));
      row[index] = `${row[index]} ${text}`;
    }
    return row;
  });
  return markdownTable(rows);
}
