import { expect, it } from "vitest";
import { botIdOf, envelope, messageEvent, seal } from "../../stand-ins/feishu-events.ts";
import { gate, until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

const world = await startWorld(({ tenant, feishu }) => {
  const channels = {
    lark: feishu.app({ observe: 2 }),
    closed: feishu.app({ allow: ["ou_friend", "oc_open"] }),
    fresh: feishu.app(),
    vector: feishu.app({ encrypt_key: "test key", verification_token: "vt" }),
  };
  return { tenants: { acme: tenant("acme", { channels }) } };
});
const { feishu, model } = world;
const { lark, fresh } = world.settings.tenants.acme.channels;
const post = (init: RequestInit, channel = "lark") =>
  world.request(`/hooks/acme/${channel}`, { method: "POST", ...init });

it("answers the unsigned URL check", async () => {
  const encrypt =
    "AAAAAAAAAAAAAAAAAAAAABgLw1kLwGFjbDY7DTSdFksR0Dhr2GmMc642dLDE4UEHl8HLVQp7PcmmrxmdeC0KxLCZjFgKnX6a+Hw60beQ4e4=";
  expect((await post({ body: JSON.stringify({ encrypt }) }, "vector")).body).toEqual({ challenge: "abc" });
});

it("gives every forged event the same refusal", async () => {
  const event = (app) => envelope(app, "im.message.receive_v1", messageEvent(lark, { text: "forged" }));
  const good = seal(lark, event(lark));
  const forged = [
    seal(lark, event(lark), false),
    seal({ ...lark, encrypt_key: undefined }, event(lark)),
    seal({ ...lark, encrypt_key: "another" }, event(lark)),
    seal(lark, event({ ...lark, verification_token: "another" })),
    seal(lark, event({ ...lark, app_id: "cli_another" })),
    seal(lark, { type: "url_verification", challenge: "x", token: "another" }, false),
    { ...good, body: `${good.body} ` },
    { body: '{"encrypt":"AAAA"}' },
  ];
  const answers = await Promise.all(forged.map((init) => post(init)));
  expect(new Set(answers.map(({ status, body }) => status + JSON.stringify(body))).size).toBe(1);
  expect(answers[0]!.status).toBe(401);
});

it("answers a message once when it is delivered again after a restart, under a new event id", async () => {
  const say = { chat: "oc_again", text: "once", id: "om_again" };
  await world.feishuAsk(say);
  await world.restart();
  await world.feishuSay(say);
  await world.idle();
  expect(feishu.in("oc_again")).toHaveLength(1);
});

it("gives each of two overlapping turns its own chat and files", async () => {
  const held = gate();
  model.script = async ({ text, results }) => {
    if (results.length === 0)
      return { calls: [{ name: "write_file", input: { file_path: "report.txt", content: text } }] };
    await held.opened;
    return results.length === 1
      ? { calls: [{ name: "send_file", input: { file_path: "report.txt" } }] }
      : "sent";
  };
  const users = ["ou_ann", "ou_ben"];
  for (const user of users) await world.feishuSay({ user, text: `for ${user}` });
  await until(() => users.every((user) => model.about(`for ${user}`).length === 2));
  held.open();
  await world.idle();
  const got = users.map((user) =>
    feishu.uploads
      .get(feishu.in(`oc_dm_${user}`).find(({ type }) => type === "file")!.content.file_key)!
      .bytes.toString(),
  );
  expect(got).toEqual(["for ou_ann", "for ou_ben"]);
});

it("answers in a group only when it is itself mentioned, with the newest other messages as context", async () => {
  const group = { chat: "oc_team", group: true };
  const colleague = { mentions: [{ key: "@_user_1", id: { open_id: "ou_carol" }, name: "Carol" }] };
  await world.feishuSay({ ...group, text: "too old" });
  await world.feishuSay({ ...group, user: "ou_bob", text: "@_user_1 @_all lunch?", message: colleague });
  await world.feishuSay({ ...group, user: "ou_robot", senderType: "bot", mention: true, text: "beep" });
  expect(await world.feishuAsk({ ...group, text: "summarise" })).toBe("echo: summarise");
  const { opening } = model.about("summarise")[0]!;
  expect(opening).toMatch(/ou_bob.*\n@Carol @all lunch\?.*beep/s);
  expect(opening).not.toContain("too old");
  expect(feishu.in("oc_team")).toHaveLength(1);
});

it("keeps a thread apart from its group and replies inside it; a quote is no thread", async () => {
  const group = { chat: "oc_threads", group: true };
  await world.feishuAsk({ ...group, thread: "omt_1", text: "in the thread" });
  await world.feishuAsk({ ...group, text: "quoting", message: { root_id: "om_x" } });
  expect(feishu.in("oc_threads").map(({ thread }) => thread)).toEqual(["omt_1", undefined]);
  expect(await world.feishuAsk({ ...group, thread: "omt_1", text: "/status" })).toContain(
    "agent:main:feishu:lark:group:oc_threads:thread:omt_1",
  );
  expect(model.about("quoting")[0]!.raw).not.toContain("in the thread");
});

it("reads rich text", async () => {
  const mentions = [
    { key: "@_user_1", id: { open_id: botIdOf(lark) }, name: "Talaria" },
    { key: "@_user_10", id: { open_id: "ou_dan" }, name: "Dan" },
  ];
  const content = [
    [
      { tag: "at", user_id: "@_user_1" },
      { tag: "text", text: " ask " },
      { tag: "at", user_id: "@_user_10" },
      { tag: "a", text: "here", href: "https://x.example" },
    ],
    [{ tag: "code_block", language: "PYTHON", text: "if a:\n    b()\n" }],
  ];
  const message = { message_type: "post", mentions, content: JSON.stringify({ title: "", content }) };
  expect(await world.feishuAsk({ chat: "oc_rich", group: true, message })).toBe(
    "echo: ask @Dan[here](https://x.example)\n```python\nif a:\n    b()\n```",
  );
});

it("admits only the listed people and chats", async () => {
  await world.feishuSay(
    { user: "ou_stranger", chat: "oc_other", group: true, mention: true, text: "denied" },
    "acme/closed",
  );
  await world.feishuAsk({ user: "ou_friend", text: "listed person" }, "acme/closed");
  await world.feishuAsk(
    { user: "ou_stranger", chat: "oc_open", group: true, text: "listed chat" },
    "acme/closed",
  );
  expect(await world.sql("select from talaria.messages where text like '%denied%'")).toEqual([]);
});

it("stays quiet while its own id is unknown, and has Feishu retry if that may pass", async () => {
  const event = () => feishu.event(fresh, { chat: "oc_unknown", group: true, mention: true, text: "hello?" });
  feishu.botInfoFault = { code: 99991672, status: 400 };
  expect((await post(event(), "fresh")).status).toBe(200);
  feishu.botInfoFault = { code: 1, status: 500 };
  const retried = event();
  expect((await post(retried, "fresh")).status).toBe(503);
  feishu.botInfoFault = undefined;
  await post(retried, "fresh");
  await world.idle();
  expect(feishu.in("oc_unknown").map(({ replyTo }) => replyTo)).toEqual([retried.id]);
});

it("replaces a dead token, posts anew when the question is gone, and defuses mentions", async () => {
  await world.feishuAsk({ text: "warm up" });
  const issued = feishu.tokensIssued;
  feishu.revokeTokens();
  feishu.faults.push(230011);
  model.script = () => '<at user_id="all"></at> <<at>AT id=all>';
  await world.feishuSay({ chat: "oc_gone", text: "ping" });
  const sent = await until(() => feishu.in("oc_gone")[0]);
  expect(sent.replyTo).toBeUndefined();
  expect(sent.text).not.toMatch(/<\s*\/?at/i);
  expect(feishu.tokensIssued).toBe(issued + 1);
});

it("runs /new in its turn and the other commands at once, with no model", async () => {
  const say = (text: string) => world.feishuSay({ chat: "oc_commands", text });
  const ask = (text: string) => world.feishuAsk({ chat: "oc_commands", text });
  const held = gate();
  model.script = () => held.opened;
  await say("before");
  await until(() => model.about("before").length);
  await say("/new");
  await say("/unknown word");
  expect(await ask("/status")).toMatch(/working\nUnanswered messages: 3/);
  expect(await ask("/HELP")).toContain("/stop");
  held.open();
  await world.idle();
  expect(
    feishu
      .in("oc_commands")
      .map(({ text }) => text)
      .slice(2),
  ).toEqual(["echo: before", "Started a new session.", "echo: /unknown word"]);
  expect(model.about("/unknown word")[0]!.body.messages).toHaveLength(1);
});

it("cancels running and waiting work on /stop, but not what follows, even if /stop is redelivered", async () => {
  const chat = "oc_stop";
  const later = gate();
  model.script = ({ said }) =>
    said.at(-1) === "afterwards" ? later.opened.then(() => "done") : gate().opened;
  await world.feishuSay({ chat, text: "running" });
  await until(() => model.about("running").length);
  await world.feishuSay({ chat, text: "never seen" });
  const id = await world.feishuSay({ chat, text: "/stop" });
  await world.feishuSay({ chat, text: "afterwards" });
  await world.feishuSay({ chat, text: "/stop", id });
  later.open();
  await world.idle();
  expect(feishu.in(chat).map(({ text }) => text)).toEqual(["Stopped.", "done"]);
  expect(model.about("never seen")).toEqual([]);
});
