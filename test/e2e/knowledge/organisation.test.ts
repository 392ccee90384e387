// Who counts as the organisation, and readers as people type them.
import { describe, expect, it } from "vitest";
import { knowledgeKit, writeFiles } from "../../support/knowledge.ts";
import { until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

let skewMs = 0;
const world = await startWorld(
  ({ tenant, agent, feishu, zulip, webhook, dir }) => {
    writeFiles(dir, { "own/plan.md": "Ann's plan is Walrus." });
    const link = feishu.workspace.put("wifi", { link: "tenant_readable", markdown: "The wifi is Puffin." });
    const knowledge = [
      { feishu: "lark", links: [link] },
      { path: "./own", readers: "Lark：ou_ann；api:ann" },
    ];
    const channels = {
      lark: feishu.app({ pace: false, streaming: false }),
      chat: zulip.bot({ mode: "webhook", token: "made-up-token" }),
      inside: webhook({ internal: true }),
      relay: webhook({ deliver_to: { channel: "lark", chat: "oc_dm_ou_ann" } }),
    };
    const acme = tenant("acme", { agents: { main: agent({ knowledge }) }, channels, self_service: true });
    acme.api_keys.push({ name: "intranet", key: "acme-intranet-key", internal: true });
    return { server: { secret_key: "made-up-secret-key" }, tenants: { acme } };
  },
  { now: () => new Date(Date.now() + skewMs) },
);
const kit = knowledgeKit(world, "main");
await kit.settled(2);

const searching = (query: string) => `call knowledge_search ${JSON.stringify({ query })}`;
const WIFI = searching("wifi");
const lastResult = () => world.model.requests.at(-1)!.results.at(-1)!.text;
const gets = async (asking: Promise<unknown>) => asking.then(() => lastResult().includes("Puffin"));
const post = (path: string, key: string, body: object) =>
  world.request(path, {
    method: "POST",
    headers: { authorization: `Bearer ${key}` },
    body: JSON.stringify(body),
  });
const query = (key: string) => gets(post("/query", key, { user_id: key, input: WIFI }));
const reaches = async (audience: string) =>
  (await kit.found("wifi", { audience: `agent:main:${audience}` })).length > 0;

describe("a document for the whole organisation", () => {
  it("reaches a webhook or a key only if it is internal", async () => {
    const complete = (key: string) =>
      gets(post("/v1/chat/completions", key, { model: "main", messages: [{ role: "user", content: WIFI }] }));
    expect([
      await gets(world.ask(WIFI)),
      await query("acme-chat-key"),
      await query("acme-admin-key"),
      await complete("acme-chat-key"),
    ]).toEqual([false, false, false, false]);
    expect([
      await gets(world.ask(WIFI, { to: "acme/inside" })),
      await query("acme-intranet-key"),
      await complete("acme-intranet-key"),
    ]).toEqual([true, true, true]);
  });

  it("reaches a key that the tenant's admin has marked, for as long as it is marked", async () => {
    const save = async (internal: boolean) => {
      const { version } = (await world.api("GET", "/settings")).body;
      const settings = { api_keys: [{ name: "portal", key: "acme-portal-key", internal }] };
      expect((await world.api("PUT", "/settings", { version, settings })).status).toBe(200);
    };
    await save(true);
    expect(await query("acme-portal-key")).toBe(true);
    await save(false);
    expect(await query("acme-portal-key")).toBe(false);
  });

  it("reaches what follows from a request as it did the request", async () => {
    for (const key of ["acme-intranet-key", "acme-chat-key"]) {
      const [{ id }] = await world.sql(
        `select id from talaria.conversations where audience = 'agent:main:api:${key}'`,
      );
      await world.pluginHandle().ask(id, WIFI);
      expect(await gets(world.idle())).toBe(key === "acme-intranet-key");
    }
  });

  it("reaches no Zulip chat that a guest or the web can read, nor one that cannot be looked up", async () => {
    const { zulip } = world;
    zulip.guests.add(3);
    zulip.webPublic.add(9);
    zulip.subscribers
      .set(7, new Set([1, 2, 50]))
      .set(8, new Set([1, 3]))
      .set(9, new Set([1]));
    const inZulip = (...chats: string[]) => Promise.all(chats.map((chat) => reaches(`zulip:chat:${chat}`)));
    expect(await inZulip("dm:1", "dm:1,2", "stream:7")).toEqual([true, true, true]);
    expect(await inZulip("dm:3", "dm:1,3", "stream:8", "stream:9", "dm:9000")).toEqual([
      false,
      false,
      false,
      false,
      false,
    ]);
    zulip.guests.add(2);
    skewMs += 5 * 60_000;
    expect(await inZulip("dm:2", "stream:7")).toEqual([false, false]);
    zulip.intercept = () => 400;
    expect(await inZulip("dm:1").finally(() => (zulip.intercept = undefined))).toEqual([false]);
    expect(await inZulip("dm:1")).toEqual([true]);
  });

  it("reaches no Feishu chat that Feishu will not describe, nor a person from another organisation", async () => {
    for (const code of [232010, 232011, 232033, 99991672, 7654321]) {
      world.feishu.intercept = (route) => (route.includes("/im/v1/chats/") ? code : undefined);
      expect(await reaches(`feishu:lark:group:oc_${code}`), String(code)).toBe(false);
    }
    world.feishu.intercept = undefined;
    expect(await gets(world.feishuAsk({ user: "ou_guest", organisation: "rival", text: WIFI }))).toBe(false);
    expect(await gets(world.feishuAsk({ user: "ou_staff", text: WIFI }))).toBe(true);
  });
});

it("a program that posts into a DM gets none of that person's own documents", async () => {
  await world.feishuAsk({ user: "ou_ann", text: searching("plan") });
  expect(lastResult()).toContain("Walrus");
  const before = world.model.requests.length;
  await world.hook({ text: searching("plan"), user: "ou_ann" }, {}, "acme/relay");
  await until(() => world.model.requests.length >= before + 2);
  expect(lastResult()).toContain("Nothing was found");
});

describe("typed readers", () => {
  const put = (search: string) =>
    world.request(`/api/v1/documents/a.md?${search}`, {
      method: "PUT",
      headers: { authorization: "Bearer acme-admin-key" },
      body: "Text",
    });
  const typed = (readers: string) => put(String(new URLSearchParams({ readers })));

  it("are all taken from a repeated parameter, and another that is repeated is refused", async () => {
    expect((await put("readers=api:ann&readers=api:bob,api:cy")).body.readers).toEqual([
      "api:ann",
      "api:bob",
      "api:cy",
    ]);
    expect((await put("agent=main&agent=other")).status).toBe(400);
  });

  it.each([
    "lark:ou_1;chat:12;",
    "lark：ou_1，chat：１２。",
    "Lark: ou_1、 chat:12.",
    '["lark:ou_1", "chat:12"]',
    "lark:ou_1\u200b\u3000chat:12\n",
  ])("are understood in %j", async (readers) => {
    expect((await typed(readers)).body.readers).toEqual(["chat:12", "lark:ou_1"]);
  });

  it("are refused if Feishu knows no person or user group by an id that could be a name", async () => {
    world.feishu.workspace.people.set("ou_zed", { user_id: "zed", groups: ["g7"] });
    expect((await typed("lark:Alice")).body.error?.message).toContain("Names do not work");
    expect((await typed("lark:zed lark:g7")).body.readers).toEqual(["lark:g7", "lark:zed"]);
  });

  it.each([
    ["chat:Alice", "Names do not work"],
    ["chat:stream:general", "Names do not work"],
    ["lark:张三", "Names do not work"],
    ["lark:ou_1:lark:ou_2", "Names do not work"],
    ["zulip:12", "names no channel"],
    ["ci:ann", "would match nobody"],
    ["lark: *", "names nobody"],
    ["api:Ann Lee", "Lee is not a reader"],
    ["；", "a reader"],
  ])("are refused in %j, by the API and in the settings", async (readers, why) => {
    expect(await typed(readers)).toMatchObject({
      status: 400,
      body: { error: { message: expect.stringContaining(why) } },
    });
    world.settings.tenants.acme.agents.main.knowledge[1].readers = [readers];
    expect(await world.reload().then(({ rejected }) => rejected[0]?.message, String)).toContain(why);
  });
});
