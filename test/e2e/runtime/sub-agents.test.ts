import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, it } from "vitest";
import { stringify } from "yaml";
import { Paused } from "../../../src/kernel/conversations/interruptions.ts";
import type { Plugin } from "../../../src/sdk/plugin.ts";
import { serve } from "../../stand-ins/http.ts";
import { runtimeOf } from "../../support/runtime.ts";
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
const pausing: Plugin = {
  name: "pausing",
  hooks: {
    onToolCall({ id, input }) {
      if (input.file_path === "hold" && permits.push(id) === 1) throw new Paused(0, async () => undefined);
      return undefined;
    },
  },
};

const world = await startWorld(
  ({ agent, tenant, dir, feishu }) => {
    const helper = {
      description: "Helps.",
      system_prompt: "You are the helper.",
      max_iterations: 3,
      tools: ["write_file"],
    };
    writeFileSync(
      join(dir, "helper.yaml"),
      stringify(agent({ ...helper, llm_config: { api_type: "anthropic_chat_completion" } })),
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
      main: agent(),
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
  { plugins: [pausing] },
);
const { query } = runtimeOf(world);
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
  expect(await world.sql("select from talaria.files where audience = 'agent:boss:api:lead'")).toHaveLength(3);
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
  expect(paths.map((path) => JSON.stringify(spansAt(path)).includes("confidential"))).toEqual([false, true]);
  expect(batches.find(({ path }) => path === paths[1])!.authorization).toBe(`Basic ${btoa("pk:made-up-sk")}`);
});
