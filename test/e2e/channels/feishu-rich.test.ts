import { describe, expect, it, onTestFinished } from "vitest";
import { envelope, type FeishuSay, seal } from "../../stand-ins/feishu-events.ts";
import { PDF, PNG } from "../../stand-ins/samples.ts";
import { gate, until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

const world = await startWorld(({ tenant, feishu, agent }) => {
  const channels = {
    lark: feishu.app({
      chats: {
        oc_always: { respond: "always", agent: "other" },
        oc_deaf: { observe: 0 },
        oc_strict: { teach: "admins" },
      },
    }),
    live: feishu.app({ streaming: true, reactions: true }),
    paced: feishu.app({ pace: true, streaming: true }),
    socket: feishu.app({ mode: "websocket", admins: ["ou_admin"] }),
    wrong: { ...feishu.app(), app_secret: "mistyped" },
  };
  feishu.sockets.config.PingInterval = 3;
  feishu.contacts.set(channels.lark.app_id, { ou_bob: "Bob Li", ou_carol: "Carol" });
  const agents = {
    main: agent({ approval: { tools: ["list_directory"] } }),
    other: agent({ system_prompt: "You are the other agent." }),
  };
  return { worker: { drain_seconds: 0 }, tenants: { acme: tenant("acme", { channels, agents }) } };
});
const { feishu, model } = world;
const { lark, socket } = world.settings.tenants.acme.channels;
const shown = async (chat: string) => world.idle().then(() => feishu.in(chat).map(({ text }) => text));
const typed = (message_type: string, content: object, more = {}) => ({
  message: { message_type, content: JSON.stringify(content), ...more },
});
const mediaIn = (text: string) =>
  model
    .about(text)[0]!
    .body.messages.at(-1)
    .content.flatMap(({ source }) => (source ? [[source.media_type, source.data]] : []));
const notify = (type: string, event: object) =>
  world.request("/hooks/acme/lark", { method: "POST", ...seal(lark, envelope(lark, type, event)) });

function intercept(rule: typeof feishu.intercept) {
  feishu.intercept = rule;
  onTestFinished(() => {
    feishu.intercept = undefined;
  });
}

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
      /q3\.pdf.*from="Carol".*Bob Li.*uploads\/\.\._q3\.pdf/s,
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
    await world.feishuAsk({ text: "warm" });
    const routes: string[] = [];
    intercept((route) => void routes.push(route));
    const id = await world.feishuSay({ text: "plain" });
    await world.idle();
    expect(routes).toEqual([`POST /im/v1/messages/${id}/reply`]);
  });
});

describe("the live card", () => {
  const say = (chat: string, text = chat) => world.feishuSay({ chat, text }, "acme/live");
  /** The model starts on a card and gives `answer` once the returned gate is opened. */
  async function streaming(chat: string, answer = "The whole answer.") {
    const held = gate();
    model.script = ({ results }) =>
      results.length
        ? held.opened.then(() => ({ text: answer, pace: 20 }))
        : { text: "Let me look <at id=all>", calls: [{ name: "read_file", input: { file_path: "a" } }] };
    const id = await say(chat);
    const { card } = await until(() => feishu.in(chat).find((message) => message.text.includes("read_file")));
    return { ...held, id, card: card! };
  }

  it("reacts, streams the text and the tool, and ends as the answer", async () => {
    const { open, id, card } = await streaming("oc_stream");
    expect(await until(() => feishu.reactions.get(id))).toBe("OnIt");
    expect(card.frames.at(-1)).toBe("Let me look ＜at id=all>\n\n⏳ Using `read_file`");
    expect(card.streaming).toBe(true);
    open();
    expect(await shown("oc_stream")).toEqual(["The whole answer."]);
    expect([card.streaming, card.json.config.summary.content]).toEqual([false, "The whole answer."]);
  });

  it("stops updating a stream that Feishu closed, and still shows the answer", async () => {
    const answer = "Words that take a while. ".repeat(20).trim();
    const { open, card } = await streaming("oc_timeout", answer);
    Object.assign(card, { streaming: false, timedOut: true });
    let updates = 0;
    intercept((route) => void (route.endsWith("/content") && updates++));
    open();
    expect(await shown("oc_timeout")).toEqual([answer]);
    expect(updates).toBeLessThanOrEqual(1);
  });

  it("finishes the same card after a restart, with rising sequence numbers", async () => {
    const sequences: number[] = [];
    intercept((_, body) => void (body.sequence && sequences.push(body.sequence)));
    const { open, card } = await streaming("oc_restart");
    await world.restart();
    open();
    expect(await shown("oc_restart")).toEqual(["The whole answer."]);
    expect([card.streaming, card.message?.text]).toEqual([false, "The whole answer."]);
    expect(sequences).toEqual([...new Set(sequences)].sort((a, b) => a - b));
  });

  it("closes the card on /stop", async () => {
    const { card } = await streaming("oc_halt");
    await say("oc_halt", "/stop");
    expect(await shown("oc_halt")).toEqual(["(Stopped.)", "Stopped."]);
    expect(card.streaming).toBe(false);
  });

  it.each([230099, 500])(
    "takes down a card whose last update meets %i, and posts the answer once",
    async (code) => {
      const { open, card } = await streaming(`oc_${code}`);
      intercept((_, body) => (body.card ? code : undefined));
      open();
      expect(await shown(`oc_${code}`)).toEqual(["The whole answer."]);
      expect([card.streaming, feishu.in(`oc_${code}`)[0]!.type]).toEqual([false, "post"]);
    },
  );

  it("shows one card when the response to sending it is lost", async () => {
    feishu.faults.push("lose");
    await say("oc_lost");
    expect(await shown("oc_lost")).toEqual(["echo: oc_lost"]);
  });

  it.each([
    [[], "interactive"],
    [["interactive"], "post"],
    [["interactive", "post"], "text"],
  ])("without CardKit and with %j refused, sends %s", async (refused: string[], type) => {
    intercept((route, body) =>
      route.includes("cardkit") ? 99991672 : refused.includes(body.msg_type) ? 230099 : undefined,
    );
    await say(`oc_${type}`);
    await world.idle();
    expect(feishu.in(`oc_${type}`)).toMatchObject([{ type, text: `echo: oc_${type}` }]);
  });

  it("spreads many tables over cards, and turns images into links and tags into text", async () => {
    const tables = Array.from({ length: 7 }, (_, n) => `| t${n} | b |\n|---|---|\n| 1 | 2 |`).join("\n\n");
    model.script = () => `${tables}\n\n![chart](https://x.example/c.png) <person id=1> \`<b>![x]\``;
    await say("oc_tables");
    expect((await shown("oc_tables")).join("\n\n")).toBe(
      `${tables}\n\n[chart](https://x.example/c.png) &#60;person id=1> \`<b>![x]\``,
    );
    expect(feishu.in("oc_tables").map(({ type }) => type)).toEqual(Array(3).fill("interactive"));
  });
});

describe("sending", () => {
  it("posts workspace files and images", async () => {
    const chat = "oc_files";
    await world.feishuAsk({
      chat,
      files: { img_1: PNG },
      ...typed("post", {
        content: [
          [
            { tag: "img", image_key: "img_1" },
            { tag: "text", text: "keep" },
          ],
        ],
      }),
    });
    await world.feishuAsk({ chat, text: 'call write_file {"file_path":"out/报告.csv","content":"a,b"}' });
    for (const file_path of ["uploads/image.png", "out/报告.csv", "missing"]) {
      await world.feishuSay({ chat, text: `call send_file ${JSON.stringify({ file_path })}` });
      await world.idle();
    }
    const files = feishu
      .in(chat)
      .flatMap(({ content }) => feishu.uploads.get(content.image_key ?? content.file_key) ?? []);
    expect(files).toEqual([
      { name: "image", bytes: PNG },
      { name: "报告.csv", bytes: Buffer.from("a,b") },
    ]);
    expect(feishu.in(chat).at(-1)!.text).toBe("error: File not found: missing");
  });

  it("keeps to a chat's rate when many threads answer at once", async () => {
    const threads = Array.from({ length: 14 }, (_, n) => `omt_${n}`);
    await Promise.all(
      threads.map((thread) =>
        world.feishuSay({ chat: "oc_busy", group: true, mention: true, thread, text: thread }, "acme/paced"),
      ),
    );
    expect((await shown("oc_busy")).sort()).toEqual(threads.map((thread) => `echo: ${thread}`).sort());
    expect(feishu.overRate).toBe(0);
  });

  it.each(["lose", "error"] as const)(
    "looks before resending once the uuid's hour is over, after %s",
    async (fault) => {
      const chat = `oc_hour_${fault}`;
      await world.feishuAsk({ chat, text: "same words" });
      await world.idle();
      feishu.faults.push(fault);
      intercept((route) => (route.endsWith("/reply") && feishu.faults.length === 0 ? 500 : undefined));
      await world.feishuSay({ chat, text: "same words" });
      await until(
        async () =>
          (
            await world.sql(`update talaria.outbox set created_at = now() - interval '2 hours', attempts = 1,
      due_at = now() + interval '1 hour' where status = 'pending' and error like '%500%' returning 1`)
          ).length,
      );
      await world.restart(() => {
        feishu.forgetUuids();
        feishu.intercept = undefined;
      });
      await world.sql("update talaria.outbox set due_at = now() where status = 'pending'");
      expect(await shown(chat)).toEqual(["echo: same words", "echo: same words"]);
    },
  );
});

describe("groups", () => {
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

  it("counts a thumb on an answer as /good or /bad for its turn, once and in silence", async () => {
    const question = await world.feishuSay({ chat: "oc_thumb", text: "rate me" });
    await world.idle();
    const { id } = feishu.in("oc_thumb")[0]!;
    for (const [message_id, emoji_type] of [
      [id, "THUMBSUP"],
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

describe("the long connection", () => {
  const connected = () => until(() => feishu.sockets.count(socket));
  const problem = async () =>
    (await world.sql("select problem from talaria.channel_state where channel = 'socket'"))[0].problem;

  it("acks only what it has stored, in order, and answers a redelivery once", async () => {
    await connected();
    const events = ["一", "二", "三"].map(
      (text) => feishu.write(socket, { chat: "oc_socket", text }).payload,
    );
    await world.sql("alter table talaria.messages add constraint refuse check (text <> '一')");
    expect((await feishu.sockets.push(socket, events[0]!)).code).toBe(500);
    await world.sql("alter table talaria.messages drop constraint refuse");
    const acks = await Promise.all(
      [...events, events[0]!].map((event) => feishu.sockets.push(socket, event)),
    );
    expect(acks.map(({ code }) => code)).toEqual([200, 200, 200, 200]);
    expect((await shown("oc_socket")).join("|").replaceAll("echo: ", "")).toBe("一|二|三");
    expect(
      await world.sql(
        "select from talaria.channel_state where channel = 'socket' and last_message_at is not null",
      ),
    ).toHaveLength(1);
  });

  it.each(["event", "card"])("answers a click in a frame of type %s", async (type) => {
    await feishu.sockets.push(
      socket,
      feishu.write(socket, { chat: `oc_${type}_click`, text: "call list_directory" }).payload,
    );
    const request = await until(() => feishu.in(`oc_${type}_click`)[0]);
    const { data } = await feishu.sockets.push(
      socket,
      feishu.click(socket, request, "Approve", "ou_admin"),
      type,
    );
    expect(data.toast.content).toMatch(/^Approved list_directory/);
  });

  it("notices a dead socket, shows that in its health and reconnects", async () => {
    feishu.sockets.silence(socket);
    expect(await until(problem)).toContain("missed a pong");
    await connected();
    await until(async () => (await problem()) === null);
  });

  it("lets go when another process has the lease, and takes over when that runs out", async () => {
    await world.sql(
      "update talaria.channel_state set lease_epoch = lease_epoch + 1, lease_until = now() + interval '1 hour' where channel = 'socket'",
    );
    void feishu.sockets.push(socket, feishu.write(socket, { chat: "oc_owner", text: "stale owner" }).payload);
    await until(() => feishu.sockets.count(socket) === 0);
    await world.sql("update talaria.channel_state set lease_until = now() where channel = 'socket'");
    await connected();
    await feishu.sockets.push(socket, feishu.write(socket, { chat: "oc_owner", text: "new owner" }).payload);
    expect(await shown("oc_owner")).toEqual(["echo: new owner"]);
  });

  it("names the fix for a wrong secret and for a silent socket, while health checks call nothing", async () => {
    const { open } = world.core.tenants.get("acme")!;
    await expect(open.get("wrong")!.check!()).rejects.toThrow(/10014.*Copy app_id and app_secret/);
    expect(await open.get("socket")!.check!()).toContain("set to webhook delivery");
    const routes: string[] = [];
    intercept((route) => void routes.push(route));
    for (const path of ["/health", "/ready"]) expect((await world.request(path)).status).toBe(200);
    expect(routes).toEqual([]);
  });
});
