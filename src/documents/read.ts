// The one reader of files: PDF, DOCX, XLSX, PPTX, CSV, HTML, Markdown and text. It parses in a thread.
import { isUtf8 } from "node:buffer";
import { subtle } from "node:crypto";
import { extname } from "node:path";
import type { LRUCache } from "lru-cache";
import { messageOf } from "../text/clean.ts";
import { mediaTypeOf } from "../text/media.ts";
import { MIB } from "../text/numbers.ts";
import { processPool } from "../threads/processes.ts";
import {
  CONVERTED_NAME,
  type FileInfo,
  MAX_DOCUMENT_BYTES,
  OnlyPictures,
  type ReadDocument,
  UnreadableDocument,
} from "./document.ts";
import type * as worker from "./worker.ts";

const SECONDS = 60;
const REMEMBERED_CHARS = 16_000_000;
export const REMEMBER_MS = 10 * 60_000;

export interface ReadOptions extends FileInfo {
  signal: AbortSignal;
  /** Whose share of the processes it takes. */
  tenant?: string;
}

const run = processPool<typeof worker>("documents/worker.js");

/** Whatever stops a task, other than its caller, is a reason why the file cannot be read. */
export async function inReader<Name extends keyof typeof worker>(
  name: Name,
  input: Parameters<(typeof worker)[Name]>[0],
  { signal, tenant }: Pick<ReadOptions, "signal" | "tenant">,
): Promise<Awaited<ReturnType<(typeof worker)[Name]>>> {
  const limits = {
    seconds: SECONDS,
    signal,
    tenant,
    tooSlow: `Reading it took over ${SECONDS} s. Split it into smaller files.`,
    tooLarge: "Reading it takes too much memory. Split it into smaller files.",
    crashed: "The program that reads it crashed. It may be damaged. Save it again, or as a PDF.",
  };
  return run(name, input, limits).catch((error: unknown) => {
    signal.throwIfAborted();
    throw new UnreadableDocument(messageOf(error));
  });
}

/** As `readDocument`, but a picture or a scan is no error: it has no parts. */
export async function readText(
  bytes: Uint8Array,
  { signal, tenant, name, contentType, url, verbatim }: ReadOptions,
): Promise<ReadDocument> {
  if (bytes.length > MAX_DOCUMENT_BYTES)
    throw new UnreadableDocument(`It is over ${MAX_DOCUMENT_BYTES / MIB} MiB. Split it into smaller files.`);
  const mediaType = mediaTypeOf(Buffer.from(bytes.subarray(0, 12)));
  if (mediaType?.startsWith("image/")) return { format: "image", parts: [], scannedPages: [] };
  // Most of what an agent reads needs no parser, and so no process.
  if (verbatim && !mediaType && !CONVERTED_NAME.test(name) && isUtf8(bytes) && !bytes.includes(0))
    return { format: "text", parts: [{ markdown: new TextDecoder().decode(bytes) }], scannedPages: [] };
  const read = (): Promise<ReadDocument> =>
    inReader("read", { bytes, name, contentType, url, verbatim }, { signal, tenant });
  return verbatim ? remembered([tenant, extname(name), contentType, url], bytes, read) : read();
}

let recent: LRUCache<string, ReadDocument> | undefined;

/** An agent reads a long file a page of lines at a time, and searches the same files again. Each is parsed once. */
async function remembered(
  how: unknown[],
  bytes: Uint8Array,
  read: () => Promise<ReadDocument>,
): Promise<ReadDocument> {
  const { LRUCache } = await import("lru-cache");
  recent ??= new LRUCache({
    ...{ maxSize: REMEMBERED_CHARS, ttl: REMEMBER_MS, ttlAutopurge: true },
    sizeCalculation: ({ parts }) => parts.reduce((sum, { markdown }) => sum + markdown.length, 1000),
  });
  const key = JSON.stringify([...how, Buffer.from(await subtle.digest("SHA-256", bytes)).toString("hex")]);
  const known = recent.get(key);
  const document = known ?? (await read());
  if (!known) recent.set(key, document);
  return structuredClone(document);
}

/** Throws `UnreadableDocument` with the reason. An empty file has no parts. */
export async function readDocument(bytes: Uint8Array, options: ReadOptions): Promise<ReadDocument> {
  const document = await readText(bytes, options);
  const { format, parts, scannedPages } = document;
  if (format === "image")
    throw new OnlyPictures("It is a picture, and the agent has no vision model to describe it.");
  const scans = new Set(scannedPages.map((page) => `page ${page}`));
  if (scans.size && parts.every(({ location = "" }) => scans.has(location)))
    throw new OnlyPictures("It is a scan with no text in it, and the agent has no vision model to read it.");
  return document;
}

/** The whole document for a model: each part under its location, and a line for pages that were not read. */
export function documentText({ parts, scannedPages }: ReadDocument): string {
  const blocks = parts.map(({ location, markdown }) => (location ? `[${location}]\n${markdown}` : markdown));
  if (scannedPages.length)
    blocks.unshift(`[These pages are scans, and were not read: ${scannedPages.join(", ")}.]`);
  return blocks.join("\n\n");
}
