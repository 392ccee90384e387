// Finds the credentials in settings, so that the log can hide them.

import { unescape as unescapeQuery } from "node:querystring";
import { z } from "zod";
import { isRecord } from "../text/json.ts";

export const SECRET_NAME = /(key|secret|token|password|authorization|cookie|auth)$/i;

/** Any value under these may be a credential, whatever it is called. */
const OPAQUE = /^(env|headers)$/;

/** Returns every credential in the settings, for the log to hide. */
export function secretsOf(value: unknown, key: string = "", opaque: boolean = false): string[] {
  // `auth: person` names a way to sign in, and the word is in many of the log's lines.
  if (key === "auth" && value === "person") return [];
  if (typeof value === "string") {
    // A header's value may have a scheme in front of the credential.
    const named = opaque || SECRET_NAME.test(key) ? [value, value.replace(/^\w+ /, "")] : [];
    return [...named, ...secretsInUrl(value)];
  }
  if (key === "args" && Array.isArray(value)) {
    const words = value.flatMap((arg) => String(arg).split(/(?<=^-[\w-]+)=/));
    return words.flatMap((word, index) => secretsOf(word, words[index - 1]?.match(/^-.*/)?.[0]));
  }
  // A plug-in's schemas hold no setting, though they may describe one named `headers`.
  if (key === "agentKeys" || value instanceof z.ZodType) return [];
  if (key === "old_secret_keys" && Array.isArray(value)) return value;
  if (value instanceof Map || Array.isArray(value))
    return [...value.values()].flatMap((item) => secretsOf(item));
  if (!isRecord(value)) return [];
  return Object.entries(value).flatMap(([name, item]) => secretsOf(item, name, OPAQUE.test(key)));
}

function secretsInUrl(text: string): string[] {
  if (!/^[\w+]+:\/\/\S+$/.test(text) || !URL.canParse(text)) return [];
  const { password, search } = new URL(text);
  const encoded = [password, ...search.split("&").map((pair) => pair.slice(pair.indexOf("=") + 1))];
  return encoded.flatMap((part) => (part ? [part, unescapeQuery(part)] : []));
}
