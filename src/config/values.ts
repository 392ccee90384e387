// Reads, changes and merges nested settings without changing what it is given.

import { isRecord } from "../text/json.ts";

export function valueAt(value: unknown, path: readonly string[]): unknown {
  return path.reduce((at, key) => (isRecord(at) && Object.hasOwn(at, key) ? at[key] : undefined), value);
}

/** Returns a copy with `next` at `path`. `undefined` removes the key, and any map that this leaves empty. */
export function withValue(value: unknown, [key, ...rest]: readonly string[], next: unknown): unknown {
  if (key === undefined) return next;
  const inner = withValue(valueAt(value, [key]), rest, next);
  const entries = Object.entries({ ...(isRecord(value) && value), [key]: inner });
  const kept = entries.filter(([, item]) => item !== undefined);
  return kept.length ? Object.fromEntries(kept) : undefined;
}

/** Maps are merged key by key. Anything else on top, a list too, replaces what is under it. */
export function merge(under: unknown, top: unknown): unknown {
  if (!isRecord(under) || !isRecord(top)) return top;
  const changed = Object.entries(top).map(([key, value]) => [
    key,
    Object.hasOwn(under, key) ? merge(under[key], value) : value,
  ]);
  return { ...under, ...Object.fromEntries(changed) };
}
