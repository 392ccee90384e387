// What becomes of a shared app's chats when a channel is shared, a tenant is deleted, or a group has no team.
import { expect, it } from "vitest";
import { envelope, type FeishuSay, seal } from "../../stand-ins/feishu-events.ts";
import type { ZulipSay } from "../../stand-ins/zulip.ts";
import { until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

let ahead = 0;
let release: (() => void) | undefined;
const stall = {
  name: "stall",
  help: { en: "Waits.", zh: "等待。" },
  immediate: true,
  run: () =>
    new Promise<string>((resolve) => {
      release = () => resolve("stalled");
    }),
};
const world = await startWorld(
  ({ tenant, feishu, zulip, agent }) => ({
    server: { admin_token: "made-up-admin-token", secret_key: "made-up-secret-key-of-some-length" },
    tenants: {
      acme: tenant("acme", { channels: { lark: feishu.app({ pace: false }), zulip: zulip.bot() } }),
      other: tenant("other"),
    },
    templates: { team: { agents: { main: agent() } } },
  }),
  { plugins: [{ name: "stall", commands: [stall] }], now: () => new Date(Date.now() + ahead) },
);
const { feishu, zulip, model } = world;
const { lark, zulip: bot } = world.settings.tenants.acme.channels;

let hook = "/hooks/acme/lark";
const post = (payload: object) => world.request(hook, { method: "POST", ...seal(lark, payload) });
async function say(given: FeishuSay) {
  const event = feishu.write(lark, { mention: given.group, ...given });
  expect((await post(event.payload)).status).toBe(200);
  return event;
}
async function ask(given: FeishuSay) {
  const event = await say(given);
  const reply = await until(() => feishu.answerTo(event.id));
  await world.idle();
  return { event, reply };
}
async function zulipAsk(given: ZulipSay) {
  await until(() => zulip.listening(bot));
  const { id } = zulip.say(bot, { mention: !!given.stream, ...given });
  const reply = await until(() => zulip.sentBy(bot).find((sent) => sent.id > id));
  await world.idle();
  return reply.content;
}
const admin = (method: string, path: string, body?: unknown) =>
  world.request(`/admin/v1${path}`, {
    method,
    headers: { authorization: "Bearer made-up-admin-token" },
    body: body ? JSON.stringify(body) : undefined,
  });
async function route(channel: string, routes: object[]) {
  const path = `/shared-channels/${channel}/routes`;
  const { version } = (await admin("GET", path)).body;
  expect((await admin("PUT", path, { version, routes })).status).toBe(200);
}
const call = (tool: string, input: object) => `call ${tool} ${JSON.stringify(input)}`;
const holding = async (text: string, tables: string[]) =>
  (
    await world.sql(
      tables
        .map((one) => `select '${one}' as name from talaria.${one} t where t::text ~* '${text}'`)
        .join(" union "),
    )
  ).map(({ name }) => name);
const lastRequest = () => model.requests.at(-1)!.raw;
const guarded = { stream: 30, topic: "deal" };

it("keeps a stream's documents after someone joins it", async () => {
  zulip.protectedStreams.add(guarded.stream);
  zulip.subscribers.set(guarded.stream, new Set([1, zulip.idOf(bot)]));
  await world.api("PUT", "/documents/a.txt?readers=zulip:stream:30", "The okapi lives upstairs.");
  const note = { action: "add", target: "audience", content: "The merger is code-named Zebra." };
  await zulipAsk({ ...guarded, text: call("memory", note) });
  await zulipAsk({ ...guarded, topic: "before", text: "hi" });
  expect(lastRequest()).toContain("Zebra");
  zulip.join(7, guarded.stream);
  await until(async () => (await world.api("GET", "/documents?status=indexed")).body.items.length);
  expect(await zulipAsk({ ...guarded, text: call("knowledge_search", { query: "okapi" }) })).toContain(
    "upstairs",
  );
  expect(lastRequest()).not.toContain("Zebra");
});

it("carries reminders, topics, eras and recalls into a shared channel of the same name", async () => {
  const remind = (prompt: string) => call("schedule", { action: "create", prompt, in_seconds: 999 });
  await ask({ user: "ou_ann", text: remind("wake-dm") });
  await ask({ chat: "oc_kept", group: true, text: remind("wake-group") });
  await ask({ chat: "oc_given", group: true, text: remind("wake-lost") });
  await zulipAsk({ ...guarded, text: remind("wake-stream") });
  const { event } = await ask({ user: "ou_bob", text: "to-be-recalled" });

  delete world.settings.tenants.acme.channels.lark;
  delete world.settings.tenants.acme.channels.zulip;
  const routes = (chat: string) => [{ tenant: "acme", chats: [chat], people: ["*"] }];
  world.settings.shared_channels = {
    lark: {
      ...lark,
      default: "acme",
      routes: [...routes("oc_kept"), { tenant: "other", chats: ["oc_given"] }],
    },
    zulip: { ...bot, routes: routes("30") },
  };
  await world.restart();
  hook = "/hooks/_shared/lark";

  await zulipAsk({ ...guarded, text: "and now?" });
  expect([lastRequest().includes("Zebra"), lastRequest().includes("okapi")]).toEqual([false, true]);
  await post(envelope(lark, "im.message.recalled_v1", { message_id: event.id }));
  expect(await holding("to-be-recalled", ["messages"])).toEqual([]);

  const before = [feishu.sent.length, zulip.sentBy(bot).length];
  ahead = 1_000_000;
  // The stream has read a document, so its reminder's prompt comes apart from the message that the stand-in repeats.
  model.script = ({ raw }) => /reminder that is due:\\n(wake-\w+)/.exec(raw)?.[1];
  await world.runJob("schedules: firing");
  await until(
    async () => (await world.sql("select from talaria.schedules where prompt <> 'wake-lost'")).length === 0,
  );
  await world.idle();
  ahead = 0;
  const posted = JSON.stringify([feishu.sent.slice(before[0]), zulip.sentBy(bot).slice(before[1])]);
  expect([...new Set(posted.match(/wake-\w+/g))].sort()).toEqual(["wake-dm", "wake-group", "wake-stream"]);
  const labelled = feishu.sent.slice(before[0]).filter(({ text }) => text.includes("[acme]"));
  expect(labelled.map(({ text }) => /wake-\w+/.exec(text)?.[0])).toEqual(["wake-dm"]);
});

it("keeps neither the topic nor the notice of a stream with no team", async () => {
  expect(await zulipAsk({ stream: 31, topic: "layoffs", text: "hello" })).toContain("/team NAME");
  await world.runJob("pruning notices");
  expect(await holding("layoffs", ["channel_data", "outbox", "conversations", "messages"])).toEqual([]);
});

it("withholds the parts of a bundle that was forwarded to another team", async () => {
  const at = { chat: "oc_bundle", group: true };
  await route("lark", [{ tenant: "other", chats: [at.chat] }]);
  const { id } = await say({
    ...at,
    forwards: [{ text: "bundled-secret" }],
    message: { message_type: "merge_forward", content: "Merged and Forwarded Message" },
  });
  await world.idle();
  await route("lark", [{ tenant: "acme", chats: [at.chat] }]);
  await ask({ ...at, text: "what is this?", message: { parent_id: id } });
  expect([lastRequest().includes("not said to you"), lastRequest().includes("bundled-secret")]).toEqual([
    true,
    false,
  ]);
});

it("gives no team what was said to one that has been deleted", async () => {
  const user = "ou_cy";
  await admin("POST", "/tenants", { name: "legal", template: "team" });
  await route("lark", [{ tenant: "legal", people: [user] }]);
  await ask({ user, text: "/team legal" });
  const { event, reply } = await ask({ user, text: "for-legal one" });
  await admin("DELETE", "/tenants/legal");
  const asked = model.requests.length;
  await post(event.payload);
  const quoting = await ask({ user, text: "for-legal two", message: { parent_id: reply.id } });
  expect(quoting.reply.text).toContain("no longer exists");
  expect((await ask({ user, text: "for-legal three" })).reply.text).toContain("no longer open");
  expect(model.requests.slice(asked)).toEqual([]);
});

// An embedded store has one connection, so nothing happens there while a transaction stalls.
it.runIf(process.env.TALARIA_TEST_STORAGE === "cluster")(
  "lets no stalled connection write for a tenant that was deleted meanwhile",
  async () => {
    await admin("POST", "/tenants", { name: "brief", template: "team" });
    await route("zulip", [{ tenant: "brief", chats: ["32"] }]);
    const { id } = zulip.say(bot, { stream: 32, mention: true, text: "/stall late-write" });
    await until(() => release);
    await admin("DELETE", "/tenants/brief");
    release!();
    expect((await until(() => zulip.sentBy(bot).find((sent) => sent.id > id))).content).toContain(
      "/team NAME",
    );
    expect(await holding("late-write", ["messages"])).toEqual([]);
  },
);

it("carries a stream's era back into a channel of the tenant's own", async () => {
  await zulipAsk({
    ...guarded,
    text: call("memory", { action: "add", target: "audience", content: "It is Quagga." }),
  });
  zulip.join(8, guarded.stream);
  await zulipAsk({ ...guarded, text: "welcome" });
  delete world.settings.shared_channels.zulip;
  world.settings.tenants.acme.channels.zulip = bot;
  await world.restart();
  await zulipAsk({ ...guarded, text: "back again" });
  expect(lastRequest()).toContain("welcome");
  expect(lastRequest()).not.toMatch(/Zebra|Quagga/);
});
