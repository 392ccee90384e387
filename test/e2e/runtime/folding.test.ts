import { expect, it } from "vitest";
import { memoryKit } from "../../support/memory.ts";
import { gate, until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

let skew = 0;
const world = await startWorld(
  ({ tenant, feishu, agent }) => ({
    tenants: {
      acme: tenant("acme", {
        agents: {
          main: agent({ history: { keep_tokens: 400 }, retry_attempts: 0 }),
          never: agent({ history: { idle_seconds: 0, keep_tokens: 400 } }),
        },
        channels: {
          ci: { type: "webhook", agent: "main", auth: { scheme: "bearer", secret: "made-up-hook-secret" } },
          lark: feishu.app({ agent: "main", chats: { oc_never: { agent: "never" } } }),
        },
      }),
    },
  }),
  {
    now: () => new Date(Date.now() + skew),
    timedJobs: ({ name, everyMs }) => everyMs < 60_000 && name !== "folding",
  },
);
const { model } = world;
const { seen, call, tablesHolding } = memoryKit(world);
const isSummary = ({ system }) => system.startsWith("You summarise");
const summaries = () => model.requests.filter(isSummary);
/** A summary lists the code words in what it was given. */
const summary = ({ raw }) => `Words: ${[...new Set(raw.match(/code\w+/g))].join(" ")}`;
const folding = async () =>
  (await world.sql("select from talaria.conversations where folding_until > now()")).length;
async function beginFolds(minutes = 61) {
  skew = minutes * 60_000;
  await world.runJob("folding");
  skew = 0;
}
async function quietFor(minutes = 61) {
  await world.idle();
  model.script = (request) => (isSummary(request) ? summary(request) : undefined);
  await beginFolds(minutes);
  await until(async () => !(await folding()));
}
async function talk(spot: object, name: string, turns = 8) {
  for (let n = 0; n < turns; n++) await seen(spot, `code${name}${n} ${"and so on ".repeat(10)}`);
}
const messagesOf = ({ body }) => JSON.stringify(body.messages);

it("folds a quiet conversation once, into a summary and its newest turns, and finds the rest by search", async () => {
  const [ann, never] = [{ user: "ou_ann" }, { chat: "oc_never", group: true }];
  await Promise.all([talk(ann, "a"), talk(never, "n"), talk({ user: "ou_brief" }, "b", 2)]);
  await quietFor(59);
  expect(summaries()).toHaveLength(0);
  await quietFor();
  await quietFor();
  expect(summaries()).toHaveLength(1);
  const next = messagesOf(await seen(ann));
  expect(next).toContain("Words: codea0 codea1");
  expect([next.includes("codea0 and so on"), next.includes("codea7 and so on")]).toEqual([false, true]);
  expect(messagesOf(await seen(never))).toContain("coden0 and so on");
  expect((await call(ann, "session_search", { query: "codea0" })).text).toContain("codea0 and so on");
  const day = new Date().toISOString().slice(0, 10);
  expect(await world.pluginHandle().usage.sums({ from: "2000-01-01", to: day }, ["purpose"])).toContainEqual(
    expect.objectContaining({ purpose: "summary", calls: 1 }),
  );

  await talk(ann, "z");
  await quietFor();
  const later = messagesOf(await seen(ann));
  expect([later.match(/Words:/g)!.length, /Words: codea0.*codez0/.test(later)]).toEqual([1, true]);
});

it("keeps the last answer without its long result, and folds a last turn that is too long even so", async () => {
  const bea = { user: "ou_bea" };
  await call(bea, "write_file", { file_path: "long.txt", content: "many words ".repeat(500) });
  await call(bea, "read_file", { file_path: "long.txt" });
  await quietFor();
  const next = messagesOf(await seen(bea, `codepaste ${"pasted text ".repeat(200)}`));
  expect([next.includes("read_file"), next.match(/many words/g)!.length < 50]).toEqual([true, true]);
  await quietFor();
  const last = messagesOf(await seen(bea));
  expect([last.includes("codepaste"), last.includes("pasted text")]).toEqual([true, false]);
});

it("makes the summary again without someone who is erased, even while it is being written", async () => {
  const here = { chat: "oc_erase", group: true };
  await seen({ ...here, user: "ou_first" }, "codefirst");
  await seen({ ...here, user: "ou_second" }, "codesecond");
  await talk({ ...here, user: "ou_stays" }, "s");
  await quietFor();
  await world.api("DELETE", "/people/lark:ou_first");
  expect(await tablesHolding("codefirst")).toEqual([]);

  const [held, before] = [gate(), summaries().length];
  model.script = (request) => held.opened.then(() => summary(request));
  await beginFolds();
  await until(() =>
    summaries()
      .slice(before)
      .some(({ raw }) => raw.includes("codesecond")),
  );
  await world.api("DELETE", "/people/lark:ou_second");
  held.open();
  await until(async () => !(await folding()));
  expect(await tablesHolding("codesecond")).toEqual([]);
  await quietFor();
  expect(messagesOf(await seen({ ...here, user: "ou_stays" }))).toContain("Words: codes0 codes1");
});

it("answers a message that comes during a fold at once, and loses nothing when a summary fails", async () => {
  const cy = { user: "ou_cy" };
  await quietFor();
  await talk(cy, "c");
  await world.idle();
  const [held, before] = [gate(), summaries().length];
  model.script = (request) => (isSummary(request) ? held.opened.then(() => summary(request)) : undefined);
  await beginFolds();
  await until(() => summaries().length > before);
  await seen(cy, "codeduring");
  held.open();
  await until(async () => !(await folding()));
  expect(messagesOf(await seen(cy))).toMatch(/codec0 and so on.*codeduring/);

  await world.idle();
  model.script = (request) => (isSummary(request) ? { text: "Words: cut o", stop: "refusal" } : undefined);
  await beginFolds();
  await until(async () => !(await folding()));
  const tried = summaries().length;
  await quietFor();
  expect(summaries()).toHaveLength(tried);
  expect(messagesOf(await seen(cy))).toMatch(/codec0 and so on.*codeduring/);
});
