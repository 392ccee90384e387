import { existsSync } from "node:fs";
import { join } from "node:path";
import { sql } from "drizzle-orm";
import type { Config } from "../../config/schema.ts";
import { type Db, rows } from "../../db/database.ts";
import { appliedMigrations, checkGrants, readMigrations } from "../../db/migrate.ts";
import type { Finding } from "../../sdk/channel.ts";
import { messageOf } from "../../text/clean.ts";
import type { Storage } from "../storage.ts";
import { attempt } from "./finding.ts";

export async function reasonToSkipStore({
  storage: { database_url, data_dir = "" },
}: Config): Promise<string | undefined> {
  if (database_url) return undefined;
  if (!existsSync(join(data_dir, "pglite"))) return `the first start makes the embedded store in ${data_dir}`;
  return (await (await import("../embedded.ts")).isInUse(data_dir))
    ? "a running server holds the embedded store"
    : undefined;
}

/** Pairs what the server said with what to do about it. The first match wins. */
type Fixes = [said: RegExp, fix: string][];

const DATABASE_FIXES: Fixes = [
  [/lacks privileges/, "Run those statements. docs/reference/operating.md lists what a role needs."],
  [
    /pooler|pooling|startup parameter/,
    "Set the pooler up as in docs/reference/operating.md, under PgBouncer.",
  ],
  [/read-only/, "Point DATABASE_URL or storage.database_url at the primary."],
  [
    /password|authentication|pg_hba|permission denied|does not exist|no such (database|user)/i,
    "Check the user, password and database in DATABASE_URL or storage.database_url, and that the role may connect.",
  ],
  [
    /^/,
    "Start PostgreSQL 15 or later with its contrib extensions, and check DATABASE_URL or storage.database_url.",
  ],
];

const QUEUE_FIXES: Fixes = [
  [/READONLY|MASTERDOWN/, "This is a replica. Point REDIS_URL or storage.redis_url at the primary."],
  [/\bOOM\b/, "Raise maxmemory, or free some of it."],
  [/MISCONF|NOREPLICAS/, "Mend the server's persistence or replication. Talaria needs neither."],
  [/NOAUTH|WRONGPASS/, "Check the user and password in REDIS_URL or storage.redis_url."],
  [
    /NOPERM|ACL/,
    "Allow the user all commands but @admin, the keys {talaria-* and the channel talaria-signals.",
  ],
  [
    /CLUSTERDOWN|slots|startup nodes/,
    "Bring every slot of the cluster up, at addresses that this machine can reach.",
  ],
  [/^/, "Start Redis or Valkey, and check REDIS_URL or storage.redis_url."],
];

function fixFrom(fixes: Fixes): (error: unknown) => string {
  return (error) => fixes.find(([said]) => said.test(messageOf(error)))?.[1] ?? "";
}

/** Returns the database if its schema is current. */
export async function* checkStorage(storage: Storage): AsyncGenerator<Finding, Db | undefined> {
  const { db } = storage;
  let behind = 1;
  const database = await attempt("database", fixFrom(DATABASE_FIXES), async () => {
    await storage.checkPooler();
    // In a transaction, because a pooler in statement mode refuses only those.
    const [server] = await db.transaction((tx) =>
      rows<{ version: string; extension: boolean; read_only: boolean }>(
        tx,
        sql`select current_setting('server_version') as version,
          exists (select from pg_available_extensions where name = 'btree_gin') as extension,
          current_setting('transaction_read_only')::boolean as read_only`,
      ),
    );
    if (Number.parseInt(server?.version ?? "", 10) < 15)
      throw new Error(`PostgreSQL ${server?.version} is too old`);
    if (!server?.extension) throw new Error("it lacks the extension btree_gin");
    if (server.read_only) throw new Error("it is read-only");
    await checkGrants(db);
    behind = readMigrations().length - (await appliedMigrations(db));
    return `PostgreSQL ${server.version}`;
  });
  yield database;
  if (database.level === "ok" && behind > 0) {
    yield {
      level: "warn",
      subject: "database",
      text: "its schema is not up to date",
      fix: "Stop every process of an older version. Then run talaria migrate, or start the server.",
    };
  }
  if (behind < 0) {
    yield {
      level: "warn",
      subject: "database",
      text: "a newer Talaria has migrated it, so this version may fail on it",
      fix: "Install the newer version, or import a backup of this version into an empty store.",
    };
  }
  yield await attempt("queue", fixFrom(QUEUE_FIXES), () => storage.checkQueue().then(() => "it takes jobs"));
  return behind === 0 ? db : undefined;
}
