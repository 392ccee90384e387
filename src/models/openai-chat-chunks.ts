// Turns a Chat Completions response into chunks. The body decides how it is read, because servers
// send one JSON object to a request for a stream, a stream to a request for none, and any content type.
import type { Readable } from "node:stream";
import { createParser } from "eventsource-parser";
import { jsonIn, readErrorBody } from "./error-body.ts";
import { ModelError } from "./model.ts";

/** Follows the last chunk of a response that is known to be whole. */
export const DONE = Symbol("done");

export async function* chunksOf(body: Readable): AsyncGenerator<unknown> {
  const ready: unknown[] = [];
  const parser = createParser({
    onEvent: ({ event, data }) => ready.push(...valuesIn(data, event === "error")),
    // Older versions of llama.cpp report a failure in a field named `error`.
    onError: ({ field, value }) => field === "error" && ready.push({ error: value }),
  });
  const decoder = new TextDecoder();
  let [unread, isStream, isDone] = ["", false, false];
  try {
    for await (const bytes of body.iterator({ destroyOnReturn: false })) {
      const text = decoder.decode(bytes, { stream: true });
      if (!isStream) unread += text;
      if (isStream) parser.feed(text);
      else if (/^\s*(:|data:|event:|id:|retry:|error:)/.test(unread)) {
        isStream = true;
        parser.feed(unread);
      }
      for (const chunk of ready.splice(0)) {
        isDone = chunk === DONE;
        yield chunk;
        if (isDone) return;
      }
    }
  } finally {
    // Reading to the end keeps the connection for the next call, but some servers never end it.
    if (isDone) body.resume();
    else body.destroy();
  }
  if (!isStream) yield* [wholeReply(unread), DONE];
  parser.feed("\n\n");
  yield* ready;
}

function valuesIn(data: string, isError: boolean): unknown[] {
  const text = data.trim();
  if (isError) return [{ error: text || "The stream failed." }];
  if (text === "[DONE]") return [DONE];
  const value = jsonIn(text);
  if (value !== undefined) return [value];
  // Some servers leave out the blank line between events.
  if (text.includes("\n")) return text.split("\n").flatMap((line) => valuesIn(line, false));
  // A broken chunk is lost text. Anything else is a keep-alive.
  return text.startsWith("{") ? [{ error: "The stream held a chunk that is not JSON." }] : [];
}

function wholeReply(text: string): unknown {
  if (/^\s*</.test(text))
    throw new ModelError("model", `The URL gave a web page, not a reply: ${readErrorBody(text).words}`);
  const value = jsonIn(text);
  if (!value) throw new Error("The response ended before the reply did.");
  return typeof value === "object" && "choices" in value ? value : { error: value };
}
