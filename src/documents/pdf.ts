// A PDF's pages as Markdown, and as pictures for a model that can see.
import { fileURLToPath } from "node:url";
import { createCanvas } from "@napi-rs/canvas";
import { getDocument, OPS, type PDFDocumentProxy, type PDFPageProxy } from "pdfjs-dist/legacy/build/pdf.mjs";
import { LOCKED, type ReadDocument, UnreadableDocument } from "./document.ts";
import { layOut, type PdfText } from "./pdf-layout.ts";

const MAX_PAGES = 2000;
/** A scanner may stamp a page with its own name or a number, so a scan can have a little text. */
const SCAN_CHARS = 50;
/** The share of such a page that pictures must cover. */
const SCAN_COVERAGE = 0.7;
/** Letters that were printed as outlines take more steps than this, and a blank page with a border fewer. */
const DRAWING_STEPS = 50;
const PICTURE_PIXELS = 1800;

const folder = (name: string): string =>
  `${fileURLToPath(new URL(name, import.meta.resolve("pdfjs-dist/package.json")))}/`;

async function withPdf<Result>(
  bytes: Uint8Array,
  use: (pdf: PDFDocumentProxy) => Promise<Result>,
): Promise<Result> {
  const loading = getDocument({
    data: new Uint8Array(bytes),
    verbosity: 0,
    isEvalSupported: false,
    // Chinese text in a font that is not embedded can be read only with these maps.
    cMapUrl: folder("cmaps"),
    standardFontDataUrl: folder("standard_fonts"),
    wasmUrl: folder("wasm"),
  });
  try {
    return await use(await loading.promise);
  } catch (error) {
    throw (error as Error).name === "PasswordException" ? new UnreadableDocument(LOCKED) : error;
  } finally {
    await loading.destroy();
  }
}

export function readPdf(bytes: Uint8Array): Promise<ReadDocument> {
  return withPdf(bytes, async (pdf) => {
    if (pdf.numPages > MAX_PAGES)
      throw new UnreadableDocument(`It has over ${MAX_PAGES} pages. Split it into smaller files.`);
    const pages: PdfText[][] = [];
    const scannedPages: number[] = [];
    for (let number = 1; number <= pdf.numPages; number++) {
      const page = await pdf.getPage(number);
      const pieces = await piecesOf(page);
      const chars = pieces.reduce((sum, { str }) => sum + str.trim().length, 0);
      if (chars < SCAN_CHARS && (await isScan(page, chars > 0))) scannedPages.push(number);
      pages.push(pieces);
      page.cleanup();
    }
    const parts = layOut(pages).map((markdown, index) => ({ location: `page ${index + 1}`, markdown }));
    return { format: "pdf", parts, scannedPages };
  });
}

/** Positions are as a reader sees the page, however it is rotated. */
async function piecesOf(page: PDFPageProxy): Promise<PdfText[]> {
  const viewport = page.getViewport({ scale: 1 });
  return (await page.getTextContent()).items.flatMap((item) => {
    if (!("str" in item)) return [];
    const [, , skew, height, left, bottom] = item.transform;
    const [x, y] = viewport.convertToViewportPoint(left, bottom);
    return { str: item.str, x, y, width: item.width, fontSize: Math.hypot(skew, height) };
  });
}

/** Whether a page with little or no text is a picture. A picture is a unit square, scaled by the transforms before it. */
async function isScan(page: PDFPageProxy, hasText: boolean): Promise<boolean> {
  const { fnArray, argsArray } = await page.getOperatorList();
  const pictures = [OPS.paintImageXObject, OPS.paintInlineImageXObject, OPS.paintImageMaskXObject];
  const areaOf = ([a = 1, b = 0, c = 0, d = 1]: number[]): number => Math.abs(a * d - b * c);
  const saved: number[] = [];
  let [scale, covered] = [1, 0];
  for (const [index, operator] of fnArray.entries()) {
    if (operator === OPS.save || operator === OPS.paintFormXObjectBegin) saved.push(scale);
    if (operator === OPS.restore || operator === OPS.paintFormXObjectEnd) scale = saved.pop() ?? 1;
    if (operator === OPS.transform) scale *= areaOf(argsArray[index]);
    if (operator === OPS.paintFormXObjectBegin) scale *= areaOf(argsArray[index][0] ?? []);
    if (pictures.includes(operator)) covered += scale;
  }
  const { width, height } = page.getViewport({ scale: 1 });
  return hasText ? covered > SCAN_COVERAGE * width * height : covered > 0 || fnArray.length > DRAWING_STEPS;
}

/** One page as a JPEG. */
export function renderPage(bytes: Uint8Array, number: number): Promise<Uint8Array> {
  return withPdf(bytes, async (pdf) => {
    const page = await pdf.getPage(number);
    const { width, height } = page.getViewport({ scale: 1 });
    const viewport = page.getViewport({ scale: PICTURE_PIXELS / Math.max(width, height) });
    const canvas = createCanvas(Math.ceil(viewport.width), Math.ceil(viewport.height));
    await page.render({ canvas, viewport }).promise;
    return new Uint8Array(canvas.encodeSync("jpeg", 85));
  });
}
