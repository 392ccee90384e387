import { expect, it } from "vitest";
import type { Move, Script } from "../../stand-ins/script.ts";
import { isCrystalliser, isReviewer, load, markdownOf, PASS, skillsOf } from "../../support/skills.ts";
import { startWorld } from "../../support/world.ts";

const world = await startWorld(({ tenant, feishu }) => ({
  tenants: {
    acme: tenant("acme", { channels: { lark: feishu.app() } }),
    other: tenant("other"),
  },
}));
const { api, model } = world;
const { get, note, path } = skillsOf(world);

/** Neither another audience nor another tenant is shown the skill, can load it or can read it. */
async function expectHidden(name: string, audience: string, keyword: string) {
  model.script = () => undefined;
  const from = model.requests.length;
  await world.feishuAsk({ user: "ou_stranger", text: keyword });
  await world.ask(keyword, { to: "other/ci" });
  for (const { raw } of model.requests.slice(from)) expect(raw).not.toContain(name);
  expect(await world.feishuAsk({ user: "ou_stranger", text: "/skills" })).toContain("no skills here");
  expect(await world.feishuAsk({ user: "ou_stranger", text: load(name) })).toContain("The skills are: none");
  expect(await world.ask(load(name), { to: "other/ci" })).toContain("The skills are: none");
  expect((await api("GET", path(name))).status).toBe(404);
  expect((await api("GET", path(name, audience), undefined, "other-admin-key")).status).toBe(404);
  await world.feishuAsk({ user: "ou_stranger", text: "/new" });
}

it("learns a daily note, keeps it over a restart, promotes it and retires it", async () => {
  const audience = "agent:main:feishu:lark:dm:oc_dm_ou_alice";
  const say = (text: string) => world.feishuAsk({ text });
  const tool = (name: string, input: object): Move => ({ calls: [{ name, input }] });
  const draft = (body: string) =>
    tool("propose_skill", {
      name: "daily-note",
      skill_markdown: markdownOf("daily-note", body, "[daily note, 日报]"),
    });
  const GOOD = "1. Write notes/{date}.md with the heading {date}.\n2. If the write fails, say so.";

  model.script = ({ results }) =>
    [tool("write_file", { file_path: "notes/2026-05-08.md", content: "# 2026-05-08" }), "Created."][
      results.length
    ];
  expect(await say("Create today's note, named by the date.")).toBe("Created.");

  model.script = (seen) => {
    if (isReviewer(seen))
      return seen.opening.includes("{date}")
        ? PASS
        : "verdict: fail\nreason: The date must be a placeholder.";
    return [
      tool("memory", { action: "add", content: "Notes go in notes/, named by date." }),
      draft("Write notes/2026-05-08.md."),
      draft(GOOD),
      "Kept.",
    ][seen.results.length];
  };
  expect(await say("Keep that as a skill.")).toBe("Kept.");
  expect(model.requests.at(-1)!.results.slice(1)).toEqual([
    { isError: true, text: expect.stringContaining("The date must be a placeholder.") },
    { isError: false, text: expect.stringContaining("Saved daily-note, version 1") },
  ]);
  const reviews = model.requests.filter(isReviewer);
  expect(reviews.map(({ tools, raw }) => [tools, raw.includes("Keep that")])).toEqual([
    [[], false],
    [[], false],
  ]);
  const learned = await get("daily-note", audience);
  expect(learned).toMatchObject({
    version: 1,
    prompt_template: GOOD,
    status: "probation",
    eta: 0.5,
    shared: false,
  });
  expect(learned.linked_memory_ids).toHaveLength(1);
  const [memoryId] = learned.linked_memory_ids;

  await world.restart();
  await say("/new");
  const follow =
    (file_path: string): Script =>
    ({ opening, results, system }) =>
      opening.includes("daily note") &&
      system.includes("- daily-note: Does daily-note. (keywords: daily note, 日报)")
        ? [
            tool("LoadSkill", { skill_name: "daily-note" }),
            tool("write_file", { file_path, content: "#" }),
            "Done.",
          ][results.length]
        : "I know no such skill.";
  model.script = follow("notes/2026-05-09.md");
  expect(await say("My daily note, please.")).toBe("Done.");
  expect(model.requests.at(-1)!.opening).toContain("<skill-hint>");
  expect(model.requests.at(-1)!.results[0]!.text).toContain(GOOD);
  await say("daily note");
  await say("daily note");
  expect(await get("daily-note", audience)).toMatchObject({ eta: 0.8, status: "probation" });
  expect(await note(memoryId)).toMatchObject({ degree: 0 });
  await say("daily note");
  expect(await get("daily-note", audience)).toMatchObject({
    alpha: 5,
    beta: 1,
    trials: 4,
    use_count: 4,
    status: "active",
  });
  expect(await note(memoryId)).toMatchObject({ degree: 5, decay_rate: 0.01 });

  await expectHidden("daily-note", audience, "daily note");

  model.script = follow("../outside.md");
  for (let n = 0; n < 4; n++) await say("daily note");
  expect(await get("daily-note", audience)).toMatchObject({ eta: 0.5, status: "probation" });
  await say("daily note");
  expect(await get("daily-note", audience)).toMatchObject({ alpha: 5, beta: 6, status: "retired" });
  expect(await note(memoryId)).toMatchObject({ degree: 0, decay_rate: 0.012 });
  expect(await say("daily note")).toBe("I know no such skill.");
  expect(model.requests.at(-1)!.opening).not.toContain("<skill-hint>");
  model.script = () => undefined;
  expect(await say(load("daily-note"))).toContain("is retired");
  const refused = await api("POST", path("daily-note", audience, "/execute"), { params: { date: "x" } });
  expect(refused.status).toBe(409);
});

it("goes from a much-recalled memory to an executed skill", async () => {
  const audience = "agent:main:webhook:ci:session:ops";
  const content = "To release, tag the commit and announce it in the changelog.";
  const { id } = (await api("POST", "/memories", { session_key: audience, content })).body;
  const candidates = async (key?: string) =>
    (await api("GET", "/skills/candidates", undefined, key)).body.items.map((item) => item.id);
  for (let n = 0; n < 5; n++) {
    expect(await candidates()).toEqual([]);
    await world.ask("How do we release?", { session: "ops" });
  }
  expect([await candidates(), await candidates("other-admin-key")]).toEqual([[id], []]);
  expect((await api("POST", "/skills/crystallize", { memory_id: id }, "other-admin-key")).status).toBe(404);

  const written = {
    name: "cut-release",
    description: "Releases a version.",
    triggerKeywords: ["ship it"],
    prompt_template: "Tag {version} and announce it. If the tag exists, stop.",
    linked_entities: ["release", "tag", "changelog"],
  };
  model.script = (seen) => {
    if (isCrystalliser(seen) && seen.opening.includes(content))
      return `\`\`\`json\n${JSON.stringify(written)}\n\`\`\``;
    return isReviewer(seen) ? PASS : undefined;
  };
  const { items } = (await api("POST", "/skills/crystallize", {})).body;
  expect(items).toMatchObject([
    {
      name: "cut-release",
      audience,
      parameters: ["version"],
      linked_memory_ids: [id],
      linked_entities: written.linked_entities,
    },
  ]);
  expect(model.requests.at(-1)).toSatisfy(isReviewer);
  expect(await candidates()).toEqual([]);

  const { body } = await api("POST", path("cut-release", audience, "/execute"), {
    params: { version: "1.2" },
  });
  expect(body).toMatchObject({
    status: "completed",
    output: "echo: Tag 1.2 and announce it. If the tag exists, stop.",
    skill: { trials: 1, successes: 1, use_count: 1 },
  });
  expect(model.requests.at(-1)!.opening).toContain(content);
  expect((await api("GET", `/turns/${body.turn_id}`)).body.status).toBe("completed");
  expect(await world.sql("select distinct purpose from talaria.usage order by 1")).toEqual(
    ["crystallise", "skill_review", "turn"].map((purpose) => ({ purpose })),
  );
  await expectHidden("cut-release", audience, "ship it");
});
