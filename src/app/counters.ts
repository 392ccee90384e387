import { setTimeout as sleep } from "node:timers/promises";
import type { Cluster, Redis } from "ioredis";
import { LRUCache } from "lru-cache";
import { RateLimiterMemory, RateLimiterRedis, RLWrapperTimeouts } from "rate-limiter-flexible";
import type { Counters } from "../kernel/services.ts";
import type { Rate } from "../sdk/channel.ts";

/** Each caller has its own limit, so the library's is out of reach and only its count is used. */
const MINUTE = { points: Number.MAX_SAFE_INTEGER, duration: 60 };
/** A platform waits about three seconds for its acknowledgement. */
const PATIENCE_MS = 250;
const BOOKING_PATIENCE_MS = 2000;

/** The key holds the time of the next free call, by Redis's clock. It returns how far ahead that was, or -1 if too far. */
const BOOK = `local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local ahead = math.max(0, (tonumber(redis.call('GET', KEYS[1])) or 0) - now)
if ahead > tonumber(ARGV[2]) then return -1 end
redis.call('SET', KEYS[1], now + ahead + ARGV[1], 'PX', ahead + ARGV[1])
return ahead`;

/** Counts in this process, until `share` is given a connection. */
export function createCounters(): Counters & { share(redis: Redis | Cluster, keyPrefix: string): void } {
  const local = new RateLimiterMemory(MINUTE);
  let limiter: Pick<typeof local, "penalty"> = local;
  const nextFree = new LRUCache<string, number>({ max: 20_000 });
  const bookHere = (key: string, everyMs: number, furthestMs: number): number => {
    const now = performance.now();
    const ahead = Math.max(0, (nextFree.get(key) ?? 0) - now);
    if (ahead > furthestMs) return -1;
    nextFree.set(key, now + ahead + everyMs);
    return ahead;
  };
  let book: (...given: Parameters<typeof bookHere>) => number | Promise<number> = bookHere;
  return {
    async reserve(key: string, { everyMs, burst }: Rate, patienceMs: number) {
      const ahead = await book(key, Math.ceil(everyMs), patienceMs + burst * everyMs);
      return ahead < 0 ? undefined : Math.max(0, ahead - burst * everyMs);
    },
    async add(key, points) {
      const { consumedPoints, msBeforeNext } = await limiter.penalty(key, points);
      return { count: consumedPoints, msLeft: msBeforeNext };
    },
    share(storeClient, keyPrefix) {
      book = async (key, ...rate) => {
        const shared =
          storeClient.status === "ready" &&
          (await Promise.race([
            storeClient.eval(BOOK, 1, `${keyPrefix}:rate:${key}`, ...rate).catch(() => undefined),
            sleep(BOOKING_PATIENCE_MS, undefined, { ref: false }),
          ]));
        return typeof shared === "number" ? shared : bookHere(key, ...rate);
      };
      limiter = new RLWrapperTimeouts({
        limiter: new RateLimiterRedis({ ...MINUTE, storeClient, keyPrefix, rejectIfRedisNotReady: true }),
        insuranceLimiter: local,
        timeoutMs: PATIENCE_MS,
      });
    },
  };
}
