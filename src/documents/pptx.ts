// Each slide in the order of the show: its title, text, tables, diagrams, charts' figures and the speaker's notes.
import { type DocumentPart, markdownTable } from "./document.ts";
import { findAll, type Package, readXml, relationsOf, targetOf, type XmlNode } from "./office.ts";

/** Placeholders that repeat on every slide. */
const FURNITURE = ["sldNum", "dt", "ftr", "hdr", "sldImg"];

export function readPptx(files: Package, main: string): DocumentPart[] {
  const slides = relationsOf(files, main);
  return findAll(findAll(readXml(files, main), "sldIdLst")[0], "sldId").map((entry, index) => {
    const path = targetOf(entry, slides)?.path ?? "";
    const related = (kind: string): XmlNode[] =>
      relationsOf(files, path).flatMap(({ type, path }) =>
        type === kind && files[path] ? readXml(files, path) : [],
      );
    const notes = related("notesSlide").flatMap(blocksOf).join("\n");
    const blocks = [
      ...blocksOf(readXml(files, path)),
      ...related("diagramData").map((diagram) => linesOf(diagram).join("\n")),
      ...related("chart").map(chartOf),
      notes && `Notes: ${notes}`,
    ];
    return { location: `slide ${index + 1}`, markdown: blocks.filter(Boolean).join("\n\n") };
  });
}

function linesOf(node: XmlNode | undefined): string[] {
  return findAll(node, "p").flatMap((paragraph) => {
    const text = findAll(paragraph, "t", "br")
      .map(({ name, text }) => (name === "br" ? "\n" : text))
      .join("")
      .trim();
    const level = Math.min(8, Number(findAll(paragraph, "pPr")[0]?.attributes.lvl) || 0);
    return text ? (level > 0 ? `${"  ".repeat(level - 1)}- ` : "") + text : [];
  });
}

/** The title comes first, wherever it is among the shapes. `Fallback` repeats a shape for older programs. */
function blocksOf(slide: XmlNode): string[] {
  const [titles, blocks]: [string[], string[]] = [[], []];
  for (const shape of findAll(slide, "sp", "tbl", "Fallback")) {
    const role = findAll(shape, "ph")[0]?.attributes.type ?? "";
    if (shape.name === "Fallback" || FURNITURE.includes(role)) continue;
    const lines = linesOf(shape);
    if (lines.length === 0) continue;
    if (shape.name === "tbl")
      blocks.push(
        markdownTable(
          findAll(shape, "tr").map((row) => findAll(row, "tc").map((cell) => linesOf(cell).join("\n"))),
        ),
      );
    else if (role === "title" || role === "ctrTitle")
      titles.push(`# ${lines.join(" ").replaceAll("\n", " ")}`);
    else blocks.push(lines.join("\n"));
  }
  return [...titles, ...blocks];
}

function chartOf(chart: XmlNode): string {
  const values = (series: XmlNode | undefined, ...names: string[]): string[] => {
    const points: string[] = [];
    for (const point of findAll(findAll(series, ...names)[0], "pt"))
      points[Math.min(1000, Number(point.attributes.idx))] = findAll(point, "v")[0]?.text ?? "";
    return points;
  };
  const series = findAll(chart, "ser");
  const rows = series.map((each) => [
    values(each, "tx")[0] ?? "",
    ...Array.from(values(each, "val", "yVal"), (value) => value ?? ""),
  ]);
  const header = ["", ...Array.from(values(series[0], "cat", "xVal"), (value) => value ?? "")];
  return [...linesOf(findAll(chart, "title")[0]), markdownTable([header, ...rows])].join("\n\n");
}
