// The storage of a cluster: PostgreSQL, directly or through a pooler, and Redis.
import { drizzle } from "drizzle-orm/postgres-js";
import postgres from "postgres";
import { SetupError } from "../config/error.ts";
import type { Config } from "../config/schema.ts";
import { groupCommit } from "../db/group-commit.ts";
import { buildIndexes } from "../db/indexes.ts";
import { migrateInUse, readMigrations } from "../db/migrate.ts";
import type { Log } from "../telemetry/log.ts";
import { openRedis } from "./redis.ts";
import type { Storage } from "./storage.ts";

/** Ends the wait for a database that has gone silent, and leaves room for a large erasure. */
const QUERY_SECONDS = 120;

export function openCluster(databaseUrl: string, redisUrl: string, config: Config, log: Log): Storage {
  const leaseMs = Math.round(config.worker.lease_seconds * 1000);
  const client = openPool(databaseUrl, leaseMs, config.storage.query_seconds ?? QUERY_SECONDS);
  const spare = postgres(databaseUrl, { max: 1, connect_timeout: 5, query_timeout: 5, idle_timeout: 30 });
  const redis = openRedis(redisUrl, leaseMs, log);
  let builder: postgres.Sql | undefined;
  return {
    ...redis,
    db: Object.assign(drizzle(client, { casing: "snake_case" }), {
      groupCommit: groupCommit(client),
      spare: drizzle(spare, { casing: "snake_case" }),
    }),
    checkPooler: () => checkPooler(databaseUrl),
    async prepare() {
      await checkPooler(databaseUrl);
      // A migration, or the wait for another process's, may take any time.
      const patient = openPool(databaseUrl, leaseMs, 0);
      try {
        const applied = await migrateInUse(drizzle(patient));
        await turnOffJit(patient);
        return applied;
      } finally {
        await patient.end({ timeout: 2 });
      }
    },
    buildIndexes() {
      const statements = readMigrations().flatMap(({ sql }) => sql);
      const onStart = (index: string): void => log.info({ index }, "building an index");
      builder = openPool(databaseUrl, leaseMs, 0);
      return buildIndexes(drizzle(builder), statements, onStart).finally(() => builder?.end());
    },
    async close() {
      await builder?.end({ timeout: 0 });
      await redis.close();
      await client.end({ timeout: 2 });
      await spare.end({ timeout: 0 });
    },
  };
}

/**
 * PostgreSQL compiles a statement anew each time that it merely guesses it to be costly, which takes far longer than
 * any of Talaria's run. Poolers refuse the setting at start-up, so it becomes the role's default in this database.
 */
async function turnOffJit(client: postgres.Sql): Promise<void> {
  await client`do $$ begin
    if (select setting = 'on' and source in ('default', 'configuration file') from pg_settings where name = 'jit') then
      perform pg_advisory_xact_lock(hashtext('talaria migrations'));
      execute format('alter role current_user in database %I set jit = off', current_database());
    end if;
  end $$`;
}

/** The server ends a transaction that is idle for `idleMs`, so a frozen process loses its locks with its leases. */
function openPool(url: string, idleMs: number, querySeconds: number): postgres.Sql {
  const client = postgres(url, {
    max: 10,
    connect_timeout: 5,
    queue_timeout: 10,
    query_timeout: querySeconds,
    backoff: (attempts) => Math.min(attempts / 10, 1),
    onnotice: () => undefined,
    connection: { application_name: "talaria" },
    // As PGlite does. No id or count comes near 2^53.
    types: { int8: { to: 20, from: [20], serialize: String, parse: Number } },
  });
  // Poolers refuse the limit as a start-up parameter. Sent with the first statement, it costs no round trip.
  const { begin } = client;
  const limit = `set local idle_in_transaction_session_timeout = ${idleMs}`;
  return Object.assign(client, {
    begin: (work: (tx: postgres.TransactionSql) => Promise<unknown>) =>
      begin((tx) => {
        // If this fails, so does the statement after it.
        tx.unsafe(limit)
          .execute()
          .catch(() => undefined);
        return work(tx);
      }),
  });
}

/**
 * Refuses a pooler that shares server connections without tracking prepared statements: it passes light
 * use, and loses statements under load. Through such a pooler one client can see another's statement.
 */
async function checkPooler(url: string): Promise<void> {
  const connect = (): postgres.Sql => postgres(url, { max: 1, connect_timeout: 5, query_timeout: 10 });
  const [one, other] = [connect(), connect()];
  try {
    const { name } = (await one`select 1`).statement;
    // The pooler may hand its connections out in turn.
    for (let tries = 0; tries < 20; tries++) {
      if ((await other.unsafe("select from pg_prepared_statements where name = $1", [name])).length)
        throw new SetupError(
          "The database is behind a pooler in transaction mode that does not track prepared statements. Use PgBouncer 1.21 or later with max_prepared_statements = 200, or pool_mode = session, or connect directly.",
        );
    }
  } finally {
    await Promise.all([one.end({ timeout: 2 }), other.end({ timeout: 2 })]);
  }
}
