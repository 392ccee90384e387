import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, it, onTestFinished } from "vitest";
import { MODEL_KEY } from "../stand-ins/anthropic.ts";
import { expectEachOnceInOrder, sendLoad } from "../support/load.ts";
import { type Launch, runCli, serveProcess } from "../support/processes.ts";
import { startStage } from "../support/stage.ts";
import { embeddedStorage, scratchDir } from "../support/storage.ts";
import { until } from "../support/wait.ts";

const stage = await startStage();
afterAll(stage.close);

async function serve(args: string[], options?: Launch) {
  const server = await serveProcess(args, options);
  onTestFinished(async () => void (await server.stop()));
  return server;
}

it("answers each message once across kill -9 and an immediate restart", async () => {
  const lark = stage.feishu.app();
  const file = stage.writeConfig({
    storage: embeddedStorage(),
    tenants: { acme: stage.tenant("acme", { channels: { lark } }) },
  });
  let server = await serve(["-c", file]);
  const sending = sendLoad(stage, lark, () => server.url, "embedded");
  await until(() => stage.feishu.sent.length >= 3);
  await server.stop("SIGKILL");
  server = await serve(["-c", file]);
  await sending;
  await expectEachOnceInOrder(stage, "embedded");

  const second = await runCli(["migrate", "-c", file]);
  expect([second.code, second.stderr]).toEqual([1, expect.stringContaining("Stop the server")]);
});

it("serves from .env alone, shows the key that it made and keeps secrets out of its JSON logs", async () => {
  const cwd = scratchDir();
  const lark = stage.feishu.app();
  const variables = {
    PORT: 0,
    ANTHROPIC_API_KEY: MODEL_KEY,
    ANTHROPIC_BASE_URL: stage.model.url,
    FEISHU_DOMAIN: lark.domain,
    FEISHU_APP_ID: lark.app_id,
    FEISHU_APP_SECRET: lark.app_secret,
    FEISHU_VERIFICATION_TOKEN: lark.verification_token,
    FEISHU_ENCRYPT_KEY: lark.encrypt_key,
  };
  writeFileSync(
    join(cwd, ".env"),
    `\ufeff${Object.entries(variables)
      .map(([name, value]) => `${name} = ${value} \r\n`)
      .join("")}`,
  );
  const { url, output, stop } = await serve([], { cwd });
  const key = await until(() => /Bearer (tal_[\w-]+)/.exec(output.stdout)?.[1]);
  const post = (text: string) =>
    fetch(`${url}/hooks/default/webhook`, {
      method: "POST",
      headers: { authorization: `Bearer ${key}`, prefer: "wait=40" },
      body: JSON.stringify({ text }),
    }).then((response) => response.json());

  stage.model.script = ({ text }) =>
    text === "leak" ? { status: 401, error: { message: `bad key ${MODEL_KEY}` } } : undefined;
  expect(await post("hi")).toMatchObject({ reply: "echo: hi", status: "completed" });
  expect(await post("leak")).toMatchObject({ status: "failed" });
  await fetch(`${url}/feishu/webhook`, stage.feishu.event(lark, { chat: "oc_env", text: "hi" }));
  await until(() => stage.feishu.in("oc_env").length);

  expect(await stop("SIGTERM")).toBe(0);
  const logs = output.stderr
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(logs).toContainEqual(
    expect.objectContaining({ msg: expect.stringContaining("FEISHU_ALLOWED_USERS") }),
  );
  expect(output.stderr).toContain("bad key [redacted]");
  expect(output.stderr).not.toContain(MODEL_KEY);
});

it("stops at a bad file with one message and no stack", async () => {
  const file = join(scratchDir(), "talaria.yaml");
  writeFileSync(file, "server:\n  prot: 1\ntenants: {}\n");
  expect(await runCli(["serve", "-c", file])).toEqual({
    code: 1,
    stdout: "",
    stderr: `talaria: ${file}:2: server.prot: unknown key\n`,
  });
});
