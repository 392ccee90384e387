import { openStorage } from "../app/storage.ts";
import { createLogging } from "../telemetry/log.ts";
import { readSettings } from "./settings.ts";

export async function migrate(options: { config?: string }): Promise<void> {
  const storage = await openStorage(readSettings(options.config).config, createLogging("error").log);
  try {
    const applied = await storage.prepare();
    console.log(
      applied ? `Applied ${applied} migration${applied > 1 ? "s" : ""}.` : "The database is up to date.",
    );
  } finally {
    await storage.close();
  }
}
