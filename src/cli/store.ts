// The commands that work on the store itself: migrate, export and import.
import { createReadStream, existsSync } from "node:fs";
import { open, rename, rm } from "node:fs/promises";
import { createInterface } from "node:readline";
import { exportAll, importAll, type Progress } from "../admin/backup.ts";
import { openStorage } from "../app/storage.ts";
import { SetupError } from "../config/error.ts";
import type { Db } from "../db/database.ts";
import { readMigrations } from "../db/migrate.ts";
import { createLogging } from "../telemetry/log.ts";
import { readSettings } from "./settings.ts";

interface Options {
  config?: string;
}

async function withStore(
  options: Options,
  work: (db: Db, applied: number) => Promise<string>,
): Promise<void> {
  const storage = await openStorage(readSettings(options.config).config, createLogging("error").log);
  try {
    console.log(await work(storage.db, await storage.prepare()));
  } finally {
    await storage.close();
  }
}

/** A line for each table, and one a second within a large one. */
function progressLines(): Progress {
  let last = { table: "", at: 0 };
  return (table, rows) => {
    if (table === last.table && Date.now() - last.at < 1000) return;
    last = { table, at: Date.now() };
    console.error(`${String(rows).padStart(10)} rows, at ${table}`);
  };
}

export function migrate(options: Options): Promise<void> {
  return withStore(options, async (_, applied) =>
    applied ? `Applied ${applied} migration${applied > 1 ? "s" : ""}.` : "The database is up to date.",
  );
}

export function exportTo(file: string, options: Options): Promise<void> {
  return withStore(options, async (db) => {
    // An earlier backup of that name stays until this one is whole.
    const partial = `${file}.partial`;
    const handle = await open(partial, "w", 0o600);
    try {
      const count = await exportAll(db, (text) => handle.appendFile(text), progressLines());
      await handle.sync();
      await rename(partial, file);
      return `Exported ${count} rows to ${file}.`;
    } finally {
      await handle.close();
      await rm(partial, { force: true });
    }
  });
}

export function importFrom(file: string, options: Options): Promise<void> {
  if (!existsSync(file)) throw new SetupError(`${file} does not exist.`);
  // Opened only when it is read, or lines would pass while the transaction starts.
  const lines = {
    [Symbol.asyncIterator]: () => createInterface({ input: createReadStream(file) })[Symbol.asyncIterator](),
  };
  return withStore(
    options,
    async (db) =>
      `Imported ${await importAll(db, lines, readMigrations(), progressLines())} rows from ${file}.`,
  );
}
