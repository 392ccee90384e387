import { createHash } from "node:crypto";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { openEmbedded } from "../../src/app/embedded.ts";
import { createLogging } from "../../src/telemetry/log.ts";
import { missingPrograms, startServices } from "./services.ts";

export default async function setup() {
  const scratch = mkdtempSync(join(tmpdir(), "talaria-tests-"));
  const missing = missingPrograms();
  if (missing.length && process.env.TALARIA_REQUIRE_ALL)
    throw new Error(`The cluster tests need ${missing.join(", ")}.`);
  const [services, template] = await Promise.all([
    missing.length ? undefined : startServices(),
    migratedTemplate(),
  ]);
  process.env.TALARIA_TEST_SCRATCH = scratch;
  process.env.TALARIA_TEST_TEMPLATE = template;
  if (services) process.env.TALARIA_TEST_SERVICES = JSON.stringify(services.urls);
  return async () => {
    await services?.close();
    rmSync(scratch, { recursive: true, force: true });
    if (missing.length)
      console.warn(`Left out: the tests on PostgreSQL and Redis. Not installed: ${missing.join(", ")}.`);
  };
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
  const storage = await openEmbedded(building, createLogging("error").log);
  await storage.prepare();
  await storage.close();
  if (!existsSync(template)) renameSync(building, template);
  return template;
}
