import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { configFromEnvironment, keptSecret } from "../app/environment.ts";
import { loadConfig, pluginsFor } from "../app/settings.ts";
import { configFrom, DEFAULT_FILE, readEnvironment } from "../config/load.ts";
import type { Config } from "../config/schema.ts";
import { readSource } from "../config/source.ts";
import type { Plugin } from "../kernel/types.ts";

export interface LoadedSettings {
  config: Config;
  /** Nothing if the environment alone describes the server. */
  file?: string;
  /** The default tenant's key, if Talaria made it up. */
  generatedKey?: string;
}

/** The named file, or else `talaria.yaml` if there is one. */
export function settingsFile(given: string | undefined): string | undefined {
  return given ?? (existsSync(DEFAULT_FILE) ? DEFAULT_FILE : undefined);
}

/**
 * Reads the named file, else `talaria.yaml`, else the environment. A reload passes the plug-ins that are
 * `running`, and gets a tenant with a problem back as rejected.
 */
export async function readSettings(
  given: string | undefined,
  running?: readonly Plugin[],
): Promise<LoadedSettings> {
  const env = readEnvironment();
  const file = settingsFile(given);
  if (file && running) return { config: configFrom(readSource(file, env), env, running), file };
  const plugins = await pluginsFor(file, env);
  if (file) return { config: loadConfig(file, env, plugins), file };
  const key = env.TALARIA_API_KEY?.trim();
  if (key) return { config: configFromEnvironment(env, key, plugins) };
  const generatedKey = keptSecret(resolve("data/api-key"));
  return { config: configFromEnvironment(env, generatedKey, plugins), generatedKey };
}
