// A shared app's store, as one tenant's channel has it.

import { setTimeout as sleep } from "node:timers/promises";
import { SHARED } from "../../config/shared.ts";
import type { ChannelStore } from "../../sdk/channel.ts";
import { channelStore, pacedStore } from "../ingress/channel-store.ts";
import type { Services } from "../services.ts";

/**
 * A tenant books its next place in a rate only when its last one has come. Its burst therefore waits in a line of
 * its own, and another tenant's call is behind one of its calls in each process, not behind all of them.
 */
export function fairStore(
  services: Pick<Services, "db" | "counters">,
  tenant: string,
  channel: string,
): ChannelStore {
  const app = pacedStore(services, SHARED, channel);
  const lines = new Map<string, Promise<unknown>>();
  return {
    ...app,
    sent: channelStore(services.db, tenant, channel).sent,
    async reserve(key, rate, patienceMs) {
      // A call that will not wait takes only a place that is free now.
      if (patienceMs === 0) return app.reserve(key, rate, 0);
      const book = async (): Promise<number | undefined> => {
        const waitMs = await app.reserve(key, rate, patienceMs);
        return waitMs ? sleep(waitMs, 0) : waitMs;
      };
      const turn = lines.get(key)?.then(book, book) ?? book();
      lines.set(key, turn);
      try {
        return await turn;
      } finally {
        if (lines.get(key) === turn) lines.delete(key);
      }
    },
  };
}
