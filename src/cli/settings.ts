import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { configFromEnvironment, keptSecret } from "../config/environment.ts";
import { loadConfig, readEnvironment } from "../config/load.ts";
import type { Config } from "../config/schema.ts";

export const DEFAULT_FILE = "talaria.yaml";

export interface Settings {
  config: Config;
  /** Nothing if the environment alone describes the server. */
  file?: string;
  /** The default tenant's key, if Talaria made it up. */
  generatedKey?: string;
}

/** The named file, else `talaria.yaml`, else the environment. */
export function readSettings(given: string | undefined): Settings {
  const env = readEnvironment();
  const file = given ?? (existsSync(DEFAULT_FILE) ? DEFAULT_FILE : undefined);
  if (file) return { config: loadConfig(file, env), file };
  const key = env.TALARIA_API_KEY?.trim();
  if (key) return { config: configFromEnvironment(env, key) };
  const generatedKey = keptSecret(resolve("data/api-key"));
  return { config: configFromEnvironment(env, generatedKey), generatedKey };
}
