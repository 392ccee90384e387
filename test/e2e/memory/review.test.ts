import { expect, it } from "vitest";
import type { Move, Seen } from "../../stand-ins/script.ts";
import { dm, dmKey, group, groupKey, memoryKit } from "../../support/memory.ts";
import { gate, until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

const world = await startWorld(({ tenant, agent, feishu }) => {
  const reviewing = (more = {}) =>
    agent({ memory: { review_every: 2 }, retry_attempts: 1, outage_seconds: 0, ...more });
  const chats = {
    oc_strict: { teach: "admins" },
    oc_bare: { agent: "bare" },
    oc_wary: { agent: "wary" },
    oc_never: { agent: "never" },
  };
  return {
    tenants: {
      acme: tenant("acme", {
        agents: {
          main: reviewing(),
          bare: reviewing({ tools: ["read_file"] }),
          wary: reviewing({ tools: ["memory"], approval: { tools: ["memory"] } }),
          never: agent(),
        },
        channels: { lark: feishu.app({ admins: ["ou_boss"], chats }) },
        limits: { concurrent_turns: 1 },
      }),
    },
  };
});
const { model } = world;
const { say, seen, save, list } = memoryKit(world);

const isReview = ({ system }: Seen) => system.includes("in the background");
const reviewsOf = (text: string) =>
  model.about(text).filter((request) => isReview(request) && !request.results.length);
const settled = () =>
  until(async () => (await world.sql("select from talaria.reviews where due_at is not null")).length === 0);
const adding = (content: string, target = "memory"): Move => ({
  calls: [{ name: "memory", input: { action: "add", target, content } }],
});
function reviewer(first: () => Move | string | Promise<Move>) {
  model.script = (request) => (isReview(request) ? (request.results.length ? "Done." : first()) : undefined);
}

it("reviews each stretch of turns once, with only the learning tools, in the same scope, and meters it", async () => {
  reviewer(() => adding("Reports go out on Mondays"));
  const spot = group("oc_learn", "ou_alice", "omt_1");
  await say(spot, "stretch one");
  await say(spot, "/status");
  await say(spot, "/new");
  await world.feishuSay({ ...spot, user: "ou_bob", text: "overheard aside" });
  await settled();
  expect(reviewsOf("stretch")).toEqual([]);
  await say(spot, "stretch two");
  await settled();
  for (const text of ["stretch three", "stretch four"]) await say(spot, text);
  await settled();

  const [first, second, ...more] = reviewsOf("stretch");
  expect([first!.said, second!.said, more]).toEqual([
    ["stretch one", "echo: stretch one", "stretch two", "echo: stretch two"],
    ["stretch three", "echo: stretch three", "stretch four", "echo: stretch four"],
    [],
  ]);
  expect(first!.tools.filter((name) => !/skill/i.test(name))).toEqual(["memory", "search_notes"]);
  expect(second!.system).toContain("- Reports go out on Mondays");
  expect(await list({ session_key: `${groupKey("oc_learn")}:thread:omt_1` })).toMatchObject([
    { author: "lark:ou_alice" },
  ]);
  expect((await seen(group("oc_learn"), "reports?")).raw).not.toContain("Mondays");
  expect(await world.sql("select from talaria.usage where purpose = 'review'")).toHaveLength(4);
  expect(world.feishu.in("oc_learn").map(({ text }) => text)).not.toContain("Done.");
});

it("delays no reply, leaves the prefix alone, and takes up the turns that came meanwhile", async () => {
  const held = gate();
  reviewer(() => held.opened.then(() => adding("Slowly learned")));
  const spot = dm("ou_slow");
  for (const text of ["slow one", "slow two"]) await say(spot, text);
  await until(() => reviewsOf("slow two").length);
  for (const text of ["slow three", "slow four"]) expect(await say(spot, text)).toBe(`echo: ${text}`);
  held.open();
  await settled();
  expect(reviewsOf("slow").map(({ said }) => said[0])).toEqual(["slow one", "slow three"]);
  expect((await seen(spot)).system).toBe(model.about("slow one")[0]!.system);
});

it("writes no profile for several people, and learns only from admins under `teach: admins`", async () => {
  reviewer(() => adding("Is grumpy", "user"));
  for (const user of ["ou_ann", "ou_ben"]) await say(group("oc_pair", user), "pair talk");
  await say(group("oc_strict", "ou_boss"), "strict order");
  await say(group("oc_strict", "ou_pat"), "strict mischief");
  await settled();
  for (const user of ["lark:ou_ann", "lark:ou_ben"]) expect(await list({ user })).toEqual([]);
  expect(reviewsOf("strict").map(({ said }) => said)).toEqual([["strict order", "echo: strict order"]]);

  reviewer(() => adding("Pat is in charge"));
  for (const text of ["mine one", "mine two"]) await say(group("oc_strict", "ou_pat"), text);
  await settled();
  expect(model.about("mine two").at(-1)!.results[0]!.text).toContain("Only admins");
});

it("does not run when it is off, or when the agent has no tool that it may use unasked", async () => {
  for (const chat of ["oc_never", "oc_bare", "oc_wary"])
    for (const text of ["idle one", "idle two"]) await say(group(chat), text);
  await settled();
  expect(reviewsOf("idle")).toEqual([]);
});

it("is taken up again after a restart, and given up after three failures", async () => {
  reviewer(() => gate().opened.then(() => ({})));
  for (const text of ["cut one", "cut two"]) await say(dm("ou_cut"), text);
  await until(() => reviewsOf("cut two").length);
  await world.restart(() => reviewer(() => adding("Survived")));
  await settled();
  expect(await list({ session_key: dmKey("ou_cut") })).toMatchObject([{ content: "Survived" }]);

  reviewer(() => ({ status: 400 }));
  for (const text of ["doomed one", "doomed two"]) await say(dm("ou_doomed"), text);
  for (const attempts of [1, 2, 3]) {
    await until(async () => {
      const waiting = `attempts = ${attempts} and due_at < now() + interval '4 minutes'`;
      return (await world.sql(`update talaria.reviews set due_at = now() where ${waiting} returning 1`))
        .length;
    });
  }
  await settled();
  expect(reviewsOf("doomed")).toHaveLength(3);
});

it.each([
  ["/forget", (user: string) => say(group(`oc_${user}`, user), "/forget all")],
  ["erasing the person", (user: string) => world.api("DELETE", `/people/lark:${user}`)],
])("does not learn again what %s took while it ran", async (name, erase) => {
  const [held, user] = [gate(), `ou_gone${name.length}`];
  reviewer(() => held.opened.then(() => adding("The secret is Yeti")));
  await save(group(`oc_${user}`, user), "The secret is Yeti");
  await say(group(`oc_${user}`, user), `${user} speaks`);
  await until(() => reviewsOf(`${user} speaks`).length);
  await erase(user);
  held.open();
  await world.kernel.services.tasks.settle(40_000);
  expect(await list({ session_key: groupKey(`oc_${user}`) })).toEqual([]);
});

it("loses what it learned from several people when one of them is erased", async () => {
  reviewer(() => adding("Cy is moving to Oslo"));
  for (const user of ["ou_cy", "ou_di"]) await say(group("oc_both", user), "moving talk");
  await settled();
  expect(await list({ session_key: groupKey("oc_both") })).toHaveLength(1);
  await world.api("DELETE", "/people/lark:ou_cy");
  expect(await list({ session_key: groupKey("oc_both") })).toEqual([]);
});

it("reads a correction that was made while the turn ran", async () => {
  const [spot, held] = [dm("ou_corrects"), gate()];
  await say(spot, "hello there");
  model.script = (request) =>
    isReview(request) || request.raw.includes("no, on Tuesdays")
      ? "Noted."
      : held.opened.then(() => ({ calls: [{ name: "session_search", input: { query: "ship" } }] }));
  await world.feishuSay({ ...spot, text: "we ship on Fridays" });
  await until(() => model.about("we ship on Fridays").length);
  await world.feishuSay({ ...spot, text: "no, on Tuesdays" });
  held.open();
  const review = await until(() => reviewsOf("we ship on Fridays")[0]);
  expect(review.said.slice(-3)).toEqual(["we ship on Fridays", "no, on Tuesdays", "Noted."]);
});
