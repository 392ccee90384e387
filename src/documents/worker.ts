// Runs in a thread. Each format's library loads when the first such file comes.
import { extname } from "node:path";
import { clean, isBlank, messageOf } from "../text/clean.ts";
import {
  type DocumentPart,
  type FileInfo,
  LOCKED,
  MAX_DOCUMENT_CHARS,
  type ReadDocument,
  tooMuchText,
  UnreadableDocument,
} from "./document.ts";

const OLE_SIGNATURE = "\xd0\xcf\x11\xe0";

export async function read({ bytes, ...file }: FileInfo & { bytes: Uint8Array }): Promise<ReadDocument> {
  const document = await convert(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length), file);
  if (document.parts.reduce((sum, { markdown }) => sum + markdown.length, 0) > MAX_DOCUMENT_CHARS)
    throw tooMuchText();
  const parts = document.parts.filter(({ markdown }) => !isBlank(markdown));
  if (parts.length + document.scannedPages.length === 0 && ["docx", "pptx"].includes(document.format))
    throw new UnreadableDocument("It has no text. If it holds pictures of text, save it as a PDF.");
  return { ...document, parts: parts.map((part) => ({ ...part, markdown: clean(part.markdown) })) };
}

export async function render({ bytes, page }: { bytes: Uint8Array; page: number }): Promise<Uint8Array> {
  return (await import("./pdf.ts")).renderPage(bytes, page).catch(damaged("PDF"));
}

/** A picture as a JPEG that is small enough for any model. */
export async function shrink(bytes: Uint8Array): Promise<Uint8Array> {
  const { createCanvas, loadImage } = await import("@napi-rs/canvas");
  const image = await loadImage(bytes).catch(damaged("picture"));
  const scale = Math.min(1, 2000 / Math.max(image.width, image.height));
  const canvas = createCanvas(Math.ceil(image.width * scale), Math.ceil(image.height * scale));
  const context = canvas.getContext("2d");
  context.fillStyle = "white";
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.drawImage(image, 0, 0, canvas.width, canvas.height);
  return new Uint8Array(canvas.encodeSync("jpeg", 85));
}

function damaged(kind: string): (error: unknown) => never {
  return (error) => {
    if (error instanceof UnreadableDocument) throw error;
    throw new UnreadableDocument(
      `It is a damaged or incomplete ${kind} (${messageOf(error).replace(/\.$/, "")}). Save it again.`,
    );
  };
}

const whole = (format: ReadDocument["format"], parts: DocumentPart[]): ReadDocument => ({
  format,
  parts,
  scannedPages: [],
});

async function convert(
  bytes: Buffer,
  { name, contentType = "", url, verbatim }: FileInfo,
): Promise<ReadDocument> {
  const start = bytes.toString("latin1", 0, 1024);
  const extension = extname(name).toLowerCase();
  if (start.startsWith("%PDF-") || (extension === ".pdf" && start.includes("%PDF-")))
    return (await import("./pdf.ts")).readPdf(bytes).catch(damaged("PDF"));
  if (start.startsWith("PK\x03\x04")) return readOffice(bytes).catch(damaged("Office file"));
  // Office keeps both its older formats and its encrypted files in this container.
  if (start.startsWith(OLE_SIGNATURE))
    throw new UnreadableDocument(
      bytes.includes("EncryptedPackage", 0, "utf16le")
        ? LOCKED
        : "It is in an older Office format. Save it as DOCX, XLSX or PPTX.",
    );
  if (start.startsWith("{\\rtf")) throw new UnreadableDocument("It is an RTF file. Save it as DOCX or PDF.");

  const isHtml =
    /html/i.test(contentType) ||
    (!/^text\/(plain|markdown)/i.test(contentType) && /^\.x?html?$/.test(extension)) ||
    (!/^\.(md|markdown|mdx|txt)$/.test(extension) &&
      !/^text\//i.test(contentType) &&
      /^(\xef\xbb\xbf)?\s*<(!doctype html|html)/i.test(start));
  if (!isHtml && /^\.(pdf|docx|xlsx|pptx)$/.test(extension) && !/^text\//i.test(contentType))
    throw new UnreadableDocument(
      `It is named ${extension} but is not such a file. It may be damaged, or encrypted by another program.`,
    );
  const { csvToMarkdown, decodeText } = await import("./text.ts");
  const text = decodeText(bytes, contentType, isHtml);
  if (verbatim) return whole("text", [{ markdown: text }]);
  if (isHtml) return whole("html", [{ markdown: (await import("./html.ts")).htmlToMarkdown(text, url) }]);
  if (/^\.[ct]sv$/.test(extension) || /csv|tab-separated/i.test(contentType))
    return whole("csv", [{ markdown: csvToMarkdown(text) }]);
  const isMarkdown = /^\.(md|markdown|mdx)$/.test(extension) || /markdown/i.test(contentType);
  return whole(isMarkdown ? "markdown" : "text", [{ markdown: text.replace(/\r\n?/g, "\n") }]);
}

async function readOffice(bytes: Buffer): Promise<ReadDocument> {
  const { relationsOf, unpack } = await import("./office.ts");
  const files = unpack(bytes);
  const main = relationsOf(files, "").find(({ type }) => type === "officeDocument")?.path ?? "";
  if (main.startsWith("word/")) return whole("docx", await (await import("./docx.ts")).readDocx(files));
  if (main.startsWith("ppt/")) return whole("pptx", (await import("./pptx.ts")).readPptx(files, main));
  if (/^xl\/.*\.xml$/.test(main)) return whole("xlsx", (await import("./xlsx.ts")).readXlsx(files, main));
  throw new UnreadableDocument(
    files["content.xml"] || main
      ? "Its format is not read. Save it as DOCX, XLSX, PPTX or PDF."
      : "It is an archive. Send the files that are in it.",
  );
}
