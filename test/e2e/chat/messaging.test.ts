import { expect, it } from "vitest";
import { memoryKit } from "../../support/memory.ts";
import { until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

const DAY_MS = 86_400_000;
let skew = 0;
const world = await startWorld(
  ({ tenant, feishu, zulip }) => ({
    tenants: {
      acme: tenant("acme", { channels: { lark: feishu.app({ admins: ["ou_admin"] }), chat: zulip.bot() } }),
    },
  }),
  { now: () => new Date(Date.now() + skew) },
);
const { feishu, zulip, model } = world;
const { save } = memoryKit(world);
const call = (tool: string, input: object) => `call ${tool} ${JSON.stringify(input)}`;
const texts = (chat: string) => feishu.in(chat).map(({ text }) => text);
const codeIn = (text: string) => /\/approve (\w+)/.exec(text)![1]!;
/** A call that is slow to be checked shows its progress first. */
async function askedToConfirm(user: string, text: string) {
  const before = texts(`oc_dm_${user}`).length;
  await world.feishuSay({ user, text });
  return until(() =>
    texts(`oc_dm_${user}`)
      .slice(before)
      .find((one) => one.includes("/approve")),
  );
}
/** Returns the card that asked, and what the tool then returned. */
async function confirmed(user: string, tool: string, input: object, meanwhile = () => {}) {
  const chat = `oc_dm_${user}`;
  const card = await askedToConfirm(user, call(tool, input));
  const before = texts(chat).length;
  meanwhile();
  await world.feishuAsk({ user, text: `/approve ${codeIn(card)}` });
  const result = await until(() =>
    texts(chat)
      .slice(before)
      .find((text) => /^(result|error):/.test(text)),
  );
  await world.idle();
  return { card, result };
}

it("posts the confirmed words once, in a chat that the asker is in, and says for whom", async () => {
  feishu.members.set("oc_ops", { ou_ann: "Ann" });
  const input = { to: "oc_ops", text: "Deploy at five" };
  const { card, result } = await confirmed("ou_ann", "send_message", input, () =>
    expect(texts("oc_ops")).toEqual([]),
  );
  expect(card).toMatch(/To: `.*oc_ops.*`\s+Text: `Deploy at five`/);
  expect(result).toMatch(/^result: /);
  await world.feishuAsk({ user: "ou_ann", text: `/approve ${codeIn(card)}` });
  await world.idle();
  expect(texts("oc_ops")).toEqual([expect.stringMatching(/^\*\*On behalf of `.+`\*\*\s+Deploy at five$/)]);
});

it("posts nothing that is denied, or for a chat that the asker is not in or that does not exist", async () => {
  feishu.members.set("oc_board", { ou_boss: "Boss" });
  const ask = (user: string, to: string) =>
    world.feishuAsk({ user, text: call("send_message", { to, text: "Hi" }) });
  const refusals = [];
  for (const to of ["oc_board", "oc_nowhere", "Nobody Atall", "#", "other:oc_board"])
    refusals.push(await ask("ou_eve", to));
  expect(new Set(refusals)).toEqual(new Set([expect.stringMatching(/^error: .*nothing was done/)]));
  await world.feishuAsk({
    user: "ou_boss",
    text: `/deny ${codeIn(await askedToConfirm("ou_boss", call("send_message", { to: "oc_board", text: "Hi" })))}`,
  });
  await world.idle();
  expect(texts("oc_board")).toEqual([]);
  expect(await world.ask(call("send_message", { to: "oc_board", text: "Hi" }), { user: "u" })).toMatch(
    /^error/,
  );
});

it("finds a chat or a person by name, and asks which when two have it", async () => {
  for (const [id, name] of [
    ["ou_kim1", "Kim"],
    ["ou_kim2", "Kim"],
    ["ou_lee", "Lee Wu"],
  ] as const) {
    feishu.profiles.set(id, name);
    await world.feishuAsk({ user: id, text: "hello" });
  }
  feishu.groups.set("oc_leads", { name: "Team leads" });
  feishu.members.set("oc_leads", { ou_lee: "Lee Wu" });
  await world.feishuAsk({ chat: "oc_leads", group: true, user: "ou_lee", text: "hello" });
  const { card } = await confirmed("ou_lee", "send_message", { to: "#team leads", text: "By name" });
  expect(card).toContain("Team leads (oc_leads)");
  expect(texts("oc_leads").at(-1)).toMatch(/On behalf of `Lee Wu`\*\*\s+By name/);
  expect(
    await world.feishuAsk({ user: "ou_lee", text: call("send_message", { to: "Kim", text: "Hi" }) }),
  ).toMatch(/^error: .*several.*ou_kim1.*ou_kim2/);
  await confirmed("ou_kim1", "send_message", { to: "@lee", text: "Lunch?" });
  expect([...texts("ou_lee"), ...texts("oc_dm_ou_lee")]).toContainEqual(
    expect.stringMatching(/`Kim`\*\*\s+Lunch\?/),
  );
});

it("posts in a topic of a Zulip stream that the asker follows, and notifies nobody", async () => {
  const bot = world.settings.tenants.acme.channels.chat;
  await until(() => zulip.listening(bot));
  zulip.subscribers.set(7, new Set([1, zulip.idOf(bot)]));
  const posted = (text: RegExp) => until(() => zulip.messages.find(({ content }) => text.test(content)));
  zulip.say(bot, { text: call("send_message", { to: "stream:7>news", text: "Hello @**all**" }) });
  zulip.say(bot, { text: `/approve ${codeIn((await posted(/Please confirm/)).content)}` });
  const { stream_id, subject, content } = await posted(/On behalf of/);
  expect([stream_id, subject, content.includes("@**all**")]).toEqual([7, "news", false]);
});

it("posts a weekly digest to another group, from what that group knows, until its asker leaves it", async () => {
  feishu.members.set("oc_digest", { ou_dee: "Dee" });
  await save({ user: "ou_dee" }, "My private codeword is heron");
  await world.feishuSay({ chat: "oc_digest", group: true, user: "ou_pat", text: "We shipped the importer" });
  const input = { action: "create", cron: "0 9 * * 1", prompt: "Write the digest", to: "oc_digest" };
  expect(
    await world.feishuAsk({ user: "ou_dee", text: call("schedule", { ...input, cron: "9" }) }),
  ).toContain("five fields");
  const { card, result } = await confirmed("ou_dee", "schedule", input);
  expect(card).toMatch(/oc_digest.*Every Monday at 09:00.*Write the digest/s);
  expect(result).toMatch(/Scheduled .* to .*oc_digest/);
  expect((await world.api("GET", "/schedules")).body.items).toMatchObject([{ to: "lark:oc_digest" }]);

  model.script = ({ text, results: [read] }) => {
    if (!text.endsWith("Write the digest")) return undefined;
    return read
      ? `Digest: ${/We shipped.*/.exec(read.text)}`
      : { calls: [{ name: "read_history", input: {} }] };
  };
  for (const week of [1, 2]) {
    skew += 7 * DAY_MS;
    await until(() => texts("oc_digest").length === week);
    await world.idle();
  }
  const digest = expect.stringMatching(/^\*\*On behalf of `.+`\*\*\s+Digest: We shipped the importer$/);
  expect(texts("oc_digest")).toEqual([digest, digest]);
  for (const { raw } of model.about("to be posted here")) expect(raw).not.toContain("heron");

  feishu.members.set("oc_digest", {});
  skew += 7 * DAY_MS;
  await until(() => texts("oc_dm_ou_dee").at(-1)!.includes("was skipped"));
  expect(texts("oc_digest")).toHaveLength(2);
});

it("sends a person a schedule's own words with no turn in their DM, and only while its asker is allowed", async () => {
  const { lark } = world.settings.tenants.acme.channels;
  await confirmed("ou_nag", "schedule", {
    action: "create",
    cron: "0 9 * * *",
    prompt: "Timesheet!",
    to: "ou_tom",
  });
  const [asked, got] = [
    model.about("Timesheet").length,
    () => [...texts("ou_tom"), ...texts("oc_dm_ou_tom")],
  ];
  skew += DAY_MS;
  await until(() => got().length);
  expect([got(), model.about("Timesheet").length]).toEqual([
    [expect.stringMatching(/On behalf of.*Timesheet!$/s)],
    asked,
  ]);
  lark.allow = ["ou_tom"];
  await world.reload();
  skew += DAY_MS;
  await until(async () =>
    (await world.api("GET", "/schedules")).body.items.every(
      ({ next_at }) => Date.parse(next_at) > Date.now() + skew,
    ),
  );
  await world.idle();
  expect(got()).toHaveLength(1);
});
