import { MIB } from "./numbers.ts";

/** In base64 this is the 5 MiB that model APIs take for one image. */
export const MAX_IMAGE_BYTES = 3.75 * MIB;

const SIGNATURES: [RegExp, string][] = [
  [/^\x89PNG\r\n/, "image/png"],
  [/^\xff\xd8\xff/, "image/jpeg"],
  [/^GIF8[79]a/, "image/gif"],
  [/^RIFF.{4}WEBP/s, "image/webp"],
  [/^%PDF-/, "application/pdf"],
];

/** Recognises the kinds of file that models read. Model APIs refuse a file whose bytes are not of the declared type. */
export function mediaTypeOf(content: Buffer): string | undefined {
  const start = content.toString("latin1", 0, 12);
  return SIGNATURES.find(([signature]) => signature.test(start))?.[1];
}
