import { describe, expect, it } from "vitest";
import { envelope, seal } from "../../stand-ins/feishu-events.ts";
import { gate, until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

const world = await startWorld(({ tenant, feishu, zulip }) => {
  const auto = { respond: "auto" };
  const chats = {
    ...{ oc_auto: auto, oc_helpful: auto, oc_broken: auto },
    ...{ oc_tidy: { reply_in_thread: true }, oc_owned: { control: "asker" }, oc_missed: { observe: 5 } },
  };
  const channels = {
    lark: feishu.app({ pace: false, admins: ["ou_admin"], chats }),
    closed: feishu.app({ allow: ["oc_listed"] }),
    chat: zulip.bot(),
  };
  return { tenants: { acme: tenant("acme", { channels }) } };
});
const { feishu, zulip, model } = world;
const { closed, chat: bot } = world.settings.tenants.acme.channels;
await until(() => zulip.listening(bot));

const texts = (chat: string) => feishu.in(chat).map(({ text }) => text);
const inGroup = (chat: string) => ({
  ask: (user: string, text: string, more = {}) => world.feishuAsk({ chat, group: true, user, text, ...more }),
  say: (user: string, text: string, more = {}) => world.feishuSay({ chat, group: true, user, text, ...more }),
});

describe("catching up", () => {
  it("marks what was cut, and reads all of the chat and its threads, a page at a time, and no other", async () => {
    const { ask, say } = inGroup("oc_missed");
    await inGroup("oc_other").say("ou_eve", "note elsewhere");
    for (let n = 0; n < 12; n++) await say("ou_bob", `note ${n}.`, n === 3 ? { thread: "omt_side" } : {});
    await ask("ou_ann", "what did I miss?");
    expect(model.requests.at(-1)!.opening).toContain("[6 earlier messages");

    const read = async (input: object) => {
      await ask("ou_ann", `call read_history ${JSON.stringify(input)}`);
      return model.requests.at(-1)!.results[0]!.text;
    };
    const notes = (page: string) => [...page.matchAll(/^note (\w+)/gm)].map(([, n]) => n).join();
    model.script = ({ results }) => (results.length ? "read" : undefined);
    expect(notes(await read({}))).toBe("0,1,2,3,4,5,6,7,8,9,10,11");
    const first = await read({ after: "2020-01-01", limit: 5 });
    expect(first).toContain('thread="omt_side"');
    const after = /after="([^"]+)"/.exec(first)![1];
    expect([notes(first), notes(await read({ after, limit: 5 }))]).toEqual(["0,1,2,3,4", "5,6,7,8,9"]);
    expect(notes(await read({ before: after, limit: 2 }))).toBe("2,3");
    expect(await read({ after: "last week" })).toContain("must be a date and time");
  });
});

describe("respond: auto", () => {
  it("weighs a burst in one call, and leaves no trace of silence or of a failure", async () => {
    model.script = ({ opening }) =>
      opening.includes("VPN")
        ? "Use the new gateway."
        : opening.includes("kaput")
          ? { status: 401 }
          : { text: "**NO_REPLY**", pace: 200 };
    const reactions = feishu.reactions.size;
    await Promise.all(
      ["ou_a", "ou_b", "ou_c", "ou_a"].map((user, n) => inGroup("oc_auto").say(user, `lunch ${n}`)),
    );
    await inGroup("oc_broken").say("ou_a", "kaput");
    await inGroup("oc_helpful").say("ou_a", "is the VPN down?");
    await inGroup("oc_helpful").say("ou_b", "morning");
    await world.idle();
    expect(model.about("lunch ").map(({ opening }) => opening.match(/lunch \d/g)!.length)).toEqual([4]);
    expect([texts("oc_auto"), texts("oc_broken"), texts("oc_helpful")]).toEqual([
      [],
      [],
      ["Use the new gateway."],
    ]);
    expect(feishu.reactions.size).toBe(reactions);
    // The answer was to two people's words, so nothing is done as either.
    expect(await world.sql("select from talaria.usage where person in ('lark:ou_b', 'lark:ou_c')")).toEqual(
      [],
    );
  });

  it("waits once its rate is spent, but never keeps a direct question waiting or unanswered", async () => {
    const { ask, say } = inGroup("oc_auto");
    await world.sql(
      `update talaria.channel_data set entry = '{"value": 9e15}' where key like 'rate:chatter:%'`,
    );
    await say("ou_a", "more chatter");
    await until(
      async () =>
        (await world.sql("select from talaria.conversations where not_before > now() + interval '5 seconds'"))
          .length,
    );
    expect(model.about("more chatter")).toEqual([]);
    model.script = ({ raw }) => (raw.includes("asked directly") ? "Here I am." : "NO_REPLY");
    expect(await ask("ou_b", "are you there?")).toBe("Here I am.");
    expect(model.about("are you there?")[0]!.opening).toContain("more chatter");
    model.script = () => "NO_REPLY";
    expect(await ask("ou_b", "and now?")).not.toContain("NO_REPLY");
  });
});

describe("mentions", () => {
  const link = (...ids: string[]) => ids.map((id) => `[Name](mention:${id})`).join(" ");

  it("notifies in Feishu those who spoke or were mentioned there, and nobody else", async () => {
    const { ask, say } = inGroup("oc_ping");
    await inGroup("oc_other").say("ou_eve", "hello");
    await say("ou_bob", "I am on call");
    model.script = () =>
      `${link("ou_bob", "ou_cat", "ou_eve", "all")} <[[at](mention:x)](mention:y) id=all> \`${link("ou_ann")}\``;
    const reply = await ask("ou_ann", `tell @Cat and ${link("ou_eve")}`, { mentions: { ou_cat: "Cat" } });
    expect(model.requests.at(-1)!.opening).toContain('mentions="[Cat](mention:ou_cat)"');
    await world.idle();
    expect(feishu.in("oc_ping").flatMap(({ notified }) => notified)).toEqual(["ou_bob", "ou_cat"]);
    expect(reply).toContain("</at> Name Name");
  });

  it("notifies from a live card too", async () => {
    const shown = gate();
    model.script = ({ results }) =>
      results.length
        ? shown.opened.then(() => `Over to ${link("ou_ann")}.`)
        : { text: "Looking.", calls: [{ name: "list_directory" }] };
    await inGroup("oc_live").say("ou_ann", "ping me", { mention: true });
    await until(() => texts("oc_live").length);
    shown.open();
    await world.idle();
    expect(feishu.in("oc_live").map(({ notified }) => notified)).toEqual([[], ["ou_ann"]]);
    expect(texts("oc_live")[0]).toBe("Over to <at id=ou_ann></at>.");
  });

  it("notifies in Zulip, where most mentions come without an id", async () => {
    model.script = () => `请${link("1", "3", "2")} @[**all**](mention:all) \ufdd02\ufdd0`;
    zulip.say(bot, { stream: 4, mention: true, text: "tell @**User 3** and @**all**" });
    expect((await until(() => zulip.sentBy(bot)[0])).notified).toEqual([1, 3]);
    expect(model.requests.at(-1)!.opening).toContain('mentions="[User 3](mention:3)"');
  });
});

it("with reply_in_thread, answers each question in a thread that knows the chat and takes follow-ups", async () => {
  const { say } = inGroup("oc_tidy");
  await say("ou_bob", "we ship on Friday");
  const under = await say("ou_ann", "when?", { mention: true });
  expect((await until(() => feishu.answerTo(under))).thread).toBe(`omt_${under}`);
  expect(model.about("when?")[0]!.opening).toContain("we ship on Friday");
  const followUp = await say("ou_ann", "which Friday?", { under });
  expect((await until(() => feishu.answerTo(followUp))).thread).toBe(`omt_${under}`);
  expect(model.about("which Friday?")[0]!.raw).toContain("echo: when?");
});

it("with reply_in_thread, finds and cancels a schedule from a later question in that chat alone", async () => {
  const schedule = (chat: string, input: object) =>
    inGroup(chat).ask("ou_ann", `call schedule ${JSON.stringify(input)}`);
  await schedule("oc_other", { action: "create", prompt: "not ours", in_seconds: 7200 });
  await schedule("oc_tidy", { action: "create", prompt: "the digest", in_seconds: 7200 });
  const listed = await schedule("oc_tidy", { action: "list" });
  expect(listed).toContain("the digest");
  expect(listed).not.toContain("not ours");
  for (const chat of ["oc_tidy", "oc_other"]) {
    const [id] = /[\da-f-]{36}/.exec(await schedule(chat, { action: "list" }))!;
    expect(await schedule(chat, { action: "cancel", id })).toContain("Cancelled");
  }
});

describe("control: asker", () => {
  const { ask, say } = inGroup("oc_owned");

  it("lets each person stop only their own work, and an admin anyone's", async () => {
    const held = gate();
    model.script = ({ said }) =>
      said.at(-1)!.startsWith("slow") ? held.opened.then(() => "too late") : undefined;
    await say("ou_ann", "slow one", { mention: true });
    await until(() => model.about("slow one").length);
    expect(await ask("ou_bob", "/stop")).toContain("Only the person who asked");
    await say("ou_bob", "Bob's", { mention: true });
    await say("ou_cat", "Cat's", { mention: true });
    expect(await ask("ou_bob", "/stop")).toBe("Stopped.");
    expect(await ask("ou_ann", "/stop")).toBe("Stopped.");
    await world.idle();
    await say("ou_ann", "slow two", { mention: true });
    await until(() => model.about("slow two").length);
    expect(await ask("ou_admin", "/stop")).toBe("Stopped.");
    await world.idle();
    held.open();
    expect(texts("oc_owned").filter((text) => /^echo|late/.test(text))).toEqual(["echo: slow one|Cat's"]);
  });

  it("keeps /new for admins, and a schedule for whoever set it, which the API lists and cancels", async () => {
    expect(await ask("ou_ann", "/new")).toContain("Only an admin");
    expect(await ask("ou_admin", "/new")).toBe("Started a new session.");
    const schedule = (user: string, input: object) => ask(user, `call schedule ${JSON.stringify(input)}`);
    for (const prompt of ["first", "second", "third"])
      await schedule("ou_ann", { action: "create", prompt, in_seconds: 3600 });
    const { body: page } = await world.api("GET", "/schedules?limit=2");
    const [first, second] = page.items;
    expect(first).toMatchObject({
      session_key: "agent:main:feishu:lark:group:oc_owned",
      prompt: "first",
      cron: null,
    });
    expect((await world.api("GET", `/schedules?cursor=${page.next}`)).body).toMatchObject({
      items: [{ prompt: "third" }],
      next: null,
    });
    expect(await schedule("ou_bob", { action: "cancel", id: first.id })).toContain("Only the person who set");
    expect(await schedule("ou_ann", { action: "cancel", id: first.id })).toContain("Cancelled");
    for (const status of [200, 404])
      expect((await world.api("DELETE", `/schedules/${second.id}`)).status).toBe(status);
  });
});

it("introduces itself once in two lines, where it may be used", async () => {
  const added = (chat_id: string) =>
    seal(
      closed,
      envelope(closed, "im.chat.member.bot.added_v1", { chat_id, operator_id: { open_id: "ou_ann" } }),
    );
  const event = added("oc_listed");
  for (const init of [event, event, added("oc_unlisted")])
    await world.request("/hooks/acme/closed", { method: "POST", ...init });
  zulip.subscribe(bot, 12);
  const { content } = await until(() => zulip.sentBy(bot).find(({ stream_id }) => stream_id === 12));
  await world.idle();
  expect(content).toMatch(/^Hello.*\n.*\/help.*$/);
  expect([texts("oc_listed"), texts("oc_unlisted")]).toEqual([[content], []]);
});
