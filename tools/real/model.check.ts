// Needs: llama-server, $CHAT_MODEL_GGUF
import { afterAll, expect, test } from "vitest";
import { classify } from "../../src/models/faults.ts";
import { PNG } from "../../test/stand-ins/samples.ts";
import { runCli } from "../../test/support/processes.ts";
import { runtimeOf } from "../../test/support/runtime.ts";
import { freePort } from "../../test/support/services.ts";
import { scratchDir } from "../../test/support/storage.ts";
import { until } from "../../test/support/wait.ts";
import { startWorld } from "../../test/support/world.ts";
import { startProgram } from "./programs.ts";

const WINDOW = 2048;
const port = await freePort();
const flags = `--host 127.0.0.1 --port ${port} --ctx-size ${WINDOW} --parallel 1 --threads 1 --jinja`;
const llama = await startProgram(
  "llama-server",
  [
    ...flags.split(" "),
    "--chat-template-file",
    "tools/real/model/chat-template.jinja",
    "--model",
    process.env.CHAT_MODEL_GGUF!,
  ],
  /server is listening/,
);
afterAll(() => llama.stop());

const llm_config = {
  api_type: "openai_chat_completion",
  model: "local",
  base_url: `http://127.0.0.1:${port}/v1`,
  temperature: 0,
  max_tokens: 60,
  idle_timeout: 240,
};
// `max_context_tokens` stays at its default, far above the real window, as it would for a newcomer.
const world = await startWorld(({ agent, tenant, feishu }) => ({
  tenants: {
    acme: tenant("acme", {
      agents: { main: agent({ llm_config, tools: [] }), files: agent({ llm_config, tools: ["write_file"] }) },
      channels: { lark: feishu.app({ streaming: true }) },
    }),
  },
}));
const { query, stream } = runtimeOf(world);

test("a Feishu DM is answered, on a streaming card", async () => {
  // A quick answer goes as one message, so this one must take a while to write.
  await world.feishuSay({ chat: "oc_real", text: "Write a long essay about the capital of France." });
  await until(() => world.logs.some(({ msg }) => /^turn (completed|failed)/.test(msg)), 240_000);
  await world.idle();
  const messages = world.feishu.in("oc_real");
  expect(messages.map(({ text }) => text)).toEqual([expect.stringContaining("Paris")]);
  expect(messages[0]!.text).not.toContain("<");
  expect(messages[0]!.card!.frames.length).toBeGreaterThan(0);
});

test("an answer streams in pieces, and is metered", async () => {
  const events = await stream("Name three fruits.", { user_id: "streamer" });
  const pieces = events.filter(({ type }) => type === "llm.delta").map(({ payload }) => payload.text);
  expect(pieces.length).toBeGreaterThan(1);
  expect(events.at(-2)!.payload.output).toContain(pieces.join("").trim());
  const [usage] = await world.sql("select * from talaria.usage where person = 'api:streamer'");
  // An estimate has no cached tokens, so these are the server's own counts.
  expect(Math.min(usage.input_tokens, usage.cache_read_tokens, usage.output_tokens)).toBeGreaterThan(0);
});

test("a tool is called, and its result is used", async () => {
  const { events, output } = await query('call write_file {"file_path": "bird.txt", "content": "heron"}', {
    agent: "files",
  });
  const done = events.filter(({ type }) => type === "tool.completed").map(({ payload }) => payload);
  expect(done).toMatchObject([{ tool_name: "write_file", has_error: false }]);
  expect(output).toContain("5 bytes");
});

test("a real overflow is compacted, and the conversation goes on", async () => {
  const log = (from: number) =>
    Array.from({ length: 50 }, (_, at) => `Box ${from + at} was shipped.`).join(" ");
  const kinds: string[] = [];
  for (let turn = 0; turn < 6 && !kinds.includes("context.compacted"); turn++) {
    const { status, events } = await query(`${log(100 + turn * 50)}\nReply with the word OK.`, {
      user_id: "long",
    });
    expect(status, JSON.stringify(world.logs.slice(-3))).toBe("completed");
    kinds.push(...events.map(({ type }) => type));
  }
  expect(llama.output()).toContain("exceeds the available context size");
  expect(kinds).toContain("context.compacted");
  expect((await query("What is the capital of France?", { user_id: "long" })).output).toContain("Paris");
}, 900_000);

test("a picture's refusal is known for what it is", async () => {
  const content = [
    { type: "image_url", image_url: { url: `data:image/png;base64,${PNG.toString("base64")}` } },
  ];
  const response = await fetch(`${llm_config.base_url}/chat/completions`, {
    method: "POST",
    body: JSON.stringify({ messages: [{ role: "user", content }] }),
  });
  expect(classify({ status: response.status, body: await response.json() }).fault).toBe("media");
});

test("doctor sees a tool call, and the window that is too small", async () => {
  const tenants = { acme: world.tenant("acme", { agents: { main: world.agent({ llm_config }) } }) };
  const { stdout } = await runCli([
    "doctor",
    "-c",
    world.writeConfig({ storage: { data_dir: scratchDir() }, tenants }),
  ]);
  expect(stdout).toContain("answers for two turns, with a tool call");
  expect(stdout).toMatch(new RegExp(`window of ${WINDOW} tokens.*\n.*--ctx-size`));
});
