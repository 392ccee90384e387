import type { Cluster, Redis } from "ioredis";
import { RateLimiterMemory, RateLimiterRedis, RLWrapperTimeouts } from "rate-limiter-flexible";
import type { Counters } from "../kernel/services.ts";

/** Each caller has its own limit, so the library's is out of reach and only its count is used. */
const MINUTE = { points: Number.MAX_SAFE_INTEGER, duration: 60 };
/** A platform waits about three seconds for its acknowledgement. */
const PATIENCE_MS = 250;

/** Counts in this process, until `share` is given a connection. */
export function createCounters(): Counters & { share(redis: Redis | Cluster, keyPrefix: string): void } {
  const local = new RateLimiterMemory(MINUTE);
  let limiter: Pick<typeof local, "penalty"> = local;
  return {
    async add(key, points) {
      const { consumedPoints, msBeforeNext } = await limiter.penalty(key, points);
      return { count: consumedPoints, msLeft: msBeforeNext };
    },
    share(storeClient, keyPrefix) {
      limiter = new RLWrapperTimeouts({
        limiter: new RateLimiterRedis({ ...MINUTE, storeClient, keyPrefix, rejectIfRedisNotReady: true }),
        insuranceLimiter: local,
        timeoutMs: PATIENCE_MS,
      });
    },
  };
}
