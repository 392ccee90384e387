// Proxies close a connection that has been quiet for a minute or so, and a model can be silent for longer.
import type { StreamingApi } from "hono/utils/stream";

const EVERY_MS = 15_000;

/** Keeps writing `filler`, which the reader must skip. Returns the function that stops it. */
export function keepAlive(stream: StreamingApi, filler: string): () => void {
  const timer = setInterval(() => stream.write(filler), EVERY_MS);
  return () => clearInterval(timer);
}
