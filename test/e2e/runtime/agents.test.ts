import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, it } from "vitest";
import { stringify } from "yaml";
import type { Feature } from "../../../src/turns/feature.ts";
import { Paused } from "../../../src/turns/interruptions.ts";
import { serve } from "../../stand-ins/http.ts";
import type { Move } from "../../stand-ins/script.ts";
import { eventsIn, runtimeOf } from "../../support/runtime.ts";
import { gate, until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

const batches: { path: string; authorization?: string; spans: any[] }[] = [];
const collector = await serve(({ url, headers, body, json }) => {
  if (url.pathname.startsWith("/dead")) return;
  const spans = JSON.parse(body.toString()).resourceSpans.flatMap((r) =>
    r.scopeSpans.flatMap((s) => s.spans),
  );
  batches.push({ path: url.pathname, authorization: headers.authorization, spans });
  json({});
});
afterAll(collector.close);

/** Pauses the turn the first time that it sees each call of `hold`. */
const permits: string[] = [];
const pausing: Feature = {
  name: "pausing",
  async permit(_, call) {
    if (call.input.file_path === "hold" && permits.push(call.id) === 1)
      throw new Paused(0, async () => undefined);
  },
};

const MODULE = `let running = 0;
export async function probe({ label, ms = 0, unit }, { person }) {
  const others = running++;
  await new Promise((resolve) => setTimeout(resolve, ms));
  running--;
  if (label === "bad") throw new Error("It broke.");
  return label === "who" ? { person, unit } : label === "long" ? "line\\n".repeat(500) + "last" : label + others;
}`;

const world = await startWorld(
  ({ agent, tenant, dir, feishu }) => {
    const save = (name: string, content: object | string) =>
      writeFileSync(join(dir, name), typeof content === "string" ? content : stringify(content));
    const inFile = (settings: object) =>
      agent({ llm_config: { api_type: "anthropic_chat_completion", temperature: 0.7 }, ...settings });
    const input_schema = {
      $schema: "http://json-schema.org/draft-07/schema#",
      type: "object",
      properties: { label: { type: "string" }, ms: { type: "integer" } },
      required: ["label"],
      additionalProperties: false,
    };
    save("probe.mjs", MODULE);
    save("probe.yaml", {
      type: "tool",
      name: "probe",
      description: "Probes.",
      input_schema,
      binding: "./probe.mjs:probe",
    });
    save("alone.yaml", {
      name: "probe",
      description: "Long instructions.",
      skill_description: "Short.",
      input_schema,
      disable_parallel: true,
    });
    save("write.yaml", { name: "write_file", description: "Our own words." });
    save("prompt.md", "\ufeffFor {{ team | upper }}{% if date %} in {{ working_directory }}{% endif %}.\r\n");
    save(
      "helper.yaml",
      inFile({
        description: "Helps.",
        system_prompt: "You are the helper.",
        max_iterations: 3,
        tools: ["write_file"],
      }),
    );
    save(
      "nexau.yaml",
      inFile({
        type: "agent",
        name: "Ported",
        system_prompt: "./prompt.md",
        system_prompt_type: "jinja",
        system_prompt_suffix: "Be brief.",
        context: { team: "ops" },
        tool_call_mode: "openai",
        stop_tools: ["Write"],
        tools: [
          {
            name: "Write",
            yaml_path: "./write.yaml",
            binding: "nexau.archs.tool.builtin.file_tools:write_file",
          },
          { name: "probe", yaml_path: "./probe.yaml", extra_kwargs: { unit: "kg" } },
          { name: "alone", yaml_path: "./alone.yaml", binding: "./probe.mjs:probe", as_skill: true },
        ],
        middlewares: [
          {
            import: "nexau.long_tool_output:LongToolOutputMiddleware",
            params: { max_output_chars: 1000, head_lines: 2, tail_lines: 1 },
          },
          { import: "nexau.hooks:LoggingMiddleware", params: { tool_logger: "tools" } },
        ],
      }),
    );
    const boss = { sub_agents: [{ name: "helper", config_path: "./helper.yaml" }], max_running_subagents: 2 };
    const tracers = [
      {
        import: "nexau.tracer:LangfuseTracer",
        params: { public_key: "pk", secret_key: "made-up-sk", host: collector.url },
      },
      { import: "OtlpTracer", params: { endpoint: collector.url } },
      { import: "OtlpTracer", params: { endpoint: `${collector.url}/dead` } },
    ];
    const agents = {
      main: agent({ max_iterations: 2 }),
      ported: { file: "./nexau.yaml" },
      boss: agent(boss),
      careful: agent({ ...boss, approval: { tools: ["Write"] } }),
      traced: agent({ ...boss, tracers }),
    };
    return {
      tenants: {
        acme: tenant("acme", {
          agents,
          channels: { lark: { ...feishu.app(), agent: "careful", admins: ["ou_admin"] } },
        }),
      },
    };
  },
  { features: [pausing] },
);
const { query, call } = runtimeOf(world);
const headers = { authorization: "Bearer acme-chat-key" };
const play = (...moves: (Move | string)[]) => {
  world.model.script = () => moves.shift();
};

describe("the runtime routes", () => {
  it("answer a query with its events and messages", async () => {
    play({ calls: [{ name: "list_directory", id: "c1" }] }, "Nothing.");
    const { events, ...rest } = await query("What is there?");
    expect(rest).toEqual({
      status: "completed",
      output: "Nothing.",
      iterations: 2,
      messages: [
        { role: "user", content: "What is there?" },
        { role: "assistant", content: "", tool_calls: [{ id: "c1", name: "list_directory", arguments: {} }] },
        { role: "tool", name: "list_directory", tool_call_id: "c1", content: "The folder is empty." },
        { role: "assistant", content: "Nothing." },
      ],
    });
    expect(events.map(({ type }) => type).join(" ")).toBe(
      "run.started llm.requested llm.responded tool.called tool.completed llm.requested llm.responded run.completed",
    );
  });

  it("stream events while the turn runs", async () => {
    const held = gate();
    world.model.script = () => held.opened;
    const response = await fetch(`${world.url}/stream`, {
      method: "POST",
      headers,
      body: JSON.stringify({ input: "live", user_id: "u" }),
    });
    let text = "";
    for await (const chunk of response.body!.pipeThrough(new TextDecoderStream())) {
      text += chunk;
      if (text.includes("llm.requested")) held.open();
    }
    expect(eventsIn(text).slice(-2)).toEqual([
      { type: "result", payload: { status: "completed", output: "echo: live", iterations: 1 } },
      { type: "end", payload: { ok: true } },
    ]);
  });

  it("report a failed run and the step limit with 200", async () => {
    play({ status: 400, error: { message: "internal detail" } });
    const failed = await query("go");
    expect([failed.status, failed.events.at(-1).type]).toEqual(["failed", "run.failed"]);
    expect(JSON.stringify(failed)).not.toContain("internal detail");
    world.model.script = () => ({ calls: [{ name: "list_directory" }] });
    expect(await query("go")).toMatchObject({ status: "max_iterations_exceeded", iterations: 2 });
  });

  it("start a new session from a history, and add to the system prompt for one turn", async () => {
    const user_id = "historian";
    await query("forgotten", { user_id });
    const history = [
      { role: "user", content: "I am Ada." },
      { role: "assistant", content: "Hello, Ada." },
    ];
    const { iterations } = await query("first", { user_id, history, system_prompt_addition: "Speak Latin." });
    expect([iterations, world.model.requests.at(-1)!.system.endsWith("Speak Latin.")]).toEqual([1, true]);
    const { messages } = await query("second", { user_id });
    expect(messages.map(({ content }) => content)).toEqual([
      "I am Ada.",
      "Hello, Ada.",
      "first",
      "echo: first",
      "second",
      "echo: second",
    ]);
    expect(world.model.requests.at(-1)!.raw).not.toMatch(/forgotten|Latin/);
  });

  it.each([
    [401, {}, { input: "a", user_id: "u" }],
    [400, headers, { input: "a" }],
    [400, headers, { input: " ", user_id: "u" }],
    [404, headers, { input: "a", user_id: "u", agent: "nobody" }],
    [413, headers, { input: "a".repeat(1_100_000), user_id: "u" }],
  ])("refuse with %i", async (status, headers, body) => {
    for (const path of ["/query", "/stream"])
      expect(
        (await world.request(path, { method: "POST", headers, body: JSON.stringify(body) })).status,
      ).toBe(status);
  });

  it("describe an agent as the model sees it", async () => {
    await query("hi", { agent: "ported" });
    const tool_count = world.model.requests.at(-1)!.tools.length;
    expect((await world.request("/info?agent=ported", { headers })).body).toEqual({
      name: "Ported",
      max_iterations: 100,
      max_context_tokens: 128_000,
      tool_call_mode: "openai",
      tool_count,
    });
  });

  it("cost the default agent under 8 KB for a greeting", async () => {
    await query("hi");
    expect(Buffer.byteLength(world.model.requests.at(-1)!.raw)).toBeLessThan(8000);
  });
});

describe("an agent file", () => {
  const ported = { agent: "ported" };

  it("gives the model its prompt and its tools' own words", async () => {
    await query("hi", ported);
    const { system, body } = world.model.requests.at(-1)!;
    expect(system).toMatch(/^For OPS in \/workspace\.\n\nBe brief\./);
    expect(body.tools.slice(0, 3).map(({ name, description }) => `${name}: ${description}`)).toEqual([
      "Write: Our own words.",
      "probe: Probes.",
      expect.stringMatching(/^alone: Short\. .*LoadSkill/),
    ]);
  });

  it("runs the operator's module, with checked arguments and the server's scope", async () => {
    expect(await call("probe", { label: "who" }, { ...ported, user_id: "ada" })).toBe(
      'result: {"person":"api:ada","unit":"kg"}',
    );
    expect(await call("probe", { label: 1, unit: "g" }, ported)).toBe(
      "error: Invalid arguments: the arguments must NOT have additional properties (unit); label must be string",
    );
    expect(await call("probe", { label: "bad" }, ported)).toBe("error: It broke.");
    expect(await call("probe", { label: "long" }, ported)).toBe(
      "result: line\nline\n[2491 characters were left out here.]\nlast",
    );
    expect(world.logs).toContainEqual(
      expect.objectContaining({ logger: "tools", tool_name: "probe", has_error: true }),
    );
  });

  it("runs calls side by side unless a tool forbids it, and returns results in order", async () => {
    const probe = (name: string, label: string, ms: number) => ({ name, input: { label, ms } });
    play(
      {
        calls: [
          probe("probe", "a", 1500),
          probe("probe", "b", 700),
          probe("alone", "c", 50),
          probe("alone", "d", 0),
        ],
      },
      "ok",
    );
    await query("go", ported);
    expect(
      world.model.requests
        .at(-1)!
        .results.map(({ text }) => text)
        .join(),
    ).toMatch(/^(a0,b1|a1,b0),c0,d0$/);
  });

  it("ends at a stop tool", async () => {
    play({ calls: [{ name: "Write", input: { file_path: "a", content: "b" } }] });
    expect(await query("go", ported)).toMatchObject({
      status: "stopped_by_tool",
      stop_tool_name: "Write",
      output: "Wrote 1 bytes to a.",
      iterations: 1,
    });
  });
});

describe("sub-agents", () => {
  const delegate = (message: string) => ({ name: "Agent", input: { sub_agent_name: "helper", message } });
  const isHelper = ({ system }) => system.startsWith("You are the helper.");
  /** The boss hands out these tasks, and each helper writes the file that its task names. */
  const team = (tasks: string[], wait?: () => Promise<unknown>) => {
    world.model.script = async (seen) => {
      const said = seen.results.map(({ text }) => text).join("|");
      if (!isHelper(seen)) return said || { calls: tasks.map(delegate) };
      await wait?.();
      const write = {
        thinking: true,
        calls: [{ name: "write_file", id: "same", input: { file_path: seen.opening, content: "x" } }],
      };
      return said && seen.opening !== "endless" ? `did ${seen.opening}` : write;
    };
  };

  it("share the workspace and the bill, a limited number at a time", async () => {
    const held = gate();
    const before = world.model.requests.length;
    team(["a", "b", "c"], () => held.opened);
    const answer = query("go", { agent: "boss", user_id: "lead" });
    await until(() => world.model.requests.length === before + 3);
    held.open();
    const { output, events } = await answer;
    expect(output).toBe("did a|did b|did c");
    const order = events.filter(({ type }) => type.startsWith("subagent")).map(({ type }) => type.slice(9));
    expect([order.length, ...order.slice(0, 3)]).toEqual([6, "called", "called", "completed"]);
    expect(await world.sql("select from talaria.files where audience = 'agent:boss:api:lead'")).toHaveLength(
      3,
    );
    expect(
      await world.sql("select from talaria.usage where person = 'api:lead' and purpose = 'sub_agent'"),
    ).toHaveLength(6);
  });

  it("resume after a pause with nothing repeated, under the same call id", async () => {
    const before = world.model.requests.length;
    team(["hold", "free"]);
    expect((await query("go", { agent: "boss" })).output).toBe("did hold|did free");
    expect(world.model.requests.length - before).toBe(6);
    expect(permits).toEqual([expect.stringMatching(/^toolu_.*\/same$/), permits[0]]);
    expect(world.model.about("hold").at(-1)!.raw).toContain('"type":"thinking"');
  });

  it("wait for the approvals that their parent needs", async () => {
    team(["guarded"]);
    const say = (text: string) => world.feishuSay({ chat: "oc_approve", user: "ou_admin", text });
    const told = (text: string) =>
      until(() => world.feishu.in("oc_approve").some((sent) => sent.text.includes(text)));
    await say("go");
    await told("Approval needed");
    expect(await world.sql("select from talaria.files where path = 'guarded'")).toEqual([]);
    await say("/approve");
    await told("did guarded");
    expect(await world.sql("select from talaria.files where path = 'guarded'")).toHaveLength(1);
  });

  it("end on /stop", async () => {
    team(["forever"], () => gate().opened);
    await world.feishuSay({ chat: "oc_halt", text: "go" });
    await until(() => world.model.about("forever").length);
    await world.feishuSay({ chat: "oc_halt", text: "/stop" });
    await world.idle();
    expect(await world.sql("select from talaria.turns where status = 'cancelled'")).toHaveLength(1);
  });

  it("report their failure to the parent", async () => {
    team(["endless"]);
    expect((await query("go", { agent: "boss" })).output).toContain("did not finish (step_limit)");
  });

  it("are traced under their call, to every collector, whether or not one is dead", async () => {
    team(["confidential"]);
    await query("go", { agent: "traced" });
    const spansAt = (path: string) =>
      batches.filter((batch) => batch.path === path).flatMap(({ spans }) => spans);
    const paths = ["/v1/traces", "/api/public/otel/v1/traces"];
    await until(() => paths.every((path) => spansAt(path).some(({ name }) => name === "turn")));
    const spans = spansAt(paths[0]!);
    const chain = (span) =>
      span ? `${chain(spans.find(({ spanId }) => spanId === span.parentSpanId))}/${span.name}` : "";
    const helper = "/turn/tool Agent/sub-agent helper";
    expect([...new Set(spans.map(chain))].sort()).toEqual([
      "/turn",
      "/turn/model call",
      "/turn/tool Agent",
      helper,
      `${helper}/model call`,
      `${helper}/tool write_file`,
    ]);
    expect(paths.map((path) => JSON.stringify(spansAt(path)).includes("confidential"))).toEqual([
      false,
      true,
    ]);
    expect(batches.find(({ path }) => path === paths[1])!.authorization).toBe(
      `Basic ${btoa("pk:made-up-sk")}`,
    );
  });
});
