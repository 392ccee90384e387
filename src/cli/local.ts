import { existsSync } from "node:fs";
import { type LocalAgent, type LocalOptions, startLocal } from "../app/local.ts";
import { readEnvironment } from "../config/load.ts";
import { type LocalSettings, localSettings } from "../config/local.ts";
import { createLogging } from "../telemetry/log.ts";
import { DEFAULT_FILE } from "./settings.ts";

export interface AgentChoice {
  config?: string;
  tenant?: string;
  agent?: string;
  sessionDb?: string;
}

export function readAgent({ config, tenant, agent }: AgentChoice): LocalSettings {
  const file = config ?? (existsSync(DEFAULT_FILE) ? DEFAULT_FILE : undefined);
  return localSettings({ file, tenant, agent }, readEnvironment());
}

/** Starts the agent in the current directory, with its warnings as plain lines on standard error. */
export function startAgent(
  settings: LocalSettings,
  options: LocalOptions,
  level: string = "warn",
): Promise<LocalAgent> {
  for (const warning of settings.config.warnings.splice(0)) console.error(`warning: ${warning}`);
  const logging = createLogging(readEnvironment().LOG_LEVEL || level);
  const { sessionDb, features } = options;
  return startLocal(settings, {
    workDir: "workDir" in options ? options.workDir : process.cwd(),
    sessionDb,
    features,
    logging,
  });
}

export function untilSignalled(): Promise<unknown> {
  return new Promise((resolve) => process.once("SIGTERM", resolve).once("SIGINT", resolve));
}
