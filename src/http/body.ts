import type { Context } from "hono";
import { Refusal } from "../text/refusal.ts";

export const MIB = 1024 * 1024;

/** The raw body, refused as soon as it is known to be over `limit`. */
export async function readBody(c: Context, limit: number = MIB): Promise<Buffer> {
  const refuse = (): never => {
    throw new Refusal(413, "too_large", `The body is over ${limit / MIB} MiB.`);
  };
  const declared = c.req.header("content-length");
  if (declared) return Number(declared) > limit ? refuse() : Buffer.from(await c.req.arrayBuffer());
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of c.req.raw.body?.values({ preventCancel: true }) ?? []) {
    size += chunk.length;
    if (size > limit) refuse();
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
