// The queue and the signals, on Redis or Valkey: one server, one behind a failover address, or a cluster.

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { Queue, Worker } from "bullmq";
import { Cluster, Redis, type RedisOptions } from "ioredis";
import type { Wake } from "../kernel/services.ts";
import { pause } from "../kernel/tasks.ts";
import type { Log } from "../telemetry/log.ts";
import { createCounters } from "./counters.ts";
import { QUEUE_NAME, type QueueBackend, queueHealth, wakeQueue } from "./queue.ts";
import { localSignals } from "./signals.ts";
import type { Storage } from "./storage.ts";

const SIGNALS = "talaria-signals";
const CHECK_EVERY_MS = 2000;
const ANSWER_WITHIN_MS = 3000;

type Connection = Redis | Cluster;

const retryDelay = (times: number): number => Math.min(times * 100, 1000);

const OPTIONS = {
  maxRetriesPerRequest: null,
  retryStrategy: retryDelay,
  // Commands that are ready at the same moment share one write.
  enableAutoPipelining: true,
  // After a failover the old primary is a replica, and only a new connection reaches the new one.
  reconnectOnError: ({ message }: Error) => /\b(READONLY|MASTERDOWN|UNBLOCKED)\b/.test(message),
} satisfies RedisOptions;

/** Waits for the server, and returns a connection of the kind that it needs. */
async function connectionFor(first: Redis): Promise<Connection> {
  await new Promise((resolve) => first.once("ready", resolve));
  // A server that is not in cluster mode refuses the question.
  const info = await first.cluster("INFO").catch(() => "");
  // A lone node holds every slot, and does not know its own address, which a cluster's client would need.
  if (Number(/cluster_known_nodes:(\d+)/.exec(info)?.[1] ?? 1) === 1) return first;
  first.disconnect();
  const { host, port, username, password, tls, family } = first.options;
  return new Cluster([{ host, port }], {
    redisOptions: { username, password, tls, family, maxRetriesPerRequest: null },
    clusterRetryStrategy: retryDelay,
    // Certificates name hosts, so names must not be turned into addresses.
    dnsLookup: (address, done) => done(null, address),
  });
}

export function openRedis(
  url: string,
  leaseMs: number,
  log: Log,
): Pick<Storage, "queue" | "signals" | "counters" | "checkQueue" | "close"> {
  const health = queueHealth(log);
  const closed = new AbortController();
  const connections = new Set<Connection>();
  let connectionError: string | undefined;
  const track = <Kind extends Connection>(connection: Kind): Kind => {
    if (connections.has(connection)) return connection;
    connections.add(connection);
    connection.on("ready", () => {
      connectionError = undefined;
    });
    connection.on("error", (error: Error) => {
      connectionError = error.message;
      health.failed(error);
    });
    if (closed.signal.aborted) connection.disconnect();
    return connection;
  };

  const first = track(new Redis(url, OPTIONS));
  // The braces keep all keys in one slot of a cluster. The number parts deployments where there is one database.
  const prefix = `{talaria-${first.options.db ?? 0}}`;
  const local = localSignals();
  const counters = createCounters();
  const self = randomUUID();
  let redis: Connection | undefined;

  const connected = connectionFor(first).then((found) => {
    const connection = track(found);
    redis = connection;
    const subscriber = track(
      connection instanceof Cluster ? connection.duplicate() : new Redis(url, OPTIONS),
    );
    subscriber.subscribe(SIGNALS).catch(health.failed);
    subscriber.on("message", (_channel: string, text: string) => {
      if (text.startsWith(self)) return;
      const { topic, data } = JSON.parse(text.slice(self.length));
      local.publish(topic, data);
    });
    // The subscriber sends nothing, so it would never notice that its server has been replaced.
    connection.on("reconnecting", () => subscriber.status === "ready" && subscriber.disconnect(true));
    const checks = new Queue("talaria-check", { connection, prefix, streams: { events: { maxLen: 1 } } });
    checks.on("error", health.failed);
    counters.share(connection, `${prefix}:count`);
    return { connection, checks };
  });

  const queue = wakeQueue(
    connected.then(
      ({ connection }): QueueBackend => ({
        queue: new Queue<Wake>(QUEUE_NAME, { connection, prefix }),
        // A dead worker's job holds its id until it is found stalled, so that takes no longer than a lease.
        worker: (concurrency, process) =>
          new Worker<Wake>(QUEUE_NAME, process, {
            connection,
            prefix,
            concurrency,
            lockDuration: leaseMs,
            stalledInterval: leaseMs / 2,
            runRetryDelay: 1000,
          }),
        available: () => connection.status === "ready",
      }),
    ),
    health,
  );

  /** Adds and removes a job, since a server that is full or read-only still answers PING. */
  const addJob = async (): Promise<true> => {
    const { checks } = await connected;
    await checks.add("check", {}, { jobId: self });
    await checks.remove(self);
    return true;
  };
  let adding: Promise<true> | undefined;
  const checkQueue = async (): Promise<void> => {
    // Commands wait while Redis is down, so one attempt is shared and they do not pile up.
    adding ??= addJob().finally(() => {
      adding = undefined;
    });
    if (await Promise.race([adding, sleep(ANSWER_WITHIN_MS, false, { ref: false })])) return;
    // A server that vanished without closing the connection may have a successor at the same address.
    if (redis?.status === "ready" && !closed.signal.aborted) redis.disconnect(true);
    throw new Error(`Redis does not answer${connectionError ? `: ${connectionError}` : "."}`);
  };
  const timer = setInterval(() => checkQueue().then(health.succeeded, health.failed), CHECK_EVERY_MS).unref();

  return {
    queue,
    checkQueue,
    counters,
    signals: {
      subscribe: local.subscribe,
      // Listeners in this process hear a signal at once, even while Redis is down.
      publish(topic, data) {
        local.publish(topic, data);
        if (redis?.status === "ready")
          redis.publish(SIGNALS, self + JSON.stringify({ topic, data })).catch(health.failed);
      },
    },
    async close() {
      clearInterval(timer);
      // BullMQ waits for ever if Redis is down.
      await Promise.race([queue.close(), pause(1000, closed.signal)]);
      closed.abort();
      for (const connection of connections) connection.disconnect();
    },
  };
}
