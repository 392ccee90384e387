// The built-in channels and the example plug-in pass the suite that `talaria/testing` exports.
// The example imports the built package, so all of them run from there.
import { randomUUID } from "node:crypto";
import { channelContract, type Platform } from "talaria/testing";
import { afterAll, describe, expect, it, onTestFinished } from "vitest";
import { BUILT_IN_CHANNELS } from "../../../dist/channels/registry.js";
import { matrix } from "../../../examples/plugins/matrix/index.mjs";
import { startCallback } from "../../stand-ins/callback.ts";
import { startFeishu } from "../../stand-ins/feishu.ts";
import { startMatrix } from "../../stand-ins/matrix.ts";
import { startZulip } from "../../stand-ins/zulip.ts";
import { newStorage } from "../../support/storage.ts";

const builtIn = (name: string) => BUILT_IN_CHANNELS.find(({ type }) => type === name)!;

/** Does something now, and returns it to be done again. */
async function repeatable(action: () => unknown) {
  await action();
  return action;
}

async function feishuPlatform(): Promise<Platform> {
  const feishu = await startFeishu();
  const app = feishu.app({ allow: ["ou_alice"] });
  return {
    settings: app,
    say({ chat, text, stranger, hook }) {
      const user = stranger ? "ou_stranger" : "ou_alice";
      const event = feishu.event(app, { chat: `oc_${chat}`, group: true, mention: true, user, text });
      return repeatable(() => hook(event));
    },
    replies: (chat) => feishu.in(`oc_${chat}`).map(({ text }) => text),
    failNextSend: (fault) => feishu.faults.push(fault),
    close: feishu.close,
  };
}

async function zulipPlatform(token?: string): Promise<Platform> {
  const zulip = await startZulip();
  const bot = zulip.bot({ allow: [1], ...(token && { mode: "webhook", token }) });
  return {
    settings: bot,
    async say({ chat, text, stranger, hook }) {
      const message = zulip.say(bot, { stream: chat, user: stranger ? 2 : 1, text, mention: true });
      return token
        ? repeatable(() => hook(zulip.webhook(token, message)))
        : () => zulip.redeliver(message.id);
    },
    replies: (chat) =>
      zulip.sentBy(bot).flatMap(({ stream_id, content }) => (stream_id === chat ? content : [])),
    failNextSend: (fault) => zulip.faults.push(fault),
    close: zulip.close,
  };
}

async function webhookPlatform(): Promise<Platform> {
  const { url, secret, replies, faults, close } = await startCallback();
  return {
    settings: { auth: { scheme: "bearer", secret: "made-up" }, callback: { url, secret } },
    say({ chat, text, hook }) {
      const headers = { authorization: "Bearer made-up", "idempotency-key": randomUUID() };
      return repeatable(() => hook({ headers, body: JSON.stringify({ text, session: `s${chat}` }) }));
    },
    replies: (chat) => replies.flatMap(({ data }) => (data.session === `s${chat}` ? data.text : [])),
    failNextSend: (fault) => faults.push(fault),
    close,
  };
}

async function matrixPlatform(): Promise<Platform> {
  const server = await startMatrix();
  const [ann, eve] = ["@ann:matrix.test", "@eve:matrix.test"];
  return {
    settings: { ...server.settings, allow: [ann] },
    async say({ chat, text, stranger }) {
      const room = `!${chat}:matrix.test`;
      if (!server.has(room)) server.createRoom(room, [ann, eve]);
      const event = server.say(room, stranger ? eve : ann, text);
      return () => server.redeliver(event);
    },
    replies: (chat) => server.replies(`!${chat}:matrix.test`),
    failNextSend: (fault) => server.faults.push(fault),
    close: server.close,
  };
}

describe.each([
  ["Feishu", builtIn("feishu"), feishuPlatform],
  ["Zulip's event queue", builtIn("zulip"), () => zulipPlatform()],
  ["Zulip's outgoing webhook", builtIn("zulip"), () => zulipPlatform("made-up-token")],
  ["a generic webhook", builtIn("webhook"), webhookPlatform],
  ["the Matrix example", matrix, matrixPlatform],
])("%s", (_, channel, startPlatform) => {
  const contract = channelContract(channel, startPlatform, { storage: newStorage });
  for (const { name, run } of contract.cases) it(name, run);
  afterAll(contract.close);
});

it("fails a channel that sends a retry under a new key", async () => {
  const careless = {
    ...matrix,
    open(settings, context) {
      const channel: any = matrix.open(settings, context);
      return { ...channel, send: (delivery) => channel.send({ ...delivery, key: randomUUID() }) };
    },
  };
  const { cases, close } = channelContract(careless, matrixPlatform, { storage: newStorage });
  onTestFinished(close);
  await expect(cases.find(({ name }) => name.endsWith("lose"))!.run()).rejects.toThrow("The same words.");
});
