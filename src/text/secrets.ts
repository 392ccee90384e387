import { createHash, randomBytes, timingSafeEqual } from "node:crypto";

export function sha256(content: string | Uint8Array): string {
  return createHash("sha256").update(content).digest("hex");
}

/** 192 random bits, safe in a URL, a cookie and Markdown. */
export function newToken(): string {
  return randomBytes(24).toString("hex");
}

/** Compares digests, so that neither content nor length shows in the timing. */
export function sameSecret(given: string | null | undefined, expected: string): boolean {
  return !!given && timingSafeEqual(Buffer.from(sha256(given)), Buffer.from(sha256(expected)));
}

export function bearerToken(headers: Pick<Headers, "get">): string | undefined {
  return /^Bearer +(.+)$/i.exec(headers.get("authorization") ?? "")?.[1];
}

/** A shorter secret is not hidden, or ordinary words in the log would be. */
const SHORTEST_SECRET = 6;

export interface Redactor {
  /** Replaces these values, plain or inside JSON, in all later text. */
  hide(secrets: string[]): void;
  redact(text: string): string;
}

export function redactor(): Redactor {
  // The secrets are filed by a hash of their first characters, so that a line costs the same however many tenants there are.
  const hidden = new Map<number, Set<string>>();
  const startAt = (text: string, index: number): number => {
    let hash = 0;
    for (let at = index; at < index + SHORTEST_SECRET; at++)
      hash = (hash * 31 + text.charCodeAt(at)) & 0xffffff;
    return hash;
  };
  return {
    hide(secrets) {
      const forms = secrets
        .filter((secret) => secret.length >= SHORTEST_SECRET)
        .flatMap((secret) => [JSON.stringify(secret).slice(1, -1), secret]);
      for (const form of forms)
        hidden.set(startAt(form, 0), (hidden.get(startAt(form, 0)) ?? new Set<string>()).add(form));
    },
    redact(text) {
      const suspects = new Set<string>();
      const suspect = (secret: string): void => void suspects.add(secret);
      for (let index = 0; index + SHORTEST_SECRET <= text.length; index++)
        hidden.get(startAt(text, index))?.forEach(suspect);
      // The longest goes first, or a secret that contains another would be only partly hidden.
      return [...suspects]
        .sort((a, b) => b.length - a.length)
        .reduce((result, secret) => result.replaceAll(secret, "[redacted]"), text);
    },
  };
}
