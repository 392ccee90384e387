import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { join, resolve } from "node:path";
import { afterAll, beforeEach, expect, it } from "vitest";
import { stringify } from "yaml";
import { openAgent } from "../../src/index.ts";
import { MODEL_KEY, startAnthropic } from "../stand-ins/anthropic.ts";
import { launch, runCli, serveProcess } from "../support/processes.ts";
import { embeddedStorage, scratchDir } from "../support/storage.ts";
import { until } from "../support/wait.ts";

const model = await startAnthropic();
afterAll(model.close);
beforeEach(() => {
  model.script = () => undefined;
});

const env = { ANTHROPIC_API_KEY: MODEL_KEY, ANTHROPIC_BASE_URL: model.url };
const CODER = resolve("examples/agents/coder/agent.yaml");
const store = () => ["--session-db", embeddedStorage().data_dir];

it("chats in the current directory, with the reply alone on standard output", async () => {
  const [cwd, db] = [scratchDir(), store()];
  const input =
    'call run_shell_command {"command": "echo hi > made"}\r\n\r\ncall outline {"markdown": "## A"}\n/exit\nunread\n';
  const first = await runCli(["chat", "-c", CODER, "--stream", ...db], { cwd, env, input });
  expect(first).toMatchObject({ code: 0, stdout: "result: Exit code: 0\nresult:   A\n" });
  expect(first.stderr).toMatch(/^→ run_shell_command .*\n\[2 steps, 200 tokens in, 20 out\]\n/);
  expect(readFileSync(join(cwd, "made"), "utf8")).toBe("hi\n");

  model.script = () => ({ status: 401, error: { message: `bad key ${MODEL_KEY}` } });
  const second = await runCli(["chat", "-c", CODER, "-m", "again", ...db], { cwd, env });
  expect(second).toEqual({
    code: 1,
    stdout: "",
    stderr: expect.stringMatching(/^talaria: 401 bad key \[redacted\].*\nFix: .*api_key/),
  });
  expect(model.requests.at(-1)!.raw).toContain("echo hi > made");
});

it("tells the person once of a dead MCP server and of a dropped parameter", async () => {
  const cwd = scratchDir();
  const llm_config = {
    api_type: "anthropic_chat_completion",
    thinking: { type: "enabled", budget_tokens: 1024 },
  };
  writeFileSync(
    join(cwd, "a.yaml"),
    stringify({ llm_config, mcp_servers: [{ name: "wiki", command: "./gone" }] }),
  );
  const { stdout, stderr } = await runCli(["chat", "-c", "a.yaml", ...store()], {
    cwd,
    env,
    input: "a\nb\n",
  });
  expect(stdout).toBe("echo: a\necho: b\n");
  expect(stderr.match(/^warning: .*/gm)).toEqual([
    "warning: the MCP server wiki is down: Its program ./gone could not be started (ENOENT).",
    "warning: The provider refuses the parameter thinking, so it is left out.",
  ]);
});

it("stops a running turn on Ctrl-C, and goes on with the next", async () => {
  model.script = ({ said }) => (said.at(-1) === "hang" ? { text: "never ends", breaks: "silence" } : "awake");
  const { child, output, exited } = launch(["chat", ...store()], { env });
  child.stdin.write("hang\n");
  await until(() => model.about("hang").length);
  child.kill("SIGINT");
  child.stdin.end("next\n");
  expect([await exited, output]).toEqual([
    0,
    { stdout: "awake\n", stderr: expect.stringContaining("Stopped.") },
  ]);
});

it("serves stdio, answering every line before it ends", async () => {
  const lines = [
    { id: 1, method: "health" },
    { id: 2, method: "info" },
    { id: 3, method: "query", params: { input: "one" } },
    { id: "s", method: "stream", params: { input: "two" } },
    { id: 5, method: "fly" },
  ];
  const input = `${lines.map((line) => JSON.stringify(line)).join("\r\n")}\n{oops\n`;
  const { code, stdout } = await runCli(["serve", "stdio", "-c", CODER, ...store()], { env, input });
  const answers = stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const to = (id: unknown) => answers.filter((answer) => answer.id === id);
  expect(code).toBe(0);
  expect([1, 2, 3].flatMap(to)).toMatchObject([
    { result: { status: "ok" } },
    { result: { name: "coder" } },
    { type: "result", result: { output: "echo: one" } },
  ]);
  expect([to("s")[0], to("s").at(-1)]).toMatchObject([
    { type: "event", event: { type: "run.started" } },
    { type: "result", result: { output: "echo: two" } },
  ]);
  expect([5, null].flatMap(to)).toMatchObject([
    { type: "error" },
    { error: { message: expect.stringContaining("JSON") } },
  ]);
});

it("serves HTTP on loopback to programs and not to web pages", async () => {
  const { url, stop } = await serveProcess(["http", "-c", CODER, "--port", "0", ...store()], { env });
  const status = (headers: object) =>
    new Promise((done) => {
      const options = { method: "POST", headers: { "content-type": "application/json", ...headers } };
      request(`${url}/query`, options, (response) => done(response.resume().statusCode)).end(
        '{"input": "hi"}',
      );
    });
  const statuses = await Promise.all(
    [{}, { origin: "https://page.test" }, { host: "page.test" }, { "content-type": "text/plain" }].map(
      status,
    ),
  );
  expect([...statuses, await stop("SIGTERM")]).toEqual([200, 403, 403, 415, 0]);
  const open = await runCli(["serve", "http", "-c", CODER, "--host", "host.invalid"], { env });
  expect(open).toMatchObject({ code: 1, stderr: expect.stringContaining("TALARIA_API_KEY") });
});

it("resumes a turn that was killed during a shell command, without running it again", async () => {
  const cwd = scratchDir();
  const agents = { main: { llm_config: { api_key: MODEL_KEY, base_url: model.url }, shell: "host" } };
  writeFileSync(
    join(cwd, "talaria.yaml"),
    stringify({ worker: { lease_seconds: 1 }, tenants: { t: { agents } } }),
  );
  const db = store();
  const command = "echo ran >> runs; for i in $(seq 600); do kill -0 $PPID || exit; sleep 0.1; done";
  const killed = launch(["chat", "-m", `call run_shell_command ${JSON.stringify({ command })}`, ...db], {
    cwd,
  });
  await until(() => existsSync(join(cwd, "runs")));
  await killed.stop();
  expect((await runCli(["chat", "-m", "and then?", ...db], { cwd })).stdout).toBe("echo: and then?\n");
  expect(model.about("echo ran").at(-1)!.results).toEqual([
    { isError: true, text: expect.stringContaining("outcome is unknown") },
  ]);
  expect(readFileSync(join(cwd, "runs"), "utf8")).toBe("ran\n");
});

it("runs an agent whose duty chat and approvers are on a channel, which it does not open", async () => {
  const [cwd, duty] = [scratchDir(), { channel: "lark", chat: "oc_duty" }];
  const main = {
    llm_config: { api_key: MODEL_KEY, base_url: model.url },
    handoff: duty,
    approval: { tools: ["write_file"], approvers: ["lark:ou_boss"], notify: duty },
  };
  const secrets = { app_secret: "made-up-secret", verification_token: "made-up-token" };
  const lark = { type: "feishu", app_id: "cli_made_up", domain: model.url, allow: ["*"], ...secrets };
  writeFileSync(
    join(cwd, "talaria.yaml"),
    stringify({ tenants: { t: { agents: { main }, channels: { lark } } } }),
  );
  const write = 'call write_file {"file_path":"a.txt","content":"a"}';
  expect(await runCli(["chat", "-m", write, ...store()], { cwd })).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^error: .*approv/is),
  });
  expect(existsSync(join(cwd, "a.txt"))).toBe(false);
});

it("runs inside another program, and adopts state kept under its plain name", async () => {
  const [dir, sessionDb] = [scratchDir(), embeddedStorage().data_dir];
  const settings = {
    llm_config: { api_type: "anthropic_chat_completion" },
    tracers: ["nexau.tracer:InMemoryTracer"],
  };
  const open = (content: object) => {
    writeFileSync(join(dir, "file.yaml"), stringify(content));
    const double = {
      name: "double",
      description: "Doubles n.",
      inputSchema: { type: "object", required: ["n"] },
      run: ({ n }) => n * 2,
    };
    return openAgent({ file: join(dir, "file.yaml"), env, sessionDb, tools: [double] });
  };
  const before = await open({ tenants: { default: { agents: { helper: settings } } } });
  await before.query("from before").finally(before.close);
  const agent = await open({ name: "helper", ...settings });
  const { output, messages } = await agent.query('call double {"n": 21}').finally(agent.close);
  expect([output, messages[0]!.content]).toEqual(["result: 42", "from before"]);
  expect(agent.spans().map(({ name }) => name)).toEqual(["model call", "tool double", "model call", "turn"]);
});
