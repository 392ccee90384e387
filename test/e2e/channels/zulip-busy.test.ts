// What a real Zulip server does that a tidy one would not: renames, notices, crowds and policies.
import { expect, it, vi } from "vitest";
import { pacedStore } from "../../../src/kernel/ingress/channel-store.ts";
import type { ZulipSay } from "../../stand-ins/zulip.ts";
import { gate, until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

const world = await startWorld(({ tenant, zulip, webhook }) => {
  const channels = {
    chat: zulip.bot({ allow: [1, 2] }),
    busy: zulip.bot({ pace: true }),
    alerts: webhook({ deliver_to: { channel: "chat", stream: 50, thread_template: "{{ body.name }}" } }),
  };
  return { tenants: { acme: tenant("acme", { channels }) } };
});
const { zulip, model } = world;
const { chat, busy } = world.settings.tenants.acme.channels;
await until(() => zulip.listening(chat) && zulip.listening(busy));

const replyAfter = (id: number, bot = chat) =>
  until(() => zulip.sentBy(bot).find((message) => message.id > id));
const ask = (say: ZulipSay) => replyAfter(zulip.say(chat, { mention: true, ...say }).id);
const keyOf = async (stream: number, topic: string) =>
  /`(agent:.*)`/.exec((await ask({ stream, topic, text: "/status" })).content)![1];

it("takes commands under a new name, and under the old one from before the rename", async () => {
  zulip.rename(chat, "Hermes");
  expect((await ask({ stream: 1, text: "/status @**User 2**" })).content).toContain("agent:main");
  const before = zulip.messages.length;
  await world.restart(() => {
    zulip.say(chat, { stream: 1, mention: true, text: "/status" });
    zulip.rename(chat, "Iris");
  });
  expect((await replyAfter(before)).content).toContain("agent:main");
  await ask({ stream: 1, topic: "name", text: "who are you?" });
  expect(model.about("who are you?")[0]!.system).toContain('"Iris"');
});

it("keeps a topic's conversation when a rename is undone, whatever was posted under the old name", async () => {
  const key = await keyOf(2, "first");
  const id = zulip.messages.length;
  zulip.move(id, { topic: "second" }, "change_all", true);
  zulip.say(chat, { stream: 2, topic: "first", user: 2, text: "where did it go?" });
  zulip.move(id, { topic: "first" }, "change_all", true);
  expect(await keyOf(2, "first")).toBe(key);
});

it("reads a topic's earlier messages once, from those whom it may hear, until Zulip deletes them", async () => {
  const at = { stream: 3, topic: "old" };
  const { id } = zulip.say(chat, { ...at, user: 2, unsubscribed: true, text: "the code is quince" });
  zulip.say(chat, { ...at, user: 3, unsubscribed: true, text: "a stranger's words" });
  zulip.say(chat, { ...at, user: 2, text: "overheard medlar" });
  await ask({ ...at, text: "which code?" });
  await ask({ ...at, text: "once more" });
  const seen = (text: string) => model.about(text)[0]!.raw.match(/quince|stranger's|medlar/g);
  expect(seen("once more")).toEqual(["quince", "medlar"]);
  zulip.remove(id);
  await ask({ ...at, text: "and now?" });
  expect(seen("and now?")).toEqual(["medlar"]);
});

it("answers a mention in a private stream that it is not in", async () => {
  zulip.privateStreams.add(4);
  zulip.say(chat, { stream: 4, unsubscribed: true, text: "private words" });
  expect((await ask({ stream: 4, unsubscribed: true, text: "outside" })).content).toBe("echo: outside");
  expect(model.about("private words")).toEqual([]);
});

it("answers an edit that added a mention while its queue was gone, and only that", async () => {
  const answered = zulip.say(chat, { stream: 5, topic: "a", mention: true, text: "asked" });
  const forgot = zulip.say(chat, { stream: 5, topic: "b", text: "forgot" });
  const echoed = async (text: string) => {
    zulip.say(chat, { stream: 5, topic: "c", mention: true, text });
    await until(() => zulip.sentBy(chat).some(({ content }) => content === `echo: ${text}`));
    await world.idle();
  };
  await echoed("last");
  await world.restart(() => {
    zulip.expireQueues();
    zulip.edit(answered.id, "@**|100** asked!");
    zulip.edit(forgot.id, "@**|100** forgot");
  });
  await echoed("after");
  expect(
    zulip
      .sentBy(chat)
      .flatMap(({ stream_id, subject }) => (stream_id === 5 ? subject : []))
      .sort(),
  ).toEqual(["a", "b", "c", "c"]);
});

it.each([
  [undefined, "disk\uffff on\u0007db", "disk on db"],
  ["empty_topic_only", "named", ""],
  ["disable_empty_topic", "\uffff", "Iris"],
] as const)("posts an alert under the topic policy %s", async (policy, name, subject) => {
  if (policy) zulip.topicPolicies.set(50, policy);
  const before = zulip.messages.length;
  await world.hook({ text: "fire", name }, {}, "acme/alerts");
  expect(await replyAfter(before)).toMatchObject({ stream_id: 50, subject });
});

it("notifies any member of the stream, and tells the model of anyone else", async () => {
  zulip.subscribers.set(6, new Set([7, 8, 9]));
  model.script = () =>
    "[User 7](mention:?) [Bo](mention:8) [Cy](mention:user9@zulip.test) [User 10](mention:?)";
  expect((await ask({ stream: 6, text: "tell them" })).notified).toEqual([7, 8, 9]);
  await ask({ stream: 6, text: "did you?" });
  expect(model.about("did you?")[0]!.opening).toContain('did not notify "User 10".');
});

it("answers a crowd in order, spends the rate on replies, and follows a rename meanwhile", async () => {
  const users = Array.from({ length: 12 }, (_, index) => index + 11);
  const gates = new Map(users.map((user) => [`q${user}`, gate()]));
  model.script = ({ text }) => gates.get(text)!.opened;
  const asked = users.map((user) =>
    zulip.say(busy, { stream: 7, topic: `t${user}`, user, mention: true, text: `q${user}` }),
  );
  await until(() => users.every((user) => model.about(`q${user}`).length));
  const { services } = world.kernel;
  // The rate is spent for longer than a send used to wait.
  const book = (everyMs: number) =>
    pacedStore(services, "acme", "busy").reserve("bot", { everyMs, burst: 0 }, 60_000);
  await book(Math.max(1, 21 * 340 + 3000 - (await book(1))!));
  const reserve = vi.spyOn(services.counters, "reserve");
  const booked = () =>
    reserve.mock.calls.filter(([key, , patience]) => key.endsWith("/bot") && patience > 0).length;
  for (const { open } of gates.values()) {
    const before = booked();
    open();
    await until(() => booked() > before);
  }
  zulip.move(asked.at(-1).id, { topic: "renamed" });
  zulip.move(asked.at(-2).id, { topic: "split" }, "change_one");
  await until(() => zulip.sentBy(busy).length === users.length);
  const subjects = zulip.sentBy(busy).map(({ subject }) => subject);
  expect(subjects.slice(-6)).toEqual(["t17", "t18", "t19", "t20", "split", "renamed"]);
  const calls = () => zulip.calls.filter(({ bot }) => bot === zulip.idOf(busy));
  expect(calls().filter(({ route }) => /^GET \/users\/\d/.test(route))).toEqual([]);
  const typing = (op: string) => calls().filter(({ params }) => params.op === op).length;
  await until(() => typing("stop") === typing("start"));
});
