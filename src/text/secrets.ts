import { createHash, timingSafeEqual } from "node:crypto";

export function sha256(text: string): string {
  return createHash("sha256").update(text).digest("hex");
}

/** Compares digests, so that neither content nor length shows in the timing. */
export function sameSecret(given: string | null | undefined, expected: string): boolean {
  return !!given && timingSafeEqual(Buffer.from(sha256(given)), Buffer.from(sha256(expected)));
}

export function bearerToken(headers: Pick<Headers, "get">): string | undefined {
  return /^Bearer +(.+)$/i.exec(headers.get("authorization") ?? "")?.[1];
}
