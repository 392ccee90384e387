// Rights that end and come back, for text that came by a search, a link, a thread, a sub-agent or a task.
import { beforeEach, expect, it } from "vitest";
import { knowledgeKit, writeFiles } from "../../support/knowledge.ts";
import { gate, until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

let skew = 0;
const world = await startWorld(
  ({ tenant, feishu, agent, dir }) => {
    const links = [
      feishu.workspace.put("wifi", { link: "tenant_readable", markdown: "The wifi is Zebra." }),
      feishu.workspace.put("bonus", { collaborators: ["ou_ann"], markdown: "The bonus is Okapi." }),
    ];
    const approval = { tools: ["write_file"] };
    const helper = agent({
      llm_config: { api_type: "anthropic_chat_completion" },
      tools: ["knowledge_search", "write_file"],
      approval,
    });
    writeFiles(dir, { "helper.yaml": JSON.stringify(helper) });
    const main = agent({
      knowledge: [{ feishu: "lark", links }],
      approval,
      sub_agents: [{ name: "helper", config_path: "./helper.yaml" }],
    });
    const lark = feishu.app({ pace: false, streaming: false, admins: ["ou_admin"] });
    return { tenants: { acme: tenant("acme", { agents: { main }, channels: { lark } }) } };
  },
  { now: () => new Date(Date.now() + skew) },
);
const { feishu, model } = world;
const { workspace } = feishu;
await knowledgeKit(world, "main").settled(2);

const SEARCH = { name: "knowledge_search", input: { query: "wifi" } };
const WRITE = { name: "write_file", input: { file_path: "a.txt", content: "x" } };
const delegate = (message: string) => ({ name: "Agent", input: { sub_agent_name: "helper", message } });
let plans: Record<string, object[]> = {};
const script = ({ text, opening, results }) => {
  const next = plans[text || opening]?.[results.length];
  return next ? { calls: [next] } : "Noted.";
};
beforeEach(() => {
  plans = { wifi: [SEARCH] };
  model.script = script;
});

/** Returns all the requests that the message led to. */
async function ask(spot: object, text: string) {
  const before = model.requests.length;
  await world.feishuSay({ ...spot, text });
  await world.idle();
  return model.requests
    .slice(before)
    .map(({ raw }) => raw)
    .join("\n");
}
const inGroup = (chat: string) => ({ chat, group: true, mention: true });
function later() {
  skew += 6 * 60_000;
}
function setExternal(chat: string, external = true) {
  feishu.groups.set(chat, { external });
  later();
}
const shows = async (spot: object, word = "Zebra") => (await ask(spot, "again")).includes(word);

it("hides a document whose right was withdrawn in Feishu, with no poll in between", async () => {
  const ann = { user: "ou_ann", chat: "oc_ann" };
  plans.bonus = [{ name: "knowledge_search", input: { query: "bonus" } }];
  await ask(ann, "bonus");
  expect(await shows(ann, "Okapi")).toBe(true);
  workspace.documents.get("bonus")!.collaborators = [];
  later();
  expect(await shows(ann, "Okapi")).toBe(false);
});

it("hides a pasted link that is not among the agent's documents", async () => {
  const group = inGroup("oc_pasted");
  const document = workspace.put("trip", { link: "tenant_readable", markdown: "We go to Lisbon." });
  plans.open = [{ name: "read_document", input: { document } }];
  await ask(group, "open");
  later();
  expect(await shows(group, "Lisbon")).toBe(true);
  setExternal("oc_pasted");
  expect(await shows(group, "Lisbon")).toBe(false);
});

it("answers from a pasted link whose right is newer than the last poll", async () => {
  const bob = { user: "ou_bob", chat: "oc_bob" };
  workspace.documents.get("bonus")!.collaborators = ["ou_bob"];
  later();
  plans.open = [{ name: "read_document", input: { document: "https://acme.feishu.cn/docx/bonus" } }];
  expect(await ask(bob, "open")).toContain("Okapi");
  expect(feishu.in("oc_bob").at(-1)!.text).toBe("Noted.");
  expect(await shows(bob, "Okapi")).toBe(true);
});

it.each(["before", "after"])(
  "hides it from a thread under the answer, if the outsider joins %s it starts",
  async (when) => {
    const group = inGroup(`oc_thread_${when}`);
    await ask(group, "wifi");
    const thread = { ...group, thread: `omt_${when}`, under: feishu.in(group.chat)[0]!.id };
    if (when === "after") expect(await shows(thread)).toBe(true);
    setExternal(group.chat);
    expect([await shows(thread), await shows(thread)]).toEqual([false, false]);
    expect(feishu.in(group.chat).at(-1)!.text).toBe("Noted.");
  },
);

it("shows it again each time that the right comes back", async () => {
  const group = inGroup("oc_back");
  await ask(group, "wifi");
  for (const external of [true, false, true, false]) {
    setExternal("oc_back", external);
    expect([await shows(group), await shows(group)]).toEqual([!external, !external]);
  }
});

it("hides what a sub-agent reported, after a restart too", async () => {
  const group = inGroup("oc_sub");
  plans.pass = [delegate("wifi")];
  model.script = (r) => (r.opening === "wifi" && r.results.length ? "Zebra" : script(r));
  await ask(group, "pass");
  expect(await shows(group)).toBe(true);
  setExternal("oc_sub");
  await world.restart();
  expect(await shows(group)).toBe(false);
  await world.restart();
  expect(await shows(group)).toBe(false);
});

it("hides what a sub-agent read before its call waited", async () => {
  const group = inGroup("oc_waited");
  plans = { pass: [delegate("save")], save: [SEARCH, WRITE] };
  await ask(group, "pass");
  const [approve] = /\/approve \w+/.exec(
    feishu
      .in("oc_waited")
      .map(({ text }) => text)
      .join(),
  )!;
  setExternal("oc_waited");
  const requests = await ask({ ...group, user: "ou_admin" }, approve);
  expect([requests.length > 0, requests.includes("Zebra")]).toEqual([true, false]);
});

it("holds back the answer of a task that was told what an earlier turn read", async () => {
  const group = inGroup("oc_task");
  await ask(group, "wifi");
  plans.task = [{ name: "start_task", input: { title: "Long", prompt: "Check Zebra" } }];
  const [reached, held] = [gate(), gate()];
  model.script = (request) => {
    if (request.text !== "Check Zebra") return script(request);
    reached.open();
    return held.opened.then(() => "It is Zebra.");
  };
  await world.feishuSay({ ...group, text: "task" });
  await reached.opened;
  await until(() => feishu.in("oc_task").filter(({ text }) => text === "Noted.").length === 2);
  setExternal("oc_task");
  held.open();
  await world.idle();
  expect(feishu.in("oc_task").at(-1)!.text).toContain("may no longer read");
});

it("hides an approved answer once its readers change", async () => {
  const dm = { user: "ou_dan", chat: "oc_dan" };
  const answer = { question: "Where is parking?", answer: "At Walrus.", readers: ["lark:ou_dan"] };
  const { body } = await world.api("POST", "/answers", answer);
  plans.parking = [{ name: "knowledge_search", input: { query: "parking" } }];
  await ask(dm, "parking");
  expect(await shows(dm, "Walrus")).toBe(true);
  await world.api("PATCH", `/answers/${body.id}`, { readers: ["lark:ou_bob"] });
  expect(await shows(dm, "Walrus")).toBe(false);
});

it("hides a document only while Feishu cannot confirm its readers, and asks once in four minutes", async () => {
  const group = inGroup("oc_outage");
  await ask(group, "wifi");
  later();
  feishu.intercept = (route) => (route.includes("/drive/") ? 500 : undefined);
  const during = await shows(group);
  feishu.intercept = undefined;
  expect([during, await shows(group)]).toEqual([false, true]);
  workspace.calls.length = 0;
  await shows(group);
  expect(workspace.calls).toEqual([]);
});
