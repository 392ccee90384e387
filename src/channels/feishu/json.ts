import { type Json, parseJson } from "../../text/json.ts";

/** Feishu nests JSON in strings, and some of those strings are not JSON at all. */
export function jsonOrNull(content: string | Buffer): Json {
  try {
    return parseJson(content);
  } catch {
    return null;
  }
}
