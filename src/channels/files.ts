const SIGNATURES: [RegExp, string][] = [
  [/^\x89PNG\r\n/, "image/png"],
  [/^\xff\xd8\xff/, "image/jpeg"],
  [/^GIF8[79]a/, "image/gif"],
  [/^RIFF.{4}WEBP/s, "image/webp"],
  [/^%PDF-/, "application/pdf"],
];

/** The kinds that models read. Model APIs refuse a file whose bytes are not of the declared type. */
export function mediaTypeOf(content: Buffer): string | undefined {
  const start = content.toString("latin1", 0, 12);
  return SIGNATURES.find(([signature]) => signature.test(start))?.[1];
}

function tooLarge(maxBytes: number): Error {
  return new Error(`It is over the limit of ${maxBytes / 1024 / 1024} MiB.`);
}

/** Stops reading as soon as the limit is passed. */
export async function readUpTo(stream: AsyncIterable<Uint8Array>, maxBytes: number): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    if (size > maxBytes) throw tooLarge(maxBytes);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
