import { describe, expect, it } from "vitest";
import { envelope, seal } from "../../stand-ins/feishu-events.ts";
import { hiddenField, visitor } from "../../support/visitor.ts";
import { until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

let ahead = 0;
const world = await startWorld(
  ({ tenant, feishu, zulip, agent }) => ({
    tenants: {
      acme: tenant("acme", {
        api_keys: ["admin", "editor"].map((role) => ({ name: role, key: `acme-${role}-key`, role })),
        agents: {
          main: agent({ handoff: { channel: "lark", chat: "oc_duty" } }),
          zulip: agent({ handoff: { channel: "zulip", stream: 9, topic: "duty", timeout_hours: 2 } }),
          alone: agent(),
        },
        channels: {
          lark: feishu.app({ pace: false, chats: { oc_alone: { agent: "alone" } } }),
          zulip: zulip.bot({ agent: "zulip" }),
        },
      }),
    },
  }),
  { now: () => new Date(Date.now() + ahead) },
);
const { feishu, zulip, model } = world;
const { lark, zulip: bot } = world.settings.tenants.acme.channels;
feishu.contacts.set(lark.app_id, { ou_ann: "Ann", ou_dana: "Dana" });

const call = (question: string) => `call ask_human ${JSON.stringify({ question })}`;
const codeIn = (text: string) => /\/answer (\w+)/.exec(text)![1]!;
const posted = (chat: string, text: string) =>
  until(() => feishu.in(chat).find((message) => message.text.includes(text)));
const duty = (text: string, user = "ou_dana") =>
  world.feishuAsk({ chat: "oc_duty", group: true, user, text });
const post = (payload: object) =>
  world.request("/hooks/acme/lark", { method: "POST", ...seal(lark, payload) });
const found = async (q: string) =>
  (await world.api("GET", `/documents/search?q=${q}`)).body.items.map(({ text }) => text);
async function handOver(question: string, user: string) {
  const id = await world.feishuSay({ user, text: call(question) });
  const request = await posted("oc_duty", question.slice(0, 14));
  await world.idle();
  return { id, request, code: codeIn(request.text), chat: `oc_dm_${user}` };
}
async function signIn(role: string) {
  const go = visitor();
  await go(`${world.url}/console/login`, { key: `acme-${role}-key` });
  return async (path: string, fields?: Record<string, string>) => {
    const base = `${world.url}/console/t/acme`;
    return go(base + path, fields && { ...fields, csrf: hiddenField(await go(`${base}/pending`), "csrf") });
  };
}

describe("a question for a person", () => {
  it("reaches the duty chat alone, and its answer reaches the asker, the next turn and, if kept, everyone", async () => {
    const user = "ou_ann";
    await world.feishuAsk({ user, text: "my private trouble" });
    const { request, code, chat } = await handOver("How many days of annual leave?", user);
    expect(request.text).toContain("`Ann`");
    expect(JSON.stringify(feishu.in("oc_duty"))).not.toContain("private trouble");
    expect((await posted(chat, "I passed this")).text).toContain("> How many days of annual leave?");
    expect(await world.feishuAsk({ user, text: "meanwhile" })).toBe("echo: meanwhile");
    expect(await world.feishuAsk({ user, text: call("How many days of annual leave?") })).toContain(
      "already",
    );

    expect(await world.feishuAsk({ user, text: `/answer ${code} 99 days` })).toContain("No question");
    expect(await duty("/answer ABCD2345 15 days")).toContain("No question");
    expect(await duty(`/answer ${code}`)).toContain("and then your answer");
    expect(await duty(`/keep ${code}`)).toContain("no answer to keep");
    await world.restart();
    const offer = await duty(`/answer ${code.toLowerCase()}: It is 15 days.\nAsk HR for more.`);
    expect(offer).toMatch(/annual leave[\s\S]*15 days[\s\S]*\/keep/);
    expect((await posted(chat, "15 days")).text).toMatch(
      /`Dana` answers[\s\S]*It is 15 days.\nAsk HR for more.$/,
    );
    await until(() => request.text.includes("Answered by `Dana`"));
    expect(await duty(`/answer ${code} 20 days`, "ou_eli")).toContain("answered that question already");

    for (const text of ["follow-up one", "follow-up two"]) await world.feishuAsk({ user, text });
    expect(model.about("follow-up two")[0]!.raw.match(/It is 15 days/g)).toHaveLength(1);

    expect(await duty(`/keep ${code}`, "ou_eli")).toContain("Only `Dana`");
    expect(await found("annual leave")).toEqual([]);
    expect(await duty(`/keep ${code}`)).toContain("approved answer for everyone");
    expect(await duty(`/keep ${code}`)).toContain("already");
    expect(await found("annual leave")).toEqual(["It is 15 days.\nAsk HR for more."]);
    expect(feishu.in(chat).filter(({ text }) => text.includes("answers your question"))).toHaveLength(1);
  });

  it("is answered in the card's field, and kept by its button", async () => {
    const { request, chat } = await handOver("Where is the bicycle shed?", "ou_bob");
    await post(feishu.click(lark, request, "Send answer", "ou_dana", "Behind gate two."));
    await posted(chat, "Behind gate two.");
    await post(
      feishu.click(lark, await posted("oc_duty", "Behind gate two."), "Keep for everyone", "ou_dana"),
    );
    await until(async () => (await found("bicycle shed")).length);
  });

  it("is asked for with /human, where somebody is on duty", async () => {
    const user = "ou_cy";
    expect(await world.feishuAsk({ user, text: "/human" })).toContain("Write your question");
    await world.feishuAsk({ user, text: "Who signs my visa letter?" });
    expect(await world.feishuAsk({ user, text: "/human" })).toContain("> Who signs my visa letter?");
    await posted("oc_duty", "visa letter");
    for (const n of [2, 3, 4, 5]) await world.feishuAsk({ user, text: `/human question ${n}` });
    expect(await world.feishuAsk({ user, text: "/human one too many" })).toContain("already have 5");
    expect(await world.feishuAsk({ chat: "oc_alone", text: "/human help" })).toContain("Nobody is on duty");
    expect(await world.ask(call("from a program"))).toContain("only in a chat");
  });

  it("is answered by an editor on Pending, who sees that turn and no more of the DM", async () => {
    await world.feishuAsk({ user: "ou_dee", text: "an earlier secret" });
    const { code, chat } = await handOver("Is the canteen <b>open</b>?", "ou_dee");
    const editor = await signIn("editor");
    const { body } = await editor("/pending");
    expect(body).toContain("Is the canteen &lt;b&gt;open");
    const turn = await editor([...body.matchAll(/\/turns\/[\w-]+/g)].at(-1)![0]);
    expect([turn.status, turn.body.includes("earlier secret")]).toEqual([200, false]);
    expect((await editor(`/handoffs/${code}/answer`, { answer: "Until nine." })).body).toContain(
      "on its way",
    );
    expect((await posted(chat, "Until nine.")).text).toContain("`Someone on duty` answers");
    expect((await editor(`/handoffs/${code}/answer`, { answer: "Again." })).body).toContain("already");
    expect((await (await signIn("admin"))(`/handoffs/${code}/keep`, {})).body).toContain(
      "who wrote that answer",
    );
    expect((await editor("/quality")).body).toMatch(/Answered with no human[\s\S]*Is the canteen/);
    await editor(`/handoffs/${code}/keep`, {});
    expect(await found("canteen")).toEqual(["Until nine."]);
    for (const asked of [">question 2<", ">Who signs my visa"])
      expect((await editor("/quality")).body).toContain(asked);
    expect((await editor("/quality")).body).not.toContain("Is the canteen");
  });

  it("ends with its asker's access, their message, or their erasure", async () => {
    const left = await handOver("Can I keep my laptop?", "ou_fay");
    await world.api("POST", "/people/lark:ou_fay/deactivate");
    expect(await duty(`/answer ${left.code} No.`)).toContain("can no longer be answered");

    const recalled = await handOver("A recalled question", "ou_gil");
    await post(envelope(lark, "im.message.recalled_v1", { message_id: recalled.id }));
    expect(await duty(`/answer ${recalled.code} No.`)).toContain("No question");

    const erased = await handOver("Is zebrafish keeping allowed?", "ou_hal");
    await duty(`/answer ${erased.code} Pets stay at home.`, "ou_ivy");
    await duty(`/keep ${erased.code}`, "ou_ivy");
    await world.idle();
    for (const person of ["ou_hal", "ou_ivy"])
      expect((await world.api("DELETE", `/people/lark:${person}`)).status).toBe(200);
    for (const table of ["handoffs", "approved_answers", "outbox", "steps", "messages", "turns"])
      expect(
        await world.sql(`select from talaria.${table} t where t::text ~ 'zebrafish|ou_hal|ou_ivy'`),
        table,
      ).toEqual([]);
    expect(await found("pets")).toEqual(["Pets stay at home."]);
  });

  it("works on Zulip, with one reminder and a deadline", async () => {
    const sent = (text: string) => zulip.sentBy(bot).filter(({ content }) => content.includes(text));
    const ask = async (question: string) => {
      zulip.say(bot, { text: call(question) });
      return codeIn((await until(() => sent(question).find(({ stream_id }) => stream_id === 9))).content);
    };
    await until(() => zulip.listening(bot));
    const [first, second] = [await ask("z-answered"), await ask("z-ignored")];
    zulip.say(bot, {
      stream: 9,
      topic: "another",
      user: 2,
      mention: true,
      text: `/answer ${first} Ping @**all** now`,
    });
    const { content, type } = await until(() => sent("answers your question")[0]);
    expect([type, content.includes("@**all**")]).toEqual(["private", false]);

    for (const hours of [1.1, 1.5, 2.1, 3]) {
      ahead = hours * 3600_000;
      await world.runJob("handoff: deadlines");
    }
    await world.idle();
    expect([sent("Reminder").length, sent("Nobody on duty answered").length]).toEqual([1, 1]);
    zulip.say(bot, { stream: 9, topic: "duty", user: 2, mention: true, text: `/answer ${second} late` });
    await until(() => sent("has expired")[0]);
  });

  it("needs a duty chat that can exist", async () => {
    const { alone } = world.settings.tenants.acme.agents;
    for (const [handoff, problem] of [
      [{ channel: "larc", chat: "oc_1" }, "handoff.channel"],
      [{ channel: "lark", chat: "duty" }, "not a chat's id"],
      [{ channel: "zulip", stream: 9 }, "needs stream and topic"],
      [{ channel: "lark", chat: "oc_1", timeout_hours: 0 }, "timeout_hours"],
    ] as const) {
      alone.handoff = handoff;
      expect(await world.reload().then(({ rejected }) => rejected[0]?.message, String)).toContain(problem);
    }
  });
});
