// Checks each thing that a deployment depends on. It migrates nothing and posts to no chat.
import { existsSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { sql } from "drizzle-orm";
import { drizzle } from "drizzle-orm/postgres-js";
import { channelHealth } from "../admin/health.ts";
import { openChannel } from "../channels/registry.ts";
import type { LlmConfig } from "../config/agent.ts";
import type { ChannelConfig } from "../config/channels.ts";
import { keylessAgents } from "../config/load.ts";
import type { Config, TenantConfig } from "../config/schema.ts";
import { type Db, rows } from "../db/database.ts";
import { appliedMigrations, readMigrations } from "../db/migrate.ts";
import { channelStore } from "../gateway/channel-store.ts";
import { everyAgent } from "../memory/family.ts";
import { ModelError } from "../models/model.ts";
import { openModel } from "../models/registry.ts";
import { withDeadline } from "../models/retry.ts";
import { createLogging } from "../telemetry/log.ts";
import { messageOf } from "../text/clean.ts";
import { localDay, localTime } from "../text/locale.ts";
import { prompt } from "../text/prompts.ts";
import { runCommand } from "../tools/command.ts";
import { saveCharges } from "../turns/metering.ts";
import { openStorage, type Storage } from "./storage.ts";

export interface Finding {
  level: "ok" | "skip" | "warn" | "fail";
  subject: string;
  text: string;
  fix?: string;
}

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
  if (offline) return;

  const skipped = await reasonToSkipStore(config);
  if (skipped) yield { level: "skip", subject: "database and queue", text: skipped };
  const storage = skipped ? undefined : await openStorage(config, log);
  try {
    const db = storage && (yield* checkStorage(storage));
    const models = new Map<string, Finding>();
    for (const tenant of config.tenants.values()) {
      for (const { name, agent } of everyAgent(tenant)) {
        if (keyless.includes(`${tenant.name}/${name}`)) continue;
        const { llm_config } = agent;
        for (const [place, llm] of [llm_config, ...(llm_config.failover?.providers ?? [])].entries()) {
          // Tenants often share a key, and one call tells as much as hundreds.
          const same = JSON.stringify(llm);
          const finding = models.get(same) ?? (await checkModel(tenant, name, llm, db));
          models.set(same, finding);
          yield { ...finding, subject: `${place ? `fallback ${place}` : "model"} of ${tenant.name}/${name}` };
        }
      }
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

function attempt(
  subject: string,
  fix: string | ((error: unknown) => string),
  check: () => Promise<string>,
): Promise<Finding> {
  return check().then(
    (text) => ({ level: "ok", subject, text }),
    (error: unknown) => ({
      level: "fail",
      subject,
      text: messageOf(error),
      fix: typeof fix === "string" ? fix : fix(error),
    }),
  );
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

async function reasonToSkipStore({
  storage: { database_url, data_dir = "" },
}: Config): Promise<string | undefined> {
  if (database_url) return undefined;
  if (!existsSync(join(data_dir, "pglite"))) return `the first start makes the embedded store in ${data_dir}`;
  return (await (await import("./embedded.ts")).isInUse(data_dir))
    ? "a running server holds the embedded store"
    : undefined;
}

/** Returns the database if its schema is current. */
async function* checkStorage({ db, checkQueue }: Storage): AsyncGenerator<Finding, Db | undefined> {
  let behind = 1;
  const database = await attempt(
    "database",
    "Start PostgreSQL 15 or later with its contrib extensions, and check DATABASE_URL or storage.database_url.",
    async () => {
      const [server] = await rows<{ version: string; extension: boolean }>(
        db,
        sql`select current_setting('server_version') as version,
          exists (select from pg_available_extensions where name = 'btree_gin') as extension`,
      );
      if (Number.parseInt(server?.version ?? "", 10) < 15)
        throw new Error(`PostgreSQL ${server?.version} is too old`);
      if (!server?.extension) throw new Error("it lacks the extension btree_gin");
      behind = readMigrations().length - (await appliedMigrations(db));
      return `PostgreSQL ${server?.version}`;
    },
  );
  yield database;
  if (database.level === "ok" && behind > 0) {
    yield {
      level: "warn",
      subject: "database",
      text: "its schema is not up to date",
      fix: "Run talaria migrate, or start the server.",
    };
  }
  yield await attempt("queue", "Start Redis, and check REDIS_URL or storage.redis_url.", () =>
    checkQueue().then(() => "it answers"),
  );
  return behind > 0 ? undefined : db;
}

function checkModel(
  tenant: TenantConfig,
  agent: string,
  llm: LlmConfig,
  db: Db | undefined,
): Promise<Finding> {
  const fix = (error: unknown): string => {
    const status = error instanceof ModelError ? error.detail.status : undefined;
    if (status === 401 || status === 403) return "The provider refused the key. Check llm_config.api_key.";
    if (status === 402 || status === 429)
      return "Check the account's balance and rate limits with the provider.";
    return status && status < 500
      ? "Check llm_config.model, api_type and base_url."
      : "Check llm_config.base_url, and that this machine can reach it.";
  };
  return attempt("model", fix, async () => {
    const model = withDeadline(await openModel({ ...llm, max_tokens: 16 }), 30);
    const messages = [
      { role: "user" as const, content: [{ type: "text" as const, text: prompt("doctor") }] },
    ];
    const { usage } = await model.complete(
      { system: "", tools: [], messages },
      { signal: new AbortController().signal },
    );
    const day = localDay(new Date(), tenant.timezone);
    if (db)
      await saveCharges(db, [
        { ...usage, tenant: tenant.name, agent, purpose: "doctor", model: model.name, day },
      ]);
    return `${model.name} answers`;
  });
}

async function* checkChannel(
  tenant: TenantConfig,
  name: string,
  config: ChannelConfig,
  db: Db | undefined,
): AsyncGenerator<Finding> {
  const subject = `channel ${tenant.name}/${name}`;
  // Unpaced, a check never touches the store, which may be out of reach.
  const context = {
    log,
    store: channelStore(db ?? drizzle.mock(), tenant.name, name),
    locale: tenant.locale,
    now: () => new Date(),
  };
  const keys = {
    feishu: "app_id, app_secret and domain",
    zulip: "site, email and api_key",
    webhook: "templates",
  }[config.type];
  const finding = await attempt(subject, `Check the channel's ${keys}.`, async () => {
    const channel = await openChannel(
      config.type === "webhook" ? config : { ...config, pace: false },
      context,
    );
    return channel.check?.() ?? `takes calls at /hooks/${tenant.name}/${name}`;
  });
  yield finding;
  if (finding.level !== "ok" || config.type === "webhook") return;
  const health = db && (await channelHealth(db, [tenant])).find(({ channel }) => channel === name);
  const at = health?.lastMessageAt;
  if (at)
    yield { level: "ok", subject, text: `the last message arrived at ${localTime(at, tenant.timezone)}` };
  else {
    const text = db ? "no message has arrived yet" : "whether messages arrive is shown in the console";
    yield {
      level: db ? "warn" : "skip",
      subject,
      text,
      fix: `If the bot stays silent: ${whySilent(config, `/hooks/${tenant.name}/${name}`)}`,
    };
  }
}

function whySilent(config: Exclude<ChannelConfig, { type: "webhook" }>, hook: string): string {
  if (config.type === "zulip") {
    return config.mode === "events"
      ? "make it a generic bot, and DM or mention it."
      : `set its endpoint URL to this server's ${hook}.`;
  }
  const delivery =
    config.mode === "websocket"
      ? "an app set to webhook delivery connects but gets nothing. Choose persistent connection in Feishu's console"
      : `set the request URL in Feishu's console to this server's ${hook}`;
  return `${delivery}, subscribe to im.message.receive_v1 and publish a version.`;
}
