import { expect, it } from "vitest";
import { readWeeks } from "../../../src/plugins/feedback/trend/weeks.ts";
import { visitor } from "../../support/visitor.ts";
import { startWorld } from "../../support/world.ts";

const world = await startWorld(({ tenant, feishu, agent }) => ({
  tenants: {
    acme: tenant("acme", {
      timezone: "Pacific/Auckland",
      agents: { main: agent({ handoff: { channel: "lark", chat: "oc_duty" } }) },
      channels: { lark: feishu.app() },
    }),
    other: tenant("other"),
  },
}));
const say = (text: string) => world.feishuAsk({ text });
const weeks = (tenant?: string) => readWeeks(world.pluginHandle(tenant), "en");

it("counts each week, marks a change of settings, and keeps its counts when the turns are erased", async () => {
  world.model.script = ({ text }) =>
    text === "fail"
      ? { status: 400 }
      : text === "hi"
        ? { text: "Hi.", usage: { input: 90, output: 10 } }
        : undefined;
  for (const text of ["hi", "/bad", "hi", "/good", "hi", "/good", "fail"]) await say(text);
  await world.idle();
  // No public edge can date a turn, since the database's clock does that.
  for (const [table, column] of [
    ["turns", "created_at"],
    ["ratings", "at"],
    ["usage", "created_at"],
  ])
    await world.sql(`update talaria.${table} set ${column} = ${column} - interval '21 days'`);
  world.settings.tenants.acme.agents.main.system_prompt = "Be brief.";
  await world.reload();
  await say('call ask_human {"question":"Who has the key?"}');
  await world.idle();

  const live = await weeks();
  expect(live).toHaveLength(8);
  expect(live.at(-4)).toMatchObject({
    turns: 4,
    failed: 1,
    answers: 3,
    up: 2,
    down: 1,
    tokens: 300,
    timed: 3,
    changes: [],
  });
  expect(live.at(-1)).toMatchObject({ turns: 1, handOvers: 1, changes: [{}] });
  for (const _ of [1, 2]) await world.runJob("feedback: counting");
  expect(await weeks()).toEqual(live);
  expect((await weeks("other")).map(({ turns }) => turns)).toEqual(Array(8).fill(0));

  const go = visitor();
  await go(`${world.url}/console/login`, { key: "acme-admin-key" });
  const { body } = await go(`${world.url}/console/t/acme/quality`);
  for (const text of [
    "67% (2 of 3 rated)",
    "25% (1 of 4 turns)",
    "0% (0 of 1 turn)",
    "100 (mean of 3)",
    "median of 3",
  ])
    expect(body).toContain(text);
  expect(body.match(/class="rule"/g)).toHaveLength(5);

  await world.api("DELETE", "/people/lark:ou_alice");
  expect((await weeks()).at(-4)).toEqual(live.at(-4));
});

it("marks a return to earlier settings", async () => {
  const changes = async () => (await weeks("other")).flatMap((week) => week.changes);
  const agent = world.settings.tenants.other.agents.main;
  const first = { ...agent };
  for (const main of [first, { ...first, system_prompt: "Be long." }]) {
    world.settings.tenants.other.agents.main = main;
    await world.reload();
    await world.ask("hi", { to: "other/ci" });
    // Reading them records the version, which a job would otherwise do within a second.
    await changes();
  }
  world.settings.tenants.other.agents.main = first;
  await world.reload();
  expect(await changes()).toMatchObject([
    { name: "Version 2" },
    { name: "Version 1", changed: "in force again" },
  ]);
});
