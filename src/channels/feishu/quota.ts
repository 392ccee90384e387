// Counts the month's calls. On a free plan they run out, and then no reply can be sent, so decoration stops first.
import type { ChannelContext, MonthlyCalls } from "../../sdk/index.ts";

/** Each process adds its own count to the stored one this often. */
const SAVE_MS = 2000;
/** A total that is older than this may lack much of what other processes have spent. */
const TRUST_MS = 10_000;
const KEEP_SECONDS = 40 * 86_400;
/** Feishu's months are those of Beijing. */
const ZONE_MS = 8 * 3600_000;
/** Decoration stops at this share of the quota: a tenth as the month begins, and four fifths as it ends. */
const SHARE = { first: 0.1, last: 0.8 };

export interface Quota {
  count(): void;
  read(): Promise<MonthlyCalls>;
  /** Whether a reaction or a live card leaves enough calls for the month's replies. */
  hasSpare(): Promise<boolean>;
}

function monthAt(now: Date): { key: string; elapsed: number } {
  const local = new Date(now.getTime() + ZONE_MS);
  const [start = 0, end = 1] = [0, 1].map((later) =>
    Date.UTC(local.getUTCFullYear(), local.getUTCMonth() + later),
  );
  return {
    key: `calls:${local.toISOString().slice(0, 7)}`,
    elapsed: (local.getTime() - start) / (end - start),
  };
}

export function feishuQuota({ store, now }: ChannelContext, quota: number | undefined): Quota {
  let unsaved = 0;
  let timer: NodeJS.Timeout | undefined;
  let known: { total: Promise<number>; at: number } | undefined;
  const save = (): Promise<number> => {
    const amount = unsaved;
    unsaved = 0;
    clearTimeout(timer);
    timer = undefined;
    known = { total: store.add(monthAt(now()).key, amount, KEEP_SECONDS), at: now().getTime() };
    known.total.catch(() => {
      unsaved += amount;
      known = undefined;
    });
    return known.total;
  };
  const allowance = (): number =>
    (quota ?? Number.POSITIVE_INFINITY) * (SHARE.first + (SHARE.last - SHARE.first) * monthAt(now()).elapsed);
  return {
    count() {
      unsaved++;
      timer ??= setTimeout(save, SAVE_MS).unref();
    },
    read: () => save().then((used) => ({ used, quota, saving: used >= allowance() })),
    async hasSpare() {
      if (quota === undefined) return true;
      const total = known && now().getTime() - known.at < TRUST_MS ? known.total : save();
      return (await total.catch(() => quota)) + unsaved < allowance();
    },
  };
}
