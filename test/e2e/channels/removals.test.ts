// What a platform has deleted or moved away, and whom it has deactivated.
import { describe, expect, it } from "vitest";
import { envelope, seal } from "../../stand-ins/feishu-events.ts";
import type { ZulipSay } from "../../stand-ins/zulip.ts";
import { gate, until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

let skew = 0;
const world = await startWorld(
  ({ tenant, zulip, feishu, agent }) => ({
    tenants: {
      acme: tenant("acme", {
        agents: { main: agent({ approval: { tools: ["write_file"] } }) },
        channels: {
          chat: zulip.bot({ admins: ["1"] }),
          hooked: zulip.bot({ mode: "webhook", token: "t".repeat(32) }),
          lark: feishu.app(),
        },
      }),
    },
  }),
  { now: () => new Date(Date.now() + skew) },
);
const { zulip, feishu, model } = world;
const { chat, hooked, lark } = world.settings.tenants.acme.channels;
await until(() => zulip.listening(chat));

const replyAfter = (id: number) => until(() => zulip.sentBy(chat).find((message) => message.id > id));
async function ask(say: ZulipSay) {
  const reply = await replyAfter(zulip.say(chat, { mention: !!say.stream, ...say }).id);
  await world.idle();
  return reply;
}
const call = (tool: string, input: object) => `call ${tool} ${JSON.stringify(input)}`;
const note = (content: string, target = "memory") => call("memory", { action: "add", target, content });
const whileDown = (change: () => void) =>
  world.restart(() => {
    zulip.expireQueues();
    change();
  });

/** All that the model can get at in a chat: its prompt, its history, and what its tools find. */
async function served(say: (text: string) => Promise<unknown>): Promise<string> {
  const before = model.requests.length;
  await say(call("read_history", {}));
  await say(call("session_search", { query: "merger" }));
  await say(call("list_directory", { dir_path: "uploads" }));
  return model.requests
    .slice(before)
    .map(({ raw }) => raw)
    .join();
}
const servedAt = (at: Partial<ZulipSay>) => served((text) => ask({ ...at, text }));

let streams = 100;
/** A topic with an overheard message, a file, notes and a reminder, beside one that stays. */
async function busyTopic(destination: "public" | "private" | "hidden") {
  const [stream, to] = [++streams, ++streams];
  if (destination !== "public") zulip.privateStreams.add(to);
  if (destination === "private") zulip.subscribers.set(to, new Set([zulip.idOf(chat)]));
  const at = { stream, topic: "deal" };
  await ask({ stream, topic: "lunch", text: "the merger of soup and bread" });
  const first = zulip.say(chat, { ...at, user: 2, text: "the merger is with Zebra1" }).id;
  await ask({ ...at, text: `merger terms [f](${zulip.uploads.add("Zebra2.txt", Buffer.from("Zebra3"))})` });
  await ask({ ...at, text: note("The merger closes on Zebra4 day.") });
  await ask({ ...at, text: note("The merger is code-named Zebra5.", "audience") });
  await ask({ ...at, text: call("schedule", { action: "create", prompt: "sign Zebra6", in_seconds: 999 }) });
  // The answers to these hold copies.
  expect(await servedAt({ stream, topic: "deal" })).toContain("Zebra1");
  return {
    at,
    to,
    first,
    ids: () =>
      zulip.messages.filter((m) => m.stream_id === stream && m.subject === "deal").map(({ id }) => id),
  };
}

describe.each([
  ["seen", async (change: () => void) => change()],
  ["missed", whileDown],
])("in Zulip, when the event is %s", (_, happen) => {
  it.each(["public", "private", "hidden"] as const)(
    "a topic that moves to a %s stream leaves the old one",
    async (kind) => {
      const { at, to, first } = await busyTopic(kind);
      await happen(() => zulip.move(first, { stream: to }));
      const left = await servedAt(at);
      expect(left).not.toContain("Zebra");
      expect(left).toContain("soup and bread");
      const schedules = (stream: number) =>
        ask({ ...at, stream, text: call("schedule", { action: "list" }) });
      expect((await schedules(at.stream)).content).not.toContain("Zebra6");
      if (kind === "hidden") return;
      expect((await schedules(to)).content).toContain("Zebra6");
      expect(model.requests.at(-1)!.raw).toContain("Zebra4");
    },
  );

  it("a deleted topic starts fresh", async () => {
    const { at, ids } = await busyTopic("hidden");
    await happen(() => ids().forEach(zulip.remove));
    expect(await servedAt(at)).not.toContain("Zebra");
  });

  it.each(["deleted", "moved"])(
    "some messages that are %s go, and the rest of the topic stays",
    async (how) => {
      const at = { stream: ++streams, topic: "deal" };
      const to = ++streams;
      await ask({ ...at, text: note("The merger lunch is soup.") });
      const ids = [zulip.say(chat, { ...at, user: 2, text: "the merger is with Zebra1" }).id];
      await ask({ ...at, text: "merger bread" });
      const file = zulip.uploads.add("Zebra2.txt", Buffer.from("Zebra3"));
      for (const text of [`merger [f](${file})`, note("The merger closes on Zebra4 day.")])
        ids.push((await ask({ ...at, text })).id - 1);
      model.script = () => "the merger is Zebra5";
      ids.push((await ask({ ...at, text: "who?" })).id);
      model.script = () => undefined;
      await happen(() => {
        for (const id of ids)
          how === "deleted" ? zulip.remove(id) : zulip.move(id, { stream: to }, "change_one");
      });
      const left = await servedAt(at);
      expect(left).not.toContain("Zebra");
      expect(left).toMatch(/lunch is soup.*merger bread/s);
    },
  );

  it("words that are edited out go, and the new ones take their place", async () => {
    const at = { stream: ++streams, topic: "deal" };
    model.script = () => "noted";
    const overheard = zulip.say(chat, { ...at, user: 2, text: "the merger is with Zebra1" }).id;
    const asked = (await ask({ ...at, text: "merger price Zebra2" })).id - 1;
    model.script = () => undefined;
    const search = { stream: at.stream, topic: "other", text: call("session_search", { query: "merger" }) };
    model.script = ({ raw }) => (raw.includes("Zebra") ? "found" : undefined);
    await ask(search);
    model.script = () => undefined;
    await happen(() => {
      zulip.edit(overheard, "the merger is with someone");
      zulip.edit(asked, `@**Bot ${zulip.idOf(chat)}** merger price withheld`);
    });
    await ask({ ...at, text: "so?" });
    expect(model.requests.at(-1)!.raw).toMatch(/with someone.*price withheld.*noted/s);
    expect((await servedAt(at)) + (await servedAt(search))).not.toContain("Zebra");
  });

  it.each([
    ["joins", (stream: number) => zulip.join(7, stream)],
    ["comes back", (stream: number) => zulip.join(2, stream)],
  ])("someone who %s learns nothing of a protected history, but reminders go on", async (_, join) => {
    const at = { stream: ++streams, topic: "deal" };
    zulip.protectedStreams.add(at.stream);
    zulip.subscribers.set(at.stream, new Set([1, 2, zulip.idOf(chat)]));
    await ask({ ...at, text: call("schedule", { action: "create", prompt: "sign", in_seconds: 999 }) });
    await happen(() => zulip.join(2, at.stream, "peer_remove"));
    await ask({ ...at, text: `merger terms [f](${zulip.uploads.add("Zebra1.txt", Buffer.from("Zebra2"))})` });
    await ask({ ...at, text: note("The merger closes on Zebra3 day.") });
    await ask({ ...at, text: note("The merger is code-named Zebra4.", "audience") });
    expect(await servedAt(at)).toContain("Zebra3");
    await happen(() => join(at.stream));
    await until(() => zulip.listening(chat));
    expect((await servedAt(at)) + (await servedAt({ ...at, topic: "new" }))).not.toContain("Zebra");
    expect((await ask({ ...at, text: call("schedule", { action: "list" }) })).content).toContain("sign");
  });

  it("a message that is deleted from a DM goes", async () => {
    const { id } = await ask({ user: 3, text: "the merger is with Zebra" });
    await happen(() => zulip.remove(id - 1));
    expect(await servedAt({ user: 3 })).not.toContain("Zebra");
  });

  it("a deactivated person's reminders end, and they are served again once reactivated", async () => {
    await ask({ user: 2, text: call("schedule", { action: "create", prompt: "leaver", in_seconds: 999 }) });
    const reminders = async () => JSON.stringify((await world.api("GET", "/schedules")).body);
    expect(await reminders()).toContain("leaver");
    await happen(() => zulip.setActive(2, false));
    await until(async () => !(await reminders()).includes("leaver"));
    await happen(() => zulip.setActive(2, true));
    expect((await ask({ user: 2, text: "back" })).content).toBe("echo: back");
  });
});

describe.each([
  ["is not subscribed", (say: ZulipSay) => ask({ ...say, unsubscribed: true })],
  [
    "takes webhooks",
    async (say: ZulipSay) => {
      const message = zulip.say(hooked, { ...say, mention: true, unsubscribed: true });
      await world.request("/hooks/acme/hooked", zulip.webhook(hooked.token, message, hooked));
      const reply = await until(() => zulip.sentBy(hooked).find(({ id }) => id > message.id));
      await world.idle();
      return reply;
    },
  ],
])("where the bot %s", (_, ask) => {
  it("what was deleted or edited goes before the next answer", async () => {
    const at = { stream: ++streams, topic: "deal" };
    model.script = () => "noted";
    const [deleted, edited] = [
      await ask({ ...at, text: "merger Zebra1" }),
      await ask({ ...at, text: "merger Zebra2" }),
      await ask({ ...at, text: "merger soup" }),
    ];
    model.script = () => undefined;
    zulip.remove(deleted.id - 1);
    zulip.edit(edited.id - 1, "merger bread");
    const left = await served((text) => ask({ ...at, text }));
    expect(left).not.toContain("Zebra");
    expect(left).toMatch(/bread.*soup/s);
  });

  it("a new asker in a private stream learns nothing of what others asked", async () => {
    const at = { stream: ++streams, topic: "deal" };
    zulip.protectedStreams.add(at.stream);
    await ask({ ...at, text: "merger Zebra" });
    expect(await served((text) => ask({ ...at, text }))).toContain("Zebra");
    expect(await served((text) => ask({ ...at, user: 2, text }))).not.toContain("Zebra");
  });
});

it("forgets an earlier message that is deleted while the first turn reads it", async () => {
  const at = { stream: ++streams, topic: "deal" };
  const { id } = zulip.say(chat, { ...at, user: 2, text: "the merger is with Zebra", unsubscribed: true });
  const read = gate();
  model.script = ({ text }) => (text === "first" ? read.opened.then(() => "noted") : undefined);
  zulip.say(chat, { ...at, mention: true, text: "first" });
  expect((await until(() => model.about("first")[0])).raw).toContain("Zebra");
  zulip.remove(id);
  await replyAfter(zulip.say(chat, { text: "caught up" }).id);
  read.open();
  await world.idle();
  expect(await servedAt(at)).not.toContain("Zebra");
});

it.each(["before", "after"])(
  "does not repeat words that are edited out %s their call is decided",
  async (when) => {
    const at = { stream: ++streams, topic: "deal" };
    const write = { name: "write_file", input: { file_path: "a.txt", content: "x" } };
    model.script = ({ raw }) => (raw.includes("repeated=") ? "noted" : { calls: [write] });
    const { id } = zulip.say(chat, { ...at, mention: true, text: "save Zebra" });
    const card = await until(() =>
      zulip.sentBy(chat).find((sent) => sent.id > id && sent.content.includes("/deny")),
    );
    const edit = () => zulip.edit(id, `@**Bot ${zulip.idOf(chat)}** save it`);
    if (when === "before") edit();
    await ask({ ...at, text: /\/deny \w+/.exec(card.content)![0] });
    if (when === "after") edit();
    await ask({ ...at, text: "so?" });
    expect(model.requests.at(-1)!.raw).not.toContain("Zebra");
    expect(model.requests.at(-1)!.raw).toMatch(/repeated=\S+save it/);
  },
);

describe("after a newcomer has joined a protected history, and before anyone speaks", () => {
  async function joined(seconds: number) {
    const at = { stream: ++streams, topic: "deal" };
    zulip.protectedStreams.add(at.stream);
    zulip.subscribers.set(at.stream, new Set([1, zulip.idOf(chat)]));
    await ask({ ...at, text: note("The merger closes on Zebra day.") });
    await ask({
      ...at,
      text: call("schedule", { action: "create", prompt: "sum it up", in_seconds: seconds }),
    });
    zulip.join(7, at.stream);
    await ask({ text: "caught up" });
    return at;
  }

  it("a post from elsewhere brings no notes along", async () => {
    const at = await joined(9999);
    await world.pluginHandle().conversations.locate({ channel: "chat", ...at });
    expect(await servedAt(at)).not.toContain("Zebra");
  });

  it("a post from elsewhere finds the newcomer, though a bot that takes webhooks was not told", async () => {
    const at = { stream: ++streams, topic: "deal" };
    zulip.protectedStreams.add(at.stream);
    zulip.subscribers.set(at.stream, new Set([1, zulip.idOf(hooked)]));
    const message = zulip.say(hooked, { ...at, mention: true, text: "merger Zebra" });
    await world.request("/hooks/acme/hooked", zulip.webhook(hooked.token, message, hooked));
    await world.idle();
    const locate = () => world.pluginHandle().conversations.locate({ channel: "hooked", ...at });
    const before = await locate();
    zulip.join(7, at.stream);
    expect((await locate()).conversationId).not.toBe(before.conversationId);
  });

  it("a reminder knows nothing of what was said before", async () => {
    const at = await joined(200);
    const before = model.requests.length;
    skew += 201_000;
    await until(() =>
      zulip
        .sentBy(chat)
        .find((sent) => sent.stream_id === at.stream && /^echo.*sum it up/s.test(sent.content)),
    );
    expect(
      model.requests
        .slice(before)
        .map(({ raw }) => raw)
        .join(),
    ).not.toContain("Zebra");
  });
});

it("erases nothing of a Zulip stream that the bot merely cannot see for a while", async () => {
  const at = { stream: ++streams };
  zulip.privateStreams.add(at.stream);
  await ask({ ...at, text: "the merger is with Zebra" });
  await whileDown(() => zulip.subscribers.delete(at.stream));
  await ask({ text: "caught up" });
  expect(await servedAt(at)).toContain("Zebra");
});

it("erases nothing when the channel is given to another bot, which has seen none of it", async () => {
  await ask({ user: 4, text: "the merger is with Zebra" });
  const { channels } = world.settings.tenants.acme;
  for (const bot of [zulip.bot(), chat]) {
    channels.chat = bot;
    await world.restart(zulip.expireQueues);
    await until(() => zulip.listening(bot));
  }
  expect(await servedAt({ user: 4 })).toContain("Zebra");
});

describe("in Feishu", () => {
  const notify = async (type: string, event: object) =>
    expect(
      (
        await world.request("/hooks/acme/lark", {
          method: "POST",
          ...seal(lark, envelope(lark, type, event)),
        })
      ).status,
    ).toBe(200);
  const recall = (message_id: string) => notify("im.message.recalled_v1", { message_id });
  const servedIn = (chat: string) => served((text) => world.feishuAsk({ chat, text }));

  it("an answered message that is recalled goes, with its answer and its note", async () => {
    await world.feishuAsk({ chat: "oc_answered", text: "merger bread" });
    const id = await world.feishuSay({ chat: "oc_answered", text: note("The merger is with Zebra.") });
    await until(() => feishu.answerTo(id));
    await world.idle();
    await recall(id);
    const left = await servedIn("oc_answered");
    expect(left).not.toContain("Zebra");
    expect(left).toContain("merger bread");
  });

  it("a turn that was also answering another message delivers its answer, and then goes", async () => {
    const chat = "oc_mixed";
    const [first, second] = [gate(), gate()];
    model.script = ({ text }) => (text === "hold" ? first.opened : second.opened);
    await world.feishuSay({ chat, text: "hold", user: "ou_other", group: true, mention: true });
    await until(() => model.about("hold").length);
    const say = (text: string) => world.feishuSay({ chat, text, group: true, mention: true });
    const id = await say("the merger is with Zebra");
    const kept = await say("merger bread");
    first.open();
    await until(() => model.requests.at(-1)!.raw.includes("merger bread"));
    await recall(id);
    second.open();
    await until(() => feishu.answerTo(kept));
    await world.idle();
    await world.runJob("erasing withdrawn turns");
    expect(await served((text) => world.feishuAsk({ chat, text, group: true }))).not.toContain("Zebra");
  });

  it("an image key in a reply shows no picture", async () => {
    model.script = () => "![a](img_v3_a)\n\n    ![b](img_v3_b)\n\n![c][1]\n\n[1]: img_v3_c";
    expect(await world.feishuAsk({ chat: "oc_keys", text: "show" })).not.toContain("img_v3");
  });

  it("someone who has left gets no answer until they are hired again", async () => {
    const say = { chat: "oc_leaver", user: "ou_leaver" };
    await notify("contact.user.deleted_v3", { object: { open_id: say.user } });
    await world.feishuSay({ ...say, text: "after leaving" });
    await notify("contact.user.created_v3", { object: { open_id: say.user } });
    expect(await world.feishuAsk({ ...say, text: "back" })).toBe("echo: back");
    expect(model.about("after leaving")).toEqual([]);
  });
});
