import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "dotenv";
import { afterAll, describe, expect, it, onTestFinished } from "vitest";
import { parse as parseYaml } from "yaml";
import { loadConfig } from "../../src/app/settings.ts";
import { MODEL_KEY } from "../stand-ins/anthropic.ts";
import { startOpenAi } from "../stand-ins/openai.ts";
import { startModelServices } from "../stand-ins/services.ts";
import { launch, runCli, serveProcess } from "../support/processes.ts";
import { freePort } from "../support/services.ts";
import { HOOK_SECRET, startStage } from "../support/stage.ts";
import { embeddedStorage, scratchDir } from "../support/storage.ts";
import { until } from "../support/wait.ts";

const stage = await startStage();
afterAll(stage.close);
const openai = await startOpenAi();
afterAll(openai.close);

describe("init", () => {
  it.each(["anthropic", "openai", "ollama"])(
    "writes settings for %s that load, with no secret in them",
    async (provider) => {
      const cwd = scratchDir();
      expect(
        (
          await runCli(["init", "--provider", provider, "--api-key", "made-up' #key", "--tenant", "acme"], {
            cwd,
          })
        ).code,
      ).toBe(0);
      const file = join(cwd, "talaria.yaml");
      const { llm_config } = loadConfig(file, parse(readFileSync(join(cwd, ".env"))))
        .tenants.get("acme")!
        .agents.get("main")!;
      expect(llm_config.api_key).toBe(provider === "ollama" ? "unused" : "made-up' #key");
      expect(readFileSync(file, "utf8")).not.toMatch(/made-up|tal_/);
      expect(statSync(join(cwd, ".env")).mode & 0o077).toBe(0);
    },
  );

  it.each(["openai", "gemini", "deepseek", "qwen", "ollama", "doubao", "kimi", "glm", "openrouter", "azure"])(
    "writes settings for %s that hold a conversation with a tool call",
    async (provider) => {
      const cwd = scratchDir();
      const flags = ["--provider", provider, "--base-url", openai.url(provider), "--api-key", MODEL_KEY];
      await runCli(["init", ...flags], { cwd });
      const { code, stdout } = await runCli(["doctor"], { cwd });
      expect([code, openai.refusals.splice(0)]).toEqual([0, []]);
      expect(stdout).toMatch(/ok +model of default\/main: .* two turns, with a tool call/);
      expect(stdout).not.toContain("window");
    },
  );

  it("writes a prompt, prices and each platform's admins", async () => {
    const cwd = scratchDir();
    const flags = ["--provider", "openai", "--channels", "lark,zulip", "--admins", "ou_1, ann@example.com"];
    await runCli(["init", ...flags], { cwd });
    const { prices, tenants } = parseYaml(readFileSync(join(cwd, "talaria.yaml"), "utf8"));
    const { agents, channels } = tenants.default;
    expect(agents.main).toMatchObject({
      system_prompt: expect.stringContaining("assistant"),
      llm_config: { api_type: "openai_responses" },
    });
    expect(prices[agents.main.llm_config.model].output).toBeGreaterThan(0);
    expect([channels.lark.admins, channels.zulip.admins]).toEqual([["ou_1"], ["ann@example.com"]]);
  });

  it("writes nothing when a flag is wrong", async () => {
    const cwd = scratchDir();
    const flags = [
      ["--base-url", "example.com"],
      ["--channels", "feishu,lark"],
      ["-c", "missing/talaria.yaml"],
    ];
    for (const { code } of await Promise.all(flags.map((flag) => runCli(["init", ...flag], { cwd }))))
      expect(code).toBe(1);
    expect(readdirSync(cwd)).toEqual([]);
  });

  it("asks again after a wrong answer, and does not show a key as it is typed", async () => {
    const cwd = scratchDir();
    const env = { NODE_OPTIONS: "--import=data:text/javascript,process.stdin.isTTY=true" };
    const { child, output, exited } = launch(["init", "--tenant", "acme", "--locale", "zh", "--model", "m"], {
      cwd,
      env,
    });
    const dialogue = [
      ["Model provider", "deepsek"],
      ["choose from", "DeepSeek"],
      ["Its URL", stage.model.url],
      ["API key", "typed-key"],
      ["Chat platforms", ""],
    ];
    for (const [question, answer] of dialogue) {
      await until(() => output.stderr.includes(question!));
      child.stdin.write(`${answer}\r`);
    }
    expect(await exited).toBe(0);
    expect(output.stderr).not.toContain("typed-key");
    expect(readFileSync(join(cwd, ".env"), "utf8")).toContain("DEEPSEEK_API_KEY=typed-key\n");
  });

  it("gives its language and time zone to a shared app and to tenants that are added later", async () => {
    const cwd = scratchDir();
    const args = ["init", "--locale", "zh", "--base-url", stage.model.url, "--api-key", MODEL_KEY];
    await runCli(args, { cwd, env: { TZ: "Asia/Shanghai" } });
    const written = parseYaml(readFileSync(join(cwd, "talaria.yaml"), "utf8"));
    const file = stage.writeConfig({
      ...written,
      shared_channels: { lark: stage.feishu.app() },
      tenants: { ...written.tenants, hr: { agents: { main: stage.agent() } } },
    });
    const { shared, tenants } = await loadConfig(file, parse(readFileSync(join(cwd, ".env"))));
    expect(shared.get("lark")!.locale).toBe("zh");
    for (const name of ["default", "hr"])
      expect(tenants.get(name)).toMatchObject({ locale: "zh", timezone: "Asia/Shanghai" });
  });

  it("keeps what is there, and leads to a clean bill of health", async () => {
    const cwd = scratchDir();
    writeFileSync(join(cwd, ".env"), `ANTHROPIC_API_KEY=${MODEL_KEY}`);
    const { stdout } = await runCli(["init", "--base-url", stage.model.url, "--api-key", "another"], { cwd });
    expect(stdout).toContain("kept its own ANTHROPIC_API_KEY");
    expect(await runCli(["init"], { cwd })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("--force"),
    });
    expect(await runCli(["doctor"], { cwd })).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/ok +model of default\/main/),
    });
  });
});

describe("doctor", () => {
  it("ends quietly, and with its verdict, when its reader has gone", async () => {
    const file = stage.writeConfig({
      storage: { data_dir: scratchDir() },
      tenants: { acme: stage.tenant("acme") },
    });
    const { child, output, exited } = launch(["doctor", "-c", file]);
    child.stdout.destroy();
    expect([await exited, output.stderr]).toEqual([0, ""]);
  });

  it("tries embeddings, the reranker, transcription and vision", async () => {
    const services = await startModelServices();
    const main = stage.agent({
      embeddings: services.settings("vectors"),
      reranker: { ...services.settings("judge"), api_key: "a-wrong-key" },
      transcription: services.settings("ears"),
      vision: { model: "eyes" },
    });
    const file = stage.writeConfig({
      storage: { data_dir: scratchDir() },
      tenants: { acme: stage.tenant("acme", { agents: { main } }) },
    });
    const { code, stdout } = await runCli(["doctor", "-c", file]).finally(services.close);
    expect(code).toBe(1);
    expect(stdout).toMatch(/ok +embeddings of acme\/main: vectors gives vectors of 5 dimensions/);
    expect(stdout).toMatch(/fail +reranker of acme\/main: Incorrect API key.*\n.*api_key under reranker/i);
    expect(stdout).toMatch(/ok +transcription of acme\/main/);
    expect(stdout).toMatch(/ok +vision of acme\/main: eyes describes a picture/);
  });

  it("names each fault with its fix, and offline it calls nothing", async () => {
    const port = await freePort();
    const channels = {
      lark: { ...stage.feishu.app(), app_secret: "a-wrong-secret" },
      chat: { ...stage.zulip.bot(), api_key: "a-wrong-key" },
    };
    const file = stage.writeConfig({
      storage: {
        database_url: `postgres://u:a-db-password@127.0.0.1:${port}/db`,
        redis_url: `redis://127.0.0.1:${port}`,
      },
      tenants: {
        acme: stage.tenant("acme", {
          channels,
          agents: {
            main: stage.agent({
              llm_config: { api_key: "a-wrong-model-key" },
              middlewares: [
                {
                  import: "x:LLMFailoverMiddleware",
                  params: { fallback_providers: [{ name: "spare", llm_config: { model: "spare" } }] },
                },
              ],
            }),
          },
        }),
      },
    });
    expect((await runCli(["doctor", "--offline", "-c", file])).code).toBe(0);
    const { code, stdout } = await runCli(["doctor", "-c", file]);
    expect(code).toBe(1);
    for (const subject of [
      "database",
      "queue",
      "model of acme/main",
      "fallback 1 of acme/main",
      "channel acme/lark",
      "channel acme/chat",
    ]) {
      expect(stdout).toMatch(new RegExp(`FAIL +${subject}: .*\n +Fix: `));
    }
    expect(stdout).not.toMatch(/a-wrong|a-db-password/);
  });

  it("finds a model that refuses tools, one that ignores them, and a window that is too small", async () => {
    const agent = (dialect: string, model: string, more = {}) =>
      stage.agent({
        llm_config: { api_type: "openai_chat_completion", base_url: openai.url(dialect), model },
        ...more,
      });
    const agents = {
      main: agent("xml", "m"),
      toolless: agent("xml", "m", { tools: [] }),
      deaf: agent("together", "deaf"),
      local: agent("ollama", "qwen3"),
    };
    openai.script = ({ body }) => (body.model === "deaf" ? "Hello." : undefined);
    const file = stage.writeConfig({
      storage: { data_dir: scratchDir() },
      tenants: { acme: stage.tenant("acme", { agents }) },
    });
    const { stdout } = await runCli(["doctor", "-c", file]);
    expect(openai.refusals.splice(0)).toHaveLength(1);
    expect(stdout).toMatch(
      /FAIL +model of acme\/main: 400 This model does not support tools\n.*tool_call_mode/,
    );
    expect(stdout).toMatch(/ok +model of acme\/toolless/);
    expect(stdout).toMatch(/warn +model of acme\/deaf: it did not call a tool/);
    expect(stdout).toMatch(/warn +model of acme\/local: .* 4096 tokens.*\n.*OLLAMA_CONTEXT_LENGTH=128000/);
  });

  it("finds a malformed store URL offline", async () => {
    const env = { DATABASE_URL: "127.0.0.1:5432", REDIS_URL: "redis://127.0.0.1:1" };
    expect(await runCli(["doctor", "--offline"], { env })).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("must start with postgres://"),
    });
  });

  it("names webhook delivery as the cause when a long connection gets no messages", async () => {
    const channels = { lark: stage.feishu.app({ mode: "websocket" }) };
    const file = stage.writeConfig({
      storage: embeddedStorage(),
      tenants: { acme: stage.tenant("acme", { channels }) },
    });
    expect(await runCli(["doctor", "-c", file])).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/no message has arrived yet\n.*set to webhook delivery/),
    });
  });
});

it("reloads on SIGHUP, keeps the old settings when the file is bad, and lets doctor run beside it", async () => {
  const settings = { storage: embeddedStorage(), tenants: { acme: stage.tenant("acme") } as any };
  const file = stage.writeConfig(settings);
  const server = await serveProcess(["-c", file]);
  onTestFinished(async () => void (await server.stop()));
  const status = async (tenant: string) =>
    (
      await fetch(`${server.url}/hooks/${tenant}/ci`, {
        method: "POST",
        headers: { authorization: `Bearer ${HOOK_SECRET}` },
        body: '{"text":"hi"}',
      })
    ).status;
  expect(await runCli(["doctor", "-c", file])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("a running server holds"),
  });

  settings.tenants.late = stage.tenant("late");
  stage.writeConfig(settings);
  server.child.kill("SIGHUP");
  await until(() => server.output.stderr.includes("settings reloaded"));
  expect(await status("late")).toBe(202);

  stage.writeConfig({ ...settings, tenants: { acme: { ...settings.tenants.acme, typo: 1 } } });
  server.child.kill("SIGHUP");
  await until(() => /tenants\.acme\.typo: unknown key.*old ones stay/.test(server.output.stderr));
  expect([await status("acme"), await status("late")]).toEqual([202, 202]);
});
