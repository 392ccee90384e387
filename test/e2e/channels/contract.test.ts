// What every channel must do, whatever its platform.
import { randomUUID } from "node:crypto";
import { describe, expect, it } from "vitest";
import type { SendFault } from "../../stand-ins/http.ts";
import { gate, until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

const world = await startWorld((stage) => ({
  tenants: {
    acme: stage.tenant("acme", {
      channels: {
        lark: stage.feishu.app(),
        events: stage.zulip.bot(),
        outgoing: stage.zulip.bot({ mode: "webhook", token: "made-up-token" }),
        ci: stage.webhook({ callback: { url: stage.callback.url, secret: stage.callback.secret } }),
      },
    }),
  },
}));
const { channels } = world.settings.tenants.acme;
await until(() => world.zulip.listening(channels.events));

interface Platform {
  /** Returns the function that delivers the same message again. */
  say(chat: number, text: string): Promise<() => Promise<unknown>>;
  replies(chat: number): string[];
  faults: (SendFault | number)[];
}

async function deliver(path: string, init: RequestInit) {
  const send = async () => expect((await world.request(path, init)).status).toBeLessThan(300);
  await send();
  return send;
}

const zulipReplies = (bot) => (chat: number) =>
  world.zulip
    .sentBy(bot)
    .filter((message) => message.stream_id === chat)
    .map((message) => message.content);

const platforms: Record<string, Platform> = {
  Feishu: {
    say: (chat, text) =>
      deliver("/hooks/acme/lark", world.feishu.event(channels.lark, { chat: `oc_${chat}`, text })),
    replies: (chat) => world.feishu.in(`oc_${chat}`).map((message) => message.text),
    faults: world.feishu.faults,
  },
  "Zulip's event queue": {
    async say(stream, text) {
      const { id } = world.zulip.say(channels.events, { stream, text, mention: true });
      await until(
        async () => (await world.sql(`select from talaria.messages where source_id = '${id}'`)).length,
      );
      return async () => {
        world.zulip.redeliver(id);
        await until(() => world.zulip.listening(channels.events));
      };
    },
    replies: zulipReplies(channels.events),
    faults: world.zulip.faults,
  },
  "Zulip's outgoing webhook": {
    say(stream, text) {
      const message = world.zulip.say(channels.outgoing, { stream, text, mention: true });
      return deliver("/hooks/acme/outgoing", world.zulip.webhook("made-up-token", message));
    },
    replies: zulipReplies(channels.outgoing),
    faults: world.zulip.faults,
  },
  "a generic webhook": {
    say: (chat, text) =>
      deliver("/hooks/acme/ci", {
        method: "POST",
        headers: { authorization: `Bearer ${channels.ci.auth.secret}`, "idempotency-key": randomUUID() },
        body: JSON.stringify({ text, session: `s${chat}` }),
      }),
    replies: (chat) =>
      world.callback.replies.filter(({ data }) => data.session === `s${chat}`).map(({ data }) => data.text),
    faults: world.callback.faults,
  },
};

let chats = 0;

describe.each(Object.entries(platforms))("%s", (name, platform) => {
  const settled = async (chat: number) => {
    await world.idle();
    return platform.replies(chat);
  };

  it("answers each chat in its own place, with its own history", async () => {
    const [one, two] = [++chats, ++chats];
    await Promise.all([platform.say(one, `only in ${one}`), platform.say(two, "你好 👋")]);
    await world.idle();
    await platform.say(two, `again ${two}`);
    expect(await settled(one)).toEqual([`echo: only in ${one}`]);
    expect(platform.replies(two)).toEqual(["echo: 你好 👋", `echo: again ${two}`]);
    const { raw } = world.model.about(`again ${two}`)[0]!;
    expect(raw).toContain("你好");
    expect(raw).not.toContain("only in");
  });

  it("answers a redelivered message once", async () => {
    const chat = ++chats;
    const again = await platform.say(chat, "once");
    await world.idle();
    await again();
    expect(await settled(chat)).toEqual(["echo: once"]);
  });

  it("answers everything that arrives during a turn, in order", async () => {
    const chat = ++chats;
    const held = gate();
    world.model.script = () => held.opened;
    await platform.say(chat, `first ${chat}`);
    await until(() => world.model.about(`first ${chat}`).length);
    for (const text of ["a", "b", "c", "d"]) await platform.say(chat, text);
    held.open();
    const answered = (await settled(chat)).flatMap((reply) => reply.slice("echo: ".length).split("|"));
    expect(answered).toEqual([`first ${chat}`, "a", "b", "c", "d"]);
  });

  it.each(["error", "rate_limit", "lose"] as const)(
    "shows a reply once after a send meets %s",
    async (fault) => {
      const chat = ++chats;
      await platform.say(chat, "same");
      await world.idle();
      platform.faults.push(fault);
      await platform.say(chat, "same");
      expect(await settled(chat)).toEqual(["echo: same", "echo: same"]);
      expect(platform.faults).toEqual([]);
    },
  );

  it("records a refused reply and goes on with the next", async () => {
    const chat = ++chats;
    const failed = async () => (await world.sql("select from talaria.outbox where status = 'failed'")).length;
    const before = await failed();
    platform.faults.push("refuse");
    await platform.say(chat, "refused");
    await world.idle();
    await platform.say(chat, "next");
    // A program would take the notice for the answer.
    const notices = name === "a generic webhook" ? [] : [expect.stringContaining("could not deliver")];
    expect(await settled(chat)).toEqual([...notices, "echo: next"]);
    expect(await failed()).toBe(before + 1);
  });

  it("delivers a long answer whole and in order, even if a part has to be retried", async () => {
    const chat = ++chats;
    const answer = Array.from({ length: 300 }, (_, n) => `第${n}段 ${'很长的"句子"。'.repeat(12)}`).join(
      "\n\n",
    );
    world.model.script = () => answer;
    platform.faults.push("error");
    await platform.say(chat, "long");
    expect((await settled(chat)).join("\n\n")).toBe(answer);
  });

  it("tells the user of a failed turn, without internals", async () => {
    const chat = ++chats;
    world.model.script = () => ({ status: 403, error: { message: "secret detail" } });
    await platform.say(chat, "fail");
    expect(await settled(chat)).toEqual(["Sorry, the model failed to answer. Please try again."]);
  });
});
