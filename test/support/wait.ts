import { setTimeout as sleep } from "node:timers/promises";

/** Set it lower while you work on a test, to see its failure sooner. */
const LIMIT_MS = Number(process.env.TALARIA_TEST_WAIT_MS ?? 40_000);

const PAUSE_MS = 15;

/** Polls until `probe` gives something truthy. The limit only ends a test that has already failed. */
export async function until<T>(probe: () => T | Promise<T>, limitMs = LIMIT_MS): Promise<NonNullable<T>> {
  for (const start = Date.now(); Date.now() < start + limitMs; ) {
    const asked = probe();
    const value = await asked;
    if (value) return value;
    // In a long wait, asking a server this often would cost more than the work that is waited for.
    await sleep(asked instanceof Promise ? Math.min(PAUSE_MS + (Date.now() - start) / 8, 100) : PAUSE_MS);
  }
  throw new Error(`This never became true: ${probe}`);
}

/** Holds a scripted model or tool until the test opens it. */
export function gate() {
  let open!: () => void;
  const opened = new Promise<undefined>((resolve) => {
    open = () => resolve(undefined);
  });
  return { open, opened };
}
