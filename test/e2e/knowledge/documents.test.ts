import { readFileSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, it } from "vitest";
import { loadConfig, pluginsFor } from "../../../src/app/settings.ts";
import { MODEL_KEY } from "../../stand-ins/anthropic.ts";
import { startOpenAi } from "../../stand-ins/openai.ts";
import { startModelServices } from "../../stand-ins/services.ts";
import { knowledgeKit, writeFiles } from "../../support/knowledge.ts";
import { memoryKit } from "../../support/memory.ts";
import { until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

const fixture = (name: string) => readFileSync(new URL(`../../documents/fixtures/${name}`, import.meta.url));
const [deepseek, services] = await Promise.all([startOpenAi(), startModelServices()]);
afterAll(() => Promise.all([deepseek.close(), services.close()]));

const world = await startWorld(({ tenant, agent, feishu, zulip, webhook, dir }) => {
  const office = ["handbook.pdf", "handbook.docx", "budget.xlsx", "welcome.pptx", "locked.pdf", "scan.pdf"];
  writeFiles(dir, {
    ...Object.fromEntries(office.map((name) => [`hr/${name}`, fixture(name)])),
    "hr/食堂.csv": Buffer.from(
      "b2cbc3fb2cbcdbb8f12ccbb5c3f70d0ab0fcd7d32c332cc3bfccecd4e7c9cfd4dad2bbc2a5b5c4cab3ccc3b9a9d3a60d0a",
      "hex",
    ),
    "hr/~$handbook.docx": "a lock file",
    "hr/keys.json": '{"password": "swordfish"}',
    "hr/pay/salaries.csv": "Name,Salary\nAnn,91000\n",
    "notes/parking.md": "# Parking\n\nUse level two.",
    "notes/old.txt": "The canteen is shut.",
  });
  feishu.workspace.chats.set("oc_hr", ["ou_1", "ou_2", "ou_3", "ou_clerk"]);
  symlinkSync(join(dir, "hr/pay"), join(dir, "hr/a-shortcut"));
  const llm_config = {
    api_type: "openai_chat_completion",
    model: "deepseek-chat",
    api_key: MODEL_KEY,
    base_url: deepseek.url("deepseek"),
  };
  const agents = {
    main: agent({
      llm_config,
      knowledge: [
        "./hr",
        { path: "./hr/pay", readers: ["lark:ou_boss", "lark:oc_hr", "chat:stream:7", "api:ann"] },
      ],
      embeddings: services.settings("bge"),
      reranker: { ...services.settings("reranker"), min_score: 0 },
    }),
    notes: agent({ knowledge: ["./notes"] }),
    bare: agent(),
  };
  const channels = {
    lark: feishu.app({ pace: false, streaming: false }),
    chat: zulip.bot({ mode: "webhook", token: "made-up-token" }),
    bare: webhook({ agent: "bare" }),
  };
  return { tenants: { acme: tenant("acme", { agents, channels }), rival: tenant("rival") } };
});
const [hr, notes, bare] = ["main", "notes", "bare"].map((agent) => knowledgeKit(world, agent)) as any[];
const { tablesHolding } = memoryKit(world);
const calling = (tool: string, input: object) => `call ${tool} ${JSON.stringify(input)}`;
/** What a tool gives the HR bot for someone in Feishu. */
async function result(tool: string, input: object, say = {}) {
  await world.feishuAsk({ user: "ou_staff", ...say, text: calling(tool, input) });
  return deepseek.requests.at(-1)!.results.at(-1)!.text;
}
const search = (query: string, say = {}) => result("knowledge_search", { query }, say);
const bareCall = async (tool: string, input: object, session = tool) => {
  await world.ask(calling(tool, input), { to: "acme/bare", session });
  return world.model.requests.at(-1)!.results.at(-1)!.text;
};

describe("an HR bot on a folder of office files, with a text-only model", () => {
  it("answers just after start, or says that indexing is under way", async () => {
    expect(await search("badge reception")).toMatch(/Collect your badge|still being indexed/);
  });

  it("gives each file a status, and a reason if it fails", async () => {
    const documents = await hr.settled(9);
    const reasons = Object.values<any>(documents).flatMap(({ name, status, reason }) =>
      status === "failed" ? `${name}: ${reason}` : [],
    );
    expect(reasons.sort()).toEqual([
      expect.stringMatching(/^hr\/keys.json: .*skipped/),
      expect.stringMatching(/^hr\/locked.pdf: .*password/),
      expect.stringMatching(/^hr\/scan.pdf: .*vision/),
    ]);
    await until(async () => (await hr.search("leave")).notice === null);
  });

  it("finds PTO and 年假 by meaning, and cites the page, sheet or slide", async () => {
    expect(await search("PTO")).toMatch(
      /<section file="hr\/handbook.pdf" location="page 1" heading="Staff handbook">\nLeave is booked/,
    );
    expect(await search("柏林的年假有几天？")).toMatch(/^<section file="hr\/handbook[^>]*>[^<]*Berlin/);
    expect(await search("badge")).toMatch(/file="hr\/welcome.pptx" location="slide 1"/);
    expect(await search("财务部")).toMatch(/file="hr\/budget.xlsx" location="sheet /);
    expect(await search("包子")).toContain("| 包子 | 3 |");
    expect(await result("read_document", { document: "Handbook.DOCX" })).toMatch(
      /# Staff handbook[\s\S]*差旅费用/,
    );
    expect(deepseek.refusals).toEqual([]);
  });

  it("says when it finds nothing, and records that and the documents that a turn used", async () => {
    const sourcesOfLast = async () =>
      (
        await world.sql(
          "select to_json(sources) as s from talaria.steps where body->>'kind' = 'result' order by id desc limit 1",
        )
      )[0].s;
    expect(await search("swordfish")).toBe("Nothing was found. Other words may find it.");
    expect(await sourcesOfLast()).toEqual(["knowledge:nothing-found"]);
    await search("badge");
    expect(await sourcesOfLast()).toEqual([`document:${(await hr.settled())["hr/welcome.pptx"].id}`]);
  });

  it("falls back to words when the models are down, and says so", async () => {
    services.down = { "/embeddings": 503, "/rerank": 503 };
    const found = await search("badge").finally(() => (services.down = {}));
    expect(found).toMatch(
      /Collect your badge[\s\S]*Search by meaning is unavailable[\s\S]*reranker is unavailable/,
    );
  });

  it("keeps the salaries to their readers, though they lie inside an open folder", async () => {
    for (const say of [{ user: "ou_boss" }, { user: "ou_clerk" }, { group: true, chat: "oc_hr" }])
      expect(await search("salary", say), JSON.stringify(say)).toContain("91000");
    for (const say of [{}, { user: "ou_boss", group: true, chat: "oc_all" }]) {
      expect(await search("salary", say)).toBe(await search("swordfish", say));
      expect(await result("read_document", { document: "pay/salaries.csv" }, say)).toBe(
        await result("read_document", { document: "none.csv" }, say),
      );
    }
    world.zulip.subscribers.set(7, new Set([2]));
    const reaches = async (audience: string) =>
      (await hr.found("salary", { audience: `agent:main:${audience}` })).length > 0;
    const allowed = ["zulip:chat:stream:7", "zulip:chat:dm:2", "api:ann", "feishu:lark:dm:oc_dm_ou_boss"];
    const denied = [
      "zulip:chat:dm:7",
      "zulip:chat:dm:2,3",
      "api:lark%3Aou_boss",
      "webhook:ci:session:oc_hr",
      "feishu:lark:dm:oc_unknown",
    ];
    for (const audience of [...allowed, ...denied])
      expect(await reaches(audience), audience).toBe(allowed.includes(audience));
    expect(await hr.found("salary")).toEqual([]);
  });

  it("has doctor name each file that is left out", async () => {
    const { main } = world.settings.tenants.acme.agents;
    const agents = { main: world.agent({ knowledge: [main.knowledge[0], "./missing"] }) };
    const file = world.writeConfig({
      storage: { data_dir: "./unused" },
      plugins: world.settings.plugins,
      tenants: { acme: world.tenant("acme", { agents }) },
    });
    const config = await loadConfig(file, {}, await pluginsFor(file, {}));
    const findings = await config.plugins.find(({ name }) => name === "knowledge")!.check!({
      ...config.tenants.get("acme")!,
      deployment: config,
      plugins: config.plugins,
    });
    expect(findings.map(({ level, text }) => `${level} ${text}`)).toEqual([
      ...["keys.json", "locked.pdf", "scan.pdf"].map((name) =>
        expect.stringContaining(`warn hr/${name} is left out: `),
      ),
      "ok hr: 6 of 9 documents can be read",
      expect.stringMatching(/^fail .*missing.*no such file/),
    ]);
  });
});

describe("a folder", () => {
  it("follows edits and deletions with no signal, and reads nothing else again", async () => {
    await notes.settled(2);
    writeFiles(world.dir, { "notes/new.md": "# Bikes\n\nThe shed is by the gate." });
    rmSync(join(world.dir, "notes/old.txt"));
    // A broken link cannot be listed, which must not keep a deleted file whose name starts the same.
    symlinkSync(join(world.dir, "nowhere"), join(world.dir, "notes/old"));
    await notes.poll();
    expect(await notes.found("canteen")).toEqual([]);
    rmSync(join(world.dir, "notes/old"));
    const before = await notes.settled(2);
    expect(await notes.found("shed canteen")).toEqual(["notes/new.md"]);
    writeFiles(world.dir, { "notes/parking.md": "# Parking\n\nUse level three." });
    await world.reload();
    expect((await notes.search("parking")).items).toMatchObject([
      { location: "Parking", text: "Use level three." },
    ]);
    expect((await notes.settled())["notes/new.md"]).toEqual(before["notes/new.md"]);
    const [old] = await notes.missing();
    expect((await world.api("DELETE", `/documents/${old.id}`)).status).toBe(200);
    expect(await tablesHolding("canteen")).toEqual([]);
  });

  it("loses nothing while it cannot be listed", async () => {
    renameSync(join(world.dir, "notes"), join(world.dir, "away"));
    await notes.poll();
    expect((await notes.list()).sources).toMatchObject([
      { indexed: 2, state: "unreachable", problem: expect.stringContaining("no such file") },
    ]);
    expect(await notes.search("parking")).toMatchObject({
      items: [],
      notice: expect.stringContaining("cannot be reached"),
    });
    renameSync(join(world.dir, "away"), join(world.dir, "notes"));
    await notes.poll();
    expect(await notes.found("parking")).toEqual(["notes/parking.md"]);
  });

  it("takes new readers at once, refuses mistaken ones, and leaves the store once it is unlisted and its documents are deleted", async () => {
    const settings = world.settings.tenants.acme.agents.notes;
    settings.knowledge = [{ path: "./notes", readers: ["lark:ou_1"] }];
    await world.reload();
    expect(await notes.found("parking")).toEqual([]);
    for (const [entry, message] of [
      [{ path: "./notes", readers: ["lrak:ou_1"] }, "lrak:ou_1 names no channel"],
      [{ path: "./notes", readers: ["ou_1"] }, "such as lark:ou_1"],
      [{ path: "./notes", reader: ["lark:ou_1"] }, "reader: unknown key"],
      [{ feishu: "chat", wiki: "1" }, "no feishu channel named chat"],
      [{ feishu: "lark", wiki: "1", readers: ["lark:ou_1"] }, "goes only with path"],
    ] as const) {
      settings.knowledge = [entry];
      expect(await world.reload().then(({ rejected }) => rejected[0]?.message, String)).toContain(message);
    }
    settings.knowledge = [];
    await world.reload();
    expect((await notes.list()).items).toEqual([]);
    for (const { id } of await notes.missing()) await world.api("DELETE", `/documents/${id}`);
    await until(async () => {
      await world.sql(
        "update talaria.knowledge_sources set next_at = now() - interval '1 hour' where agent = 'notes'",
      );
      await world.runJob("knowledge: indexing");
      return (await world.sql("select from talaria.knowledge_sources where agent = 'notes'")).length === 0;
    });
    expect(await tablesHolding("bike")).toEqual([]);
  });
});

describe("uploads", () => {
  it("give an agent both tools, and are replaced by name with their readers kept", async () => {
    await world.ask("hello", { to: "acme/bare" });
    expect(world.model.requests.at(-1)!.tools).not.toContain("knowledge_search");
    const first = await bare.put("手册/wifi.md", "The wifi is Puffin.");
    expect(first).toMatchObject({
      status: 201,
      body: { name: "手册/wifi.md", source: "upload", readers: ["*"] },
    });
    expect(await bareCall("knowledge_search", { query: "wifi" })).toContain("Puffin");
    await bare.put("手册/wifi.md", "The wifi is Osprey.", { readers: "api:ann, api:bob" });
    const last = await bare.put("手册/wifi.md", "The wifi is Heron.");
    expect(last).toMatchObject({
      status: 200,
      body: { id: first.body.id, version: "3", readers: ["api:ann", "api:bob"] },
    });
    expect(await bare.found("wifi")).toEqual([]);
    expect((await bare.search("wifi", { audience: "agent:bare:api:ann" })).items).toMatchObject([
      { text: "The wifi is Heron." },
    ]);
  });

  it("lose an erased reader, and when deleted leave nothing, in conversations either", async () => {
    expect((await world.api("DELETE", "/people/api:ann")).status).toBe(200);
    const { id, readers } = (await bare.settled())["手册/wifi.md"];
    expect(readers).toEqual(["api:bob"]);
    expect((await world.api("DELETE", `/documents/${id}`, undefined, "rival-admin-key")).status).toBe(404);
    expect((await world.api("DELETE", `/documents/${id}`)).status).toBe(200);
    expect(await tablesHolding("heron")).toEqual([]);
    await world.ask("again", { to: "acme/bare", session: "knowledge_search" });
    expect(world.model.requests.at(-1)!.raw).not.toContain('"<section');
    const inFolder = (await hr.settled())["hr/handbook.pdf"];
    expect((await world.api("DELETE", `/documents/${inFolder.id}`)).status).toBe(409);
  });

  it("are refused with the cause when a name, a reader or the file is wrong", async () => {
    for (const [name, body, query] of [
      ["a.md", "", {}],
      ["a\nb.md", "x", {}],
      ["a.md", "x", { readers: "" }],
      ["a.md", "x", { readers: "nowhere:1" }],
      ["a.md", "x", { reader: "lark:ou_1" }],
    ] as const)
      expect((await bare.put(name, body, query)).status, JSON.stringify([name, query])).toBe(400);
    expect((await bare.put("a.md", "x", {}, "acme-chat-key")).status).toBe(403);
    expect((await bare.list()).items).toEqual([]);
  });

  it("can be read whole, a page at a time, and opened where a search cites them", async () => {
    const chapters = Array.from(
      { length: 40 },
      (_, n) => `## Rule ${n}\n\n${"Be kind 😀. ".repeat(80)}mark${n}x`,
    );
    // Spaces make it longer than one stored piece.
    await bare.put("rules.md", chapters.join("\n\n") + " ".repeat(300_000));
    await bare.settled();
    const [, cited] = /offset="(\d+)"/.exec(await bareCall("knowledge_search", { query: "mark39x" }))!;
    expect(await bareCall("read_document", { document: "rules.md", offset: cited })).toMatch(
      /^<document file="rules.md">\n## Rule 39/,
    );
    let whole = "";
    for (let offset: string | undefined = "0"; offset; ) {
      const page = await bareCall("read_document", { document: "rules.md", offset }, offset);
      whole += /">\n([\s\S]*)\n<\/document>/.exec(page)![1];
      offset = /offset (\d+)/.exec(page)?.[1];
    }
    expect(whole.replace(/\s/g, "")).toBe(chapters.join("").replace(/\s/g, ""));
  });
});

describe("the console", () => {
  const path = "/console/t/acme/knowledge";
  async function signIn() {
    const body = new URLSearchParams({ key: "acme-admin-key" });
    const { headers } = await world.request("/console/login", { method: "POST", body, redirect: "manual" });
    const cookie = headers.get("set-cookie")!.split(";")[0]!;
    const get = async (query: string) => (await world.request(path + query, { headers: { cookie } })).body;
    const csrf = /name="csrf" value="([^"]+)"/.exec(await get(""))![1]!;
    const post = (to: string, fields: Record<string, string | File>) => {
      const body = new FormData();
      for (const [name, value] of Object.entries({ csrf, from: "/knowledge?agent=bare", ...fields }))
        body.set(name, value);
      return world.request(path + to, { method: "POST", body, headers: { cookie }, redirect: "manual" });
    };
    return { get, post, session: cookie };
  }

  it("shows each status and reason, and what a chosen chat would find", async () => {
    const { get } = await signIn();
    expect(await get("")).toMatch(/hr\/locked.pdf.*protected by a password.*failed/s);
    expect(await get("?q=salary&audience=agent:main:feishu:lark:group:oc_hr")).toContain("91000");
    expect(await get("?q=salary&lang=zh")).toContain("没有找到可在该处显示的内容");
  });

  it("takes an upload, whose name stays text, and deletes it", async () => {
    const { get, post, session } = await signIn();
    const fields = { agent: "bare", file: new File(["Gym <b>hours</b>"], "<i>健身.txt") };
    expect((await post("/upload", { ...fields, csrf: "wrong" })).status).toBe(403);
    const { headers } = await post("/upload", { ...fields, readers: "nowhere:1" });
    const cookie = `${session}; ${headers.get("set-cookie")!.split(";")[0]}`;
    expect(await world.request(headers.get("location")!, { headers: { cookie } })).toMatchObject({
      status: 400,
      body: expect.stringContaining("nowhere:1</textarea>"),
    });
    expect((await post("/upload", fields)).status).toBe(303);
    const page = await get("?agent=bare&q=gym");
    expect(page).toMatch(/&lt;i&gt;健身.txt.*Gym &lt;b&gt;hours/s);
    expect((await post(`/${(await bare.settled())["<i>健身.txt"].id}/delete?agent=bare`, {})).status).toBe(
      303,
    );
    expect(await bare.found("gym")).toEqual([]);
  });
});
