// What this worker last read of each conversation, so that its next turn fetches and parses only what is new.
// It is never trusted: the statement that loads a turn checks it against the rows, whoever may have changed them.

import { LRUCache } from "lru-cache";
import type { StoredStep } from "./journal.ts";
import type { StoredPrefix } from "./tables.ts";

const MAX_BYTES = 24_000_000;
/** A conversation that is quiet for longer builds its prefix anew. Erased text leaves the process's memory by then. */
const KEEP_MS = 5 * 60_000;
const PREFIX_BYTES = 10_000;

export interface Recent {
  steps: StoredStep[];
  /** The count of those steps and the sum of their rows' versions. Any change to one of them changes it. */
  mark: string;
  /** The size of their JSON. */
  bytes: number;
  /** What the lease of `epoch` left stored. Only a later lease can replace it, and others can only clear it. */
  prefix?: { epoch: number; stored: StoredPrefix | null };
}

export type RecentConversations = LRUCache<string, Recent>;

export function recentConversations(): RecentConversations {
  return new LRUCache({
    maxSize: MAX_BYTES,
    sizeCalculation: ({ bytes }) => bytes + PREFIX_BYTES,
    ttl: KEEP_MS,
    ttlAutopurge: true,
  });
}
