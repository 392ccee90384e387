const EVERY_MS = 15_000;

/** Keeps writing `filler`, which the reader must skip. Returns the function that stops it. */
export function keepAlive(stream: { write(text: string): unknown }, filler: string): () => void {
  const timer = setInterval(() => stream.write(filler), EVERY_MS);
  return () => clearInterval(timer);
}
