// What a conversation read in an earlier turn, once somebody there may no longer read it.
import { beforeEach, expect, it } from "vitest";
import { knowledgeKit } from "../../support/knowledge.ts";
import { until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

let skew = 0;
const world = await startWorld(
  ({ tenant, feishu, agent }) => {
    const link = feishu.workspace.put("wifi", { link: "tenant_readable", markdown: "The wifi is Zebra." });
    const main = agent({
      knowledge: [{ feishu: "lark", links: [link] }],
      history: { keep_tokens: 200 },
      max_context_tokens: 50_000,
    });
    const lark = feishu.app({ pace: false, streaming: false });
    return { tenants: { acme: tenant("acme", { agents: { main }, channels: { lark } }) } };
  },
  {
    now: () => new Date(Date.now() + skew),
    timedJobs: ({ name, everyMs }) => everyMs < 60_000 && name !== "folding",
  },
);
const { feishu, model } = world;
const { put, settled } = knowledgeKit(world, "main");
await put("menu.md", "The lunch is Noodles.");
await settled(2);

const isSummary = ({ system }) => system.startsWith("You summarise");
const script = (request) => {
  const { text, results, raw } = request;
  if (isSummary(request)) return `Summary: ${[...new Set(raw.match(/Zebra|Noodles|said\w+/g))].join(" ")}`;
  const query = /find (\w+)/.exec(text)?.[1];
  if (query && results.length === 0) return { calls: [{ name: "knowledge_search", input: { query } }] };
  return { text: "Noted.", usage: text.includes("fill") ? { input: 49_000 } : undefined };
};
beforeEach(() => {
  model.script = script;
});

/** Returns the request that answered. */
async function ask(spot: object, text: string) {
  await world.feishuSay({ ...spot, text });
  await world.idle();
  return model.requests.findLast((request) => !isSummary(request))!.raw;
}
const inGroup = (chat: string) => ({ chat, group: true, mention: true });
function letOutsiderInto(chat: string) {
  feishu.groups.set(chat, { external: true });
  skew += 6 * 60_000;
}

it("shows the model no document of the organisation once an outsider has joined, and keeps all else", async () => {
  const group = inGroup("oc_joined");
  await ask(group, "find wifi saidfirst");
  await ask(group, "find lunch");
  expect(await ask(group, "again")).toContain("Zebra");
  letOutsiderInto("oc_joined");
  for (const text of ["what did it say?", "and now?"]) {
    const request = await ask(group, text);
    expect(request).not.toContain("Zebra");
    expect(request).toMatch(/saidfirst.*may no longer read.*Noodles/s);
  }
  expect(feishu.in("oc_joined").map(({ text }) => text)).toEqual(Array(5).fill("Noted."));
  expect(await world.sql("select from talaria.steps where body::text like '%Zebra%'")).toHaveLength(1);
});

it("hides a document from a DM whose person has lost the right to it", async () => {
  await put("pay.md", "The salary is Giraffe.", { readers: "lark:ou_ann" });
  await settled(3);
  await ask({ user: "ou_ann" }, "find salary");
  expect(await ask({ user: "ou_ann" }, "again")).toContain("Giraffe");
  await put("pay.md", "The salary is Giraffe.", { readers: "lark:ou_bob" });
  await settled(3);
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

async function fold() {
  const before = model.requests.filter(isSummary).length;
  skew += 61 * 60_000;
  await world.runJob("folding");
  await until(
    async () =>
      model.requests.filter(isSummary).length > before &&
      !(await world.sql("select from talaria.conversations where folding_until > now()")).length,
  );
}
