// Makes one operation's request. Each argument is encoded for its place, so it can reach no other.

import { readUpTo } from "../../sdk/chat.ts";
import { documentText, type JsonObject, readDocument, SignInNeeded } from "../../sdk/index.ts";
import { cut, isRecord, MIB, messageOf } from "../../sdk/text.ts";
import type { Api } from "./key.ts";
import type { Operation, Parameter } from "./operations.ts";

const MAX_ANSWER_BYTES = 10 * MIB;
const SEPARATORS: Record<string, string> = { spaceDelimited: " ", pipeDelimited: "|" };

const textOf = (value: unknown): string =>
  typeof value === "object" ? JSON.stringify(value) : String(value);

function partsOf({ style }: Parameter, value: unknown): string[] {
  if (style === "json") return [JSON.stringify(value)];
  return (isRecord(value) ? Object.entries(value).flat() : [value].flat()).map(textOf);
}

function queryOf(parameter: Parameter, value: unknown, taken: string[]): [string, string][] {
  const { name, style, explode } = parameter;
  if (isRecord(value) && (explode || style === "deepObject") && style !== "json")
    return Object.entries(value).map(([key, item]) => {
      if (style !== "deepObject" && taken.includes(key)) throw new Error(`${name} must not hold ${key}.`);
      return [style === "deepObject" ? `${name}[${key}]` : key, textOf(item)];
    });
  const parts = partsOf(parameter, value);
  return explode ? parts.map((part) => [name, part]) : [[name, parts.join(SEPARATORS[style] ?? ",")]];
}

export function requestOf(
  api: Api,
  { method, path, spec, parameters, bodyType }: Operation,
  input: JsonObject,
): RequestInit & { url: URL; headers: Headers } {
  const known = Object.keys(spec.inputSchema.properties ?? {});
  // A filter that is dropped in silence would widen what the call reads or changes.
  const stray = Object.keys(input).find((name) => !known.includes(name));
  if (stray !== undefined)
    throw new Error(`There is no argument ${stray}. The arguments are: ${known.join(", ") || "none"}.`);
  const missing = ((spec.inputSchema.required ?? []) as string[]).filter(
    (name) => (input[name] ?? null) === null,
  );
  if (missing.length) throw new Error(`Give ${missing.join(", ")}.`);
  const given = (place: string): [Parameter, unknown][] =>
    parameters.flatMap((each) =>
      each.in === place && (input[each.argument] ?? null) !== null ? [[each, input[each.argument]]] : [],
    );
  const inPath = new Map(
    given("path").map(([each, value]) => [each.name, partsOf(each, value).map(encodeURIComponent).join()]),
  );
  const filled = path.replace(/\{([^}]+)\}/g, (_, name: string) => {
    const value = inPath.get(name) ?? "";
    // A URL resolves dots, and an empty id would name the whole collection.
    if (/^\.{0,2}$/.test(value)) throw new Error(`${name} must not be empty, or only dots.`);
    return value;
  });
  const url = new URL(api.base_url + filled);
  const taken = parameters.map(({ name }) => name);
  for (const [each, value] of given("query"))
    for (const pair of queryOf(each, value, taken)) url.searchParams.append(...pair);
  const headers = new Headers(api.headers);
  for (const [each, value] of given("header")) headers.set(each.name, partsOf(each, value).join());
  const body = bodyType && (input.body ?? null) !== null ? bodyOf(bodyType, input.body) : undefined;
  if (bodyType && body !== undefined) headers.set("content-type", bodyType);
  // A redirect would take the operator's key along.
  return { url, method: method.toUpperCase(), headers, body, redirect: "manual" };
}

function bodyOf(type: string, body: unknown): string {
  if (type.includes("json")) return JSON.stringify(body);
  if (!type.includes("form") || !isRecord(body)) return textOf(body);
  const fields = Object.entries(body).filter(([, value]) => value !== null);
  return String(new URLSearchParams(fields.map(([name, value]): [string, string] => [name, textOf(value)])));
}

export async function callOperation(
  api: Api,
  operation: Operation,
  input: JsonObject,
  { signal, token, fetch: send }: { signal: AbortSignal; token?: string; fetch: typeof fetch },
): Promise<string> {
  const { url, ...request } = requestOf(api, operation, input);
  if (token) request.headers.set("authorization", `Bearer ${token}`);
  const response = await send(url, { ...request, signal }).catch((error: unknown) => {
    // `fetch` says only that it failed.
    throw error instanceof TypeError && error.cause ? new Error(messageOf(error.cause)) : error;
  });
  if (token) SignInNeeded.check(response);
  const bytes = await readUpTo(response.body ?? [], MAX_ANSWER_BYTES);
  const options = {
    name: "answer",
    contentType: response.headers.get("content-type") ?? "",
    verbatim: true,
    signal,
  };
  // The call has had its effect, so an answer that cannot be read must not look like a failure.
  const text = await readDocument(bytes, options).then(
    documentText,
    (error) => `[The answer was not read. ${messageOf(error)}]`,
  );
  if (!response.ok) throw new Error(`${api.name} answered ${response.status}. ${cut(text, 4000)}`.trim());
  return text || `${api.name} answered ${response.status}.`;
}
