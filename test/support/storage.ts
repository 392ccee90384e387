import { cpSync, mkdtempSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Redis } from "ioredis";
import postgres from "postgres";

export const clustered = process.env.TALARIA_TEST_STORAGE === "cluster";

/** A new directory, removed with the rest when the run ends. */
export const scratchDir = () => mkdtempSync(join(process.env.TALARIA_TEST_SCRATCH ?? tmpdir(), "talaria-"));

/** While this lives, V8 gives each store's thread the code that earlier ones compiled, and not a cold start. */
let _compiled: WebAssembly.Module | undefined;

export function embeddedStorage() {
  _compiled ??= new WebAssembly.Module(readFileSync("node_modules/@electric-sql/pglite/dist/pglite.wasm"));
  const data_dir = scratchDir();
  // A first open takes seconds, so a migrated store is copied.
  if (process.env.TALARIA_TEST_TEMPLATE)
    cpSync(process.env.TALARIA_TEST_TEMPLATE, data_dir, { recursive: true });
  return { data_dir };
}

/** A copy of `template`, which is empty by default, and a Redis database of its own. */
export async function clusterStorage(
  urls = JSON.parse(process.env.TALARIA_TEST_SERVICES!),
  template = "template1",
) {
  const redis = new Redis(urls.redis);
  const number = await redis.incr("databases");
  redis.disconnect();
  const admin = postgres(`${urls.postgres}/postgres`);
  await admin.unsafe(`create database test_${number} template ${template}`);
  await admin.end();
  return { database_url: `${urls.postgres}/test_${number}`, redis_url: `${urls.redis}/${number}` };
}

/** The `storage` settings of a new store, of the kind that this half of the suite runs on. */
export const newStorage = async () =>
  clustered ? clusterStorage(undefined, process.env.TALARIA_TEST_DATABASE) : embeddedStorage();
