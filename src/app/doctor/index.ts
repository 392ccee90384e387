// Checks each thing that a deployment depends on. It migrates nothing and posts to no chat.

import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { keylessAgents } from "../../config/load.ts";
import type { Config } from "../../config/schema.ts";
import { everyAgent } from "../../plugins/memory/family.ts";
import { runCommand } from "../../plugins/workspace/command.ts";
import { createLogging } from "../../telemetry/log.ts";
import { openStorage } from "../storage.ts";
import { checkChannel, checkChannelIds } from "./channels.ts";
import type { Finding } from "./finding.ts";
import { attempt } from "./finding.ts";
import { mcpChecker } from "./mcp.ts";
import { modelCheck } from "./models.ts";
import { checkStorage, reasonToSkipStore } from "./storage.ts";

const { log } = createLogging("silent");

export async function* diagnose(config: Config, offline: boolean): AsyncGenerator<Finding> {
  for (const text of config.warnings) yield { level: "warn", subject: "settings", text };
  const keyless = keylessAgents(config);
  for (const name of keyless) {
    yield {
      level: "fail",
      subject: `model of ${name}`,
      text: "it has no key",
      fix: "Set llm_config.api_key, or ANTHROPIC_API_KEY in .env.",
    };
  }
  for (const tenant of config.tenants.values()) yield* checkChannelIds(tenant);
  if (offline) return;

  const skipped = await reasonToSkipStore(config);
  if (skipped) yield { level: "skip", subject: "database and queue", text: skipped };
  const storage = skipped ? undefined : await openStorage(config, log);
  try {
    const db = storage && (yield* checkStorage(storage));
    const checkModels = modelCheck(db);
    const checkMcp = mcpChecker(log);
    for (const tenant of config.tenants.values()) {
      for (const { name, agent } of everyAgent(tenant)) {
        if (!keyless.includes(`${tenant.name}/${name}`)) yield* checkModels(tenant, name, agent);
      }
      for (const { name, agent } of everyAgent(tenant)) yield* checkMcp(`${tenant.name}/${name}`, agent);
      for (const [name, channel] of tenant.channels) yield* checkChannel(tenant, name, channel, db);
    }
  } finally {
    await storage?.close();
  }
  const sandboxed = [...config.tenants.values()]
    .flatMap(everyAgent)
    .some(({ agent }) => agent.shell === "sandbox");
  const fix = "Install bubblewrap (apt install bubblewrap) and allow unprivileged user namespaces.";
  if (sandboxed) yield await attempt("sandbox", fix, checkSandbox);
  else yield { level: "skip", subject: "sandbox", text: "no agent uses it" };
}

async function checkSandbox(): Promise<string> {
  const root = await mkdtemp(join(tmpdir(), "talaria-doctor-"));
  const output = await runCommand(
    { text: "true", mode: "sandbox", root, dir: "", local: false, seconds: 10 },
    new AbortController().signal,
  ).finally(() => rm(root, { recursive: true }));
  if (!output.endsWith("Exit code: 0")) throw new Error(output);
  return "a command ran in it";
}
