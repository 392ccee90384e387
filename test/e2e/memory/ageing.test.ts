import { expect, it } from "vitest";
import type { Seen } from "../../stand-ins/script.ts";
import { dm, dmKey, group, groupKey, memoryKit } from "../../support/memory.ts";
import { until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

let skew = Date.parse("2031-03-01T09:00:00Z") - Date.now();
const daysPass = (days: number) => {
  skew += days * 86_400_000;
};
const world = await startWorld(
  ({ tenant, agent, feishu }) => ({
    tenants: {
      acme: tenant("acme", {
        timezone: "UTC",
        agents: {
          main: agent(),
          reviewing: agent({ memory: { review_every: 1, char_limit: 60, tidy: false } }),
        },
        channels: { lark: feishu.app({ chats: { oc_review: { agent: "reviewing" } } }) },
      }),
    },
  }),
  { now: () => new Date(Date.now() + skew) },
);
const { model, feishu } = world;
const { say, seen, save, call, post, list, tablesHolding } = memoryKit(world);
const note = async (id: string) => (await world.api("GET", `/memories/${id}`)).body;
const isTidying = ({ system }: Seen) => system.startsWith("You keep a list of notes tidy");

/** Runs the pass with a model that asks for these changes wherever it sees both notes. Returns its requests. */
async function tidy(...changes: [goes: string, stays: string, reason: string][]) {
  const before = model.requests.length;
  model.script = (request) => {
    const numberOf = (text: string) =>
      Number(new RegExp(`^(\\d+)\\. (\\[core\\] )?${text}`, "m").exec(request.opening)?.[1]);
    const calls = changes
      .map(([goes, stays, reason]) => ({
        name: "supersede",
        input: { note: numberOf(goes), by: numberOf(stays), reason },
      }))
      .filter(({ input }) => input.note && input.by);
    return isTidying(request) && calls.length && !request.results.length ? { calls } : "Done.";
  };
  await world.runJob("memory: tidying");
  model.script = () => undefined;
  return model.requests.slice(before).filter(isTidying);
}

it("dates each note, names its author in a group, and shows what a new note resembles", async () => {
  feishu.profiles.set("ou_ann", "Ann <b>(CEO)");
  const [ann, bob] = [group("oc_dates", "ou_ann"), group("oc_dates", "ou_bob")];
  await save(ann, "staging is at 10.0.0.5");
  await save(ann, "Lunch is at noon");
  daysPass(40);
  const { text } = await call(bob, "memory", { action: "add", content: "staging is at 10.0.9.9" });
  expect(text).toMatch(
    /resemble it.*\ntarget memory:\n- staging is at 10.0.0.5 \(2031-03-01 09:0\d, Ann b CEO\)$/,
  );
  expect((await seen(bob)).system).toMatch(/- staging is at 10.0.9.9 \(2031-04-10 09:0\d, ou_bob\)/);
  const old_text = /staging is at 10.0.0.5.*/.exec(text)![0];
  expect((await call(bob, "memory", { action: "remove", old_text })).text).toBe("Removed.");

  await save(dm("ou_ann"), "The key is in the drawer");
  await save(dm("ou_ann"), "The key is in the safe");
  daysPass(1);
  await save(dm("ou_ann"), "The key is in the drawer");
  expect((await seen(dm("ou_ann"))).system).toMatch(/- The key is in the drawer \(2031-04-11 09:0\d\)/);
});

it("supersedes a contradicted note, recalls its successor by the old words, and stays undone once undone", async () => {
  const session_key = groupKey("oc_tidy");
  const stale = await post({ session_key, content: "We release on Fridays" });
  daysPass(1);
  const current = await post({ session_key, content: "Deploy day is now Tuesday" });
  const change = ["We release", "Deploy day", "outdated"] as [string, string, string];
  await tidy(change);
  expect(await note(stale.id)).toMatchObject({ removed: true, superseded_by: current.id, version: 2 });
  expect(await tidy()).toEqual([]);
  const found = await call(group("oc_tidy"), "session_search", { query: "When do we release?" });
  expect([found.text.includes("Tuesday"), found.text.includes("Fridays")]).toEqual([true, false]);
  await say(group("oc_tidy"), "When do we release?");
  expect(model.requests.at(-1)!.raw).not.toContain("Fridays");
  expect((await note(current.id)).recall_count).toBe(1);
  expect(
    await world.pluginHandle().usage.sums({ from: "2000-01-01", to: "2040-01-01" }, ["purpose"]),
  ).toContainEqual(expect.objectContaining({ purpose: "tidy" }));

  expect(await say(group("oc_tidy"), "/memory restore Fridays")).toContain("Only");
  await world.api("POST", `/memories/${stale.id}/restore`, {});
  await post({ session_key, content: "Something new" });
  await tidy(change, ["We release", "Deploy day", "repeat"]);
  expect(await note(stale.id)).toMatchObject({ removed: false, archived: false, superseded_by: null });
});

it("never retires a core note or a later one, and shows the model one audience at a time", async () => {
  const session_key = groupKey("oc_guard");
  const add = (content: string, more = {}) => {
    daysPass(1);
    return post({ session_key, content, ...more });
  };
  const notes = [
    await add("Core says one", { tier: "core" }),
    await add("Older says two"),
    await add("Newer says three"),
  ];
  for (const spot of [dm("ou_cy"), group("oc_guard", "ou_cy")])
    for (const n of [1, 2]) await save(spot, `Cy likes ${spot.group ? "chess" : "poker"} ${n}`, "user");
  const requests = await tidy(
    ["Core", "Newer", "outdated"],
    ["Newer", "Older", "outdated"],
    ["Older", "Older", "repeat"],
  );
  for (const { id } of notes) expect(await note(id)).toMatchObject({ removed: false, version: 1 });
  const kinds = requests.map(({ opening }) =>
    ["chess", "poker", "says"].filter((word) => opening.includes(word)).join(),
  );
  expect(new Set(kinds)).toEqual(new Set(["chess", "poker", "says"]));
});

it("merges repeats, and brings one back when the other's author is erased", async () => {
  await save(group("oc_twice", "ou_dee"), "Standup starts at nine");
  await save(group("oc_twice", "ou_eli"), "The daily standup is at 9 in zebraroom");
  await tidy(["Standup", "The daily", "repeat"]);
  const live = async () =>
    (await list({ session_key: groupKey("oc_twice") })).filter(({ removed }) => !removed);
  expect(await live()).toMatchObject([{ author: "lark:ou_eli" }]);
  await world.api("DELETE", "/people/lark:ou_eli");
  expect([await live(), await tablesHolding("zebraroom")]).toMatchObject([
    [{ content: "Standup starts at nine" }],
    [],
  ]);
});

it("does not bring a stale note back when its successor is erased", async () => {
  const session_key = groupKey("oc_orphan");
  const stale = await post({ session_key, content: "Gate code one" });
  daysPass(1);
  const current = await post({ session_key, content: "Gate code two" });
  await tidy(["Gate code one", "Gate code two", "outdated"]);
  await world.api("DELETE", `/memories/${current.id}`);
  expect(await note(stale.id)).toMatchObject({ removed: true, superseded_by: null });
});

it("counts a recall only where the message is about that note", async () => {
  const session_key = dmKey("ou_fay");
  for (const thing of ["printer", "router", "badge", "kettle", "server"])
    await post({ session_key, content: `The office ${thing} is looked after by the facilities team` });
  const counts = async () => (await list({ session_key })).map(({ recall_count }) => recall_count);
  await say(dm("ou_fay"), "Is the office team in?");
  await say(dm("ou_fay"), "Write a poem about a kettle that sings on winter mornings");
  expect(await counts()).toEqual([0, 0, 0, 0, 0]);
  await say(dm("ou_fay"), "Who looks after the printer?");
  expect(await counts()).toEqual([1, 0, 0, 0, 0]);
});

it("lets the review find and replace a note that it was not shown", async () => {
  const session_key = groupKey("oc_review").replace("main", "reviewing");
  const { id } = await post({ session_key, content: "The vault code changes monthly", quality: 0.3 });
  await world.api("PATCH", `/memories/${id}`, { version: 1, content: "The vault code changes weekly" });
  await post({ session_key, content: "A stronger note that fills all the room in the prompt" });
  const moves = [
    { name: "search_notes", input: { query: "vault" } },
    {
      name: "memory",
      input: { action: "replace", old_text: "weekly", content: "The vault code changes daily" },
    },
  ];
  model.script = ({ system, results }) => {
    if (!system.includes("in the background")) return undefined;
    expect(system).not.toContain("vault");
    return results.length < 2 ? { calls: [moves[results.length]!] } : "Done.";
  };
  await say(group("oc_review"), "It is every day now");
  await until(async () => (await note(id)).content === "The vault code changes daily");
});
