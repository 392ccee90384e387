import { cleanDeep, decode } from "./clean.ts";

export type Json = string | number | boolean | null | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json | undefined };

export const MAX_JSON_DEPTH = 64;

/** Input that its sender must change. The message names the cause and is safe to show. */
export class BadInput extends Error {}

/** Parses JSON from outside into clean text and bounded nesting. */
export function parseJson(source: Uint8Array | string): Json {
  let value: Json;
  try {
    value = JSON.parse(typeof source === "string" ? source : decode(source));
  } catch (error) {
    throw new BadInput(`The body is not valid JSON in UTF-8: ${(error as Error).message}`);
  }
  if (deeperThan(value, MAX_JSON_DEPTH)) {
    throw new BadInput(`The body is nested more than ${MAX_JSON_DEPTH} levels deep.`);
  }
  return cleanDeep(value);
}

function deeperThan(value: unknown, limit: number): boolean {
  if (value === null || typeof value !== "object") return false;
  return limit === 0 || Object.values(value).some((item) => deeperThan(item, limit - 1));
}
