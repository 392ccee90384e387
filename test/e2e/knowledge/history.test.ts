// What a conversation read in an earlier turn, once somebody there may no longer read it.
import { afterAll, beforeEach, expect, it } from "vitest";
import { MODEL_KEY } from "../../stand-ins/anthropic.ts";
import { startOpenAi } from "../../stand-ins/openai.ts";
import { knowledgeKit, writeFiles } from "../../support/knowledge.ts";
import { until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

const openai = await startOpenAi();
afterAll(openai.close);
let skew = 0;
const world = await startWorld(
  ({ tenant, feishu, agent, dir }) => {
    const link = feishu.workspace.put("wifi", { link: "tenant_readable", markdown: "The wifi is Zebra." });
    const knowledge = [{ feishu: "lark", links: [link] }];
    const approval = { tools: ["write_file"] };
    const helper = agent({
      llm_config: { api_type: "anthropic_chat_completion" },
      tools: ["knowledge_search", "read_file", "schedule"],
    });
    writeFiles(dir, { "helper.yaml": JSON.stringify(helper) });
    const sub_agents = [{ name: "helper", config_path: "./helper.yaml" }];
    const main = agent({
      knowledge,
      approval,
      sub_agents,
      history: { keep_tokens: 200 },
      max_context_tokens: 50_000,
    });
    const llm_config = { api_type: "openai_chat_completion", model: "m", api_key: MODEL_KEY };
    const thinker = agent({
      knowledge,
      history: { keep_tokens: 400 },
      llm_config: { ...llm_config, base_url: openai.url("deepseek") },
    });
    const chats = Object.fromEntries(
      ["oc_thought", "oc_thought_on", "oc_refolded", "oc_parted", "oc_unparted"].map((chat) => [
        chat,
        { agent: "thinker" },
      ]),
    );
    const lark = feishu.app({ pace: false, streaming: false, chats, admins: ["ou_admin"] });
    return { tenants: { acme: tenant("acme", { agents: { main, thinker }, channels: { lark } }) } };
  },
  {
    now: () => new Date(Date.now() + skew),
    timedJobs: ({ name, everyMs }) => everyMs < 60_000 && name !== "folding",
  },
);
const { feishu, model } = world;
const { put, settled } = knowledgeKit(world, "main");
await put("menu.md", "The lunch is Noodles.");
await put("seats.csv", "desk,floor\n1,2\n");
await settled(3);
await knowledgeKit(world, "thinker").settled(1);

const isSummary = ({ system }) => system.startsWith("You summarise");
const MOVES = {
  "use it": { calls: [{ name: "read_document", input: { document: "Zebra" } }] },
  "echo it": { calls: [{ name: "read_file", input: { file_path: "Zebra.txt" } }] },
  "write it": { calls: [{ name: "write_file", input: { file_path: "a.txt", content: "Zebra" } }] },
  "query it": {
    calls: [{ name: "query_table", input: { document: "seats.csv", sql: "select 'Zebra' as w" } }],
  },
  "schedule it": {
    calls: [{ name: "schedule", input: { action: "create", prompt: "Say Zebra", cron: "0 0 29 2 *" } }],
  },
  "list them": { calls: [{ name: "schedule", input: { action: "list" } }] },
  "plan it": { text: "We meet saidFriday.", calls: [{ name: "write_todos", input: { todos: [] } }] },
};
const script = (request) => {
  const { text, results, raw } = request;
  if (isSummary(request)) return `Summary: ${[...new Set(raw.match(/Zebra|Noodles|said\w+/g))].join(" ")}`;
  const query = /find (\w+)/.exec(text)?.[1];
  if (query && results.length === 0) return { calls: [{ name: "knowledge_search", input: { query } }] };
  const move = Object.entries(MOVES).find(([words]) => text.includes(words))?.[1];
  if (move && results.length === 0) return move;
  return { text: "Noted.", thinking: true, usage: text.includes("fill") ? { input: 49_000 } : undefined };
};
beforeEach(() => {
  model.script = script;
  openai.script = script;
});

/** Returns the request that answered. */
async function ask(spot: object, text: string, provider: any = model) {
  await world.feishuSay({ ...spot, text });
  await world.idle();
  return provider.requests.findLast((request) => !isSummary(request))!.raw;
}
const inGroup = (chat: string) => ({ chat, group: true, mention: true });
function letOutsiderInto(chat: string, external = true) {
  feishu.groups.set(chat, { external });
  skew += 6 * 60_000;
}

it("shows the model no document of the organisation once an outsider has joined, and keeps what came before", async () => {
  const group = inGroup("oc_joined");
  await ask(group, "find lunch");
  await ask(group, "find wifi saidfirst");
  expect(await ask(group, "again")).toContain("Zebra");
  letOutsiderInto("oc_joined");
  for (const text of ["what did it say?", "and now?"]) {
    const request = await ask(group, text);
    expect(request).not.toContain("Zebra");
    expect(request).toMatch(/Noodles.*saidfirst.*may no longer read/s);
  }
  expect(feishu.in("oc_joined").map(({ text }) => text)).toEqual(Array(5).fill("Noted."));
  expect(await world.sql("select from talaria.steps where body::text like '%Zebra%'")).toHaveLength(1);
});

it("hides what the model wrote to its tools after it had read the document", async () => {
  const group = inGroup("oc_wrote");
  await ask(group, "find lunch");
  await ask(group, "find wifi");
  await ask(group, "use it");
  letOutsiderInto("oc_wrote");
  const request = await ask(group, "find fresh");
  expect(request).not.toContain("Zebra");
  expect(await ask(group, "and now?")).toMatch(/"query":"lunch".*"query":"wifi".*"query":"fresh"/s);

  letOutsiderInto("oc_wrote", false);
  expect(await ask(group, "again")).toContain('"document":"Zebra"');
});

it("keeps an answer that came beside a call, when it hides and when it folds", async () => {
  const group = inGroup("oc_beside");
  await ask(group, "find wifi");
  await ask(group, "plan it");
  letOutsiderInto("oc_beside");
  expect(await ask(group, "next")).toContain("We meet saidFriday");
  for (let n = 0; n < 8; n++) await ask(group, `more ${"and so on ".repeat(10)}`);
  await fold();
  expect(await ask(group, "next")).toContain("Summary: saidFriday");
});

it("does not run or bring back a hidden call that is approved later", async () => {
  const group = { ...inGroup("oc_approved"), user: "ou_admin" };
  await ask(group, "find wifi");
  await ask(group, "write it");
  letOutsiderInto("oc_approved");
  await ask(group, "/approve");
  expect(await ask(group, "next")).not.toContain("Zebra");
  expect(await world.sql("select from talaria.files")).toEqual([]);
});

it("hides a call again though a summary was written while it was first hidden", async () => {
  const group = inGroup("oc_twice");
  for (const text of ["find wifi", "one", "two", "three", "use it fill"]) await ask(group, text);
  letOutsiderInto("oc_twice");
  expect(await ask(group, "next")).toContain("Summary:");
  letOutsiderInto("oc_twice", false);
  expect(await ask(group, "next")).toContain("Zebra");
  letOutsiderInto("oc_twice");
  expect(await ask(group, "next")).not.toContain("Zebra");
});

it("hides a thread's copy of a result that repeats the document", async () => {
  const group = inGroup("oc_echoed");
  await ask(group, "find wifi");
  await ask(group, "echo it");
  const thread = { ...group, thread: "omt_echoed", under: feishu.in("oc_echoed")[1]!.id };
  expect(await ask(thread, "hello")).toContain("Zebra.txt");
  letOutsiderInto("oc_echoed");
  expect(await ask(thread, "again")).not.toContain("Zebra");
});

it("folds no call that an earlier fold has parted from its document", async () => {
  const group = inGroup("oc_refolded");
  await ask(group, "find wifi", openai);
  for (const last of ["use it", "enough"]) {
    for (let n = 0; n < 8; n++) await ask(group, `more ${"and so on ".repeat(10)}`, openai);
    await ask(group, last, openai);
    await fold();
  }
  const request = await ask(group, "next", openai);
  expect([request.includes("Summary:"), request.includes("Zebra")]).toEqual([true, false]);
});

it("keeps no call or result that a fold has parted from its document", async () => {
  const group = inGroup("oc_parted");
  await ask(group, "find wifi", openai);
  for (let n = 0; n < 8; n++) await ask(group, `more ${"and so on ".repeat(10)}`, openai);
  await ask(group, "echo it", openai);
  await fold();
  letOutsiderInto("oc_parted");
  const request = await ask(group, "next", openai);
  expect(request).toMatch(/Summary:.*echo it.*Noted/s);
  expect(request).not.toContain("Zebra");
  await ask(group, "find fresh", openai);
  expect(await ask(group, "next", openai)).toContain('fresh\\"}');
});

it("keeps the newest calls through a fold that takes no document away", async () => {
  const group = inGroup("oc_unparted");
  for (let n = 0; n < 9; n++) await ask(group, `more ${"and so on ".repeat(10)}`, openai);
  await ask(group, "echo it", openai);
  await fold();
  expect(await ask(group, "next", openai)).toMatch(/Summary:.*Zebra\.txt/s);
});

it("does not run a call that is approved after a fold took its document, if an outsider has joined", async () => {
  const group = { ...inGroup("oc_approved_late"), user: "ou_admin" };
  await ask(group, "find wifi");
  for (let n = 0; n < 8; n++) await ask(group, `more ${"and so on ".repeat(10)}`);
  await ask(group, "write it");
  await fold();
  letOutsiderInto("oc_approved_late");
  await ask(group, "/approve");
  expect(await world.sql("select from talaria.files")).toEqual([]);
  expect(await ask(group, "next")).not.toContain("Zebra");
});

it("hides a result that repeats the document though it names another, in a thread too", async () => {
  const group = inGroup("oc_queried");
  await ask(group, "find wifi");
  await ask(group, "query it");
  const under = (thread: string) => ({ ...group, thread, under: feishu.in("oc_queried")[1]!.id });
  expect(await ask(under("omt_before"), "hello")).toContain("Zebra");
  letOutsiderInto("oc_queried");
  for (const spot of [under("omt_before"), group, under("omt_after")])
    expect(await ask(spot, "again")).not.toContain("Zebra");
});

it("starts a thread with findings that were made after another document was hidden", async () => {
  const group = inGroup("oc_since");
  await ask(group, "find wifi");
  letOutsiderInto("oc_since");
  await ask(group, "find lunch");
  const thread = { ...group, thread: "omt_since", under: feishu.in("oc_since")[1]!.id };
  expect(await ask(thread, "hello")).toContain("Noodles");
});

it("hides a call after the result that held its document was erased", async () => {
  await put("guests.md", "Guests ask for the wifi at the desk.");
  const { id } = (await settled())["guests.md"];
  const group = inGroup("oc_erased");
  expect(await ask(group, "find wifi")).toMatch(/^(?=.*Guests ask)(?=.*Zebra)/s);
  await ask(group, "use it");
  expect((await world.api("DELETE", `/documents/${id}`)).status).toBe(200);
  letOutsiderInto("oc_erased");
  expect(await ask(group, "next")).not.toContain("Zebra");
});

it.each(["before", "after"])("hides a call that quotes a document deleted %s a right ends", async (when) => {
  const [user, name] = [`ou_${when}`, `${when}.md`];
  await put(name, "The bonus is Zebra.", { readers: `lark:${user}` });
  const { id } = (await settled())[name];
  await ask({ user }, "find bonus");
  await ask({ user }, "use it");
  if (when === "after") {
    await put(name, "The bonus is Zebra.", { readers: "lark:ou_bob" });
    await settled();
    expect(await ask({ user }, "again")).not.toContain("Zebra");
  }
  expect((await world.api("DELETE", `/documents/${id}`)).status).toBe(200);
  expect(await ask({ user }, "next")).not.toContain("Zebra");
  expect(feishu.sent.at(-1)?.text).toBe("Noted.");
});

async function putSecret(word: string) {
  await put(`${word}.md`, `The ${word} is Zebra.`);
  const { id } = (await settled())[`${word}.md`];
  return async () => expect((await world.api("DELETE", `/documents/${id}`)).status).toBe(200);
}

it("holds back a retried turn whose calls quote the document, and then hides them", async () => {
  const group = inGroup("oc_retried");
  await ask(group, "find wifi");
  model.script = (request) => (request.results.length ? { status: 401 } : script(request));
  await ask(group, "echo it");
  model.script = script;
  letOutsiderInto("oc_retried");
  const [{ id }] = await world.sql("select id from talaria.turns where status = 'failed'");
  await world.api("POST", `/turns/${id}/retry`);
  await world.idle();
  expect(feishu.in("oc_retried").at(-1)!.text).toContain("held back");
  expect(await ask(group, "next")).not.toContain("Zebra");
});

it("hides a sub-agent's answer if its document is deleted while it works", async () => {
  const pending = [await putSecret("vault")];
  const search = { calls: [{ name: "knowledge_search", input: { query: "vault" } }] };
  const delegate = { calls: [{ name: "Agent", input: { sub_agent_name: "helper", message: "dig" } }] };
  model.script = async ({ text, opening, results }) => {
    if (opening !== "dig") return text === "delegate" && results.length === 0 ? delegate : "Noted.";
    if (results.length === 2) await pending.pop()?.();
    return [search, MOVES["echo it"]][results.length] ?? "It is Zebra.";
  };
  await ask(inGroup("oc_delegated"), "delegate");
  expect(feishu.in("oc_delegated").at(-1)!.text).toContain("held back");
  expect(await ask(inGroup("oc_delegated"), "next")).not.toContain("Zebra");
});

it("hides and refuses nothing for a deleted document that a fold had taken before", async () => {
  const remove = await putSecret("parking");
  const group = { ...inGroup("oc_long_gone"), user: "ou_admin" };
  await ask(group, "find parking");
  for (let n = 0; n < 8; n++) await ask(group, `more ${"and so on ".repeat(10)}`);
  await fold();
  await ask(group, "find lunch");
  await ask(group, "write it");
  await remove();
  expect(await ask(group, "/approve")).toContain("Noodles");
  expect(await world.sql("delete from talaria.files returning 1")).toHaveLength(1);
});

it("hides a call that quotes a deleted document from a summary that a fold carried on", async () => {
  const remove = await putSecret("attic");
  const group = inGroup("oc_carried");
  for (const text of ["find attic", "one", "two", "three", "four", "fill", "find lunch"])
    await ask(group, text);
  for (let n = 0; n < 8; n++) await ask(group, `more ${"and so on ".repeat(10)}`);
  await fold();
  expect(await ask(group, "use it")).toContain("Summary: Zebra");
  await remove();
  expect(await ask(group, "next")).not.toContain("Zebra");
});

it("does not bring a thread's folded findings back when an erasure has its summary written again", async () => {
  const remove = await putSecret("cellar");
  const group = inGroup("oc_rewound");
  await ask(group, "find lunch");
  const thread = { ...group, thread: "omt_rewound", under: feishu.in("oc_rewound")[0]!.id };
  expect(await ask(thread, "find cellar")).toContain("Noodles");
  for (let n = 0; n < 8; n++) await ask(thread, `more ${"and so on ".repeat(10)}`);
  await fold();
  await remove();
  const request = await ask(thread, "next");
  expect([request.includes("find cellar"), request.includes("Noodles")]).toEqual([true, false]);
});

/** Returns the request of the turn that the chat's reminder starts. */
async function remind(chat: string) {
  const before = feishu.in(chat).length;
  await world.sql(`update talaria.schedules set next_at = now() - interval '1 hour' where conversation_id in (
    select id from talaria.conversations where session_key like '%${chat}%')`);
  await until(() => feishu.in(chat).length > before);
  await world.idle();
  return model.requests.findLast((request) => !isSummary(request))!.raw;
}
/** A reminder that repeats its person's words must not have the stand-in set it again. */
const exceptInReminders = (request) => (request.text.includes("is due") ? "Reminded." : script(request));

it("lists and runs a schedule by its person's words, while its prompt may quote a closed document", async () => {
  const group = { ...inGroup("oc_scheduled"), user: "ou_admin" };
  model.script = exceptInReminders;
  await ask(group, "find wifi");
  await ask(group, "remind me of saidleap");
  await ask(group, "yes, schedule it");
  await ask(group, "/new");
  const reminded = await remind("oc_scheduled");
  expect(reminded).toContain("Say Zebra");
  expect(reminded).not.toContain("The wifi is");
  letOutsiderInto("oc_scheduled");
  expect(await ask(group, "next")).not.toContain("Zebra");
  for (const look of [() => ask(group, "list them"), () => remind("oc_scheduled")]) {
    await ask(group, "/new");
    const request = await look();
    expect(request).not.toContain("Zebra");
    expect(request).toMatch(/Withheld[^"]*remind me of saidleap\W+nyes, schedule it/);
  }
  expect(feishu.in("oc_scheduled").at(-1)!.text).toBe("Reminded.");
  expect(await world.sql("select from talaria.messages where text like '%Zebra%'")).toEqual([]);

  letOutsiderInto("oc_scheduled", false);
  await ask(group, "/new");
  expect(await ask(group, "list them")).toContain("Say Zebra");
  letOutsiderInto("oc_scheduled");
  expect(await ask(group, "next")).not.toContain("Zebra");
});

it("posts its person's words, and not such a prompt, when a schedule is not run since they have left", async () => {
  const group = { ...inGroup("oc_left"), user: "ou_eve" };
  feishu.members.set("oc_left", { ou_eve: "Eve", ou_pat: "Pat" });
  await ask(group, "find wifi");
  await ask(group, "schedule it again");
  feishu.members.set("oc_left", { ou_pat: "Pat" });
  letOutsiderInto("oc_left");
  await remind("oc_left");
  expect(feishu.in("oc_left").at(-1)!.text).toMatch(/was not run.*\nschedule it again$/s);
});

it("withholds a schedule that a sub-agent, a task or another schedule wrote from what it was told", async () => {
  const writers = {
    oc_by_helper: { name: "Agent", input: { sub_agent_name: "helper", message: "schedule it Zebra" } },
    oc_by_task: { name: "start_task", input: { title: "Later", prompt: "schedule it Zebra" } },
    oc_by_reminder: {
      name: "schedule",
      input: { action: "create", prompt: "schedule it Zebra", in_seconds: 9000 },
    },
  };
  for (const [chat, call] of Object.entries(writers)) {
    const group = { ...inGroup(chat), user: "ou_admin" };
    model.script = (request) => {
      if (request.results.length) return "Noted.";
      if (request.text.includes("here is a task")) return { calls: [call] };
      return /find|list/.test(request.text) ? script(request) : MOVES["schedule it"];
    };
    await ask(group, "find wifi");
    await ask(group, "here is a task");
    await ask(group, "/new");
    if (call.name === "schedule") await remind(chat);
    expect(await ask(group, "list them"), chat).toContain("Say Zebra");
    letOutsiderInto(chat);
    await ask(group, "/new");
    const listed = await ask(group, "list them");
    expect(listed).not.toContain("Zebra");
    expect(listed, chat).toMatch(/Withheld[^"]*here is a task/);
  }
});

it("hides thinking that a provider is sent back in plain text", async () => {
  const group = inGroup("oc_thought");
  await ask(group, "find wifi", openai);
  expect(await ask(group, "again", openai)).toContain("deepseek thinks");
  letOutsiderInto("oc_thought");
  const request = await ask(group, "what did you think?", openai);
  expect(request).toContain("what did you think?");
  expect(request).not.toContain("deepseek thinks");
});

it("leaves no thinking behind when it folds the document away", async () => {
  const group = inGroup("oc_thought_on");
  await ask(group, "find wifi", openai);
  for (let n = 0; n < 8; n++) await ask(group, `more ${"and so on ".repeat(10)}`, openai);
  await fold();
  const request = await ask(group, "next", openai);
  expect(request).toMatch(/Summary:.*and so on/s);
  expect(request).not.toContain("deepseek thinks");
});

it("hides a document from a DM whose person has lost the right to it", async () => {
  await put("pay.md", "The salary is Giraffe.", { readers: "lark:ou_ann" });
  await settled(4);
  await ask({ user: "ou_ann" }, "find salary");
  expect(await ask({ user: "ou_ann" }, "again")).toContain("Giraffe");
  await put("pay.md", "The salary is Giraffe.", { readers: "lark:ou_bob" });
  await settled(4);
  expect(await ask({ user: "ou_ann" }, "again")).not.toContain("Giraffe");
});

it("writes a summary again without the document that it drew on, through a fold too", async () => {
  const group = inGroup("oc_summarised");
  for (const text of ["find wifi saidearly", "one", "two", "three", "four", "fill"]) await ask(group, text);
  expect(await ask(group, "next")).toContain("Summary: saidearly Zebra");
  for (let n = 0; n < 8; n++) await ask(group, `more ${"and so on ".repeat(10)}`);
  await fold();
  expect(await ask(group, "next")).toContain("Summary: saidearly Zebra");
  letOutsiderInto("oc_summarised");
  const request = await ask(group, "what did it say?");
  expect([request.includes("Zebra"), request.includes("saidearly")]).toEqual([false, true]);
});

it("folds what was said, and not the documents that were read", async () => {
  const group = inGroup("oc_folded");
  await ask(group, "find wifi saidbefore");
  await ask(group, "use it");
  for (let n = 0; n < 8; n++) await ask(group, `more ${"and so on ".repeat(10)}`);
  await fold();
  const request = await ask(group, "next");
  expect([request.includes("Summary: saidbefore"), request.includes("Zebra")]).toEqual([true, false]);
});

it("folds a thread without the documents that it began with", async () => {
  const group = inGroup("oc_threaded");
  await ask(group, "find wifi");
  const thread = { ...group, thread: "omt_folded", under: feishu.in("oc_threaded")[0]!.id };
  expect(await ask(thread, "saidunder")).toContain("Zebra");
  for (let n = 0; n < 8; n++) await ask(thread, `more ${"and so on ".repeat(10)}`);
  await fold();
  const request = await ask(thread, "next");
  expect([request.includes("Summary: saidunder"), request.includes("Zebra")]).toEqual([true, false]);
});

/** One run of the job takes only a few conversations. */
async function fold() {
  skew += 61 * 60_000;
  await until(async () => {
    await world.runJob("folding");
    const left = "select from talaria.conversations where folded_seq < answered_seq or folding_until > now()";
    return (await world.sql(left)).length === 0;
  });
}
