// `session_search` and notes, for an agent with `embeddings` and a `reranker`.
import { afterAll, beforeEach, describe, expect, it } from "vitest";
import { startModelServices } from "../../stand-ins/services.ts";
import { dm, group, groupKey, memoryKit } from "../../support/memory.ts";
import { until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

const services = await startModelServices();
afterAll(services.close);
const world = await startWorld(({ tenant, agent, feishu }) => {
  const main = agent({
    embeddings: services.settings("first"),
    reranker: services.settings("judge"),
    memory: { char_limit: 40 },
  });
  return {
    tenants: {
      acme: tenant("acme", { agents: { main }, channels: { lark: feishu.app({ control: "everyone" }) } }),
    },
  };
});
const { say, call, save, seen } = memoryKit(world);
const { relevance } = services;
beforeEach(() => void Object.assign(services, { down: {}, stall: undefined, relevance }));

let imported = 0;
/** Each line goes to a thread of its own. */
async function history(chat: string, lines: (string | object)[]) {
  const messages = lines.map((line) => ({
    session_key: `${groupKey(chat)}:thread:${++imported}`,
    source_id: imported,
    ...(typeof line === "string" ? { text: line } : line),
  }));
  expect((await world.api("POST", "/history", { messages })).status).toBe(201);
}
const search = async (chat: string, q: string, more = {}) =>
  (await world.api("GET", `/search?${new URLSearchParams({ audience: groupKey(chat), q, ...more })}`)).body;
const texts = async (chat: string, q: string, more = {}) =>
  (await search(chat, q, more)).items.map(({ text }) => text);
const found = (chat: string, q: string, count = 1) =>
  until(async () => {
    const hits = await texts(chat, q);
    return hits.length >= count ? hits : undefined;
  });

describe("messages", () => {
  it("are found without a shared word, only in their audience, and weak matches are left out", async () => {
    const long = `Receipts go to finance. ${"Padding here. ".repeat(250)}`;
    await history("oc_other", ["Our holiday is secret."]);
    await history("oc_a", ["Staff get 25 days of vacation.", "The printer is broken.", long]);
    expect(await found("oc_a", "PTO")).toEqual(["Staff get 25 days of vacation."]);
    expect(await texts("oc_a", "年假")).toEqual(["Staff get 25 days of vacation."]);
    // The service refuses a text this long, so its start is embedded.
    expect(await found("oc_a", "报销")).toEqual([long]);
    expect(await texts("oc_a", "salary")).toEqual([]);
    const used = await world.sql("select distinct purpose from talaria.usage");
    expect(used.map(({ purpose }) => purpose)).toEqual(expect.arrayContaining(["embedding", "rerank"]));
  });

  it("keep to a speaker and dates", async () => {
    await history("oc_b", [
      { text: "My puppy is ill.", speaker: "Ann", at: "2026-01-05" },
      { text: "My pet is well.", speaker: "Bob", at: "2026-03-05" },
    ]);
    await found("oc_b", "dog", 2);
    expect(await texts("oc_b", "dog", { speaker: "bob" })).toEqual(["My pet is well."]);
    expect(await texts("oc_b", "dog", { before: "2026-02-01" })).toEqual(["My puppy is ill."]);
  });

  it("are reordered by the reranker, which drops what it finds irrelevant", async () => {
    await history("oc_c", ["budget budget", "the budget for next year is set", "budget airline"]);
    services.relevance = (_, text) => (text.includes("airline") ? 0 : text.includes("set") ? 0.99 : 0.01);
    expect(await texts("oc_c", "budget")).toEqual(["the budget for next year is set", "budget budget"]);
  });

  it("are searched by words while a service is down, which the model and the API are told", async () => {
    await history("oc_d", ["Parking is free."]);
    await found("oc_d", "vehicle");
    services.down = { "/embeddings": 503, "/rerank": 500 };
    const { text, isError } = await call(group("oc_d"), "session_search", { query: "parking" });
    expect(isError).toBe(false);
    expect(text).toMatch(/Parking is free.*matched words only.*reranker is unavailable/s);
    expect(await search("oc_d", "vehicle")).toMatchObject({
      items: [],
      notice: expect.stringContaining("words only"),
    });
    // A failed background call waits ten seconds, unless the settings are reloaded.
    services.down = {};
    await world.restart();
  });

  it("take their vectors with them when their speaker is erased", async () => {
    await say(group("oc_e", "ou_leaver"), "My wages are late.");
    await found("oc_e", "salary", 2);
    const vectors = async () =>
      (
        await world.sql(`select v.id from talaria.search_vectors v join talaria.search_scopes s on s.id = scope_id
        where name = '${groupKey("oc_e")}'`)
      ).map(({ id }) => id);
    const ids = await vectors();
    await world.api("DELETE", "/people/lark:ou_leaver");
    expect(await texts("oc_e", "salary")).toEqual([]);
    expect(ids).not.toEqual([]);
    expect(
      await world.sql(`select id from talaria.search_vectors where id in ('${ids.join("','")}')`),
    ).toEqual([]);
  });
});

describe("notes", () => {
  const searched = async (user: string, query: string) =>
    (await call(dm(user), "session_search", { query })).text;

  it("are found by meaning for their owner alone, and by their new text after an edit", async () => {
    await save(dm("ou_ann"), "Ann has a puppy.", "user");
    await until(async () => (await searched("ou_ann", "宠物")).includes("has a puppy"));
    expect(await searched("ou_bob", "宠物")).not.toContain("puppy");
    await call(dm("ou_ann"), "memory", {
      action: "replace",
      target: "user",
      old_text: "puppy",
      content: "Ann has a car.",
    });
    expect(await searched("ou_ann", "宠物")).not.toContain("has a car");
    await until(async () => (await searched("ou_ann", "停车")).includes("has a car"));
  });

  it("are recalled for a message that shares no word with them, if they did not fit the prompt", async () => {
    const chat = group("oc_notes");
    for (const note of ["Vacation needs a week of notice first.", "Receipts go to finance by each Friday."])
      await save(chat, note);
    await until(async () =>
      (await call(chat, "session_search", { query: "年假" })).text.includes("week of notice"),
    );
    await say(chat, "/new");
    const { system, opening } = await seen(chat, "年假怎么请");
    expect(system).not.toContain("week of notice");
    expect(opening).toContain("week of notice");
  });
});

it("embeds everything again when the model changes, and only then", async () => {
  await history("oc_f", ["The vacation rota is out."]);
  await found("oc_f", "PTO");
  await world.reload();
  world.settings.tenants.acme.agents.main.embeddings.model = "second";
  await world.reload();
  expect(await found("oc_f", "PTO")).toEqual(["The vacation rota is out."]);
  await until(() =>
    services.embedded.some(({ model, text }) => model === "second" && text === "Ann has a car."),
  );
  const calls = services.embedded.filter(({ text }) => text === "The vacation rota is out.");
  expect(calls.map(({ model }) => model)).toEqual(["first", "second"]);
});

it.each([
  ["Die Rechnungen sind noch nicht bezahlt.", "Rechnung"],
  ["Nous avons réservé les salles pour la réunion.", "réserver"],
  ["Los contratos están firmados por el cliente.", "firmar"],
  ["Bu faturalar için onay gerekiyor.", "faturaları"],
  ["وصلت الفواتير إلى المكتب", "مكتب"],
])("finds %s by another form of a word", async (text, query) => {
  await history("oc_languages", [text]);
  expect(await texts("oc_languages", query)).toEqual([text]);
});

it("meters an embedding call that its caller stopped", async () => {
  const stop = new AbortController();
  services.stall = () => stop.abort(new Error("stopped"));
  const tenant = world.pluginHandle();
  const payer = { agent: tenant.agents.get("main")!, actor: { person: "api:stopper" } } as any;
  await expect(tenant.search.embed(payer, ["word ".repeat(400)], stop.signal)).rejects.toThrow("stopped");
  const { groups } = (await world.api("GET", "/usage?by=person")).body;
  expect(groups.find(({ key }) => key === "api:stopper").input_tokens).toBeGreaterThanOrEqual(500);
});
