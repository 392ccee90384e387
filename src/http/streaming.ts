import type { Context } from "hono";
import { type SSEStreamingApi, streamSSE } from "hono/streaming";

const EVERY_MS = 15_000;

/** Keeps writing `filler`, which the reader must skip. Returns the function that stops it. */
export function keepAlive(stream: { write(text: string): unknown }, filler: string): () => void {
  const timer = setInterval(() => stream.write(filler), EVERY_MS);
  return () => clearInterval(timer);
}

/** Sends server-sent events that a proxy neither buffers nor times out. `left` is aborted if the reader goes. */
export function eventStream(
  c: Context,
  left: AbortController,
  write: (events: SSEStreamingApi) => Promise<void>,
): Response {
  c.header("x-accel-buffering", "no");
  return streamSSE(c, async (events) => {
    events.onAbort(() => left.abort());
    const stop = keepAlive(events, ": waiting\n\n");
    await write(events).finally(stop);
  });
}
