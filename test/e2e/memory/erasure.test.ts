// After an erasure, the word is in no table and no later request.
import { expect, it } from "vitest";
import { SMALL_SCOPE_TERMS } from "../../../src/search/counts.ts";
import { UNCOUNTED } from "../../../src/search/terms.ts";
import { dm, dmKey, group, groupKey, memoryKit, type Spot } from "../../support/memory.ts";
import { startWorld } from "../../support/world.ts";

let daysAhead = 0;
const world = await startWorld(
  ({ tenant, feishu }) => ({
    tenants: {
      // Pacing keeps a chat's id for an hour, and the stand-in's id for a DM holds its user's.
      acme: tenant("acme", { channels: { lark: feishu.app({ admins: ["ou_boss"], pace: false }) } }),
      brief: tenant("brief", { channels: { lark: feishu.app() }, retention_days: 30 }),
    },
  }),
  { now: () => new Date(Date.now() + daysAhead * 86_400_000) },
);
const { api } = world;
const { say, seen, call, save, post, list, search, tablesHolding } = memoryKit(world);

async function expectGone(word: string, ...spots: Spot[]) {
  await world.idle();
  expect(await tablesHolding(word)).toEqual([]);
  for (const spot of spots) expect((await seen(spot)).raw).not.toMatch(new RegExp(word, "i"));
}

/** A summary as compaction would have written it. */
const summarise = (sessionKey: string, text: string) =>
  world.sql(`insert into talaria.steps (conversation_id, session, turn_id, body)
    select id, session, gen_random_uuid(), '${JSON.stringify({ kind: "summary", text, keep: 100 })}'
    from talaria.conversations where tenant = 'acme' and session_key = '${sessionKey}'`);

it.each([
  ["DELETE", "axolotl", (id: string) => api("DELETE", `/memories/${id}`)],
  ["/forget", "wombat", () => say(group("oc_wombat", "ou_boss"), "/forget the pet")],
])(
  "%s takes a note's versions, and the prefixes, results and summaries that held it",
  async (_, word, erase) => {
    const audience = groupKey(`oc_${word}`);
    const [main, thread] = [group(`oc_${word}`), group(`oc_${word}`, "ou_bob", "omt_1")];
    const { id } = await post({ audience, content: `The pet is an old ${word}` });
    expect((await call(thread, "session_search", { query: "pet" })).text).toContain(word);
    await api("PATCH", `/memories/${id}`, { version: 1, content: `The pet is a new ${word}` });
    expect(
      (await call(main, "memory", { action: "remove", target: "audience", old_text: "?" })).text,
    ).toContain(word);
    await summarise(audience, `They keep a ${word}.`);
    expect(await tablesHolding(word)).toEqual(
      expect.arrayContaining(["conversations", "memory_versions", "steps"]),
    );
    await erase(id);
    expect((await api("GET", `/memories/${id}`)).status).toBe(404);
    for (const text of [`old ${word}`, `new ${word}`, `keep a ${word}`]) await expectGone(text, main, thread);
  },
);

it("takes an erased profile entry out of every conversation that was given it", async () => {
  const spots = [dm("ou_eve"), group("oc_p1", "ou_eve"), group("oc_p2", "ou_eve")];
  const { id } = await post({ target: "user", user: "lark:ou_eve", content: "Keeps a pangolin" });
  for (const spot of spots) expect((await seen(spot)).raw).toContain("pangolin");
  await api("DELETE", `/memories/${id}`);
  await expectGone("pangolin", ...spots);
});

it("erases a note that the agent had removed", async () => {
  await post({ session_key: dmKey("ou_rem"), content: "The pet is a tapir" });
  await call(dm("ou_rem"), "memory", { action: "remove", old_text: "The pet" });
  await say(dm("ou_rem"), "/forget all");
  await expectGone("tapir", dm("ou_rem"));
});

it("erases a conversation's messages, index entries and notes, and what other threads found of them", async () => {
  const [doomed, sibling] = [group("oc_conv", "ou_alice", "omt_1"), group("oc_conv", "ou_bob", "omt_2")];
  await say(doomed, "the code is ocelot");
  for (const target of ["memory", "audience", "user"]) await save(doomed, "Code: ocelot", target);
  await say(sibling, "the door is marmot");
  expect((await call(sibling, "session_search", { query: "code" })).text).toContain("ocelot");
  const { items } = (await api("GET", "/conversations")).body;
  const { id } = items.find(({ session_key }) => session_key === `${groupKey("oc_conv")}:thread:omt_1`);
  await api("DELETE", `/conversations/${id}`);
  await expectGone("ocelot", sibling);
  expect(await search(groupKey("oc_conv"), "marmot")).toHaveLength(2);
});

it("erases a person's words, the replies to them and their notes, and leaves the others'", async () => {
  const [theirs, other] = [group("oc_person", "ou_zed"), group("oc_person", "ou_bob")];
  await say(theirs, "my code is gibbon");
  await say(dm("ou_zed"), "in private, gibbon");
  await world.feishuSay({ ...theirs, text: "an aside on gibbon" });
  for (const target of ["memory", "audience", "user"]) await save(theirs, "Code: gibbon", target);
  await post({ target: "user", user: "lark:ou_zed", content: "HR says gibbon" });
  await say(other, "my door is lemur");
  await save(other, "Door: lemur");
  expect((await call(other, "session_search", { query: "code" })).text).toContain("gibbon");
  await world.runJob("recall: indexing");
  await api("DELETE", "/people/lark:ou_zed");
  await expectGone("gibbon", other);
  expect(await tablesHolding("ou_zed")).toEqual(["audit"]);
  expect(await search(groupKey("oc_person"), "lemur")).toHaveLength(2);
  expect(await list({ session_key: groupKey("oc_person") })).toMatchObject([{ content: "Door: lemur" }]);
});

it("erases by age all but core notes, and those only of the tenant that asks for it", async () => {
  const spot = dm("ou_old", "brief/lark");
  await say(spot, "the code is bison");
  await save(spot, "Code: bison");
  const core = await post(
    { session_key: dmKey("ou_old"), content: "Once a bison", tier: "core" },
    "brief-admin-key",
  );
  await api("PATCH", `/memories/${core.id}`, { version: 1, content: "Founded by Ada" }, "brief-admin-key");
  await say(dm("ou_old"), "the code is heron");
  await world.runJob("recall: indexing");
  daysAhead = 31;
  await world.runJob("pruning");
  daysAhead = 0;
  await expectGone("bison", spot);
  expect((await seen(spot)).system).toContain("Founded by Ada");
  expect(await search(dmKey("ou_old"), "heron")).toHaveLength(2);
});

it("keeps a large scope's counts equal to its entries through an erasure", async () => {
  // A message and its echo together outgrow a small scope.
  await say(group("oc_large", "ou_stays"), `shared ${"ox ".repeat(SMALL_SCOPE_TERMS * 0.6)}`);
  await say(group("oc_large", "ou_goes", "omt_large"), "shared quokka");
  await world.runJob("recall: indexing");
  const counted = "select scope_id, term, entries from talaria.search_terms";
  expect(await world.sql(`${counted} where term = 'quokka'`)).toHaveLength(1);

  await api("DELETE", "/people/lark:ou_goes");
  await expectGone("quokka");
  const actual = `select scope_id, term, count(*)::int from talaria.search_entries, unnest(tsvector_to_array(vector)) as term
    where term !~ '${UNCOUNTED.source}' and scope_id in (select scope_id from talaria.search_terms) group by 1, 2`;
  expect((await world.sql(counted)).length).toBeGreaterThan(0);
  expect(await world.sql(`(${counted} except ${actual}) union all (${actual} except ${counted})`)).toEqual(
    [],
  );
});
