import { afterAll, describe, expect, it } from "vitest";
import { serve } from "../../stand-ins/http.ts";
import { until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

const TOKEN = "made-up-admin-token";
const HIDDEN = "********";

/** A server of the test's own that `allow_private` does not list. Nothing may reach it. */
const reached: string[] = [];
const unlisted = await serve(({ url, json }) => json(reached.push(url.pathname)));
/** A listed server that sends a Feishu app on to the unlisted one. */
const relay = await serve(({ json }) => {
  const ClientConfig = { PingInterval: 120, ReconnectCount: 1, ReconnectInterval: 1, ReconnectNonce: 0 };
  json({
    code: 0,
    data: { URL: `${unlisted.url.replace("http", "ws")}/?device_id=1&service_id=1`, ClientConfig },
  });
});
afterAll(() => Promise.all([unlisted.close(), relay.close()]));

const world = await startWorld(({ tenant, agent, webhook, feishu, zulip, callback }) => ({
  server: { admin_token: TOKEN, secret_key: "made-up-secret-key" },
  network: { allow_private: [feishu, zulip, callback, relay].map(({ url }) => new URL(url).host) },
  defaults: {
    timezone: "Asia/Shanghai",
    models: { small: agent({ llm_config: { model: "claude-haiku-4-5" } }).llm_config },
  },
  templates: {
    department: {
      limits: { concurrent_turns: 3 },
      agents: {
        main: agent({
          system_prompt: "The template's prompt.",
          system_prompt_suffix: "Today is {{ date }}.",
          context: { code: "the operator's own" },
          approval: { tools: ["write_file"] },
        }),
      },
      channels: { ci: webhook() },
    },
  },
  tenants: {
    acme: tenant("acme", { self_service: true, channels: { lark: feishu.app() } }),
    closed: tenant("closed"),
  },
}));

const admin = (method: string, path: string, body?: object, token = TOKEN) =>
  world.request(`/admin/v1${path}`, {
    method,
    headers: { authorization: `Bearer ${token}` },
    body: JSON.stringify(body),
  });

async function create(name: string) {
  const made = await admin("POST", "/tenants", { name, template: "department" });
  expect([made.status, made.body.name]).toEqual([201, name]);
  const api = (method: string, path: string, body?: object) =>
    world.api(method, path, body, made.body.api_key);
  const put = async (settings: unknown) =>
    api("PUT", "/settings", { version: (await api("GET", "/settings")).body.version, settings });
  return {
    api,
    put,
    async save(settings: unknown) {
      const { status, body } = await put(settings);
      expect(status, JSON.stringify(body)).toBe(200);
      return body;
    },
    /** The request that the model gets for the tenant's next turn. */
    async seen() {
      await world.ask("hello", { to: `${name}/ci`, session: "one" });
      return world.model.requests.at(-1)!;
    },
  };
}
const prompt = (system_prompt: string) => ({ agents: { main: { system_prompt } } });

it("makes a tenant, follows its prompt, rolls it back, and touches no other tenant", async () => {
  const [hr] = [await create("hr"), await create("legal")];
  const others = ["legal", "acme"].map(world.handle);
  const versions = [world.handle("hr").settingsVersion];
  expect(world.handle("hr")).toMatchObject({ timezone: "Asia/Shanghai", limits: { concurrent_turns: 3 } });
  expect((await hr.seen()).system).toContain("The template's prompt.");

  await hr.save(prompt("Be brief."));
  await hr.save({ agents: { main: { system_prompt: "Be kind.", model: "small" } } });
  versions.push(world.handle("hr").settingsVersion);
  expect(await hr.seen()).toMatchObject({
    body: { model: "claude-haiku-4-5" },
    system: expect.stringMatching(/^Be kind.\n\nToday is 2/),
  });
  expect((await hr.api("PUT", "/settings", { version: 1, settings: {} })).status).toBe(409);

  expect((await hr.api("POST", "/settings/restore", { version: 1 })).body).toMatchObject({
    version: 3,
    settings: prompt("Be brief."),
  });
  expect(await hr.seen()).toMatchObject({
    body: { model: "claude-sonnet-5-6" },
    system: expect.stringMatching(/^Be brief/),
  });
  expect((await hr.api("POST", "/settings/restore", { version: 9 })).status).toBe(404);
  expect((await hr.api("GET", "/settings/versions?limit=2")).body).toMatchObject({
    items: [
      { version: 3, restored_from: 1, author: "owner" },
      { changed: ["agents.main.system_prompt", "agents.main.model"] },
    ],
    next: "2",
  });
  expect((await hr.api("GET", "/audit?q=settings")).body.items.map(({ action }) => action)).toEqual([
    "settings.restore",
    "settings.edit",
    "settings.edit",
  ]);
  expect(versions[0]).not.toBe(versions[1]);
  for (const other of others) expect(world.handle(other.name)).toBe(other);
});

it("lets only one of several saves at once through, and one of several creations", async () => {
  const made = await Promise.all(
    [1, 2, 3].map(() => admin("POST", "/tenants", { name: "race", template: "department" })),
  );
  expect(made.map(({ status }) => status).sort()).toEqual([201, 409, 409]);
  const { api_key } = made.find(({ status }) => status === 201)!.body;
  const saves = await Promise.all(
    ["a", "b", "c"].map((text) =>
      world.api("PUT", "/settings", { version: 0, settings: prompt(text) }, api_key),
    ),
  );
  expect(saves.map(({ status }) => status).sort()).toEqual([200, 409, 409]);
});

it("opens the operator's routes only to the admin token, and settings only with self_service", async () => {
  const statuses = [
    await admin("GET", "/tenants", undefined, "acme-admin-key"),
    await admin("POST", "/tenants", { name: "acme", template: "department" }),
    await admin("POST", "/tenants", { name: "Bad Name", template: "department" }),
    await admin("POST", "/tenants", { name: "fine", template: "missing" }),
    await admin("DELETE", "/tenants/acme"),
    await admin("DELETE", "/tenants/nobody"),
    await world.api("PUT", "/settings", { version: 0, settings: {} }, "closed-admin-key"),
    await world.api("GET", "/settings", undefined, "acme-chat-key"),
  ].map(({ status }) => status);
  expect(statuses).toEqual([401, 409, 400, 400, 409, 404, 403, 403]);
});

describe("the safe subset", async () => {
  const strict = await create("strict");
  const agent = (main: object) => ({ agents: { main } });
  const channel = (own: object) => ({ channels: { own } });
  const hook = (more: object) => channel(world.webhook(more));
  const byName = unlisted.url.replace("127.0.0.1", "localhost");

  it.each([
    ["agents.main.shell", agent({ shell: "host" })],
    ["agents.main.mcp_servers", agent({ mcp_servers: [{ name: "x", command: "true" }] })],
    ["agents.main.tools", agent({ tools: [{ name: "x", binding: "./x.mjs" }] })],
    ["agents.main.middlewares", agent({ middlewares: [] })],
    ["plugins", { plugins: {} }],
    ["agents.main.file", agent({ file: "./talaria.yaml" })],
    [
      "agents.main.system_prompt_type",
      agent({ system_prompt: "./talaria.yaml", system_prompt_type: "file" }),
    ],
    ["agents.main.knowledge", agent({ knowledge: ["."] })],
    ["agents.main.skills", agent({ skills: ["."] })],
    ["agents.main.sub_agents", agent({ sub_agents: [] })],
    ["agents.main.memory.prompt_path", agent({ memory: { prompt_path: "./talaria.yaml" } })],
    ["channels.own.zuliprc", channel({ type: "zulip", zuliprc: "./zuliprc", allow: [] })],
    ["channels.own.template", hook({ template: "{{ body }}" })],
    [
      "channels.own.deliver_to.thread_template",
      hook({ deliver_to: { channel: "ci", thread_template: "{{ 1 }}" } }),
    ],
    ["agents.main.llm_config", agent({ llm_config: { base_url: unlisted.url } })],
    ["agents.main.embeddings", agent({ embeddings: { base_url: unlisted.url, model: "x" } })],
    ["agents.main.web_search", agent({ web_search: { provider: "searxng", url: unlisted.url } })],
    ["agents.main.model", agent({ model: "a-dearer-one" })],
    ["agents.other", { agents: { other: {} } }],
    ["channels.ci.callback", { channels: { ci: { callback: { url: world.callback.url, secret: "x" } } } }],
    ["channels.own.callback.url", hook({ callback: { url: unlisted.url, secret: "x" } })],
    ["channels.own.callback.url", hook({ callback: { url: byName, secret: "x" } })],
    [
      "channels.own.callback.url",
      hook({ callback: { url: world.callback.url.replace("//", "//a:b@"), secret: "x" } }),
    ],
    ["channels.own.site", channel(world.zulip.bot({ site: unlisted.url }))],
    ["channels.own.domain", channel({ ...world.feishu.app(), domain: byName })],
    ["channels.own.type", channel({ type: "constructor" })],
    ["channels.api", { channels: { api: world.webhook() } }],
    ["limits", { limits: { daily_tokens: 1e9 } }],
    ["retention_days", { retention_days: 1 }],
    ["self_service", { self_service: true }],
    ["timezone", { timezone: "Mars/Olympus" }],
    ["api_keys.0", { api_keys: [{ name: "theirs", key: "acme-admin-key" }] }],
    ["channels.own", channel(world.settings.tenants.acme.channels.lark)],
  ])("refuses %s, and names it", async (key, settings) => {
    const { status, body } = await strict.put(settings);
    expect([status, body.error.message]).toEqual([400, expect.stringContaining(`${key}: `)]);
    expect(body.error.message).not.toContain("acme");
    expect([(await strict.api("GET", "/settings")).body.version, reached]).toEqual([0, []]);
  });

  it("takes references and templates as plain text, and keeps the operator's approvals", async () => {
    const text = [
      "$",
      "{env.PATH} $",
      "{file.talaria.yaml} {{ code }} {% if 1 %}{{ 7 * 7 }}{% endif %}",
    ].join("");
    const approval = { tools: ["schedule"], approvers: ["own:ann"] };
    await strict.save({ ...agent({ system_prompt: text, approval }), ...channel(world.feishu.app()) });
    expect((await strict.seen()).system).toContain(text);
    expect(world.handle("strict").agents.get("main")!.keys.approval).toMatchObject({
      tools: ["write_file", "schedule"],
      approvers: ["own:ann"],
    });
  });

  it("guards each connection, and not only the address that was saved", async () => {
    await strict.save(channel({ ...world.feishu.app(), mode: "websocket", domain: relay.url }));
    await until(() =>
      world.logs.some(
        ({ tenant, error }) => tenant === "strict" && /private address/.test(JSON.stringify(error ?? "")),
      ),
    );

    // The Feishu app would rightly connect while the address is listed.
    await strict.save({});
    const { allow_private } = world.settings.network;
    allow_private.push(new URL(unlisted.url).host);
    await world.reload();
    await strict.save(hook({ callback: { url: unlisted.url, secret: world.callback.secret } }));
    allow_private.pop();
    await world.reload();
    await world.hook({ text: "call back" }, {}, "strict/own");
    await until(async () => (await strict.api("GET", "/outbox")).body.items.some(({ error }) => error));
    await admin("DELETE", "/tenants/strict");
    expect(reached).toEqual([]);
  });
});

it("lets a tenant of the file decide who may talk in the operator's channel", async () => {
  const settings = { channels: { lark: { allow: ["ou_bob"], respond: "auto" } } };
  expect((await world.api("PUT", "/settings", { version: 0, settings })).status).toBe(200);
  expect(await world.feishuAsk({ user: "ou_bob", text: "hi" })).toBe("echo: hi");
  expect(await world.feishuAsk({ user: "ou_eve", text: "hi" })).toContain("/approve");
});

it("adds keys, and does not bring a revoked one back with a restore", async () => {
  const keys = await create("keys");
  const works = async (key: string) => (await world.api("GET", "/health", undefined, key)).status;
  const { settings } = await keys.save({
    api_keys: ["one", "two"].map((name) => ({ name, key: `made-up-${name}`, role: "viewer" })),
  });
  await keys.save({ api_keys: settings.api_keys.slice(1) });
  await keys.api("POST", "/settings/restore", { version: 1 });
  expect([await works("made-up-one"), await works("made-up-two")]).toEqual([401, 200]);
  const { api_key } = (await admin("POST", "/tenants/keys/key")).body;
  expect([(await keys.api("GET", "/usage")).status, await works(api_key)]).toEqual([401, 200]);
});

it("tries a draft without saving it", async () => {
  const live = world.handle("hr");
  const tried = await live.withDraft(prompt("A draft."), async (draft) => [
    draft.agents.get("main")!.plainPrompt,
    draft.latest() === draft,
    draft.settingsVersion,
  ]);
  expect(tried).toEqual(["A draft.", true, expect.stringContaining("draft")]);
  expect(world.handle("hr")).toBe(live);
  await expect(live.withDraft({ limits: {} }, async () => undefined)).rejects.toThrow("limits");
});

it("reloads a template into its tenants, and keeps the last good one through a mistake", async () => {
  const { department } = world.settings.templates;
  department.limits.concurrent_turns = 4;
  expect((await admin("POST", "/reload")).body).toEqual({
    applied: expect.arrayContaining(["acme", "hr"]),
    rejected: [],
  });
  department.limits.concurrent_turns = "many";
  expect((await admin("POST", "/reload")).body.rejected).toEqual([
    {
      tenant: "templates.department",
      message: expect.stringMatching(/talaria.yaml:\d+: templates.department.limits.concurrent_turns/),
    },
  ]);
  department.limits.concurrent_turns = 4;
  expect([
    world.handle("hr").limits.concurrent_turns,
    world.handle("hr").agents.get("main")!.plainPrompt,
  ]).toEqual([4, "Be brief."]);
});

it("erases a deleted tenant, and gives its name only to a tenant that starts empty", async () => {
  const gone = await create("gone");
  await gone.save(prompt("Gone soon."));
  await gone.api("POST", "/memories", { content: "a note" });
  await gone.api("PUT", "/documents/a.txt", "a document");
  expect((await gone.api("GET", "/documents/search?q=document")).body.items).toHaveLength(1);
  await gone.seen();
  await world.idle();
  expect((await admin("DELETE", "/tenants/gone")).status).toBe(200);
  expect((await gone.api("GET", "/memories")).status).toBe(401);
  const again = await create("gone");
  for (const path of ["/memories", "/documents", "/conversations", "/usage", "/settings/versions"])
    expect((await again.api("GET", path)).body.items, path).toEqual([]);
  await world.runJob("finishing deletions");
  expect((await again.api("GET", "/audit?q=tenant.create")).body.items).toHaveLength(1);

  await world.ask("left behind", { to: "closed/ci" });
  delete world.settings.tenants.closed;
  await world.reload();
  expect((await admin("POST", "/tenants", { name: "closed", template: "department" })).status).toBe(409);
  expect((await admin("DELETE", "/tenants/closed")).status).toBe(200);
  await create("closed");
});

it("runs a tenant's own bots, hides their secrets, and survives a lost secret key", async () => {
  const bots = await create("bots");
  const [chat, lark] = [world.zulip.bot(), world.feishu.app()];
  const { settings } = await bots.save({ channels: { chat, lark } });
  expect(settings.channels).toMatchObject({
    chat: { api_key: HIDDEN },
    lark: { app_secret: HIDDEN, encrypt_key: HIDDEN },
  });
  await bots.save({ ...settings, locale: "zh" });
  const moved = await bots.put({
    channels: { chat: { ...settings.channels.chat, site: world.callback.url } },
  });
  expect(moved.body.error.message).toContain("channels.chat.api_key: must be entered again");
  const answers = async (text: string) => {
    await until(() => world.zulip.listening(chat));
    world.zulip.say(chat, { text });
    await until(() => world.zulip.sentBy(chat).some(({ content }) => content === `echo: ${text}`));
  };
  await answers("before");
  const event = world.feishu.event(lark, { text: "own app" });
  await world.request("/hooks/bots/lark", event);
  await until(() => world.feishu.answerTo(event.id));
  const everything = JSON.stringify([
    await world.sql("select * from talaria.settings_versions, talaria.tenants"),
    (await bots.api("GET", "/settings/versions")).body,
    (await bots.api("GET", "/audit")).body,
    world.logs,
  ]);
  for (const secret of [chat.api_key, lark.app_secret, "made-up-two"])
    expect(everything).not.toContain(secret);

  const { settingsVersion } = world.handle("acme");
  world.settings.server.secret_key = "another-secret-key";
  await world.restart();
  expect(world.handle("acme").settingsVersion).toBe(settingsVersion);
  expect([(await bots.api("GET", "/settings")).body.problem, world.handle("bots")]).toEqual([
    expect.stringContaining("old_secret_keys"),
    undefined,
  ]);
  const { api_key } = (await admin("POST", "/tenants/bots/key")).body;
  const reads = [await bots.api("GET", "/settings"), await world.api("GET", "/settings", undefined, api_key)];
  expect(reads.map(({ status }) => status)).toEqual([401, 200]);
  world.settings.server.old_secret_keys = ["made-up-secret-key"];
  await world.reload();
  await answers("after");
  expect((await admin("GET", "/tenants")).body.items).toContainEqual({
    name: "bots",
    template: "department",
    self_service: true,
    version: 2,
    problem: null,
  });
});
