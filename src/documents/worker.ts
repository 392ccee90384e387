// Runs in a process of its own. Each format's library loads when the first such file comes.
import { extname } from "node:path";
import { cleanDeep, isBlank, messageOf } from "../text/clean.ts";
import {
  CONVERTED_NAME,
  type DocumentPart,
  type FileInfo,
  LOCKED,
  MAX_DOCUMENT_CHARS,
  type ReadDocument,
  tooMuchText,
  UnreadableDocument,
} from "./document.ts";
import type { ReadAttachment } from "./mail.ts";
import { withoutUnread } from "./marks.ts";

/** How deep mail may be attached to mail. */
const MAX_DEPTH = 5;
const OLE_SIGNATURE = "\xd0\xcf\x11\xe0";

export async function read({ bytes, ...file }: FileInfo & { bytes: Uint8Array }): Promise<ReadDocument> {
  const document = await convert(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length), file);
  if (document.parts.reduce((sum, { markdown }) => sum + markdown.length, 0) > MAX_DOCUMENT_CHARS)
    throw tooMuchText();
  const parts = document.parts.filter(({ markdown }) => !isBlank(markdown));
  const hasText = parts.some(({ markdown }) => !isBlank(withoutUnread(markdown)));
  if (!hasText && /^(docx?|pptx?|od[tp]|rtf|epub)$/.test(document.format))
    throw new UnreadableDocument("It has no text. If it holds pictures of text, save it as a PDF.");
  return { ...document, parts: parts.map(cleanDeep) };
}

/** Both halves of pdf.js replace `push` with a far slower one, for a case that never comes up. */
async function pdfReader(): Promise<typeof import("./pdf/pdf.ts")> {
  const { push } = Array.prototype;
  const reader = await import("./pdf/pdf.ts");
  await import("pdfjs-dist/legacy/build/pdf.worker.mjs");
  Object.assign(Array.prototype, { push });
  return reader;
}

export async function render({ bytes, page }: { bytes: Uint8Array; page: number }): Promise<Uint8Array> {
  return (await pdfReader()).renderPage(bytes, page).catch(damaged("PDF"));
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
  depth: number = 0,
): Promise<ReadDocument> {
  const start = bytes.toString("latin1", 0, 1024);
  const extension = extname(name).toLowerCase();
  if (start.startsWith("%PDF-") || (extension === ".pdf" && start.includes("%PDF-")))
    return (await pdfReader()).readPdf(bytes).catch(damaged("PDF"));
  if (start.startsWith("PK\x03\x04")) return readZip(bytes).catch(damaged("Office file"));
  const attached: ReadAttachment = async (content, file) => {
    if (depth >= MAX_DEPTH) throw new UnreadableDocument("It is inside too many other messages.");
    return convert(content, file, depth + 1);
  };
  if (start.startsWith(OLE_SIGNATURE)) return readCompound(bytes, attached).catch(damaged("Office file"));
  if (start.startsWith("{\\rtf"))
    return whole("rtf", await (await import("./word/rtf.ts")).readRtf(bytes).catch(damaged("Office file")));
  // Some programs export a page with its pictures as mail, and name it .doc or .xls.
  const isMail =
    /^message\/rfc822/i.test(contentType) ||
    /^\.(eml|mht|mhtml)$/.test(extension) ||
    (/^\.(doc|xls)$/.test(extension) && /^MIME-Version:/im.test(start));
  if (isMail)
    return whole("mail", await (await import("./mail.ts")).readEml(bytes, attached).catch(damaged("mail")));

  const isHtml =
    /html/i.test(contentType) ||
    (!/^text\/(plain|markdown)/i.test(contentType) && /^\.x?html?$/.test(extension)) ||
    (!/^\.(md|markdown|mdx|txt)$/.test(extension) &&
      !/^text\//i.test(contentType) &&
      /^(\xef\xbb\xbf)?\s*<(!doctype html|html)/i.test(start)) ||
    (/^\.(doc|xls)$/.test(extension) && /<(html|table)[\s>]/i.test(start) && !/<Workbook/.test(start));
  if (extension === ".xls" && /<Workbook/.test(start))
    return whole("xls", (await import("./xls.ts")).readXls(bytes));
  if (!isHtml && /^\.(pdf|docx|xlsx|pptx?|od[tsp]|epub)$/.test(extension) && !/^text\//i.test(contentType))
    throw new UnreadableDocument(
      `It is named ${extension} but is not such a file. It may be damaged, or encrypted by another program.`,
    );
  const { csvToMarkdown, decodeText } = await import("./text.ts");
  const text = decodeText(bytes, contentType, isHtml);
  if (verbatim && !CONVERTED_NAME.test(name)) return whole("text", [{ markdown: text }]);
  if (isHtml) return whole("html", [{ markdown: (await import("./html.ts")).htmlToMarkdown(text, url) }]);
  if (/^\.([ct]sv|xls)$/.test(extension) || /csv|tab-separated/i.test(contentType))
    return whole("csv", [{ markdown: csvToMarkdown(text) }]);
  const isMarkdown = /^\.(md|markdown|mdx)$/.test(extension) || /markdown/i.test(contentType);
  return whole(isMarkdown ? "markdown" : "text", [{ markdown: text.replace(/\r\n?/g, "\n") }]);
}

const NOT_READ = "Its format is not read. Save it as DOCX, XLSX, PPTX or PDF.";

async function readZip(bytes: Buffer): Promise<ReadDocument> {
  const { relationsOf, unpack } = await import("./office.ts");
  const files = unpack(bytes);
  const main = relationsOf(files, "").find(({ type }) => type === "officeDocument")?.path ?? "";
  if (main.startsWith("word/"))
    return whole("docx", await (await import("./word/docx.ts")).readDocx(files, main));
  if (main.startsWith("ppt/")) return whole("pptx", (await import("./slides/pptx.ts")).readPptx(files, main));
  if (/^xl\/.*\.xml$/.test(main)) return whole("xlsx", (await import("./xlsx.ts")).readXlsx(files, main));
  if (main.startsWith("xl/")) return whole("xls", (await import("./xls.ts")).readXls(bytes));
  if (files["META-INF/container.xml"]) return whole("epub", (await import("./epub.ts")).readEpub(files));
  if (files["content.xml"] || files["META-INF/manifest.xml"]) {
    const document = (await import("./odf/odf.ts")).readOdf(files);
    if (document) return whole(document.format, document.parts);
  }
  throw new UnreadableDocument(
    files["content.xml"] || main ? NOT_READ : "It is an archive. Send the files that are in it.",
  );
}

/** Office keeps its older formats, Outlook's mail and its encrypted files in one kind of container. */
async function readCompound(bytes: Buffer, attached: ReadAttachment): Promise<ReadDocument> {
  // Given a string in UTF-16, Node's search never ends in a buffer that starts at an odd address.
  const names = (stream: string): boolean => bytes.includes(Buffer.from(stream, "utf16le"));
  if (names("EncryptedPackage") && !names("__substg1.0_")) throw new UnreadableDocument(LOCKED);
  const streams = (await import("./compound.ts")).streamsOf(bytes);
  if (streams.has("__properties_version1.0"))
    return whole("mail", await (await import("./mail.ts")).readMsg(bytes, attached));
  if (streams.has("WordDocument"))
    return whole("doc", await (await import("./word/doc.ts")).readDoc(streams));
  if (streams.has("PowerPoint Document"))
    return whole("ppt", (await import("./slides/ppt.ts")).readPpt(streams));
  if (streams.has("Workbook") || streams.has("Book"))
    return whole("xls", (await import("./xls.ts")).readXls(bytes, streams.get("Workbook")));
  throw new UnreadableDocument(NOT_READ);
}
