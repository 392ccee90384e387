// A PDF's pages as Markdown, and as pictures for a model that can see.
import { extractTextItems, getDocumentProxy, inspectPages, renderPageAsImage } from "unpdf";
import { LOCKED, type ReadDocument, UnreadableDocument } from "./document.ts";
import { layOut } from "./pdf-layout.ts";

const MAX_PAGES = 2000;
/** A scanner may stamp a page with its own name or a number, so a scan can have a little text. */
const SCAN_CHARS = 50;
const PICTURE_PIXELS = 1800;

type Pdf = Awaited<ReturnType<typeof getDocumentProxy>>;

async function withPdf<Result>(bytes: Uint8Array, use: (pdf: Pdf) => Promise<Result>): Promise<Result> {
  const pdf = await getDocumentProxy(new Uint8Array(bytes), { verbosity: 0 }).catch((error: Error) => {
    throw error.name === "PasswordException" ? new UnreadableDocument(LOCKED) : error;
  });
  return use(pdf).finally(() => pdf.loadingTask.destroy());
}

export function readPdf(bytes: Uint8Array): Promise<ReadDocument> {
  return withPdf(bytes, async (pdf) => {
    if (pdf.numPages > MAX_PAGES)
      throw new UnreadableDocument(`It has over ${MAX_PAGES} pages. Split it into smaller files.`);
    const texts = layOut((await extractTextItems(pdf)).items);
    const sparse = texts.flatMap((text, index) => (text.length < SCAN_CHARS ? index + 1 : []));
    const inspected = sparse.length ? (await inspectPages(pdf, { pages: sparse })).pages : [];
    const scannedPages = sparse.filter(
      (page, index) => (inspected[index]?.imageCoverage ?? 0) > (texts[page - 1] ? 0.7 : 0),
    );
    const parts = texts.map((markdown, index) => ({ location: `page ${index + 1}`, markdown }));
    return { format: "pdf", parts, scannedPages };
  });
}

/** One page as a JPEG. */
export function renderPage(bytes: Uint8Array, page: number): Promise<Uint8Array> {
  return withPdf(bytes, async (pdf) => {
    const { width, height } = (await pdf.getPage(page)).getViewport({ scale: 1 });
    const scale = PICTURE_PIXELS / Math.max(width, height);
    return renderPageAsImage(pdf, page, {
      scale,
      format: "jpeg",
      canvasImport: () => import("@napi-rs/canvas"),
    });
  });
}
