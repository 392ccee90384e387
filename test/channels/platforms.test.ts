// Each channel against its platform's stand-in, with no server around it.
import { randomUUID } from "node:crypto";
import { afterAll, describe, expect, it } from "vitest";
import { loadConfig } from "../../src/app/settings.ts";
import { definitionOf } from "../../src/config/channels.ts";
import { checkChannel, checkChannelIds } from "../../src/kernel/tenants/channel-check.ts";
import { createLogging } from "../../src/telemetry/log.ts";
import { intercept } from "../support/intercept.ts";
import { startStage } from "../support/stage.ts";

const stage = await startStage();
const { feishu, zulip } = stage;
afterAll(stage.close);

function load(chat: object, others = {}) {
  const file = stage.writeConfig({
    tenants: { acme: stage.tenant("acme", { channels: { chat, ...others } }) },
  });
  const tenant = loadConfig(file, {}).tenants.get("acme")!;
  return { tenant, config: tenant.channels.get("chat")! };
}

async function open(settings: object) {
  const { config } = load(settings);
  const store: any = { reserve: async () => 0, add: async () => 0, get: async () => undefined };
  return definitionOf(config).open(config, {
    ...createLogging("silent"),
    store,
    locale: "en",
    now: () => new Date(),
  });
}

describe("doctor", () => {
  /** The warnings and failures, each of which must have a fix. */
  async function problems(settings: object, others = {}) {
    const { tenant, config } = load(settings, others);
    const findings = [...checkChannelIds(tenant)];
    for await (const finding of checkChannel(tenant, "chat", config, undefined)) findings.push(finding);
    const bad = findings.filter(({ level }) => level === "fail" || level === "warn");
    expect(bad.filter(({ fix }) => !fix)).toEqual([]);
    return bad.map(({ level, text }) => `${level}: ${text}`);
  }
  const matching = (...patterns: (string | RegExp)[]) =>
    patterns.map((pattern) => expect.stringMatching(pattern));

  it("passes sound settings", async () => {
    const app = feishu.app({
      allow: ["ou_1", "on_2", "oc_3"],
      admins: ["ou_1"],
      chats: { oc_3: { respond: "always" } },
    });
    const bot = zulip.bot({
      allow: [1, "User2@zulip.test", "stream:7"],
      chats: { 7: { respond: "always" } },
    });
    zulip.say(bot, { stream: 7, text: "subscribing" });
    expect([await problems(app), await problems(bot)]).toEqual([[], []]);
  });

  it.each([
    ["im:message:send_as_bot", {}, "fail"],
    ["cardkit:card:write", { streaming: true }, "fail"],
    ["cardkit:card:write", { streaming: false }, undefined],
    ["im:message.reactions:write_only", { reactions: true }, "fail"],
    ["im:message.group_msg", { chats: { oc_1: { respond: "always" } } }, "fail"],
    ["im:message.group_msg", {}, "warn"],
    ["im:chat:read", {}, "warn"],
  ])(
    "weighs the lack of %s under %j, with Feishu's list of scopes or without",
    async (scope, settings, level) => {
      const app = feishu.app(settings);
      feishu.lacking.set(app.app_id, [scope]);
      feishu.contacts.set(app.app_id, {});
      const expected = level ? matching(`^${level}: .*scope ${scope},`) : [];
      expect(await problems(app)).toEqual(expected);
      intercept(feishu, (route) => (route.endsWith("/scopes") ? 404 : undefined));
      expect(await problems(app)).toEqual(expected);
      expect(feishu.sent).toEqual([]);
    },
  );

  it.each([
    [{ allow: ["ann@acme.example"] }, '"ann@acme.example" in allow'],
    [{ allow: ["ou_1, ou_2"] }, "in allow"],
    [{ admins: ["张三"] }, "in admins"],
    [{ admins: ["oc_1"] }, '"oc_1" in admins'],
    [{ admins: ["*"] }, "in admins"],
    [{ allow: ["e33ggbyz"] }, "contact:user.employee_id:readonly"],
  ])("fails a Feishu channel with %j", async (settings, text) =>
    expect(await problems(feishu.app(settings))).toEqual(matching(`^fail: .*${text}`)),
  );

  it("takes no scope that is too narrow for names or for being added to a group", async () => {
    const app = feishu.app();
    feishu.lacking.set(app.app_id, [
      "contact:user.basic_profile:readonly",
      "contact:contact.base:readonly",
      "im:chat.members:bot_access",
    ]);
    expect(await problems(app)).toEqual(matching("has left", "does not greet", "go by their ids"));
    feishu.lacking.set(app.app_id, ["contact:user.basic_profile:readonly"]);
    expect(await problems(app)).toEqual([]);
  });

  it("fails a delivery to what is not a chat", async () => {
    const alerts = stage.webhook({ deliver_to: { channel: "chat", chat: "ou_1" } });
    expect(await problems(feishu.app(), { alerts })).toEqual(matching("^fail: .*deliver_to"));
  });

  it.each([
    [{ allow: ["Ann Lee"] }, "fail: .*in allow"],
    [{ allow: ["stream:general"] }, "fail: .*in allow"],
    [{ admins: ["@**Ann**"] }, "fail: .*in admins"],
    [{ admins: ["stream:7"] }, "fail: .*in admins"],
    [{ admins: ["ann@acme.example"] }, "fail: .*hides that address"],
    [{ allow: [77] }, "warn: 77 is nobody"],
    [{ allow: ["stream:8"] }, "warn: .*not subscribed"],
    [{ chats: { 8: { respond: "always" } } }, "fail: .*not subscribed"],
  ])("reports a Zulip channel with %j", async (settings, text) =>
    expect(await problems(zulip.bot(settings))).toEqual(matching(`^${text}`)),
  );

  it("fails an outgoing-webhook bot in events mode", async () =>
    expect(await problems(zulip.bot({ token: "made-up" }))).toEqual(matching("^fail: .*in events mode")));

  it("fails a generic Zulip bot in webhook mode", async () =>
    expect(await problems({ ...zulip.bot(), mode: "webhook", token: "made-up" })).toEqual(
      matching("^fail: .*type"),
    ));
});

describe("a send that Feishu refuses", () => {
  async function failure(code: number) {
    const channel = await open(feishu.app());
    feishu.faults.push(code);
    const delivery = {
      key: randomUUID(),
      address: { chatId: "oc_1" },
      payload: { text: "hi" },
      createdAt: new Date(),
    };
    return channel.send({ ...delivery, isCurrent: async () => true }).catch((error) => error);
  }

  it.each([11232, 11233, 11247, 2200, 1500, 5000, 10101, 55001, 230049])(
    "is tried again after %i",
    async (code) => expect((await failure(code)).advice.final).toBe(false),
  );

  it("is final when the month's quota is spent, and names the fix", async () =>
    expect(await failure(99991403)).toMatchObject({
      advice: { final: true },
      message: expect.stringContaining("monthly_calls"),
    }));

  it.each([230022, 230028])("brings a notice for the chat after %i", async (code) =>
    expect((await failure(code)).advice).toMatchObject({
      final: true,
      notice: { en: expect.stringContaining("blocked") },
    }),
  );
});

describe("describing a chat", () => {
  it("names the Feishu bot and group, asks once, and does without what is refused", async () => {
    const { chat } = await open(feishu.app());
    feishu.groups.set("oc_ops", { name: "Ops" });
    const routes: string[] = [];
    intercept(feishu, (route) => (routes.push(route) && route.endsWith("oc_secret") ? 500 : undefined));
    for (let round = 0; round < 2; round++) {
      expect(await chat!.describe!({ chatId: "oc_ops" })).toEqual({ bot: "Talaria", chat: "Ops" });
      expect(await chat!.describe!({ chatId: "oc_secret" })).toEqual({ bot: "Talaria" });
    }
    expect(routes).toHaveLength(3);
  });

  it("names the Zulip bot, stream and topic", async () => {
    const bot = zulip.bot();
    const { chat } = await open(bot);
    const name = `Bot ${zulip.idOf(bot)}`;
    expect(await chat!.describe!({ streamId: 7, topic: "bugs" })).toEqual({
      bot: name,
      chat: "stream 7",
      topic: "bugs",
    });
    expect(await chat!.describe!({ userIds: [1] })).toEqual({ bot: name });
  });
});
