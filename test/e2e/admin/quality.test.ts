import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { parse } from "yaml";
import { envelope, seal } from "../../stand-ins/feishu-events.ts";
import type { Script, Seen } from "../../stand-ins/script.ts";
import { hiddenField, visitor } from "../../support/visitor.ts";
import { gate, until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

const world = await startWorld(({ tenant, feishu, zulip, agent, dir }) => {
  writeFileSync(join(dir, "sent.log"), "");
  writeFileSync(
    join(dir, "mail.mjs"),
    `import { appendFileSync } from "node:fs";
    export function send({ to }) { appendFileSync(new URL("sent.log", import.meta.url), to + "\\n"); return "sent to " + to; }`,
  );
  const mail = { type: "tool", name: "mail", description: "Sends mail.", input_schema: { type: "object" } };
  writeFileSync(join(dir, "mail.yaml"), JSON.stringify(mail));
  const tools = [
    { name: "mail", yaml_path: "./mail.yaml", binding: "./mail.mjs:send" },
    "memory",
    "write_file",
  ];
  writeFileSync(
    join(dir, "helper.yaml"),
    JSON.stringify(agent({ tools, llm_config: { api_type: "anthropic_chat_completion" } })),
  );
  mkdirSync(join(dir, "handbook"));
  writeFileSync(join(dir, "handbook/leave.md"), "# Leave\n\nEveryone has twenty days of leave.");
  const main = agent({
    tools,
    retry_attempts: 0,
    outage_seconds: 0,
    sub_agents: [{ name: "helper", config_path: "./helper.yaml" }],
  });
  const keys = ["admin", "viewer"].map((role) => ({ name: role, key: `acme-${role}-key`, role }));
  return {
    prices: { "claude-sonnet-5-6": { input: 3, output: 15, currency: "USD" } },
    tenants: {
      acme: tenant("acme", {
        self_service: true,
        api_keys: keys,
        agents: { main },
        channels: { lark: feishu.app(), chat: zulip.bot() },
      }),
      library: tenant("library", {
        agents: { main: agent({ knowledge: ["./handbook"], memory: { thread_scoped: false } }) },
      }),
      thrifty: tenant("thrifty", { self_service: true, limits: { daily_tokens: 200 } }),
    },
  };
});
const { api, model, feishu } = world;
const sent = () => readFileSync(join(world.dir, "sent.log"), "utf8").split("\n").filter(Boolean);
const ratingsOf = async (turn: string) =>
  (await api("GET", `/feedback?turn_id=${turn}`)).body.items
    .map(({ person, rating, comment }: any) => [person, rating, comment])
    .sort();
const caseOf = async (turn: string) => parse((await api("GET", `/turns/${turn}/case`)).body).cases[0];
const savedTurns = async () => (await api("GET", "/cases")).body.items.map(({ turn_id }: any) => turn_id);

/** The turn that gave the newest answer. */
async function lastTurn(): Promise<string> {
  await world.idle();
  return (
    await world.sql("select id from talaria.turns where reason <> 'command' order by created_at desc limit 1")
  )[0].id;
}

async function react(message_id: string, emoji_type: string, event = "created", open_id = "ou_alice") {
  const { lark } = world.settings.tenants.acme.channels;
  const fields = { message_id, reaction_type: { emoji_type }, operator_type: "user", user_id: { open_id } };
  const request = {
    method: "POST",
    ...seal(lark, envelope(lark, `im.message.reaction.${event}_v1`, fields)),
  };
  await world.request("/hooks/acme/lark", request);
  return () => world.request("/hooks/acme/lark", request);
}

async function signIn(key: string, language = "en") {
  const go = visitor({ "accept-language": language });
  const csrf = hiddenField(await go(`${world.url}/console/login`, { key }), "csrf");
  const base = `${world.url}/console/t/${key.split("-")[0]}`;
  return (path: string, fields?: Record<string, string>) => go(base + path, fields && { csrf, ...fields });
}

async function ended(id: string, key?: string) {
  return until(async () => {
    const { body } = await api("GET", `/evaluations/${id}`, undefined, key);
    return body.status !== "running" && body;
  });
}

async function clearCases() {
  for (const { id } of (await api("GET", "/cases")).body.items) await api("DELETE", `/cases/${id}`);
}

const isJudge = ({ system }: { system: string }) => system.includes("against one criterion");
let admin: Awaited<ReturnType<typeof signIn>>;
beforeAll(async () => {
  admin = await signIn("acme-admin-key");
});

it("goes from a thumbs-down to a saved case, a changed prompt and a comparison that shows the fix", async () => {
  const script: Script = (seen) => {
    if (isJudge(seen))
      return /<reply>\n[^<]*UTC/.test(seen.opening) ? "PASS\nIt names the zone." : "FAIL\nNo zone.";
    if (!seen.text.includes("Invite")) return "Hello.";
    if (!seen.results.length) return { calls: [{ name: "mail", input: { to: "bob" } }] };
    return `${seen.results[0]!.text} for 9:00${seen.system.includes("time zone") ? " UTC" : ""}`;
  };
  model.script = script;
  await world.feishuAsk({ chat: "oc_story", text: "Good morning" });
  expect(await world.feishuAsk({ chat: "oc_story", text: "Invite Bob" })).toBe("sent to bob for 9:00");
  await world.idle();
  await react(feishu.in("oc_story").at(-1)!.id, "ThumbsDown");
  const [{ turn_id: turn }] = (await api("GET", "/feedback?rating=down")).body.items;
  await world.feishuAsk({ chat: "oc_story", text: "/bad Which <zone> is that?" });
  expect((await admin("/quality")).body).toContain("Which &lt;zone&gt; is that?");

  expect((await admin(`/turns/${turn}/case`, {})).body).toContain("The case is saved.");
  expect(await caseOf(turn)).toMatchObject({
    history: [
      { role: "user", content: "Good morning" },
      { role: "assistant", content: "Hello." },
    ],
    mocks: { mail: "sent to bob" },
    turns: [{ say: "Invite Bob" }],
  });

  const form = {
    version: "0",
    "set.system_prompt": "Always name the time zone.",
    "set.memory.profile": "private",
  };
  const started = await admin("/settings/agents/main", { ...form, evaluate: "1" });
  const id = started.url.split("/").at(-1)!;
  const { comparison, cases } = await ended(id);
  expect(comparison).toMatchObject({ wins: 1, losses: 0, could_be_chance: true });
  expect(comparison.candidate).toEqual({ input_tokens: 200, output_tokens: 20, cost: { USD: 0.0009 } });
  expect(cases[0].candidate[0]).toMatchObject({
    reply: "sent to bob for 9:00 UTC",
    verdicts: [{ passed: true }],
  });
  expect(model.requests.at(-1)!.opening).toContain("Which <zone> is that?");
  expect(model.requests.at(-2)!.raw).toContain("Good morning");
  expect((await api("GET", "/settings")).body.version).toBe(0);
  expect(JSON.stringify((await api("GET", "/usage")).body)).toMatch(/"evaluation".*"judge"/);

  const { body: page } = await admin(`/quality/evaluations/${id}`);
  expect(page).toContain("could be chance");
  expect(page).toContain("Judged by a model (claude-sonnet-5-6): It names the zone.");
  const kept = Object.keys(form).map((name) => [name, hiddenField({ body: page }, name)]);
  await admin("/settings/agents/main", Object.fromEntries(kept));
  expect(sent()).toEqual(["bob"]);
  expect(await world.feishuAsk({ chat: "oc_story2", user: "ou_eve", text: "Invite Bob" })).toContain("UTC");
  await world.idle();

  const { body: figures } = await (await signIn("acme-viewer-key"))("/quality");
  expect(
    figures.split("By settings version")[1]!.match(/\d good, \d bad|0 of \d turns?|0\.\d+ USD/g),
  ).toEqual([
    ...["0 good, 0 bad", "0 of 1 turn", "0.0009 USD"],
    ...["0 good, 1 bad", "0 of 2 turns", "0.0007 USD"],
  ]);
  expect(figures).not.toMatch(/Invite|zone|ou_alice/);
  expect((await api("GET", "/feedback", undefined, "acme-viewer-key")).status).toBe(403);
});

describe("a rating", () => {
  it("follows each person's thumbs, however they are given, changed and taken off", async () => {
    await world.feishuAsk({ chat: "oc_thumbs", group: true, text: "rate me" });
    const [turn, { id }] = [await lastTurn(), feishu.in("oc_thumbs").at(-1)!];
    const redeliver = await react(id, "THUMBSUP");
    for (const [emoji, event, left] of [
      ["ThumbsDown", "created", ["down"]],
      ["ThumbsDown", "deleted", ["up"]],
      ["ThumbsDown", "created", ["down"]],
      ["THUMBSUP", "deleted", ["down"]],
      ["ThumbsDown", "deleted", []],
    ] as const) {
      await react(id, emoji, event);
      await redeliver();
      expect((await ratingsOf(turn)).map(([, rating]: string[]) => rating)).toEqual(left);
    }
    await react(id, "THUMBSUP");
    await react(id, "ThumbsDown", "created", "ou_bob");
    expect(await ratingsOf(turn)).toEqual([
      ["lark:ou_alice", "up", null],
      ["lark:ou_bob", "down", null],
    ]);
  });

  it("is typed for the last answer, and keeps its reason until it changes", async () => {
    const say = (text: string) => world.feishuAsk({ chat: "oc_typed", text });
    expect(await say("/bad")).toContain("no answer here");
    await say("rate me");
    const turn = await lastTurn();
    for (const text of ["/bad Too rude", "/bad"]) expect(await say(text)).toContain("Your rating is saved");
    expect(await ratingsOf(turn)).toEqual([["lark:ou_alice", "down", "Too rude"]]);
    await say("/good");
    expect(await ratingsOf(turn)).toEqual([["lark:ou_alice", "up", null]]);
  });

  it("goes with a thumb that is taken off in Zulip", async () => {
    const { zulip } = world;
    zulip.say(world.settings.tenants.acme.channels.chat, { text: "rate me in Zulip" });
    await until(() => model.about("rate me in Zulip").length);
    const turn = await lastTurn();
    const { id } = zulip.messages.at(-1);
    zulip.react(id, "-1");
    await until(async () => (await ratingsOf(turn)).length === 1);
    zulip.react(id, "-1", 1, "remove");
    await until(async () => (await ratingsOf(turn)).length === 0);
  });

  it("is one for each person through the API and the console, and stays in its tenant", async () => {
    await world.ask("rate me from outside");
    const turn = await lastTurn();
    const rate = (body: object, key?: string) => api("POST", `/turns/${turn}/feedback`, body, key);
    expect(await rate({ rating: "down", comment: "Too short" })).toMatchObject({
      status: 201,
      body: { turn_id: turn },
    });
    await rate({ rating: "down" });
    await rate({ rating: "up", person: "api:zoe" });
    expect(await ratingsOf(turn)).toEqual([
      ["admin", "down", "Too short"],
      ["api:zoe", "up", null],
    ]);
    const first = (await api("GET", `/feedback?turn_id=${turn}&limit=1`)).body;
    expect((await api("GET", `/feedback?turn_id=${turn}&cursor=${first.next}`)).body.items).toHaveLength(1);
    await admin(`/turns/${turn}/rating`, { rating: "up", comment: "" });
    expect((await ratingsOf(turn))[0]).toEqual(["admin", "up", null]);
    expect((await rate({ rating: "sideways" })).status).toBe(400);
    expect((await rate({ rating: "up" }, "library-admin-key")).status).toBe(404);
    expect((await api("GET", `/turns/${turn}/case`, undefined, "library-admin-key")).status).toBe(404);
    expect((await api("DELETE", "/people/api:zoe")).status).toBe(200);
    await admin(`/turns/${turn}/rating/remove`, {});
    expect(await ratingsOf(turn)).toEqual([]);
  });
});

describe("a replay", () => {
  it("runs no tool, a sub-agent's included, and changes nothing that is stored", async () => {
    await clearCases();
    const delegate = { sub_agent_name: "helper", message: "Write to Carol" };
    const mail = { name: "mail", input: { to: "carol" } };
    const isHelper = ({ tools }: Seen) => !tools.includes("Agent");
    model.script = (seen) => (isHelper(seen) ? (seen.results[0]?.text ?? { calls: [mail] }) : undefined);
    await world.ask(`call Agent ${JSON.stringify(delegate)}`, { session: "replay" });
    const turn = await lastTurn();
    expect((await caseOf(turn)).mocks).toEqual({ mail: "sent to carol" });
    await api("POST", `/turns/${turn}/case`, { judge: "It is polite." });
    const [mailed, errors] = [sent(), [] as string[]];
    const stored = () =>
      world.sql(
        ["memories", "files", "conversations", "steps", "outbox"]
          .map((table) => `select count(*) from talaria.${table}`)
          .join(" union all "),
      );
    const before = await stored();
    model.script = (seen) => {
      if (isJudge(seen)) return "**PASS**";
      errors.push(...seen.results.filter(({ isError }) => isError).map(({ text }) => text.split(" ")[0]!));
      if (!isHelper(seen)) return undefined;
      if (seen.results.length) return seen.results.at(-1)!.text;
      const note = { action: "add", target: "memory", content: "Replayed." };
      return {
        calls: [
          { name: "memory", input: note },
          { name: "write_file", input: { file_path: "a", content: "b" } },
          mail,
        ],
      };
    };
    const { cases } = await ended((await api("POST", "/evaluations", { settings: {} })).body.id);
    expect(cases).toMatchObject([
      { outcome: "tie", baseline: [{ passed: true, reply: "result: sent to carol" }] },
    ]);
    expect(errors).toEqual(["memory", "write_file", "memory", "write_file"]);
    expect([sent(), await stored()]).toEqual([mailed, before]);
  });

  it("is one at a time for a tenant, and goes on after a restart", async () => {
    const { open, opened } = gate();
    model.script = (seen) => (isJudge(seen) ? opened.then(() => "PASS") : "Fine.");
    const asked = model.requests.length;
    const { id } = (await api("POST", "/evaluations", { settings: {} })).body;
    await until(() => model.requests.slice(asked).some(isJudge));
    expect((await api("POST", "/evaluations", { settings: {} })).status).toBe(409);
    await world.restart(open);
    expect(await ended(id)).toMatchObject({ status: "completed", comparison: { ties: 1 } });
    admin = await signIn("acme-admin-key");
  });

  it.each([
    ["the judge failed", [{ status: 400 }, "PASS"], ["Fine.", "Fine."]],
    ["the judge gave no verdict", ["I would rather not say.", "PASS"], ["Fine.", "Fine."]],
    ["one side's model failed", ["PASS"], [{ status: 401 }, "Fine."]],
    ["every call was refused", [], [{ status: 401 }, { status: 401 }]],
  ])("scores no case in which %s", async (_, verdicts: any[], replies: any[]) => {
    model.script = (seen) => (isJudge(seen) ? verdicts : replies).shift();
    expect(await ended((await api("POST", "/evaluations", { settings: {} })).body.id)).toMatchObject({
      status: "failed",
      error: "unjudged",
      comparison: { wins: 0, losses: 0, ties: 0 },
    });
  });

  it("takes no case from a turn whose steps have been pruned", async () => {
    await world.ask("hello", { session: "pruned" });
    const turn = await lastTurn();
    await world.sql(`delete from talaria.steps where turn_id = '${turn}'`);
    expect((await api("POST", `/turns/${turn}/case`, {})).body.error.message).toContain("pruned");
  });

  it("stops at the budget, and needs cases and a draft within the safe subset", async () => {
    const key = "thrifty-admin-key";
    const start = (settings: object) => api("POST", "/evaluations", { settings }, key);
    expect((await start({})).body.error.message).toContain("no saved cases");
    await world.ask("hello", { to: "thrifty/ci" });
    await api("POST", `/turns/${await lastTurn()}/case`, {}, key);
    expect((await start({ limits: { daily_tokens: 1e9 } })).status).toBe(400);
    const asked = model.requests.length;
    expect(await ended((await start({})).body.id, key)).toMatchObject({ status: "failed", error: "budget" });
    expect(model.requests.length - asked).toBe(1);
  });
});

it("records what a turn used, and lists empty searches with the most frequent first", async () => {
  const key = "library-admin-key";
  await until(
    async () => (await api("GET", "/documents/search?q=leave", undefined, key)).body.notice === null,
  );
  await api("POST", "/memories", { content: "The office is in Oslo." }, key);
  await api("POST", "/skills", { name: "greet", prompt_template: "Say hello." }, key);
  const search = (query: string) => ({ name: "knowledge_search", input: { query } });
  const asks = [
    [search("Parking?")],
    [search("canteen"), search("leave"), { name: "LoadSkill", input: { skill_name: "greet" } }],
  ];
  for (const calls of [asks[0]!, [search("parking")], asks[1]!]) {
    model.script = ({ results }) => (results.length ? "Done." : { calls });
    await world.ask("Look it up", { to: "library/ci" });
  }
  const reader = await signIn(key, "zh");
  expect(
    (await reader("/quality")).body
      .match(/>(parking|canteen|leave)\??<.*?>\d+(?=<)/gi)!
      .map((row) => row.replace(/<.*>/, " ")),
  ).toEqual([">parking 2", ">canteen 1"]);
  const { body } = await reader(`/turns/${await lastTurn()}`);
  const used = body.slice(body.indexOf("用到的内容"));
  for (const text of ["greet v1", "The office is in Oslo.", "leave.md"]) expect(used).toContain(text);
  expect(body).toContain("版本 1");
});

it("erases a saved case with anyone whose words it holds, and ratings and cases with their age", async () => {
  await clearCases();
  const turns: Record<string, string> = {};
  for (const chat of ["earlier", "rater", "other"]) {
    const say = (user: string, text: string) =>
      world.feishuAsk({ chat: `oc_${chat}`, group: true, user, text });
    if (chat === "earlier") await say("ou_earlier", "My secret");
    await say("ou_asker", "A question");
    turns[chat] = await lastTurn();
    await say(`ou_${chat}2`, "/bad Wrong");
    await api("POST", `/turns/${turns[chat]}/case`);
  }
  const holding = async (thing: string) =>
    (await api("GET", `/cases?holding=${thing}`)).body.items.map(({ turn_id }: any) => turn_id);
  expect([await holding("person:lark:ou_earlier"), await holding("person:lark:ou_rater2")]).toEqual([
    [turns.earlier],
    [turns.rater],
  ]);
  const { conversation_id } = (await api("GET", `/turns/${turns.other}`)).body;
  expect(await holding(`conversation:${conversation_id}`)).toEqual([turns.other]);
  expect((await admin(`/conversations/${conversation_id}`)).body).toContain("also deletes 1 saved case");
  await api("DELETE", "/people/lark:ou_earlier");
  expect(await savedTurns()).toEqual([turns.rater, turns.other]);
  await api("DELETE", "/people/lark:ou_rater2");
  expect([await savedTurns(), await ratingsOf(turns.rater!)]).toEqual([[turns.other], []]);

  await world.sql("update talaria.turns set created_at = created_at - interval '3 days'");
  world.settings.tenants.acme.retention_days = 2;
  await world.reload();
  await world.runJob("pruning");
  expect([await savedTurns(), (await api("GET", "/feedback")).body.items]).toEqual([[], []]);
});
