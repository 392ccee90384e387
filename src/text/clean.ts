// The one place where text is cleaned, cut and measured.

/** PostgreSQL refuses NUL, and model APIs refuse lone surrogates on every later turn. */
export function clean(text: string): string {
  return text.replaceAll("\0", "").toWellFormed();
}

/** Cleans every string of a JSON value, keys included. */
export function cleanDeep<T>(value: T): T {
  if (typeof value === "string") return clean(value) as T;
  if (Array.isArray(value)) return value.map(cleanDeep) as T;
  if (value === null || typeof value !== "object") return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [clean(key), cleanDeep(item)])) as T;
}

export function isBlank(text: string): boolean {
  return !/\S/.test(text);
}

export function codePoints(text: string): number {
  let count = 0;
  for (const _ of text) count++;
  return count;
}

/** The first `units` UTF-16 units, or one fewer where that would halve a character. */
export function head(text: string, units: number): string {
  const halves = (text.codePointAt(units - 1) ?? 0) > 0xffff;
  return text.slice(0, halves ? units - 1 : units);
}

/** Returns at most `limit` units, ending in an ellipsis if anything was left out. */
export function cut(text: string, limit: number): string {
  return text.length <= limit ? text : `${head(text, limit - 1)}…`;
}

/** Joins a message from elsewhere, which may lack its full stop, to a sentence that follows it. */
export function followedBy(message: string, sentence: string): string {
  return `${message.replace(/\.?$/, ".")} ${sentence}`;
}

/** Decodes UTF-8, and drops its byte order mark. Throws on any other encoding. */
export function decode(bytes: Uint8Array): string {
  return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
}

export function messageOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  // A failed query quotes its parameters, which hold users' text.
  if ("query" in error && error.cause) return messageOf(error.cause);
  if (error instanceof AggregateError && !error.message) return messageOf(error.errors[0]);
  return error.message;
}
