// Plug-ins from outside, listed in the settings as an operator would.
import { writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { describe, expect, it } from "vitest";
import { diagnose } from "../../../src/app/doctor/index.ts";
import { loadConfig, pluginsFor } from "../../../src/app/settings.ts";
import { hostPlugin } from "../../../src/host/host.ts";
import { startWorld } from "../../support/world.ts";

const listed = (plugin) => hostPlugin(plugin, "listed");
const KARMA = resolve("test/e2e/plugins/karma.mjs");
const NAMESAKE = resolve("test/e2e/plugins/namesake.mjs");
const world = await startWorld(({ tenant, agent, feishu }) => {
  const lark = () => feishu.app({ streaming: false, pace: false });
  return {
    plugins: [KARMA, NAMESAKE, resolve("examples/plugins/redact/index.mjs")],
    tenants: {
      acme: tenant("acme", {
        plugins: { karma: { unit: "<stars>" } },
        agents: { main: agent(), hasty: agent({ timeout: 1, llm_config: { timeout: 60 } }) },
        channels: { lark: lark(), hasty: { ...lark(), agent: "hasty" } },
      }),
      other: tenant("other", { channels: { lark: lark() } }),
    },
  };
});
const { model, feishu, settings } = world;
const lastError = async () =>
  (await world.sql("select error from talaria.turns order by ended_at desc limit 1"))[0].error;

it("adds a tool, prompt sections, wrappers, a command and a route, with each tenant's own settings and storage", async () => {
  expect(await world.ask('call thank {"points":2}', { user: "ann" })).toBe("result: now 4 <stars>");
  expect(model.requests.at(-1)).toMatchObject({ system: expect.stringContaining("counted in <stars>") });
  expect(model.requests.at(-1)!.raw).toContain("(said by ci:ann)");
  expect(await world.ask('call thank {"points":60}', { user: "ann" })).toBe("error: That is too much.");
  expect(await world.feishuAsk({ text: "/karma" }, "other/lark")).toBe("1 points");
  expect(await world.feishuAsk({ text: "/help" })).toContain("`/karma` add a point");
  expect((await world.api("GET", "/karma")).body).toEqual([{ key: "points/ci:ann", value: 4 }]);
  expect((await world.request("/openapi.json")).body.paths).toHaveProperty(["/api/v1/karma"]);
  await world.api("DELETE", "/people/ci:ann");
  expect((await world.api("GET", "/karma")).body).toEqual([]);
});

it("lets a job post in a chat and ask the agent there, once for each key in each chat", async () => {
  const chats = ["oc_digest", "oc_second"];
  for (const chat of chats) await world.feishuAsk({ chat, text: "/follow" });
  for (const _ of [1, 2]) await world.runJob("plug-in karma: digest").then(world.idle);
  for (const chat of chats)
    expect(feishu.in(chat).map(({ text }) => text)).toEqual([
      "Following.",
      "The digest.",
      "echo: Comment on it.",
      "The digest.",
    ]);
  const [{ id }] = await world.sql(
    "select id from talaria.conversations where session_key like '%oc_digest'",
  );
  expect(await world.pluginHandle("other").send(id, "Not yours.")).toBe(false);
});

it("loses no change when transactions read and then write one stored key at once", async () => {
  const tenant = world.pluginHandle("other");
  const count = () =>
    tenant.transaction(async ({ storage }) => storage.set("n", Number((await storage.get("n")) ?? 0) + 1));
  await Promise.all(Array.from({ length: 10 }, count));
  expect(await tenant.storage.get("n")).toBe(10);
});

it("takes a tool that does not say otherwise to have outside effects", async () => {
  const { tools } = listed({ name: "plain", tools: () => [{ spec: { name: "pay" } }] });
  const tenant = world.handle("acme");
  const turn = { tenant, agent: tenant.agents.get("main"), conversation: {}, messages: [] };
  const [offered] = await tools.offer(turn);
  expect(tools.host(turn, offered)).toMatchObject({ external: true });
});

describe("a plug-in with the names of built-ins", () => {
  it("takes their place, with one warning each, and leaves the rest of them working", async () => {
    expect(await world.feishuAsk({ text: "/status" })).toBe("my command");
    expect((await world.feishuAsk({ text: "/help" })).match(/`\/status`.*/g)).toEqual([
      "`/status` my status",
    ]);
    expect(await world.feishuAsk({ text: "call schedule {}" })).toBe("result: my tool");
    for (const path of ["/health", "/conversations/mine"])
      expect((await world.api("GET", path)).body).toBe(`my ${path}`);
    expect((await world.api("GET", "/memories")).status).toBe(200);
    const replaced = JSON.stringify(world.logs).match(/(?<=memory takes the place of Talaria's own )[^.]+/g);
    expect(replaced!.sort()).toEqual([
      "command /status",
      "form at /playground",
      "route GET /api/v1/health",
      "tool schedule",
    ]);
  });

  it("brings its own type of channel, which doctor mentions", async () => {
    writeFileSync(
      resolve(world.dir, "zulip.mjs"),
      "export default { name: 'mine', channels: [{ type: 'zulip', own: true, open() {} }] }",
    );
    const file = world.writeConfig({ plugins: ["./zulip.mjs"], tenants: {} });
    const { plugins, warnings } = loadConfig(file, {}, await pluginsFor(file, {}));
    const types = plugins.flatMap(({ channels = [] }) => channels);
    expect(types.filter(({ type }) => type === "zulip")).toMatchObject([{ own: true }]);
    expect(warnings).toEqual([expect.stringContaining("Talaria's own channel type zulip")]);
  });
});

describe("a plug-in that replaces a built-in", () => {
  const load = (module: string, replaces: string) =>
    pluginsFor(world.writeConfig({ plugins: [{ module, replaces }], tenants: {} }), {});

  it("has its place in the order, and leaves nothing of it", async () => {
    const [usual, plugins] = [
      await pluginsFor(world.writeConfig({ tenants: {} }), {}),
      await load(NAMESAKE, "memory"),
    ];
    expect(plugins.map(({ name }) => name)).toEqual(usual.map(({ name }) => name));
    expect(plugins.flatMap(({ commands = [] }) => commands.map(({ name }) => name))).not.toContain("forget");
  });

  it("stops start-up if either name is wrong", async () => {
    await expect(load(NAMESAKE, "memry")).rejects.toThrow("no built-in is named memry; it may be");
    await expect(load(KARMA, "memory")).rejects.toThrow("it is named karma, and must be named memory");
  });
});

it("adds a console page, whose text stays text, and a line to doctor", async () => {
  const signedIn = await fetch(`${world.url}/console/login`, {
    method: "POST",
    body: "key=acme-admin-key",
    redirect: "manual",
  });
  const { body } = await world.request("/console/t/acme/karma", {
    headers: { cookie: signedIn.headers.getSetCookie()[0]!.split(";")[0]! },
  });
  expect(body).toMatch(/aria-current="page".*Karma.*&lt;i&gt;plain.*<p>&lt;stars&gt;<\/p>/s);

  const file = world.writeConfig({ plugins: [KARMA], tenants: { acme: { agents: { main: {} } } } });
  const findings = [];
  for await (const finding of diagnose(loadConfig(file, {}, await pluginsFor(file, {})), false))
    findings.push(finding);
  expect(findings).toContainEqual({
    level: "ok",
    subject: "plug-in karma of acme",
    text: "it counts points",
  });
});

describe("a plug-in that misbehaves", () => {
  it.each([
    ["throw in tools", "tools: on purpose"],
    ["hang in tools", "tools: it did not finish within 1 s"],
    ["throw in after", "prompt.after: on purpose"],
    ["throw in wrapModel", "wrapModel: on purpose"],
    ['call thank {"points":1,"note":"hang in wrapTool"}', "wrapTool: it did not finish within 1 s"],
    ["throw in onTurnEnd", "onTurnEnd: on purpose"],
    ["reject in onTurnEnd", "onTurnEnd: it must not be async"],
    ["/karma hang in command", "/karma: it did not finish within 1 s"],
  ])("fails its own turn, and is named: %s", async (text, error) => {
    const chat = `oc_${Buffer.from(text).toString("hex")}`;
    expect(await world.feishuAsk({ chat, text }, "acme/hasty")).toContain("something went wrong");
    expect(await lastError()).toBe(`The plug-in karma failed in ${error}`);
    expect(await world.ask("the others go on")).toBe("echo: the others go on");
  });

  it("gives the model an error for a tool, and the chat a notice for a command that acts at once", async () => {
    expect(await world.ask('call thank {"points":1,"note":"throw in run"}')).toBe(
      "error: The plug-in karma failed in the tool thank: on purpose",
    );
    expect(await world.feishuAsk({ text: "/now throw in command" })).toContain("something went wrong");
    expect(world.logs.some(({ error }) => error?.message?.includes("karma failed in /now"))).toBe(true);
  });

  it("is not blamed for the model that it wraps", async () => {
    model.script = () => ({ status: 401, error: { message: "bad key" } });
    expect(await world.ask("whose fault?")).toContain("refused my API key");
  });

  it("rejects only the settings that it fails on", async () => {
    settings.tenants.other.plugins = { karma: { unit: "throw in setup" } };
    expect((await world.reload()).rejected).toEqual([
      { tenant: "other", message: "The plug-in karma failed in setup: on purpose" },
    ]);
    settings.tenants.other.plugins = { karma: { unit: [] } };
    await expect(world.reload()).rejects.toThrow(/talaria.yaml:\d+: tenants.other.plugins.karma.unit:/);
    delete settings.tenants.other.plugins;
  });

  it.each([
    ["throw new Error('broken')", "broken"],
    ["export default 5", "its default export must be a plug-in"],
    ["export default { name: 'typo', tool() {} }", 'Unrecognized key: "tool"'],
    ["export default { name: 'karma' }", "the name karma is taken by the plug-in karma"],
    [
      "export default { name: 'twin', commands: [{ name: 'now', help: '', run() {} }] }",
      "the command /now is taken by the plug-in karma",
    ],
    [
      "export default { name: 'twin', commands: [{ name: 'stop', help: '', run() {} }] }",
      "the command /stop is reserved",
    ],
  ])("stops start-up, by its line in the file: %s", async (source, problem) => {
    const name = `./bad-${source.length}.mjs`;
    writeFileSync(resolve(world.dir, name), source);
    const loading = pluginsFor(world.writeConfig({ plugins: [KARMA, name], tenants: {} }), {});
    await expect(loading).rejects.toThrow(`talaria.yaml:3: plugins.1: ${name}: ${problem}`);
  });
});

it("takes only phone numbers with the redact example", async () => {
  const kept =
    "18263597.30, +18263597.30, ¥13900139000, 1,826,359.73, order 202603011234567, 订单号：13900139000, SO-2026-0031245, 10.120.30.254, 1772323200, 2026-03-01 08:00, 000123456789, 1234567";
  await world.feishuAsk({ user: "ou_figures", text: `figures ${kept}; tel: 5550132 or 020 7946 0958` });
  expect(model.about("figures")[0]!.text).toBe(`figures ${kept}; tel: [phone] or [phone]`);
});

it("keeps addresses and numbers from the model with the redact example, wherever they come from", async () => {
  const secrets = [
    "ann.lee+hr@acme.example",
    "张三@例子.公司",
    "+86 138 0013 8000",
    "电话13900139000",
    "(415) 555-0132",
    "030/1234567",
    "１３７００１３７０００",
  ];
  const content = secrets.join(" or ");
  const before = model.requests.length;
  await world.api("POST", "/memories", { user: "lark:ou_private", content });
  await world.feishuAsk({ user: "ou_private", text: `reach me at ${content} on 2026-03-01` });
  model.script = ({ results }) =>
    [
      { calls: [{ name: "write_file", input: { file_path: "a", content } }] },
      { calls: [{ name: "read_file", input: { file_path: "a" } }] },
    ][results.length];
  await world.feishuAsk({ user: "ou_private", text: "save and read them" });
  const sent = model.requests
    .slice(before)
    .map(({ raw }) => raw)
    .join();
  for (const part of ["acme.example", "例子", "8000", "13900", "555-0132", "1234567", "１３７"])
    expect(sent).not.toMatch(new RegExp(`[^\\w]${part}[^a-z]`));
  expect(sent).toContain(
    "reach me at [e-mail] or [e-mail] or [phone] or 电话[phone] or [phone] or [phone] or [phone] on 2026-03-01",
  );
});
