import { expect, it } from "vitest";
import { pacedStore } from "../../../src/kernel/ingress/channel-store.ts";
import { PNG } from "../../stand-ins/samples.ts";
import { EMAIL_GATEWAY, type ZulipSay } from "../../stand-ins/zulip.ts";
import { intercept } from "../../support/intercept.ts";
import { gate, until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

const world = await startWorld(({ tenant, zulip }) => {
  const channels = {
    chat: zulip.bot({
      allow: ["USER1@zulip.test", 2, "stream:9", "stream:30", 150],
      chats: { 30: { respond: "always" } },
    }),
    outgoing: zulip.bot({ mode: "webhook", token: "made-up-token" }),
    paced: zulip.bot({ pace: true }),
    cold: zulip.bot({ mode: "webhook", token: "made-up-token" }),
  };
  zulip.say(channels.chat, { text: "from before the first start" });
  return { tenants: { acme: tenant("acme", { channels }) } };
});
const { zulip, model } = world;
const { chat, outgoing, paced, cold } = world.settings.tenants.acme.channels;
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

it("takes an outgoing webhook's call while Zulip's API is down", async () => {
  intercept(zulip, () => 503);
  for (const say of [{}, { stream: 8, mention: true }]) {
    const call = zulip.webhook("made-up-token", zulip.say(cold, { text: "/status", ...say }), cold);
    expect((await world.request("/hooks/acme/cold", call)).status).toBe(200);
  }
  zulip.intercept = undefined;
  await world.idle();
  expect(
    zulip
      .sentBy(cold)
      .map(({ content }) => /cold:(\w+:[\d,]+)/.exec(content)![1])
      .sort(),
  ).toEqual(["dm:1", "stream:8"]);
});

it.each([500, 503, 429])(
  "sends again after HTTP %i, whatever code and language come with it",
  async (status) => {
    const faults = [status];
    intercept(zulip, (route) => (route === "POST /messages" ? faults.shift() : undefined));
    expect((await ask({ text: `after ${status}` })).content).toBe(`echo: after ${status}`);
    expect(faults).toEqual([]);
  },
);

it("answers people, and no bot, where it may neither look anyone up, read nor type", async () => {
  intercept(zulip, (route) => (/^GET \/(users\/\d|messages)|typing/.test(route) ? 400 : undefined));
  zulip.faults.push("error");
  zulip.say(chat, { stream: 9, topic: "guest", user: 151, mention: true, text: "unknown bot" });
  expect((await ask({ stream: 9, topic: "guest", user: 40, text: "unknown person" })).content).toBe(
    "echo: unknown person",
  );
});

it("applies the settings of a stream that is listed by its bare id", async () => {
  expect((await ask({ stream: 30, mention: false, text: "no mention" })).content).toBe("echo: no mention");
});

it("answers no mail, even where it needs no mention", async () => {
  zulip.say(chat, { stream: 30, user: EMAIL_GATEWAY, text: "a newsletter" });
  await ask({ stream: 30, mention: false, text: "what came?" });
  await world.idle();
  expect(zulip.sentBy(chat).at(-1).content).toBe("echo: what came?");
  expect(zulip.sentBy(chat).filter(({ content }) => content.includes("newsletter"))).toEqual([]);
});

it("answers a message that is edited to add the mention, and no message twice", async () => {
  const at = { stream: 31, topic: "edits" };
  const answers = async (text: string) => {
    zulip.say(chat, { ...at, mention: true, text });
    await until(() => zulip.sentBy(chat).some(({ content }) => content === `echo: ${text}`));
    await world.idle();
    return zulip.sentBy(chat).flatMap(({ stream_id, content }) => (stream_id === 31 ? content.slice(6) : []));
  };
  const { id } = zulip.say(chat, { ...at, text: "forgot" });
  zulip.edit(id, "@**Bot 100** forgot");
  await replyAfter(id);
  const followUp = zulip.say(chat, { ...at, text: "follow-up" }).id;
  await replyAfter(followUp);
  zulip.edit(followUp, "@**Bot 100** follow-up");
  zulip.say(chat, { ...at, user: 2, text: "a bystander" });
  for (const content of ["follow-up", "@**Bot 100** follow-up"]) zulip.edit(followUp, content);
  for (const content of ["@**Bot 100** forgot!", "forgot", "@**Bot 100** forgot"]) zulip.edit(id, content);
  const direct = zulip.say(chat, { text: "in a DM" }).id;
  zulip.edit(direct, "@**Bot 100** in a DM");
  expect(await answers("end")).toEqual(["forgot", "follow-up", "end"]);
  expect(zulip.sentBy(chat).filter(({ content }) => content.includes("in a DM"))).toHaveLength(1);
});

it("tells the asker in a DM, once, when it may not post in their stream", async () => {
  zulip.readOnly.add(32);
  model.script = () => "word ".repeat(3000);
  const { id } = zulip.say(chat, { stream: 32, user: 2, mention: true, text: "announce" });
  await replyAfter(id);
  await world.idle();
  expect(zulip.sentBy(chat).filter((message) => message.id > id)).toMatchObject([
    {
      display_recipient: [{ id: 100 }, { id: 2 }],
      content: expect.stringMatching(/stream 32 > general.*permission/),
    },
  ]);
});

const keyOf = async (stream: number, topic: string) =>
  /`(agent:.*)`/.exec((await ask({ stream, topic, text: "/status" })).content)![1];
const latest = () => zulip.messages.length;

it("follows a topic through a rename and a resolve, replying under the name that it has by then", async () => {
  const key = await keyOf(20, "bug");
  const held = gate();
  model.script = () => held.opened;
  const { id } = zulip.say(chat, { stream: 20, topic: "bug", mention: true, text: "slow one" });
  await until(() => zulip.typing.get(100)?.op === "start" && zulip.typing.get(100).topic === "bug");
  zulip.move(id, { topic: "login bug" });
  zulip.move(id, { topic: "✔ login bug" });
  held.open();
  expect((await replyAfter(id)).subject).toBe("✔ login bug");
  await until(() => zulip.typing.get(100).op === "stop");
  expect((await ask({ stream: 20, topic: "✔ Login Bug", mention: false, text: "follow-up" })).content).toBe(
    "echo: follow-up",
  );
  expect(await keyOf(20, "✔ login bug")).toBe(key);
  expect(await keyOf(20, "bug")).not.toBe(key);
});

it("keeps its queue and a topic's conversation through a heartbeat, a link preview and a stream's rename", async () => {
  const [key, registrations] = [await keyOf(29, "steady"), zulip.registrations];
  zulip.tell(latest(), { type: "heartbeat" });
  zulip.tell(latest(), { type: "update_message", message_id: latest(), rendering_only: true, user_id: null });
  zulip.streamNames.set(29, "renamed");
  expect([await keyOf(29, "steady"), zulip.registrations]).toEqual([key, registrations]);
});

it("leaves the conversation behind in a partial move, and lets the destination win a merge", async () => {
  const [winner, loser] = [await keyOf(21, "winner"), await keyOf(21, "loser")];
  zulip.move(latest(), { topic: "split" }, "change_one");
  expect([winner, loser]).not.toContain(await keyOf(21, "split"));
  expect(await keyOf(21, "loser")).toBe(loser);
  await ask({
    stream: 21,
    topic: "loser",
    text: 'call schedule {"action":"create","prompt":"after the merge","in_seconds":999}',
  });
  zulip.move(latest(), { topic: "Winner" });
  zulip.move(latest(), { topic: "merged" });
  expect(await keyOf(21, "merged")).toBe(winner);
  await world.sql("update talaria.schedules set next_at = now()");
  expect((await replyAfter(latest())).subject).toBe("merged");
});

it("starts anew in another stream, with the topic's own notes and nothing else", async () => {
  const note = (target: string, content: string) =>
    ask({
      stream: 22,
      topic: "plan",
      text: `call memory ${JSON.stringify({ action: "add", target, content })}`,
    });
  await note("memory", "The launch is in May.");
  await note("audience", "Salaries are reviewed in June.");
  await keyOf(23, "subscribing");
  zulip.move(latest() - 2, { stream: 23 });
  await ask({ stream: 23, topic: "plan", text: "moved here" });
  const { raw, body } = model.about("moved here")[0]!;
  expect([raw.includes("launch is in May"), raw.includes("Salaries"), body.messages.length]).toEqual([
    true,
    false,
    1,
  ]);
});

it("finds a rename that it missed while its queue was gone", async () => {
  const key = await keyOf(24, "before");
  await world.restart(() => {
    zulip.expireQueues();
    zulip.move(latest(), { topic: "after" });
  });
  expect(await keyOf(24, "after")).toBe(key);
});

it("follows a resolved topic as an outgoing webhook too", async () => {
  const status = async (topic: string) => {
    const message = zulip.say(outgoing, { stream: 25, topic, mention: true, text: "/status" });
    await world.request("/hooks/acme/outgoing", zulip.webhook("made-up-token", message));
    return (await until(() => zulip.sentBy(outgoing).find(({ id }) => id > message.id))).content;
  };
  expect(await status("hook")).toBe(await status("✔ hook"));
});

it("reads uploads and quotes, and posts a workspace file", async () => {
  const links = [
    zulip.uploads.add("shot.png", PNG),
    zulip.url + zulip.uploads.add("notes (1).txt", Buffer.from("  indented")),
    "/user_uploads/2/gone.txt",
  ];
  const quote = `@_**Bot 100|100** [said](${zulip.url}/#narrow/near/1):\n\`\`\`quote\nan old answer\n\`\`\``;
  await ask({ text: `${quote}\nsee these ${links.map((link) => `[link](${link})`).join(" ")}` });
  const { opening, raw } = model.about("see these")[0]!;
  expect(opening).toMatch(
    /Bot 100 said:\n> an old answer\nsee these.*\n {2}indented\n.*gone\.txt.*could not be read/s,
  );
  expect(raw).toContain(PNG.toString("base64"));
  const { content } = await ask({ text: 'call send_file {"file_path":"uploads/shot.png"}' });
  expect(zulip.uploads.files.get(/^\[shot\.png\]\((.*)\)$/.exec(content)![1]!)).toEqual(PNG);
  await world.idle();
});

it("counts a thumb, and forgets a deleted message", async () => {
  const reply = await ask({ stream: 26, text: "rate me" });
  await world.idle();
  zulip.react(reply.id, "+1");
  zulip.react(reply.id, "-1", 2);
  zulip.remove(zulip.say(chat, { stream: 26, user: 2, text: "a pasted password" }).id);
  await ask({ stream: 26, text: "after the thumbs" });
  const votes = await world.sql(
    "select text, person from talaria.messages where detail->'extra'->>'turnId' is not null order by seq",
  );
  expect(votes).toEqual([
    { text: "/good", person: "chat:1" },
    { text: "/bad", person: "chat:2" },
  ]);
  expect(model.about("a pasted password")).toEqual([]);
});

it("deletes a twin that lands late, but not a later answer in the same words", async () => {
  zulip.faults.push("late");
  const answers = [await ask({ stream: 27, text: "twin" }), await ask({ stream: 27, text: "twin" })];
  zulip.landLate();
  const twin = zulip.messages.at(-1);
  await until(() => twin.deleted);
  expect(zulip.sentBy(chat).filter(({ stream_id }) => stream_id === 27)).toEqual(answers);
});

it("books a rate's calls one after another, whichever process asks", async () => {
  const rate = { everyMs: 100_000, burst: 2 };
  const waits = await Promise.all(
    Array.from({ length: 8 }, () =>
      pacedStore(world.kernel.services, "acme", "chat").reserve("test", rate, 250_000),
    ),
  );
  expect(waits.flatMap((wait) => (wait === undefined ? [] : Math.round(wait / 100_000))).sort()).toEqual([
    0, 0, 0, 1, 2,
  ]);
});

it("holds a burst of answers while another process has spent the bot's rate", async () => {
  await until(() => zulip.listening(paced));
  const start = Date.now();
  // The 20 calls that may go ahead of their time, and three seconds more.
  await pacedStore(world.kernel.services, "acme", "paced").reserve(
    "bot",
    { everyMs: 20 * 340 + 3000, burst: 0 },
    60_000,
  );
  for (let n = 0; n < 6; n++) zulip.say(paced, { stream: 28, topic: `t${n}`, mention: true, text: `n${n}` });
  await until(() => zulip.sentBy(paced).length);
  expect(Date.now() - start).toBeGreaterThan(2990);
  await until(() => zulip.sentBy(paced).length === 6);
  expect(
    zulip
      .sentBy(paced)
      .map(({ subject, content }) => `${subject} ${content}`)
      .sort(),
  ).toEqual(Array.from({ length: 6 }, (_, n) => `t${n} echo: n${n}`));
});
