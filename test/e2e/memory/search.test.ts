import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { dm, dmKey, group, groupKey, memoryKit } from "../../support/memory.ts";
import { startWorld } from "../../support/world.ts";

const world = await startWorld(({ tenant, agent, feishu, dir }) => {
  for (const folder of ["policies/hr", "manuals"]) mkdirSync(join(dir, folder), { recursive: true });
  const { llm_config } = agent({ llm_config: { api_type: "anthropic_chat_completion" } });
  const files = {
    "policies/hr/leave.md":
      "\uFEFF# Leave\r\n\r\n## Holidays\r\n\r\nStaff get 25 days.\r\n\r\n## 病假\r\n\r\n需要医生证明。\r\n",
    "policies/travel.txt": "Trains are preferred to flights.",
    "policies/scan.pdf": "%PDF",
    "manuals/oven.md": "# Oven\n\nPreheat for ten minutes.",
    "cook.yaml": JSON.stringify({ name: "cook", llm_config, knowledge: ["./manuals"], tools: [] }),
  };
  for (const [name, content] of Object.entries(files)) writeFileSync(join(dir, name), content);
  const main = agent({
    knowledge: ["./policies"],
    sub_agents: [{ name: "cook", config_path: "./cook.yaml" }],
  });
  return {
    tenants: {
      acme: tenant("acme", { timezone: "Asia/Shanghai", agents: { main }, channels: { lark: feishu.app() } }),
      rival: tenant("rival", { channels: { lark: feishu.app() } }),
    },
  };
});
const { api, model } = world;
const { say, seen, call, search } = memoryKit(world);

let imported = 0;
/** Each line goes to a thread of its own, unless it names one. */
async function history(chat: string, lines: (string | object)[]) {
  const messages = lines.map((line: any) => {
    const { thread = ++imported, ...fields } =
      typeof line === "string" ? { text: line, thread: undefined } : line;
    return { session_key: `${groupKey(chat)}:thread:${thread}`, source_id: `old_${++imported}`, ...fields };
  });
  expect((await api("POST", "/history", { messages })).status).toBe(201);
  return async (q: string, more = {}) => (await search(groupKey(chat), q, more)).map(({ text }) => text);
}

describe("session_search", () => {
  it("finds another thread's and an earlier session's words, with speaker, date and the lines around", async () => {
    await history("oc_find", [
      { thread: "t", speaker: "Ann", text: "Where do we meet?", at: "2024-05-08T01:00:00Z" },
      { thread: "t", speaker: "Ben", text: "At the lighthouse", at: "2024-05-08T01:01:00Z" },
      { thread: "t", speaker: "Ann", text: "See you", at: "2024-05-08T01:02:00Z" },
    ]);
    await say(group("oc_find"), "the lighthouse is shut");
    await say(group("oc_find"), "/new");
    const { text } = await call(group("oc_find"), "session_search", { query: "lighthouses" });
    expect(text).toContain(
      '<hit from="Ben" time="2024-05-08 09:01">\n  Ann: Where do we meet?\n> Ben: At the lighthouse\n  Ann: See you\n</hit>',
    );
    expect(text).toContain("> assistant: echo: the lighthouse is shut");
  });

  it("finds an overheard message at once", async () => {
    const id = await world.feishuSay({ ...group("oc_heard"), text: "the wifi is Puffin" });
    expect(await search(groupKey("oc_heard"), "puffin")).toEqual([
      {
        source_id: id,
        session_key: groupKey("oc_heard"),
        speaker: expect.any(String),
        at: expect.any(String),
        text: "the wifi is Puffin",
        score: expect.any(Number),
      },
    ]);
  });

  it("never leaves its audience or tenant, whatever the arguments", async () => {
    await say(group("oc_secret"), "the merger is Kestrel");
    await say(dm("ou_alice"), "the salary is Falcon");
    const input = {
      query: "merger salary",
      audience: groupKey("oc_secret"),
      session_key: dmKey("ou_alice"),
      tenant: "acme",
    };
    const found = async (spot) =>
      (await call(spot, "session_search", input)).text
        .match(/Kestrel|Falcon/g)
        ?.sort()
        .at(-1);
    expect(await found(group("oc_secret", "ou_bob", "omt_9"))).toBe("Kestrel");
    expect(await found(dm("ou_alice"))).toBe("Falcon");
    for (const spot of [
      group("oc_other"),
      dm("ou_bob"),
      dm("ou_alice", "rival/lark"),
      { ...group("oc_secret"), to: "rival/lark" },
    ])
      expect(await found(spot)).toBeUndefined();
    expect(await search(groupKey("oc_secret"), "kestrel falcon", {}, "rival-admin-key")).toEqual([]);
    expect((await search(groupKey("oc_secret"), "falcon")).length).toBe(0);
  });

  it("filters by speaker and by dates in the tenant's zone", async () => {
    await history("oc_filter", [
      { speaker: "Ann Lee", text: "budget early", at: "2024-03-01T15:00:00Z" },
      { speaker: "王小明", text: "budget late", at: "2024-03-01T17:00:00Z" },
    ]);
    const found = async (more) =>
      (await call(group("oc_filter"), "session_search", { query: "budget", ...more })).text;
    for (const more of [{ speaker: "ann" }, { before: "2024-03-02" }])
      expect((await found(more)).match(/early|late/g)).toEqual(["early"]);
    for (const more of [{ speaker: "小明" }, { after: "2024-03-02" }])
      expect((await found(more)).match(/early|late/g)).toEqual(["late"]);
    expect(await found({ speaker: "'&!%" })).toContain("Nothing was found");
    expect(await found({ after: "last week" })).toContain("after must be a date");
  });
});

describe("matching", () => {
  const cases = [
    ["猫", "我家的猫很可爱"],
    ["报销", "下周一之前提交报销单据"],
    ["k8s", "我们用K8s部署"],
    ["running", "She runs daily"],
    ["buy", "He bought a kayak"],
    ["child", "The children slept"],
    ["книга", "Я читал КНИГИ вчера"],
    ["елка", "Купили ёлку"],
    ["c++", "Written in C++"],
    ["c#", "Ported to C#"],
    ["retry_count", "Raise max RETRY_COUNT=5"],
    ["rm -rf", "Never rm -rf there"],
    ["ＡＢＣ", "The abc plan"],
    ["who are you", "Who are you?"],
  ];
  it("works inside Chinese sentences, across inflections and for code", async () => {
    const find = await history("oc_match", [...cases.map(([, text]) => text!), "这份报告没有销量"]);
    for (const [query, text] of cases) expect(await find(query!), query).toEqual([text]);
  });

  it("ranks the answer to a question, a named speaker and a named day higher", async () => {
    const find = await history("oc_rank", [
      { thread: "q", text: "Which city hosts the retreat?" },
      { thread: "q", text: "Lisbon." },
      { speaker: "Ann", text: "audit one", at: "2024-01-10" },
      { speaker: "Ben", text: "audit two", at: "2024-02-10" },
      { speaker: "Cat", text: "audit three", at: "2024-03-10" },
    ]);
    expect(await find("retreat city")).toContain("Lisbon.");
    expect((await find("What did Ann say of the audit?"))[0]).toBe("audit one");
    for (const query of ["audit on 10 February 2024", "2024年2月 audit", "audit 10 февраля 2024"])
      expect((await find(query))[0]).toBe("audit two");
    expect(await find("audit", { limit: "2" })).toHaveLength(2);
  });

  it("prefers what a person said to greetings that name them, and a hit whose conversation is on the subject", async () => {
    const find = await history("oc_weights", [
      { speaker: "Bea", text: "Hello Ann" },
      ...["Bea", "Cat", "Dan"].map((speaker) => ({ speaker, text: "nice garden" })),
      ...Array(8).fill({ speaker: "Ann", text: "good morning" }),
      ...["Project Osprey", "a", "b", "c", "d", "deadline soon"].map((text) => ({
        thread: "p",
        text,
        at: "2024-01-01",
      })),
      { text: "deadline later" },
    ]);
    expect((await find("Ann garden")).at(-1)).toBe("Hello Ann");
    expect((await find("Osprey deadline")).filter((text) => text.startsWith("deadline"))).toEqual([
      "deadline soon",
      "deadline later",
    ]);
  });

  it("takes any string as a text, a speaker and a query", async () => {
    const awkward = [
      "",
      " ",
      "'",
      "\\",
      "a:* & !b | (c <-> d)",
      "'); drop table x; --",
      "\0",
      "\ud800",
      "😀",
      "__proto__",
      "constructor",
      "x".repeat(3000),
      "9999-99-99",
      "31 feb 0000",
      "٣ ǅ İ ß ﷺ",
    ];
    const strings = [
      ...awkward,
      ...fc.sample(fc.string({ unit: "binary", maxLength: 40 }), { seed: 3, numRuns: 60 }),
    ];
    const find = await history(
      "oc_any",
      strings.map((text) => ({ text: `${text} anchor`, speaker: text.slice(0, 600) })),
    );
    for (const text of strings) {
      expect(await find(`${text} anchor`), text).not.toEqual([]);
      await find(text, { speaker: text });
    }
  });

  it("finds a word in a message too large for one vector", async () => {
    const words = Array.from({ length: 150_000 }, (_, n) => `w${n.toString(36)}x`);
    expect(await (await history("oc_large", [`needle ${words.join(" ")}`]))("needle")).toHaveLength(1);
  });
});

describe("POST /history", () => {
  const message = (source_id: string, more = {}) => ({
    session_key: groupKey("oc_import"),
    source_id,
    text: `import ${source_id}`,
    ...more,
  });

  it("is idempotent, starts no turn and enters no prompt", async () => {
    const before = model.requests.length;
    const messages = [message("a"), message("b"), message("a")];
    const answers = await Promise.all([1, 2].map(() => api("POST", "/history", { messages })));
    expect(answers.map(({ body }) => body.imported).sort()).toEqual([0, 2]);
    expect(await search(groupKey("oc_import"), "import")).toHaveLength(2);
    expect((await seen(group("oc_import"))).raw).not.toContain("import a");
    expect(model.requests).toHaveLength(before + 1);
  });

  it("stores nothing of a call that is too long or has a bad line", async () => {
    const good = message("c", { text: "unstored" });
    for (const rest of [
      Array(1000).fill(good),
      [message("d", { at: "yesterday" })],
      [message("d", { session_key: "oc_import" })],
    ])
      expect((await api("POST", "/history", { messages: [good, ...rest] })).status).toBe(400);
    expect(await search(groupKey("oc_import"), "unstored")).toEqual([]);
  });
});

describe("knowledge", () => {
  const ask = async (query: string) => (await call(dm("ou_reader"), "knowledge_search", { query })).text;

  it("cites file and heading, and reports the files that it cannot read", async () => {
    expect(await ask("holiday")).toBe(
      '<section file="policies/hr/leave.md" heading="Leave / Holidays">\nStaff get 25 days.\n</section>',
    );
    expect(await ask("病假要什么？")).toContain("医生证明");
    expect(await ask("train")).toContain('file="policies/travel.txt"');
    const warnings = world.logs
      .map(({ msg }) => msg)
      .filter((msg) => msg.startsWith("Left out of knowledge"));
    expect(warnings).toEqual([expect.stringContaining("scan.pdf: It is")]);
  });

  it("belongs to its own agent or sub-agent, and stays out of chat search", async () => {
    expect((await seen(dm("ou_reader", "rival/lark"))).tools).not.toContain("knowledge_search");
    expect(await search("knowledge:main", "holidays")).toEqual([]);
    expect(await ask("preheat")).toContain("Nothing was found");
    model.script = ({ opening, results }) =>
      opening === "look it up"
        ? (results[0]?.text ?? { calls: [{ name: "knowledge_search", input: { query: "preheat" } }] })
        : undefined;
    expect(
      (await call(dm("ou_reader"), "Agent", { sub_agent_name: "cook", message: "look it up" })).text,
    ).toContain("manuals/oven.md");
  });

  it("follows its folders on reload", async () => {
    writeFileSync(join(world.dir, "policies/hr/leave.md"), "# Holidays\n\nStaff get 30 days.");
    rmSync(join(world.dir, "policies/travel.txt"));
    await world.reload();
    expect((await ask("holidays")).match(/\d+ days/g)).toEqual(["30 days"]);
    expect(await ask("trains")).toContain("Nothing was found");
  });
});

it("prefers the conversation that is about the query, and an answer to a question", async () => {
  const find = await history("oc_prior", [
    { thread: "trip", text: "The ferry leaves early" },
    ...Array.from({ length: 12 }, (_, n) => ({
      thread: "trip",
      text: n % 4 === 3 ? "More on the island" : "Right",
    })),
    { thread: "other", text: "The ferry leaves later" },
    "The island",
  ]);
  const found = await find("ferry island", { limit: "30" });
  expect(found.indexOf("The ferry leaves early")).toBeLessThan(found.indexOf("The ferry leaves later"));
  const ask = await history("oc_asked", ["The tide turns.", "The tide turns?"]);
  expect(await ask("tide")).toEqual(["The tide turns.", "The tide turns?"]);
});

it("searches each of several phrasings by itself", async () => {
  const find = await history("oc_phrasings", [
    ...Array.from({ length: 12 }, (_, n) => `red blue car ${n}`),
    "a lorry",
  ]);
  expect(await find("red blue car | lorry", { limit: "2" })).toEqual(
    expect.arrayContaining(["a lorry", expect.stringContaining("car")]),
  );
  expect(await find(" |  | ")).toEqual([]);
});
