import { expect, it } from "vitest";
import { dm, dmKey, group, groupKey, memoryKit } from "../../support/memory.ts";
import { lenient, load, markdownOf, propose, skillsOf } from "../../support/skills.ts";
import { until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

let skew = 0;
const world = await startWorld(
  ({ tenant, agent, feishu }) => ({
    tenants: {
      acme: tenant("acme", {
        agents: { main: agent({ memory: { review_every: 50 } }) },
        channels: { lark: feishu.app({ chats: { oc_strict: { teach: "admins" } } }) },
      }),
    },
  }),
  { now: () => new Date(Date.now() + skew) },
);
const { model, feishu } = world;
const { say, seen } = memoryKit(world);
const skills = skillsOf(world);
const replying = (text: string) => {
  model.script = ({ results }) => (results.length ? text : undefined);
};

it("takes a turn that only apologised for a failure", async () => {
  await skills.add("sorry");
  replying("Sorry, I could not do that.");
  for (let turn = 0; turn < 4; turn++) await say(dm("ou_ann"), load("sorry"));
  expect(await skills.get("sorry")).toMatchObject({ status: "retired", successes: 0 });
});

it("lets the review overrule a turn's own outcome, and a rating overrule both, in a thread that ends early", async () => {
  const spot = group("oc_verdict");
  await skills.add("vague");
  replying("Perhaps ask someone else.");
  for (let turn = 0; turn < 3; turn++) await say(spot, load("vague"));
  await say(spot, "/good");
  expect(await skills.get("vague")).toMatchObject({ trials: 3, successes: 3 });

  const calls = [1, 3, 9].map((turn) => ({ name: "judge_skill_use", input: { turn, succeeded: false } }));
  model.script = ({ opening, results }) =>
    opening.includes("Perhaps") && !results.length ? { calls } : "Done.";
  const before = model.requests.length;
  const review = async () => {
    await world.runJob("skills: judging");
    await until(
      async () => !(await world.sql("select from talaria.reviews where due_at is not null")).length,
    );
  };
  await review();
  expect(model.requests).toHaveLength(before);
  skew = 3600_000;
  await review();
  expect(await skills.get("vague")).toMatchObject({ trials: 3, successes: 2 });
  const after = model.requests.length;
  await review();
  expect(model.requests).toHaveLength(after);
});

it("keeps a person's skill out of a group until they share it there, and offers that in their DM", async () => {
  const [mine, there] = [dm("ou_bea"), group("oc_team", "ou_bea")];
  model.script = lenient();
  expect(await say(mine, propose("expenses", "Use the heron form."))).toContain("/skills share expenses");
  expect(await say(mine, "/skills share expenses")).toContain("mention me there");
  const offers = () => feishu.in("oc_dm_ou_bea").filter(({ text }) => text.includes("may fit"));
  await seen(group("oc_team", "ou_cy"), "expenses please");
  await seen(there, "something else");
  await world.idle();
  expect(offers()).toEqual([]);
  for (const _ of [1, 2])
    expect((await seen(there, "expenses please")).raw).not.toMatch(/heron|Does expenses/);
  await world.idle();
  expect(offers()).toHaveLength(1);

  expect(await say(group("oc_team", "ou_cy"), "/skills share expenses")).toContain("no such skill");
  expect(await say(group("oc_strict", "ou_bea"), "/skills share expenses")).toContain("Only an admin");
  expect(await say(there, "/skills share expenses")).toContain("Everyone in this chat");
  expect(await say(there, "/skills share expenses")).toContain("already has");
  expect(await say(group("oc_team", "ou_cy"), load("expenses"))).toContain("heron");
  expect(await say(group("oc_other", "ou_bea"), load("expenses"))).toMatch(/^error/);
  expect((await skills.get("expenses", groupKey("oc_team"))).skill_markdown).toBe(
    markdownOf("expenses", "Use the heron form."),
  );
  await say(there, "/skills delete expenses");
  expect((await skills.get("expenses", dmKey("ou_bea"))).version).toBe(1);
});
