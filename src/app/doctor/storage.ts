import { existsSync } from "node:fs";
import { join } from "node:path";
import { sql } from "drizzle-orm";
import type { Config } from "../../config/schema.ts";
import { type Db, rows } from "../../db/database.ts";
import { appliedMigrations, readMigrations } from "../../db/migrate.ts";
import type { Storage } from "../storage.ts";
import type { Finding } from "./finding.ts";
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

/** Returns the database if its schema is current. */
export async function* checkStorage({ db, checkQueue }: Storage): AsyncGenerator<Finding, Db | undefined> {
  let behind = 1;
  const database = await attempt(
    "database",
    "Start PostgreSQL 15 or later with its contrib extensions, and check DATABASE_URL or storage.database_url.",
    async () => {
      const [server] = await rows<{ version: string; extension: boolean }>(
        db,
        sql`select current_setting('server_version') as version,
          exists (select from pg_available_extensions where name = 'btree_gin') as extension`,
      );
      if (Number.parseInt(server?.version ?? "", 10) < 15)
        throw new Error(`PostgreSQL ${server?.version} is too old`);
      if (!server?.extension) throw new Error("it lacks the extension btree_gin");
      behind = readMigrations().length - (await appliedMigrations(db));
      return `PostgreSQL ${server?.version}`;
    },
  );
  yield database;
  if (database.level === "ok" && behind > 0) {
    yield {
      level: "warn",
      subject: "database",
      text: "its schema is not up to date",
      fix: "Run talaria migrate, or start the server.",
    };
  }
  yield await attempt("queue", "Start Redis, and check REDIS_URL or storage.redis_url.", () =>
    checkQueue().then(() => "it answers"),
  );
  return behind > 0 ? undefined : db;
}
