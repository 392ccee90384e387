import { describe, expect, it } from "vitest";
import { envelope, type FeishuSay, seal, typed } from "../../stand-ins/feishu-events.ts";
import { PDF, PNG } from "../../stand-ins/samples.ts";
import { intercept } from "../../support/intercept.ts";
import { gate, until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

const world = await startWorld(({ tenant, feishu, agent }) => {
  const chats = {
    oc_always: { respond: "always", agent: "other" },
    oc_deaf: { observe: 0 },
    oc_strict: { teach: "admins" },
  };
  const channels = {
    lark: feishu.app({ chats }),
    live: feishu.app({ streaming: true }),
    narrow: feishu.app(),
    plain: feishu.app({ streaming: false, reactions: false }),
  };
  feishu.lacking.set(channels.narrow.app_id, ["im:message.group_msg", "im:message:readonly"]);
  feishu.lacking.set(channels.plain.app_id, ["contact:user.basic_profile:readonly"]);
  feishu.contacts.set(channels.lark.app_id, { ou_bob: "Bob Li", ou_carol: "Carol", ou_slow: "Slow" });
  const agents = { main: agent(), other: agent({ system_prompt: "You are the other agent." }) };
  return { tenants: { acme: tenant("acme", { channels, agents }) } };
});
const { feishu, model } = world;
const { lark } = world.settings.tenants.acme.channels;
const shown = async (chat: string) => world.idle().then(() => feishu.in(chat).map(({ text }) => text));
const mediaIn = (text: string) =>
  model
    .about(text)[0]!
    .body.messages.at(-1)
    .content.flatMap(({ source }) => (source ? [[source.media_type, source.data]] : []));
const notify = (type: string, event: object) =>
  world.request("/hooks/acme/lark", { method: "POST", ...seal(lark, envelope(lark, type, event)) });

describe("reading", () => {
  it("keeps a PDF posted without a mention for the question that follows, and names both speakers", async () => {
    const group = { chat: "oc_pdf", group: true };
    await world.feishuSay({
      ...group,
      user: "ou_bob",
      files: { file_1: PDF },
      ...typed("file", { file_key: "file_1", file_name: "../q3.pdf" }),
    });
    await world.feishuAsk({ ...group, user: "ou_carol", text: "read the pdf" });
    expect(mediaIn("read the pdf")).toEqual([["application/pdf", PDF.toString("base64")]]);
    expect(model.about("read the pdf")[0]!.opening).toMatch(
      /from="Bob Li".*q3\.pdf.*from="Carol".*from="Bob Li".*uploads\/\.\._q3\.pdf/s,
    );
  });

  it("holds an image for the words that follow it, and answers a lone one in the end", async () => {
    const image = { files: { img_1: PNG }, ...typed("image", { image_key: "img_1" }) };
    for (const chat of ["oc_held", "oc_lone"]) await world.feishuSay({ chat, ...image });
    await world.feishuAsk({ chat: "oc_meanwhile", text: "another chat" });
    await world.feishuSay({ chat: "oc_held", text: "what is this?" });
    expect(await shown("oc_held")).toEqual(["echo: [image]|what is this?"]);
    expect(await shown("oc_lone")).toEqual(["echo: [image]"]);
    expect(mediaIn("what is this?")).toEqual([["image/png", PNG.toString("base64")]]);
  });

  it("reads the files listed beside a caption, and marks those that it cannot", async () => {
    const files = {
      f_text: Buffer.from("\ufeffa:\r\n    b"),
      f_twin: Buffer.of(0, 1, 2),
      f_huge: Buffer.alloc(20 * 1024 * 1024 + 1),
    };
    const listed = [...Object.keys(files), "f_gone"].map((file_key) => ({
      file_key,
      file_name: "conf.yaml",
    }));
    const content = [[{ tag: "text", text: "captioned" }, { tag: "hologram" }]];
    await world.feishuAsk({ chat: "oc_caption", files, ...typed("post", { content, files: listed }) });
    const { opening } = model.about("captioned")[0]!;
    for (const part of [
      "[hologram that could not be read]",
      "\na:\r\n    b\n",
      "uploads/conf-2.yaml",
      "limit of 20 MiB",
      "234003",
    ])
      expect(opening).toContain(part);
    expect(
      await world.feishuAsk({ chat: "oc_caption", text: 'call read_file {"file_path":"uploads/conf.yaml"}' }),
    ).toContain("    b");
  });

  it("does not take a refusal that comes with HTTP 200 for the file", async () => {
    feishu.refusalStatus = 200;
    await world.feishuAsk({
      chat: "oc_quiet",
      ...typed("text", { text: "quiet one", files: [{ file_key: "f_gone" }] }),
    });
    feishu.refusalStatus = 400;
    expect(model.about("quiet one")[0]!.opening).toMatch(/could not be read.*234003/s);
  });

  it("expands a forward in order, and downloads its picture by the outer message's id", async () => {
    const forwards = [
      { user: "ou_bob", text: "first said" },
      typed("image", { image_key: "img_f" }),
      { text: "last said" },
    ];
    const message = { message_type: "merge_forward", content: "Merged and Forwarded Message" };
    await world.feishuSay({ chat: "oc_forward", forwards, files: { img_f: PNG }, message });
    await world.feishuAsk({ chat: "oc_forward", text: "sum up the forward" });
    expect(model.about("sum up the forward")[0]!.opening).toMatch(
      /Bob Li">\nfirst said.*\[image\].*last said/s,
    );
    expect(mediaIn("sum up the forward")).toHaveLength(1);
  });

  it("expands a quote, taking its own card from the text that it stored", async () => {
    const ask = async (say: FeishuSay) => {
      const id = await world.feishuSay({ chat: "oc_quote", ...say }, "acme/live");
      await world.idle();
      return id;
    };
    const first = await ask({ text: "the sky is green" });
    await ask({ text: "about the card", message: { parent_id: feishu.in("oc_quote")[0]!.id } });
    await ask({ text: "about mine", message: { parent_id: first } });
    await ask({ text: "about nothing", message: { parent_id: "om_unknown" } });
    expect(model.about("about the card")[0]!.opening).toContain(
      '<quoted from="you">\necho: the sky is green',
    );
    expect(model.about("about mine")[0]!.opening).toContain('<quoted from="ou_alice">\nthe sky is green');
    expect(model.about("about nothing")[0]!.opening).toContain("could not be read");
  });

  it("drops a recalled message that waits, is being answered or has yet to arrive", async () => {
    const chat = "oc_recall";
    const recall = (message_id: string) => notify("im.message.recalled_v1", { message_id, chat_id: chat });
    model.script = ({ text }) => (text === "oops running" ? gate().opened : undefined);
    const running = await world.feishuSay({ chat, text: "oops running" });
    await until(() => model.about("oops running").length);
    await recall(await world.feishuSay({ chat, text: "oops waiting" }));
    await recall("om_early");
    await world.feishuSay({ chat, text: "oops early", id: "om_early" });
    await world.feishuSay({ chat, text: "kept" });
    await recall(running);
    expect(await shown(chat)).toEqual(["echo: kept"]);
    expect(await world.sql("select from talaria.messages where text like 'oops%'")).toEqual([]);
  });

  it("makes one call for a plain DM, once it knows that names are out of reach", async () => {
    await world.idle();
    await world.feishuAsk({ text: "warm" }, "acme/plain");
    const routes: string[] = [];
    intercept(feishu, (route) => void routes.push(route));
    const id = await world.feishuSay({ text: "plain", user: "ou_new" }, "acme/plain");
    await world.idle();
    expect(routes).toEqual([`POST /im/v1/messages/${id}/reply`]);
  });

  it("does not wait for a name that is slow to come", async () => {
    const slow = gate();
    intercept(feishu, (route) => (route.includes("/contact/") ? slow.opened : undefined));
    await world.feishuAsk({ user: "ou_slow", text: "nameless" });
    slow.open();
    await until(async () => {
      await world.feishuAsk({ user: "ou_slow", text: "named by now" });
      return model.requests.at(-1)!.opening.includes('from="Slow"');
    });
    expect(model.about("nameless")[0]!.opening).not.toContain("Slow");
  });

  it("names someone outside the app's contact range", async () => {
    feishu.profiles.set("ou_far", "Far Away");
    await world.feishuAsk({ user: "ou_far", text: "from afar" });
    expect(model.about("from afar")[0]!.opening).toContain('from="Far Away"');
  });

  it("fetches a card, and never takes its placeholder for the sender's words", async () => {
    const card = { schema: "2.0", body: { elements: [{ tag: "markdown", content: "Disk is full" }] } };
    for (const channel of ["lark", "narrow"]) {
      await world.feishuSay({ chat: "oc_card", card }, `acme/${channel}`);
      expect(await world.feishuAsk({ chat: "oc_card", text: `card on ${channel}` }, `acme/${channel}`)).toBe(
        `echo: [card]|card on ${channel}`,
      );
      expect(model.about(`card on ${channel}`)[0]!.raw).not.toContain("请升级");
    }
    expect(model.about("card on lark")[0]!.opening).toContain("Disk is full");
    expect(model.about("card on narrow")[0]!.opening).toMatch(/could not be read.*im:message:readonly/);
  });

  it("takes a message that lists @everyone with no ids", async () => {
    const mentions = [{ key: "@_all", id: null, name: null }];
    expect(await world.feishuAsk({ text: "@_all hello", message: { mentions } })).toBe("echo: @all hello");
  });
});

describe("groups", () => {
  const keyOf = async (say: FeishuSay, channel = "lark") =>
    /:group:(.*)`/.exec(
      await world.feishuAsk({ group: true, text: "/status", ...say }, `acme/${channel}`),
    )![1];

  it.each([
    ["oc_mode", { chat_mode: "topic" }, {}],
    ["oc_format", { group_message_type: "thread" }, {}],
    ["oc_typed", {}, { chat_type: "topic_group" }],
    ["oc_untold", { chat_mode: undefined }, {}],
  ])("finds the thread that an event in %s leaves out", async (chat, group, message) => {
    feishu.groups.set(chat, group);
    expect(await keyOf({ chat, thread: "omt_7", hideThread: true, message })).toBe(`${chat}:thread:omt_7`);
  });

  it("keeps a topic together by its first message, where it may not fetch messages", async () => {
    const chat = "oc_topics";
    feishu.groups.set(chat, { chat_mode: "topic" });
    for (const hideThread of [true, false]) {
      const [id, thread] = [`om_first_${hideThread}`, `omt_${hideThread}`];
      const first = await keyOf({ chat, id, thread, hideThread }, "narrow");
      expect(first).toBe(`${chat}:thread:${hideThread ? id : thread}`);
      expect(await keyOf({ chat, thread, hideThread: !hideThread, message: { root_id: id } }, "narrow")).toBe(
        first,
      );
    }
  });

  it("has Feishu deliver again when a topic's thread cannot be fetched just now", async () => {
    const message = { chat_type: "topic_group" };
    const event = feishu.event(lark, {
      chat: "oc_later",
      group: true,
      thread: "omt_8",
      hideThread: true,
      message,
    });
    intercept(feishu, (route) => (route.endsWith(event.id) ? 500 : undefined));
    expect((await world.request("/hooks/acme/lark", event)).status).toBe(503);
  });

  it("takes one person's follow-ups in a thread, until someone else joins", async () => {
    const at = { chat: "oc_deaf", group: true, thread: "omt_1" };
    const colleague = { mentions: [{ key: "@_user_1", id: { open_id: "ou_bob" }, name: "Bob" }] };
    await world.feishuAsk({ ...at, text: "one" });
    await world.feishuSay({ ...at, text: "@_user_1 look", message: colleague });
    await world.feishuSay({ ...at, thread: undefined, text: "outside" });
    await world.feishuAsk({ ...at, mention: false, text: "two" });
    await world.feishuSay({ ...at, user: "ou_bob", text: "unheard Bob" });
    await world.feishuSay({ ...at, text: "to Bob" });
    await world.feishuAsk({ ...at, text: "three" });
    await world.feishuSay({ ...at, text: "to Bob again" });
    expect(await shown("oc_deaf")).toEqual(["echo: one", "echo: two", "echo: three"]);
    expect(await world.sql("select from talaria.messages where text = 'unheard Bob'")).toEqual([]);
  });

  it("applies each chat's own settings", async () => {
    await world.feishuAsk({ chat: "oc_always", group: true, mention: false, text: "no mention" });
    expect(model.about("no mention")[0]!.system).toContain("You are the other agent.");
    const note = 'call memory {"action":"add","target":"audience","content":"Deploys are on Friday."}';
    expect(await world.feishuAsk({ chat: "oc_strict", group: true, text: note })).toMatch(/^error: .*admin/i);
    expect(await world.feishuAsk({ chat: "oc_lax", group: true, text: note })).toMatch(/^result/);
  });

  it("counts a thumb on an answer as /good or /bad for its turn, in silence", async () => {
    const question = await world.feishuSay({ chat: "oc_thumb", text: "rate me" });
    await world.idle();
    const { id } = feishu.in("oc_thumb")[0]!;
    for (const [message_id, emoji_type] of [
      [id, "THUMBSUP"],
      [id, "SMILE"],
      [question, "THUMBSUP"],
      [id, "ThumbsDown"],
    ])
      await notify("im.message.reaction.created_v1", {
        message_id,
        reaction_type: { emoji_type },
        operator_type: "user",
        user_id: { open_id: "ou_alice" },
      });
    const votes = await world.sql(`select m.text, t.reply from talaria.messages m
      join talaria.turns t on t.id::text = m.detail->'extra'->>'turnId' where m.kind = 'command' order by m.seq`);
    expect(votes).toEqual(["/good", "/bad"].map((text) => ({ text, reply: "echo: rate me" })));
    expect(await shown("oc_thumb")).toHaveLength(1);
  });
});
