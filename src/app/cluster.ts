import { randomUUID } from "node:crypto";
import { Queue, Worker } from "bullmq";
import { drizzle } from "drizzle-orm/postgres-js";
import { Redis } from "ioredis";
import postgres from "postgres";
import type { Config } from "../config/schema.ts";
import { groupCommit } from "../db/group-commit.ts";
import { migrate } from "../db/migrate.ts";
import type { Signals, Wake } from "../kernel/services.ts";
import { pause } from "../kernel/tasks.ts";
import type { Log } from "../telemetry/log.ts";
import { QUEUE_NAME, throttled, wakeQueue } from "./queue.ts";
import { localSignals } from "./signals.ts";
import type { Storage } from "./storage.ts";

const SIGNALS = "talaria-signals";
/** Ends the wait for a database that has gone silent, and leaves room for a large erasure. */
const QUERY_SECONDS = 120;

function openPool(url: string, config: Config, querySeconds: number): postgres.Sql {
  return postgres(url, {
    max: 10,
    connect_timeout: 5,
    queue_timeout: 10,
    query_timeout: querySeconds,
    backoff: (attempts) => Math.min(attempts / 10, 1),
    onnotice: () => undefined,
    connection: {
      application_name: "talaria",
      idle_in_transaction_session_timeout: config.worker.lease_seconds * 1000,
    },
    // As PGlite does. No id or count comes near 2^53.
    types: { int8: { to: 20, from: [20], serialize: String, parse: Number } },
  });
}

export function openCluster(databaseUrl: string, redisUrl: string, config: Config, log: Log): Storage {
  const client = openPool(databaseUrl, config, config.storage.query_seconds ?? QUERY_SECONDS);
  const db = Object.assign(drizzle(client, { casing: "snake_case" }), { groupCommit: groupCommit(client) });

  const report = throttled(log);
  const opened: Redis[] = [];
  const connect = (): Redis => {
    const redis = new Redis(redisUrl, {
      maxRetriesPerRequest: null,
      retryStrategy: (times) => Math.min(times * 100, 1000),
    });
    opened.push(redis.on("error", report));
    return redis;
  };
  const redis = connect();
  const leaseMs = config.worker.lease_seconds * 1000;
  const queue = wakeQueue(
    {
      queue: new Queue<Wake>(QUEUE_NAME, { connection: redis }),
      // A dead worker's job holds its id until it is found stalled, so that takes no longer than a lease.
      worker: (concurrency, process) =>
        new Worker<Wake>(QUEUE_NAME, process, {
          connection: redis,
          concurrency,
          lockDuration: leaseMs,
          stalledInterval: leaseMs / 2,
          runRetryDelay: 1000,
        }),
      available: () => redis.status === "ready",
    },
    log,
  );

  return {
    db,
    queue,
    signals: redisSignals(redis, connect(), report),
    prepare() {
      // A migration, or the wait for another process's, may take any time.
      const patient = openPool(databaseUrl, config, 0);
      return migrate(drizzle(patient)).finally(() => patient.end({ timeout: 2 }));
    },
    async checkQueue() {
      if (!(await Promise.race([redis.ping(), pause(3000)]))) throw new Error("Redis does not answer.");
    },
    async close() {
      // BullMQ waits for ever if Redis is down.
      const closed = new AbortController();
      await Promise.race([queue.close(), pause(1000, closed.signal)]);
      closed.abort();
      for (const connection of opened) connection.disconnect();
      await client.end({ timeout: 2 });
    },
  };
}

/** Listeners in this process hear a signal at once, even while Redis is down. */
function redisSignals(publisher: Redis, subscriber: Redis, report: (error: unknown) => void): Signals {
  const local = localSignals();
  const self = randomUUID();
  subscriber.subscribe(SIGNALS).catch(report);
  subscriber.on("message", (_channel: string, text: string) => {
    if (text.startsWith(self)) return;
    const { topic, data } = JSON.parse(text.slice(self.length));
    local.publish(topic, data);
  });
  return {
    subscribe: local.subscribe,
    publish(topic, data) {
      local.publish(topic, data);
      if (publisher.status === "ready")
        publisher.publish(SIGNALS, self + JSON.stringify({ topic, data })).catch(report);
    },
  };
}
