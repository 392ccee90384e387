import { describe, expect, it } from "vitest";
import { hiddenField, visitor } from "../../support/visitor.ts";
import { until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

const world = await startWorld(({ tenant, feishu, agent }) => ({
  tenants: {
    acme: tenant("acme", {
      agents: { main: agent(), bare: agent() },
      channels: { lark: feishu.app({ pace: false, chats: { oc_bare: { agent: "bare" } } }) },
    }),
    other: tenant("other"),
  },
}));
const { api, model } = world;

async function upload(name: string, body: string, query = "") {
  const headers = { authorization: "Bearer acme-admin-key" };
  await world.request(`/api/v1/documents/${name}?${query}`, { method: "PUT", headers, body });
  await until(async () => (await api("GET", "/documents?status=pending")).body.items.length === 0);
}
await upload("leave.md", "Everyone can get 10 days of annual leave. 公司每年提供十天年假。");
await upload("pay.md", "The salary bands are secret.", "readers=lark:ou_boss");
await upload("travel.md", "Book travel and hotel rooms through the portal.");

const search = (query: string, user = "ou_ann", chat?: string) =>
  world.feishuAsk({ user, chat, text: `call knowledge_search ${JSON.stringify({ query })}` });
const go = visitor();
await go(`${world.url}/console/login`, { key: "acme-admin-key" });
const page = async (path: string) => (await go(`${world.url}/console/t/acme${path}`)).body;
/** Posts the last form before or the first after `near`, whose address matches. */
async function submit(path: string, near: string, action: RegExp, fields: Record<string, string> = {}) {
  const body = await page(path);
  const to = [...body.slice(body.indexOf(near)).matchAll(/action="([^"]+)"/g)].find(([, url]) =>
    action.test(url!),
  )![1]!;
  return go(world.url + to.replaceAll("&amp;", "&"), { ...fields, csrf: hiddenField({ body }, "csrf") });
}
const gaps = async () => {
  const body = await page("/quality");
  const card = body.slice(body.indexOf('id="gaps"')).split("</section>")[0]!;
  return [...card.matchAll(/\/turns\/[^>]*>([^<]*)</g)].map(([, question]) => question).sort();
};

describe("an approved answer", () => {
  it("comes first, overrides the documents, and is marked once they change", async () => {
    const { status, body } = await api("POST", "/answers", {
      question: "How many days of annual leave?",
      answer: "15 days.",
    });
    expect([status, body.author, body.readers]).toEqual([201, "admin", ["*"]]);
    expect(await search("annual leave")).toMatch(
      /approved-answer[\s\S]*15 days[\s\S]*overrides the documents[\s\S]*10 days/,
    );
    expect(await search("hotel rooms for two days")).not.toContain("15 days");
    const hits = (await api("GET", "/documents/search?q=annual+leave")).body.items;
    expect(hits.map(({ approved }) => approved)).toEqual([true, undefined]);

    const isStale = async () => (await api("GET", "/answers")).body.items[0].stale;
    await upload("travel.md", "Book travel and hotel rooms through the new portal.");
    expect(await isStale()).toBe(false);
    await upload("leave.md", "Everyone can get 12 days of annual leave. 公司每年提供十二天年假。");
    expect([await isStale(), (await page("/knowledge")).includes("documents changed")]).toEqual([true, true]);
    await api("PATCH", `/answers/${body.id}`, { answer: "16 days." });
    expect([await isStale(), await search("annual leave")]).toEqual([
      false,
      expect.stringContaining("16 days"),
    ]);

    for (const method of ["PATCH", "DELETE"])
      expect(
        (await api(method, `/answers/${body.id}`, method === "PATCH" ? {} : undefined, "other-admin-key"))
          .status,
      ).toBe(404);
    expect((await api("DELETE", `/answers/${body.id}`)).status).toBe(200);
    expect(await search("annual leave")).not.toContain("approved");
  });

  it("is shown only where everyone present may read it, and only by its own agent", async () => {
    await api("POST", "/answers", {
      question: "What is the bonus pool?",
      answer: "Two million.",
      readers: ["lark:ou_boss"],
    });
    expect(await search("bonus pool", "ou_boss")).toContain("Two million");
    expect(await search("bonus pool")).toContain("Nothing was found");
    expect(
      await world.feishuAsk({
        user: "ou_boss",
        chat: "oc_all",
        group: true,
        text: 'call knowledge_search {"query":"bonus pool"}',
      }),
    ).toContain("Nothing was found");
    await api("POST", "/answers?agent=bare", { question: "门禁卡丢了怎么办？", answer: "去前台补办。" });
    await until(async () => (await search("门禁卡丢失", "ou_ann", "oc_bare")).includes("去前台补办"));
    expect((await api("GET", "/documents/search?q=门禁卡")).body.items).toEqual([]);
  });

  it("refuses what is blank, misspelt or for nobody", async () => {
    const good = { question: "q", answer: "a" };
    for (const body of [
      { ...good, answer: " " },
      { question: "q" },
      { ...good, reader: ["lark:ou_1"] },
      { ...good, readers: [] },
      { ...good, readers: ["larc:ou_1"] },
    ])
      expect((await api("POST", "/answers", body)).status).toBe(400);
    expect((await api("POST", "/answers?agent=mian", good)).status).toBe(404);
  });
});

describe("a bad rating's reason", () => {
  it("reaches the next turn once, and one form makes it an approved answer", async () => {
    const user = "ou_cy";
    for (const text of ["When is the fire drill?", "/bad It is on Tuesday", "and next", "and after"])
      await world.feishuAsk({ user, text });
    expect(model.about("and next")[0]!.raw).toContain("It is on Tuesday");
    expect(model.about("and after")[0]!.raw.match(/It is on Tuesday/g)).toHaveLength(1);
    expect(await page("/quality")).toMatch(/name="answer"[^>]*>\nIt is on Tuesday</);
    const fields = { question: "When is the fire drill?", answer: "On Tuesday." };
    for (const _ of [1, 2]) await submit("/quality", "When is the fire drill?", /answers/, fields);
    expect((await api("GET", "/documents/search?q=fire+drill")).body.items).toHaveLength(1);
  });
});

describe("the gaps", () => {
  it("are the questions that nothing answers, until each is answered or dismissed", async () => {
    for (const query of [
      "How do I get a parking permit?",
      "how do I get a parking permit",
      "公司有班车吗",
      "gym hours",
      "salary bands",
    ])
      expect(await search(query)).toContain("Nothing was found");
    const searching = (query: string) => ({ calls: [{ name: "knowledge_search", input: { query } }] });
    model.script = ({ text, results }) => {
      if (text === "holidays?")
        return [searching("vacation"), searching("annual leave"), "12 days."][results.length];
      return results.length ? "I could not find that in the documents." : searching("hotel");
    };
    for (const text of ["holidays?", "May I bring my dog to a hotel?"]) await world.feishuAsk({ text });
    model.script = () => undefined;
    expect(await gaps()).toEqual([
      "May I bring my dog to a hotel?",
      "gym hours",
      "how do I get a parking permit",
      "公司有班车吗",
    ]);

    await submit("/quality", "公司有班车吗", /answers/, { question: "Shuttle", answer: "None." });
    await submit("/quality", "May I bring my dog", /dismiss/);
    await submit("/quality", "gym hours", /dismiss/);
    await api("POST", "/answers", { question: "Where do I get a parking permit?", answer: "At the desk." });
    expect(await gaps()).toEqual([]);
    await search("Gym hours?");
    expect(await gaps()).toEqual(["Gym hours?"]);
    await world.request("/api/v1/documents/gym.md", {
      method: "PUT",
      headers: { authorization: "Bearer acme-admin-key" },
      body: "The gym's hours are nine to five.",
    });
    await until(async () => (await gaps()).length === 0);
  });

  it("are judged by the words that one section has", async () => {
    const covered = ["canteen lunch vouchers refund", "form X1234", "食堂菜单"];
    const open = ["canteen bicycle helmet", "lunch zebra quokka"];
    for (const query of [...covered, ...open]) await search(query);
    await upload("canteen.md", "Lunch in the canteen needs X1234. 食堂的菜单每周更新。");
    expect(await gaps()).toEqual(open);
  });
});
