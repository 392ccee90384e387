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

/** Shorter values would blank ordinary words. */
const SHORTEST_SECRET = 6;

export interface Redactor {
  /** Replaces these values, plain or inside JSON, in all later text. */
  hide(secrets: string[]): void;
  redact(text: string): string;
}

export function redactor(): Redactor {
  let hidden: string[] = [];
  return {
    hide(secrets) {
      const forms = secrets
        .filter((secret) => secret.length >= SHORTEST_SECRET)
        .flatMap((secret) => [JSON.stringify(secret).slice(1, -1), secret]);
      // Longest first, or a secret that contains another would be only partly hidden.
      hidden = [...new Set([...hidden, ...forms])].sort((a, b) => b.length - a.length);
    },
    redact(text) {
      let result = text;
      for (const secret of hidden)
        if (result.includes(secret)) result = result.replaceAll(secret, "[redacted]");
      return result;
    },
  };
}
