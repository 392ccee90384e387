import { type LocalAgent, type LocalOptions, startLocal } from "../app/local.ts";
import { type LocalSettings, localSettings } from "../app/local-settings.ts";
import { pluginsFor } from "../app/settings.ts";
import { readEnvironment } from "../config/load.ts";
import { createLogging } from "../telemetry/log.ts";
import { settingsFile } from "./settings.ts";

export interface AgentChoice {
  config?: string;
  tenant?: string;
  agent?: string;
  sessionDb?: string;
}

export async function readAgent({ config, tenant, agent }: AgentChoice): Promise<LocalSettings> {
  const file = settingsFile(config);
  const env = readEnvironment();
  return localSettings({ file, tenant, agent }, env, await pluginsFor(file, env));
}

/** For a person, each warning is one plain line, shown once. The command itself reports a failed turn. */
function plainWarnings(): { write(line: string): void } {
  const shown = new Set<string>();
  return {
    write(line) {
      const { level, msg, error }: { level: string; msg: string; error?: { message: string } } =
        JSON.parse(line);
      if (level !== "warn") return void process.stderr.write(line);
      const text = printable(`warning: ${msg}${error ? `: ${error.message}` : ""}`);
      if (msg !== "turn failed" && !shown.has(text)) console.error(text);
      shown.add(text);
    },
  };
}

/** Outside text must not drive the terminal. */
export function printable(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]/gu, "");
}

/** Starts the agent in the current directory. Its log goes to standard error, as suits the `reader`. */
export function startAgent(
  settings: LocalSettings,
  options: LocalOptions,
  reader: "person" | "program" = "program",
): Promise<LocalAgent> {
  for (const warning of settings.config.warnings.splice(0)) console.error(`warning: ${warning}`);
  const logging = createLogging(
    readEnvironment().LOG_LEVEL || "warn",
    reader === "person" ? plainWarnings() : undefined,
  );
  return startLocal(settings, { workDir: process.cwd(), ...options, logging });
}

export function untilSignalled(): Promise<unknown> {
  return new Promise((resolve) => process.once("SIGTERM", resolve).once("SIGINT", resolve));
}
