// The one reader of files: PDF, DOCX, XLSX, PPTX, CSV, HTML, Markdown and text. It parses in a thread.
import { messageOf } from "../text/clean.ts";
import { mediaTypeOf } from "../text/media.ts";
import { threadPool } from "../threads/pool.ts";
import { type FileInfo, MAX_DOCUMENT_BYTES, type ReadDocument, UnreadableDocument } from "./document.ts";
import type * as worker from "./worker.ts";

const SECONDS = 60;

export interface ReadOptions extends FileInfo {
  signal: AbortSignal;
}

const run = threadPool<typeof worker>("documents/worker.js");

/** Whatever stops a task, other than its caller, is a reason why the file cannot be read. */
export async function inThread<Name extends keyof typeof worker>(
  name: Name,
  input: Parameters<(typeof worker)[Name]>[0],
  signal: AbortSignal,
): Promise<Awaited<ReturnType<(typeof worker)[Name]>>> {
  const limits = {
    seconds: SECONDS,
    signal,
    tooSlow: `Reading it took over ${SECONDS} s. Split it into smaller files.`,
    tooLarge: "Reading it takes too much memory. Split it into smaller files.",
  };
  return run(name, input, limits).catch((error: unknown) => {
    signal.throwIfAborted();
    throw new UnreadableDocument(messageOf(error));
  });
}

/** As `readDocument`, but a picture or a scan is no error: it has no parts. */
export async function readText(
  bytes: Uint8Array,
  { signal, name, contentType, url, verbatim }: ReadOptions,
): Promise<ReadDocument> {
  if (bytes.length > MAX_DOCUMENT_BYTES)
    throw new UnreadableDocument(
      `It is over ${MAX_DOCUMENT_BYTES / 1024 / 1024} MiB. Split it into smaller files.`,
    );
  if (mediaTypeOf(Buffer.from(bytes.subarray(0, 12)))?.startsWith("image/"))
    return { format: "image", parts: [], scannedPages: [] };
  return inThread("read", { bytes, name, contentType, url, verbatim }, signal);
}

/** Throws `UnreadableDocument` with the reason. An empty file has no parts. */
export async function readDocument(bytes: Uint8Array, options: ReadOptions): Promise<ReadDocument> {
  const document = await readText(bytes, options);
  const { format, parts, scannedPages } = document;
  if (format === "image")
    throw new UnreadableDocument("It is a picture, and the agent has no vision model to describe it.");
  const scans = new Set(scannedPages.map((page) => `page ${page}`));
  if (scans.size && parts.every(({ location = "" }) => scans.has(location)))
    throw new UnreadableDocument(
      "It is a scan with no text in it, and the agent has no vision model to read it.",
    );
  return document;
}

/** The whole document for a model: each part under its location, and a line for pages that were not read. */
export function documentText({ parts, scannedPages }: ReadDocument): string {
  const blocks = parts.map(({ location, markdown }) => (location ? `[${location}]\n${markdown}` : markdown));
  if (scannedPages.length)
    blocks.unshift(`[These pages are scans, and were not read: ${scannedPages.join(", ")}.]`);
  return blocks.join("\n\n");
}
