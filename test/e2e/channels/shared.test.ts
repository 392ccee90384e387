import { describe, expect, it } from "vitest";
import { defineTool, z } from "../../../src/sdk/index.ts";
import { envelope, type FeishuSay, seal } from "../../stand-ins/feishu-events.ts";
import type { ZulipSay } from "../../stand-ins/zulip.ts";
import { until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

const paid: string[] = [];
const pay = defineTool({
  name: "pay",
  description: "Pays.",
  input: z.object({}),
  confirm: () => ({ action: "Pay", details: [] }),
  run: () => `paid ${paid.push("once")}`,
});
let ahead = 0;
const world = await startWorld(
  ({ tenant, feishu, zulip, agent }) => {
    const { allow: _, ...app } = feishu.app({ pace: false });
    const team = (name: string, rest = {}) =>
      tenant(name, { agents: { main: agent({ system_prompt: `You are ${name}.` }) }, ...rest });
    const both = (hr: object, finance: object) => [
      { tenant: "hr", people: ["*"], ...hr },
      { tenant: "finance", ...finance },
    ];
    return {
      server: { admin_token: "made-up-admin-token", secret_key: "made-up-secret-key-of-some-length" },
      shared_channels: {
        lark: {
          ...app,
          default: "hr",
          routes: both(
            { chats: ["oc_hr"] },
            { chats: ["oc_finance"], people: ["ou_ann", "ou_bob", "ou_cy"], departments: ["od-money"] },
          ),
        },
        zulip: {
          ...zulip.bot(),
          routes: both({ chats: ["7"] }, { chats: ["stream:8"], people: ["user1@zulip.test", "2"] }),
        },
        socket: {
          ...feishu.app({ pace: false, mode: "websocket" }),
          routes: [{ tenant: "finance", departments: ["od-money"] }],
        },
        paced: { ...zulip.bot({ pace: true }), routes: both({ chats: ["20"] }, { chats: ["21"] }) },
      },
      tenants: {
        hr: team("hr"),
        finance: team("finance", {
          self_service: true,
          channels: { lark: { admins: ["ou_cfo"] }, zulip: { admins: ["5"] } },
        }),
        apart: team("apart"),
      },
      templates: { team: { agents: { main: agent() } } },
    };
  },
  { plugins: [{ name: "pay", tools: () => [pay] }], now: () => new Date(Date.now() + ahead) },
);
const { feishu, zulip, model } = world;
const { lark, zulip: bot, paced, socket } = world.settings.shared_channels;

const post = (payload: object) =>
  world.request("/hooks/_shared/lark", { method: "POST", ...seal(lark, payload) });
async function say(given: FeishuSay) {
  const event = feishu.write(lark, { mention: given.group, ...given });
  expect((await post(event.payload)).status).toBe(200);
  return event;
}
const answer = ({ id }: { id: string }) => until(() => feishu.answerTo(id));
const ask = async (given: FeishuSay) => (await answer(await say(given))).text;
async function zulipAsk(given: ZulipSay) {
  await until(() => zulip.listening(bot));
  const { id } = zulip.say(bot, { mention: !!given.stream, ...given });
  const reply = await until(() => zulip.sentBy(bot).find((sent) => sent.id > id));
  await world.idle();
  return reply;
}
const admin = (method: string, path: string, body?: unknown) =>
  world.request(`/admin/v1${path}`, {
    method,
    headers: { authorization: "Bearer made-up-admin-token" },
    body: body ? JSON.stringify(body) : undefined,
  });
async function route(routes: object[], channel = "lark") {
  const path = `/shared-channels/${channel}/routes`;
  return admin("PUT", path, { version: (await admin("GET", path)).body.version, routes });
}
const api = (tenant: string, method: string, path: string, body?: unknown) =>
  world.api(method, path, body, `${tenant}-admin-key`);
/** The tenants whose model was shown this text. */
const shownTo = (text: string) => [
  ...new Set(
    model.requests
      .filter(({ raw }) => raw.includes(text))
      .map(({ system }) => /You are (\w+)\./.exec(system)?.[1]),
  ),
];
const storedBy = async (text: string) =>
  (await world.sql(`select distinct tenant from talaria.messages where text like '%${text}%'`)).map(
    ({ tenant }) => tenant,
  );

describe("groups", () => {
  it("go to the tenant that has them, with no label", async () => {
    expect(await ask({ chat: "oc_hr", group: true, text: "g-one" })).toBe("echo: g-one");
    await ask({ chat: "oc_finance", group: true, text: "g-two" });
    expect((await zulipAsk({ stream: 7, text: "g-three" })).content).toBe("echo: g-three");
    await zulipAsk({ stream: 8, text: "g-four" });
    expect(["g-one", "g-two", "g-three", "g-four"].map(shownTo)).toEqual([
      ["hr"],
      ["finance"],
      ["hr"],
      ["finance"],
    ]);
    expect((await world.request("/hooks/hr/lark", feishu.event(lark, { text: "hi" }))).status).toBe(404);
  });

  it("keep nothing until an admin of a tenant binds them", async () => {
    const at = { chat: "oc_new", group: true };
    const early = await say({ ...at, text: "too-early" });
    expect((await answer(early)).text).toContain("/team NAME");
    await say({ ...at, mention: false, text: "early-chatter" });
    const refusal = await ask({ ...at, user: "ou_ann", text: "/team finance" });
    expect(refusal).toContain("Only an admin");
    expect(await ask({ ...at, user: "ou_ann", text: "/team nobody" })).toBe(refusal);
    expect(await ask({ ...at, user: "ou_cfo", text: "/team hr" })).toContain("Only an admin");
    expect(await ask({ ...at, user: "ou_cfo", text: "/team Finance" })).toContain(
      "belongs to the team `finance`",
    );
    await post(early.payload);
    expect(await ask({ ...at, text: "bound-now" })).toBe("echo: bound-now");
    expect(await ask({ chat: "oc_hr", group: true, user: "ou_cfo", text: "/team finance" })).toContain(
      "belongs to the team `hr`",
    );
    expect([shownTo("bound-now"), shownTo("early"), await storedBy("early")]).toEqual([["finance"], [], []]);
    expect((await admin("GET", "/shared-channels/lark/routes")).body.routes).toEqual([
      { tenant: "finance", chats: ["oc_new"] },
    ]);
  });

  it("are bound on Zulip too, a group DM included", async () => {
    for (const at of [{ stream: 9 }, { others: [1, 5], user: 5 }]) {
      expect((await zulipAsk({ ...at, text: "hello" })).content).toContain("/team NAME");
      await zulipAsk({ ...at, user: 5, text: "/team finance" });
      expect((await zulipAsk({ ...at, text: "z-bound" })).content).toBe("echo: z-bound");
    }
    expect(shownTo("z-bound")).toEqual(["finance"]);
    const { routes } = (await admin("GET", "/shared-channels/zulip/routes")).body;
    expect((await route(routes, "zulip")).status).toBe(200);
  });

  it("answer once when they move, and show the new tenant nothing of the old", async () => {
    const at = { chat: "oc_moving", group: true };
    await route([{ tenant: "hr", chats: [at.chat] }]);
    const first = await say({ ...at, text: "old-secret" });
    const reply = await answer(first);
    const { promise, resolve } = withResolvers();
    model.script = ({ text }) => (text === "slow-one" ? promise : undefined);
    const slow = await say({ ...at, text: "slow-one" });
    await until(() => model.about("slow-one").length);
    await route([{ tenant: "finance", chats: [at.chat] }]);
    resolve("late answer");
    expect((await answer(slow)).text).toBe("late answer");
    await post(first.payload);
    await ask({ ...at, text: "new-owner", message: { parent_id: reply.id } });
    await ask({ ...at, text: "in a thread", under: first.id });
    expect([shownTo("old-secret"), shownTo("new-owner")]).toEqual([["hr"], ["finance"]]);
    expect(feishu.sent.filter(({ replyTo }) => replyTo === first.id)).toHaveLength(1);

    await post(envelope(lark, "im.message.recalled_v1", { message_id: first.id }));
    expect(await storedBy("old-secret")).toEqual([]);
  });
});

function withResolvers() {
  let resolve = (_: string) => {};
  const promise = new Promise<string>((given) => {
    resolve = given;
  });
  return { promise, resolve };
}

describe("a DM", () => {
  it("goes to the default until the person picks, and says which team answers", async () => {
    const user = "ou_ann";
    const first = await say({ user, text: "dm-first" });
    const reply = await answer(first);
    expect(reply.text).toBe("**[hr]**\n\necho: dm-first");
    const list = await answer(await say({ user, text: "/team" }));
    expect(list.text).toMatch(/finance`\n- `\/team hr` \(current\)/);
    expect((await post(feishu.click(lark, list, "finance", user))).body.toast.content).toContain("finance");
    await post(first.payload);
    expect(await ask({ user, text: "dm-second" })).toBe("**[finance]**\n\necho: dm-second");
    for (const parent_id of [reply.id, first.id])
      expect(await ask({ user, text: "dm-reply", message: { parent_id } })).toContain("[hr]");
    expect(await ask({ user, text: "/team hr dm-once" })).toBe("**[hr]**\n\necho: dm-once");
    expect(await ask({ user, text: "/help" })).toMatch(/\[finance][\s\S]*\/team/);
    expect(["dm-first", "dm-second", "dm-reply"].map(shownTo)).toEqual([["hr"], ["finance"], ["hr"]]);
    expect(feishu.sent.filter(({ replyTo }) => replyTo === first.id)).toHaveLength(1);
  });

  it("offers only the teams that are open to the person, by department too", async () => {
    const refusal = await ask({ user: "ou_dee", text: "/team finance" });
    expect(refusal).toContain("No team of that name");
    expect(refusal).not.toContain("finance");
    feishu.workspace.departments.set("od-tax", "od-money").set("od-money", "0");
    feishu.workspace.people.set("ou_eve", { departments: ["od-tax"] });
    expect(await ask({ user: "ou_eve", text: "/team finance" })).toContain("now talking to `finance`");
    expect(await ask({ user: "ou_eve", text: "hi" })).toContain("[finance]");
  });

  it("asks for a person's departments on a long connection too", async () => {
    await until(() => feishu.sockets.count(socket));
    const replies: string[] = [];
    for (const user of ["ou_eve", "ou_dee"]) {
      const event = feishu.write(socket, { user, text: "hi" });
      await feishu.sockets.push(socket, event.payload);
      replies.push((await answer(event)).text);
    }
    expect(replies).toEqual(["**[finance]**\n\necho: hi", expect.stringContaining("No team is open")]);
    const { channels } = (await api("finance", "GET", "/health")).body;
    expect(channels.find(({ name }) => name === "socket")).toMatchObject({ problem: null });
  });

  it("sends a reply to a card that is still streaming to that card's team", async () => {
    const user = "ou_ann";
    model.script = ({ text }) =>
      text === "stream it" ? { text: "a slow answer ".repeat(20), pace: 400 } : undefined;
    const { id } = await say({ user, text: "/team hr stream it" });
    const card = await until(() =>
      feishu.sent.find(({ replyTo, text }) => replyTo === id && text.includes("slow")),
    );
    expect(card.text).toContain("[hr]");
    // The stand-in shows the card before the server has heard its id.
    await until(
      async () => (await world.sql(`select from talaria.shared_owners where key = '${card.id}'`)).length,
    );
    expect(await ask({ user, text: "/stop", message: { parent_id: card.id } })).toContain("[hr]");
  });

  it("never hands another team what was meant for one that has closed", async () => {
    const user = "ou_fay";
    await route([{ tenant: "finance", people: [user] }]);
    await ask({ user, text: "/team finance" });
    const reply = await answer(await say({ user, text: "hi" }));
    await route([]);
    expect(await ask({ user, text: "for-finance" })).toContain("no longer open");
    await ask({ user, text: "/team hr" });
    expect(await ask({ user, text: "for-finance", message: { parent_id: reply.id } })).toContain(
      "no longer answers",
    );
    expect(await storedBy("for-finance")).toEqual([]);
  });

  it("sends a button, a typed code and a thumb to their own tenant after a switch", async () => {
    const user = "ou_bob";
    const chat = `oc_dm_${user}`;
    const card = { ...(await answer(await say({ user, text: "call pay" }))) };
    await ask({ user, text: "/team finance" });
    await post(feishu.click(lark, card, "Confirm", user));
    const result = await until(() =>
      feishu.in(chat).find(({ text }) => /\[hr][\s\S]*result: paid/.test(text)),
    );
    const code = /\/approve (\w+)/.exec(await ask({ user, text: "call pay" }))![1]!;
    await ask({ user, text: "/team hr" });
    expect(await ask({ user, text: `/approve ${code.toLowerCase()}` })).toContain("[finance]");
    await until(() => paid.length === 2);
    await ask({ user, text: "/team finance" });
    await world.idle();
    const thumb = {
      message_id: result.id,
      reaction_type: { emoji_type: "THUMBSUP" },
      operator_type: "user",
      user_id: { open_id: user },
    };
    await post(envelope(lark, "im.message.reaction.created_v1", thumb));
    await until(async () => (await api("hr", "GET", "/feedback")).body.items.length === 1);
    expect((await api("finance", "GET", "/feedback")).body.items).toEqual([]);
  });

  it("reads commands as a Chinese keyboard types them", async () => {
    const user = "ou_ann";
    await ask({ user, text: "／team：finance" });
    const code = /\/approve (\w+)/.exec(await ask({ user, text: "call pay" }))![1]!;
    await ask({ user, text: "/team，hr" });
    expect(await ask({ user, text: `／deny：${code}` })).toMatch(/^(?!.*echo).*\[finance]/s);
    for (const text of ["／help", "/help。"]) expect(await ask({ user, text })).toContain("`/new`");
    for (const text of ["/help.md", "/new/file", "/approve？", "/helpful吗"])
      expect(await ask({ user, text })).toContain(`echo: ${text}`);
    await ask({ user, text: "/bad没说时区" });
    expect(JSON.stringify((await api("hr", "GET", "/feedback")).body.items)).toContain('"没说时区"');
    await ask({ user, text: "/team finance" });
  });

  it("works on Zulip, through a restart: a choice, a quote, a click and a deletion", async () => {
    expect((await zulipAsk({ text: "z-unpicked" })).content).toContain("Which team");
    await zulipAsk({ text: "/team hr" });
    const reply = await zulipAsk({ text: "z-first" });
    const code = /\/approve (\w+)/.exec((await zulipAsk({ text: "call pay" })).content)![1];
    await zulipAsk({ text: "/team finance" });
    await world.restart();
    zulip.redeliver(reply.id - 1);
    expect((await zulipAsk({ text: "z-second" })).content).toBe("**[finance]**\n\necho: z-second");
    const quote = `@_**Bot|100** [said](https://zulip.test/#narrow/dm/1/near/${reply.id}):\n\`\`\`quote\n${reply.content}\n\`\`\`\nz-reply`;
    expect((await zulipAsk({ text: quote })).content).toContain("[hr]");
    expect((await zulipAsk({ text: `/approve ${code}` })).content).toContain("[hr]");
    expect(["z-unpicked", "z-first", "z-second"].map(shownTo)).toEqual([[], ["hr"], ["finance"]]);
    expect((await zulipAsk({ user: 3, text: "only one team" })).content).toContain("[hr]");
    const { id } = await zulipAsk({ stream: 8, topic: "going", text: "z-deleted" });
    zulip.remove(id - 1);
    await until(async () => (await storedBy("z-deleted")).length === 0);
  });

  it("ends for someone who has left, in every team", async () => {
    const user = "ou_cy";
    await ask({ user, text: "hi" });
    await post(envelope(lark, "contact.user.deleted_v3", { object: { open_id: user } }));
    await say({ user, text: "/team finance after-leaving" });
    expect(await world.pluginHandle("hr").people.isActive(`lark:${user}`)).toBe(false);
    expect(await storedBy("after-leaving")).toEqual([]);
    await post(envelope(lark, "contact.user.created_v3", { object: { open_id: user } }));
    expect(await ask({ user, text: "back" })).toContain("echo: back");
  });
});

describe("a tenant", () => {
  it("posts in, names and lists only what is routed to it", async () => {
    const finance = world.pluginHandle("finance");
    for (const to of ["lark:oc_hr", "lark:ou_dee", "zulip:stream:7"])
      await expect(finance.send(to, "intruder")).rejects.toThrow("not routed");
    await finance.send("lark:oc_finance", "our own");
    await until(() => feishu.in("oc_finance").some(({ text }) => text === "our own"));
    expect(await world.pluginHandle("apart").send("oc_hr", "intruder")).toBe(false);
    const upload = async (readers: string) =>
      (await api("finance", "PUT", `/documents/a.txt?readers=${readers}`, "text")).status;
    expect([
      await upload("lark:oc_hr"),
      await upload("lark:ou_dee"),
      await upload("lark:oc_finance,lark:ou_ann"),
    ]).toEqual([400, 400, 201]);
    const { version } = (await api("finance", "GET", "/settings")).body;
    const save = async (settings: object) =>
      JSON.stringify((await api("finance", "PUT", "/settings", { version, settings })).body);
    expect(await save({ alerts: { channel: "lark", chat: "oc_hr" } })).toContain("routed");
    expect(await save({ agents: { main: { handoff: { channel: "lark", chat: "oc_hr" } } } })).toContain(
      "routed",
    );
    expect(await save({ channels: { lark: { domain: "https://example.com" } } })).toContain("not a setting");
    const chats = await finance.people.find({ kinds: ["chat"], channel: "zulip" });
    expect(chats.map(({ id }) => id).sort()).toEqual(["zulip:stream:8", "zulip:stream:9"]);
    const channelsOf = async (tenant: string) =>
      (await api(tenant, "GET", "/health")).body.channels.map(({ channel, name }) => name ?? channel);
    expect([await channelsOf("hr"), await channelsOf("apart")]).toEqual([
      ["ci", "lark", "zulip", "paced"],
      ["ci"],
    ]);
  });

  it("runs and posts nothing later in a chat that it has lost", async () => {
    const chat = "oc_lost";
    await route([{ tenant: "hr", chats: [chat] }]);
    await ask({ chat, group: true, text: "hi" });
    const hr = world.pluginHandle("hr");
    const { conversationId } = await hr.conversations.locate({ channel: "lark", chat });
    await route([{ tenant: "finance", chats: [chat] }]);
    await hr.send(conversationId, "too late");
    await hr.ask(conversationId, "later-work");
    await world.idle();
    expect([feishu.in(chat).length, shownTo("later-work")]).toEqual([1, []]);
  });

  it("opens only the Feishu documents that the operator gave it", async () => {
    const user = "ou_gil";
    const [given, other] = ["given", "other"].map((name) =>
      feishu.workspace.put(name, {
        markdown: `The ${name} text.`,
        link: "tenant_readable",
        collaborators: [user],
      }),
    );
    world.settings.tenants.hr.agents.main.knowledge = [{ feishu: "lark", links: [given] }];
    expect((await world.reload()).rejected).toEqual([]);
    await until(async () => (await api("hr", "GET", "/documents?status=indexed")).body.items.length);
    const read = (document?: string) =>
      ask({ user, text: `call read_document ${JSON.stringify({ document })}` });
    expect(await read(given)).toContain("The given text");
    expect(await read(other)).toContain("No such document");
  });

  it("gets a message that it refused when that comes again, though the group has moved", async () => {
    const at = { chat: "oc_refused", group: true, mention: true };
    await route([{ tenant: "hr", chats: [at.chat] }]);
    const limitTo = (limits: object) => {
      world.settings.tenants.hr.limits = limits;
      return world.reload();
    };
    await limitTo({ requests_per_minute: 1 });
    await post(feishu.write(lark, { ...at, text: "uses it up" }).payload);
    const refused = feishu.write(lark, { ...at, text: "refused-first" });
    expect((await post(refused.payload)).status).toBe(503);
    await limitTo({});
    await route([{ tenant: "finance", chats: [at.chat] }]);
    await Promise.all([1, 2, 3].map(() => post(refused.payload)));
    await world.idle();
    expect([
      shownTo("refused-first"),
      feishu.sent.filter(({ replyTo }) => replyTo === refused.id).length,
    ]).toEqual([["hr"], 1]);
  });

  it("is not held up by another's burst", async () => {
    await until(() => zulip.listening(paced));
    const [hr, finance] = [world.pluginHandle("hr"), world.pluginHandle("finance")];
    const at = (stream: number, topic: number) => ({ channel: "paced", stream, topic: `t${topic}` });
    const places = await Promise.all(
      Array.from({ length: 60 }, (_, topic) => hr.conversations.locate(at(20, topic))),
    );
    const quiet = await finance.conversations.locate(at(21, 0));
    await hr.transaction((tx) => Promise.all(places.map((place) => tx.send(place, "burst"))));
    await until(() => zulip.sentBy(paced).length >= 20);
    await finance.send(quiet, "quiet");
    // In one line it would come last, thirteen seconds later.
    await until(() => zulip.sentBy(paced).some(({ content }) => content === "quiet"));
    expect(zulip.sentBy(paced).length).toBeLessThan(50);
    await hr.conversations.erase(places.map(({ conversationId }) => conversationId));
  });
});

describe("routes", () => {
  it("refuse a stale version, an unknown tenant, a wrong id and a chat that is taken", async () => {
    const problem = async (routes: object[]) => (await route(routes)).body.error.message;
    expect(await problem([{ tenant: "finanse" }])).toContain("no tenant named finanse");
    expect(await problem([{ tenant: "hr", chats: ["ou_ann"] }])).toContain("not a chat's id");
    expect(await problem([{ tenant: "hr", chats: ["oc_finance"] }])).toContain("already belongs to finance");
    expect(await problem([{ tenant: "hr", chat: ["oc_1"] }])).toContain("chat");
    expect((await admin("PUT", "/shared-channels/lark/routes", { version: 0, routes: [] })).status).toBe(409);
    expect((await admin("GET", "/shared-channels/larc/routes")).status).toBe(404);
  });

  it("serve a tenant from a template, and go with it", async () => {
    const at = { chat: "oc_legal", group: true };
    await admin("POST", "/tenants", { name: "legal", template: "team" });
    await route([{ tenant: "legal", chats: [at.chat] }]);
    expect(await ask({ ...at, text: "made" })).toBe("echo: made");
    await world.idle();
    await admin("DELETE", "/tenants/legal");
    expect(await ask({ ...at, text: "gone" })).toContain("/team NAME");
    ahead = 40 * 86_400_000;
    await world.idle();
    await world.runJob("pruning shared channels");
    ahead = 0;
    expect(
      await world.sql(
        "select from talaria.outbox where tenant = '_shared' union all select from talaria.shared_owners where tenant = '_shared'",
      ),
    ).toEqual([]);
    expect(await ask({ user: "ou_ann", text: "still picked" })).toContain("[finance]");
  });
});
