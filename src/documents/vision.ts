// Has the agent's `vision` model put pictures and scanned pages into words.

import pLimit from "p-limit";
import type { LlmConfig } from "../config/agent.ts";
import { meteredModel, type Spender } from "../kernel/tenants/metering.ts";
import { type Model, textOf } from "../models/model.ts";
import { clean } from "../text/clean.ts";
import { MAX_IMAGE_BYTES, mediaTypeOf } from "../text/media.ts";
import { prompt } from "../text/prompts.ts";
import { sha256 } from "../text/secrets.ts";
import type { DocumentPart, ReadDocument } from "./document.ts";
import { inReader, REMEMBER_MS, type ReadOptions, readDocument, readText } from "./read.ts";

/** Each page is a call to the model. */
const MAX_SCANNED_PAGES = 50;
const PAGES_AT_ONCE = 3;

const descriptions = new WeakMap<LlmConfig, Map<string, string>>();

/** A file is read again to page through it, or after a failure half-way. Its pages are paid for once. */
async function remembered(vision: LlmConfig, key: string, make: () => Promise<string>): Promise<string> {
  const known = descriptions.get(vision) ?? new Map<string, string>();
  descriptions.set(vision, known);
  const description = known.get(key) ?? (await make());
  if (!known.has(key)) setTimeout(() => known.delete(key), REMEMBER_MS).unref();
  known.set(key, description);
  return description;
}

/**
 * As `readDocument`, with pictures and scans described if the agent has `vision`. An error that is not
 * `UnreadableDocument` is the model's or the budget's, so the file may be tried again later.
 */
export async function readWithVision(
  spender: Spender,
  bytes: Uint8Array,
  given: ReadOptions,
): Promise<ReadDocument> {
  const { vision } = spender.agent;
  const options = { ...given, tenant: spender.tenant.name };
  if (!vision) return readDocument(bytes, options);
  const { name, signal } = options;
  const document = await readText(bytes, options);
  const model = meteredModel({ ...spender, purpose: "vision" }, vision);
  if (document.format !== "image" && document.scannedPages.length === 0) return document;
  const file = `${spender.tenant.name} ${sha256(bytes)}`;
  if (document.format === "image") {
    const markdown = await remembered(vision, file, async () => {
      const picture = bytes.length > MAX_IMAGE_BYTES ? await inReader("shrink", bytes, options) : bytes;
      return describe(model, picture, name, "picture", signal);
    });
    return { ...document, parts: [{ markdown }] };
  }
  const limit = pLimit(PAGES_AT_ONCE);
  const described = await limit
    .map(document.scannedPages.slice(0, MAX_SCANNED_PAGES), async (page) => {
      const markdown = await remembered(vision, `${file} ${page}`, async () =>
        describe(model, await inReader("render", { bytes, page }, options), name, "scan", signal),
      );
      return { location: `page ${page}`, markdown };
    })
    .finally(() => limit.clearQueue());
  const pageOf = ({ location = "" }: DocumentPart): number => Number(location.slice("page ".length));
  const byPage = new Map([...document.parts, ...described].map((part) => [pageOf(part), part]));
  return {
    ...document,
    parts: [...byPage.values()].filter(({ markdown }) => markdown).sort((a, b) => pageOf(a) - pageOf(b)),
    scannedPages: document.scannedPages.slice(MAX_SCANNED_PAGES),
  };
}

async function describe(
  model: Model,
  bytes: Uint8Array,
  name: string,
  kind: "picture" | "scan",
  signal: AbortSignal,
): Promise<string> {
  const picture = Buffer.from(bytes);
  const content = [
    {
      type: "media",
      mediaType: mediaTypeOf(picture) ?? "image/jpeg",
      name,
      data: picture.toString("base64"),
    } as const,
    { type: "text", text: prompt(`documents/${kind}`) } as const,
  ];
  const reply = await model.complete(
    { system: prompt("documents/vision"), tools: [], messages: [{ role: "user", content }] },
    { signal },
  );
  return clean(textOf(reply.content)).trim();
}
