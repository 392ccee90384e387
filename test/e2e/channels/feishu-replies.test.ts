import { describe, expect, it } from "vitest";
import { typed } from "../../stand-ins/feishu-events.ts";
import { PNG } from "../../stand-ins/samples.ts";
import { intercept } from "../../support/intercept.ts";
import { visitor } from "../../support/visitor.ts";
import { gate, until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

const world = await startWorld(({ tenant, feishu }) => {
  const channels = {
    lark: feishu.app({ streaming: false, reactions: false }),
    live: feishu.app(),
    rationed: feishu.app({ monthly_calls: 20 }),
  };
  return { worker: { drain_seconds: 0 }, tenants: { acme: tenant("acme", { channels }) } };
});
const { feishu, model } = world;
const shown = async (chat: string) => world.idle().then(() => feishu.in(chat).map(({ text }) => text));

describe("the live card", () => {
  const say = (chat: string, text = chat) => world.feishuSay({ chat, text }, "acme/live");
  /** The answer outlasts the wait before a card opens. */
  const slowly = (text: string) => {
    model.script = () => ({ text, pace: 1600 / text.split(" ").length + 300 });
  };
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

  it("sends an answer that is ready at once as one message", async () => {
    const routes: string[] = [];
    intercept(feishu, (route) => void routes.push(route));
    model.script = () => "At once.";
    await say("oc_quick");
    await until(() => feishu.in("oc_quick").length && routes.some((route) => route.endsWith("/reactions")));
    expect(await shown("oc_quick")).toEqual(["At once."]);
    expect(
      routes
        .filter((route) => /cardkit|messages/.test(route))
        .map((route) => route.split("/").at(-1))
        .sort(),
    ).toEqual(["reactions", "reply"]);
  });

  it("counts the month's calls, and gives up decoration before replies", async () => {
    const { calls } = world.handle().open.get("rationed")!;
    for (let n = 0; (await calls!()).used < 18; n++) {
      await world.feishuAsk({ chat: `oc_ration${n}`, text: "hello" }, "acme/rationed");
      await world.idle();
    }
    const routes: string[] = [];
    intercept(feishu, (route) => void routes.push(route));
    const { used } = await calls!();
    slowly("A slow and plain answer.");
    const id = await world.feishuSay({ chat: "oc_ration0", text: "slowly" }, "acme/rationed");
    expect((await shown("oc_ration0")).at(-1)).toBe("A slow and plain answer.");
    expect(routes).toEqual([`POST /im/v1/messages/${id}/reply`]);
    const { body } = await visitor()(`${world.url}/console/login`, { key: "acme-admin-key" });
    expect(body).toContain(`${used + 1} / 20`);
    expect(body).toContain("Live cards and reactions are paused");
  });

  it("stops updating a stream that Feishu closed, and still shows the answer", async () => {
    const answer = "Words that take a while. ".repeat(20).trim();
    const { open, card } = await streaming("oc_timeout", answer);
    Object.assign(card, { streaming: false, timedOut: true });
    let updates = 0;
    intercept(feishu, (route) => void (route.endsWith("/content") && updates++));
    open();
    expect(await shown("oc_timeout")).toEqual([answer]);
    expect(updates).toBeLessThanOrEqual(1);
  });

  it("finishes the same card after a restart, with rising sequence numbers", async () => {
    const sequences: number[] = [];
    intercept(feishu, (_, body) => void (body.sequence && sequences.push(body.sequence)));
    const { open, card } = await streaming("oc_restart");
    await world.restart();
    open();
    expect(await shown("oc_restart")).toEqual(["The whole answer."]);
    expect([card.streaming, card.message?.text]).toEqual([false, "The whole answer."]);
    expect(sequences).toEqual([...new Set(sequences)].sort((a, b) => a - b));
  });

  it("finishes the card when another writer's call got in ahead", async () => {
    const { open, card } = await streaming("oc_overtaken");
    let overtaken = false;
    intercept(feishu, (_, body) => {
      if (body.card && !overtaken) [overtaken, card.sequence] = [true, body.sequence];
      return undefined;
    });
    open();
    expect(await shown("oc_overtaken")).toEqual(["The whole answer."]);
    expect([overtaken, card.streaming, card.message]).toMatchObject([true, false, { type: "interactive" }]);
  });

  it("shows no card from a worker that wakes after another has answered", async () => {
    const asleep = gate();
    let created = 0;
    intercept(feishu, (route) =>
      route === "POST /cardkit/v1/cards" && created++ === 0 ? asleep.opened : undefined,
    );
    slowly("The whole answer.");
    await say("oc_late");
    await until(() => created);
    await world.sql(`update talaria.conversations set lease_until = null, slot = null, wake_due = now()
      where session_key like '%oc_late'`);
    expect(await shown("oc_late")).toEqual(["The whole answer."]);
    const logged = world.logs.length;
    asleep.open();
    await until(
      () =>
        feishu.in("oc_late").length > 1 ||
        world.logs.slice(logged).some(({ msg }) => msg.includes("live card")),
    );
    expect(await shown("oc_late")).toEqual(["The whole answer."]);
  });

  it("keeps the answer when an attempt that was about to give up wakes after another delivered it", async () => {
    const { open, card } = await streaming("oc_stalled");
    const asleep = gate();
    let tries = 0;
    intercept(feishu, (route) => {
      if (!route.endsWith("/settings") || ++tries > 3) return undefined;
      return tries < 3 ? 500 : asleep.opened.then(() => 500);
    });
    open();
    await until(() => tries === 3);
    await until(async () => {
      await world.sql("update talaria.outbox set due_at = now() where status = 'pending' and attempts = 3");
      return tries > 3;
    });
    expect(await shown("oc_stalled")).toEqual(["The whole answer."]);
    const logged = world.logs.length;
    asleep.open();
    await until(
      () =>
        feishu.in("oc_stalled")[0]?.card !== card ||
        world.logs.slice(logged).some(({ msg }) => msg.includes("not delivered")),
    );
    expect(feishu.in("oc_stalled")).toMatchObject([{ text: "The whole answer.", type: "interactive" }]);
  });

  it("streams into a new card that Feishu first calls invalid", async () => {
    feishu.lateCardEvery = 1;
    const { open, card } = await streaming("oc_invalid");
    feishu.lateCardEvery = 4;
    open();
    expect(await shown("oc_invalid")).toEqual(["The whole answer."]);
    expect(feishu.in("oc_invalid")[0]!.card).toBe(card);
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
      intercept(feishu, (_, body) => (body.card ? code : undefined));
      open();
      expect(await shown(`oc_${code}`)).toEqual(["The whole answer."]);
      expect([card.streaming, feishu.in(`oc_${code}`)[0]!.type]).toEqual([false, "post"]);
    },
  );

  it.each([
    { code: 200220, type: "post" },
    { code: 200850, type: "interactive" },
    { code: 300309, type: "interactive" },
  ])("leaves no spinner when the call to stop it meets $code", async ({ code, type }) => {
    const { open, card } = await streaming(`oc_spin_${code}`);
    // The last two codes say that the stream is already off.
    card.streaming = type === "post";
    intercept(feishu, (route) => (route.endsWith("/settings") ? code : undefined));
    open();
    expect(await shown(`oc_spin_${code}`)).toEqual(["The whole answer."]);
    expect(feishu.in(`oc_spin_${code}`)[0]!.type).toBe(type);
  });

  it.each([404, 500])("posts the answer once when the card and its recall all meet %i", async (code) => {
    const { open } = await streaming(`oc_stuck_${code}`);
    intercept(feishu, (route) => (/cardkit|^DELETE/.test(route) ? code : undefined));
    open();
    expect((await shown(`oc_stuck_${code}`)).slice(1)).toEqual(["The whole answer."]);
  });

  it("stops the spinner of a card that it can neither find nor recall", async () => {
    let lost = 0;
    intercept(feishu, (_, body) => {
      if (body.uuid?.startsWith("card-")) return lost++ ? 230099 : void feishu.faults.push("lose");
      return undefined;
    });
    slowly("The whole answer.");
    await say("oc_unseen");
    expect(await shown("oc_unseen")).toEqual(["⬇️", "The whole answer."]);
    expect(feishu.in("oc_unseen")[0]!.card!.streaming).toBe(false);
  });

  it("takes the card down after an outage that outlasted its attempts", async () => {
    const { open, card } = await streaming("oc_outage");
    let down = true;
    intercept(feishu, (route) => {
      const code = down ? 500 : undefined;
      if (route.endsWith("/reply")) down = false;
      return code;
    });
    open();
    expect(await shown("oc_outage")).toEqual(["The whole answer."]);
    expect(card.message).toMatchObject({ deleted: true });
  });

  it("posts no card ahead of an earlier reply that waits for a retry", async () => {
    let blocked = true;
    intercept(feishu, (_, body) => (blocked && body.content?.includes("Nothing to stop") ? 500 : undefined));
    slowly("The later answer.");
    await say("oc_line", "/stop");
    await say("oc_line");
    await until(
      async () => (await world.sql("select from talaria.turns where reply = 'The later answer.'")).length,
    );
    blocked = false;
    expect(await shown("oc_line")).toEqual(["Nothing to stop.", "The later answer."]);
  });

  it("answers in an app that has no endpoint but the one for messages", async () => {
    intercept(feishu, (route, body) =>
      !route.endsWith("/reply") ? 404 : body.msg_type === "interactive" ? 200740 : undefined,
    );
    slowly("echo: oc_bare");
    await say("oc_bare");
    expect(await shown("oc_bare")).toEqual(["echo: oc_bare"]);
  });

  it("shows one card when the response to sending it is lost", async () => {
    feishu.faults.push("lose");
    slowly("echo: oc_lost");
    await say("oc_lost");
    expect(await shown("oc_lost")).toEqual(["echo: oc_lost"]);
  });

  it.each([
    [[], "interactive"],
    [["interactive"], "post"],
    [["interactive", "post"], "text"],
  ])("without CardKit and with %j refused, sends %s", async (refused: string[], type) => {
    intercept(feishu, (route, body) =>
      route.includes("cardkit") ? 99991672 : refused.includes(body.msg_type) ? 230099 : undefined,
    );
    slowly(`echo: oc_${type}`);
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
  it("says that Feishu blocked an answer that no masking gets through", async () => {
    const { app_id } = world.settings.tenants.acme.channels.live;
    feishu.dataLossRules.set(app_id, /Falcon/);
    model.script = () => "Project Falcon ships in May.";
    await world.feishuSay({ chat: "oc_blocked", text: "when?" }, "acme/live");
    const texts = await shown("oc_blocked");
    feishu.dataLossRules.delete(app_id);
    expect(texts).toEqual([expect.stringContaining("data protection blocked my reply")]);
  });

  it.each([
    ["lark", /\w@\w/, "Ask a•••(at)x.example on 138 0013 8000 by 2030-01-02."],
    ["live", /\w@\w|0013/, "Ask a•••(at)x.example on •••00 by 2030-01-02."],
  ])("on %s, masks no more than the data-loss rule %s needs", async (channel, rule, masked) => {
    const { app_id } = world.settings.tenants.acme.channels[channel];
    feishu.dataLossRules.set(app_id, rule);
    model.script = () => "Ask ann@x.example on 138 0013 8000 by 2030-01-02.";
    await world.feishuSay({ chat: `oc_audit_${channel}`, text: "who?" }, `acme/${channel}`);
    const texts = await shown(`oc_audit_${channel}`);
    feishu.dataLossRules.delete(app_id);
    expect(texts.map((text) => text.split("\n\n"))).toEqual([[masked, expect.stringContaining("masked")]]);
  });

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
    const held = gate();
    let asked = 0;
    model.script = () => {
      asked++;
      return held.opened;
    };
    for (const thread of threads)
      await world.feishuSay(
        { chat: "oc_busy", group: true, mention: true, thread, text: thread },
        "acme/live",
      );
    await until(() => asked === threads.length);
    const start = Date.now();
    held.open();
    expect((await shown("oc_busy")).sort()).toEqual(threads.map((thread) => `echo: ${thread}`).sort());
    // A busy machine can make a send late, but never early. A timer may round down.
    const early = feishu.in("oc_busy").filter(({ at }, place) => at < start + place * 250 - 5);
    expect(early.map(({ text }) => text)).toEqual([]);
  });

  it.each(["lark", "live"])("answers once when others have spent the chat's rate, on %s", async (channel) => {
    const chat = `oc_spent_${channel}`;
    feishu.faults.push(230020, 230020);
    await world.feishuSay({ chat, text: "hello" }, `acme/${channel}`);
    expect(await shown(chat)).toEqual(["echo: hello"]);
    expect(feishu.faults).toEqual([]);
  });

  it.each(["lose", "error"] as const)(
    "looks before resending once the uuid's hour is over, after %s",
    async (fault) => {
      const chat = `oc_hour_${fault}`;
      await world.feishuAsk({ chat, text: "same words" });
      await world.idle();
      feishu.faults.push(fault);
      intercept(feishu, (route) =>
        route.endsWith("/reply") && feishu.faults.length === 0 ? 500 : undefined,
      );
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
