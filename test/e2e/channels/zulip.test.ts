import { expect, it } from "vitest";
import type { ZulipSay } from "../../stand-ins/zulip.ts";
import { until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

const world = await startWorld(({ tenant, zulip }) => {
  const channels = {
    chat: zulip.bot({ allow: ["USER1@zulip.test", 2, "stream:9", 150] }),
    outgoing: zulip.bot({ mode: "webhook", token: "made-up-token" }),
  };
  zulip.say(channels.chat, { text: "from before the first start" });
  return { tenants: { acme: tenant("acme", { channels }) } };
});
const { zulip, model } = world;
const { chat, outgoing } = world.settings.tenants.acme.channels;
await until(() => zulip.listening(chat));

const replyAfter = (id: number) => until(() => zulip.sentBy(chat).find((message) => message.id > id));
const ask = (say: ZulipSay) => replyAfter(zulip.say(chat, { mention: !!say.stream, ...say }).id);

it("starts at the newest message, and leaves the global FormData alone", async () => {
  expect((await ask({ text: "hello" })).content).toBe("echo: hello");
  expect(model.about("first start")).toEqual([]);
  expect(new FormData().toString()).toBe("[object FormData]");
  expect("getBoundary" in new FormData()).toBe(false);
});

it("names a topic's conversation after its first message, whatever the case of its name", async () => {
  const first = zulip.say(chat, { stream: 7, topic: "Deploy", user: 2, text: "it is blue" });
  const reply = await ask({ stream: 7, topic: "deploy", text: "what colour?" });
  expect(reply).toMatchObject({ stream_id: 7, subject: "deploy", content: "echo: what colour?" });
  expect(model.about("what colour?")[0]!.opening).toMatch(/User 2.*\nit is blue/);
  expect((await ask({ stream: 7, topic: "DEPLOY", text: "/status" })).content).toContain(
    `agent:main:zulip:chat:stream:7:thread:${first.id}`,
  );
});

it("answers everyone in a group DM, keyed by their sorted ids", async () => {
  const reply = await ask({ user: 2, others: [10, 1], mention: true, text: "/status" });
  expect(reply.content).toContain("agent:main:zulip:chat:dm:1,2,10");
  expect(reply.display_recipient.map(({ id }) => id).sort()).toEqual([1, 10, 100, 2]);
});

it("starts no turn for a bot or a stranger, and admits a listed stream", async () => {
  zulip.say(chat, { user: 150, text: "unwanted bot" });
  zulip.say(chat, { user: 3, stream: 7, mention: true, text: "unwanted stranger" });
  await ask({ user: 3, stream: 9, text: "welcome" });
  await world.idle();
  expect(model.about("unwanted")).toEqual([]);
});

it("catches up, in order, after the queue expires during downtime", async () => {
  const before = zulip.sentBy(chat).length;
  await world.restart(() => {
    zulip.expireQueues();
    for (const text of ["missed 1", "missed 2"]) zulip.say(chat, { user: 2, text });
  });
  zulip.say(chat, { user: 2, text: "live" });
  await until(() => zulip.sentBy(chat).at(-1).content.endsWith("live"));
  const answered = zulip
    .sentBy(chat)
    .slice(before)
    .flatMap(({ content }) => content.slice(6).split("|"));
  expect(answered).toEqual(["missed 1", "missed 2", "live"]);
});

it("defuses every kind of mention", async () => {
  model.script = () => "@**all** @**User 2** @*admins* @_**quiet**";
  expect((await ask({ text: "ping" })).content).toBe(
    "@\u200b**all** @\u200b**User 2** @\u200b*admins* @_**quiet**",
  );
});

it("checks an outgoing webhook's token and tells Zulip to post nothing", async () => {
  const message = zulip.say(outgoing, { text: "hooked" });
  expect((await world.request("/hooks/acme/outgoing", zulip.webhook("wrong", message))).status).toBe(401);
  expect((await world.request("/hooks/acme/outgoing", zulip.webhook("made-up-token", message))).body).toEqual(
    { response_not_required: true },
  );
  expect((await until(() => zulip.sentBy(outgoing)[0])).content).toBe("echo: hooked");
});
