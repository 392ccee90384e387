import { cleanDeep, decode } from "./clean.ts";
import { BadInput } from "./refusal.ts";

export type Json = string | number | boolean | null | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json | undefined };

const MAX_JSON_DEPTH = 64;

/** Parses JSON from outside into clean text and bounded nesting. */
export function parseJson(source: Uint8Array | string): Json {
  let text: string;
  let value: Json;
  try {
    text = typeof source === "string" ? source.toWellFormed() : decode(source);
    value = JSON.parse(text);
  } catch (error) {
    throw new BadInput(`The body is not valid JSON in UTF-8: ${(error as Error).message}`);
  }
  if (deeperThan(value, MAX_JSON_DEPTH)) {
    throw new BadInput(`The body is nested more than ${MAX_JSON_DEPTH} levels deep.`);
  }
  // In well-formed JSON, only an escape can stand for NUL or half a character.
  return /\\u(0000|d)/i.test(text) ? cleanDeep(value) : value;
}

/** For text that may not be JSON at all. */
export function jsonOrNull(content: string | Buffer): Json {
  try {
    return parseJson(content);
  } catch {
    return null;
  }
}

function deeperThan(value: unknown, limit: number): boolean {
  if (value === null || typeof value !== "object") return false;
  return limit === 0 || Object.values(value).some((item) => deeperThan(item, limit - 1));
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
