import { createHash } from "node:crypto";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { drizzle } from "drizzle-orm/postgres-js";
import postgres from "postgres";
import { migrate } from "../../src/db/migrate.ts";
import { missingPrograms, startServices } from "./services.ts";

/** Each file leaves a database behind, which nothing has to vacuum or recover. */
const THROWAWAY = { autovacuum: false, full_page_writes: false, wal_level: "minimal", max_wal_senders: 0 };

export default async function setup() {
  const scratch = mkdtempSync(join(tmpdir(), "talaria-tests-"));
  const missing = missingPrograms();
  if (missing.length && process.env.TALARIA_REQUIRE_ALL)
    throw new Error(`The cluster tests need ${missing.join(", ")}.`);
  const [services, template] = await Promise.all([
    missing.length ? undefined : startServices({ settings: THROWAWAY }),
    migratedTemplate(),
  ]);
  process.env.TALARIA_TEST_SCRATCH = scratch;
  process.env.TALARIA_TEST_TEMPLATE = template;
  if (services) {
    process.env.TALARIA_TEST_SERVICES = JSON.stringify(services.urls);
    process.env.TALARIA_TEST_DATABASE = await migratedDatabase(services.urls.postgres);
  }
  return async () => {
    await services?.close();
    rmSync(scratch, { recursive: true, force: true });
    if (missing.length)
      console.warn(`Left out: the tests on PostgreSQL and Redis. Not installed: ${missing.join(", ")}.`);
  };
}

/** Returns the name of a database to copy, which is quicker than migrating a new one. */
async function migratedDatabase(url: string): Promise<string> {
  const admin = postgres(`${url}/postgres`);
  await admin`create database migrated`.finally(() => admin.end());
  const client = postgres(`${url}/migrated`, { onnotice() {} });
  await migrate(drizzle(client)).finally(() => client.end());
  return "migrated";
}

/** Kept between runs, until the migrations or the dependencies change. */
async function migratedTemplate(): Promise<string> {
  const inputs = [
    "package-lock.json",
    ...readdirSync("migrations")
      .filter((name) => name.endsWith(".sql"))
      .map((name) => `migrations/${name}`),
  ];
  const hash = createHash("sha256")
    .update(inputs.map((file) => readFileSync(file)).join())
    .digest("hex");
  const cache = join(process.cwd(), "node_modules/.cache/talaria");
  const template = join(cache, hash.slice(0, 16));
  if (existsSync(template)) return template;
  mkdirSync(cache, { recursive: true });
  const building = mkdtempSync(join(cache, "building-"));
  const { openEmbedded } = await import("../../src/app/embedded.ts");
  const { createLogging } = await import("../../src/telemetry/log.ts");
  const storage = await openEmbedded(building, createLogging("error").log);
  await storage.prepare();
  await storage.close();
  if (!existsSync(template)) renameSync(building, template);
  return template;
}
