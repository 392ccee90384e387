export type Limiter = <T>(work: () => Promise<T>) => Promise<T>;

/** Runs at most `slots` pieces of work at a time, in the order given. */
export function limiter(slots: number): Limiter {
  let free = slots;
  const waiting: (() => void)[] = [];
  return async (work) => {
    if (free > 0) free--;
    else await new Promise<void>((resolve) => waiting.push(resolve));
    try {
      return await work();
    } finally {
      const next = waiting.shift();
      if (next) next();
      else free++;
    }
  };
}
