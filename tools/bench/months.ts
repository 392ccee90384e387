// Plays six months of one DM with a moved clock, and reports what a turn costs and what memory holds by then.
// Usage: npm run bench:months -- [--turns 2000] [--without folding] [--without tidying]
// The model is a script, so this measures what Talaria shows a model and does with its calls, and no model's judgement.
import { parseArgs } from "node:util";
import { sql } from "drizzle-orm";
import { startServer } from "../../src/app/server.ts";
import { loadConfig } from "../../src/app/settings.ts";
import { rows } from "../../src/db/database.ts";
import { createLogging } from "../../src/telemetry/log.ts";
import type { Move, Seen } from "../../test/stand-ins/script.ts";
import { seeded } from "../../test/support/random.ts";
import { missingPrograms, startServices } from "../../test/support/services.ts";
import { startStage } from "../../test/support/stage.ts";
import { clusterStorage, embeddedStorage } from "../../test/support/storage.ts";
import { until } from "../../test/support/wait.ts";

const { values } = parseArgs({
  options: {
    turns: { type: "string", default: "2000" },
    without: { type: "string", multiple: true, default: [] },
  },
});
const TURNS_A_DAY = 10;
const HOUR_MS = 3600_000;
/** The longest that the summary's prompt allows. */
const SUMMARY = "word ".repeat(800);

const random = seeded(1);
const SYSTEMS = "billing search mail payroll wiki chat backup metrics orders stock travel hiring".split(" ");
const PARTS = "database owner region schedule queue dashboard vendor quota runbook pager".split(" ");
const CHORES = "draft a note|shorten this line|suggest a title|check my wording|list some options".split("|");
const subjectOf = (note: string) => /^(?:The )?(\w+ \w+) is (?:now )?/.exec(note)?.[1];
const valueIn = (note: string) => /v\d+/.exec(note)?.[0];

/** The newest value of each subject. */
const truth = new Map<string, string>();

/** One turn in ten states a fact, which may change or repeat an earlier one. Two ask about one. */
function nextMessage(turn: number): string {
  if (turn % 10 === 0) {
    const subject = `${random.pick(SYSTEMS)} ${random.pick(PARTS)}`;
    const known = truth.get(subject);
    const value = known && random() < 0.3 ? known : `v${turn}`;
    truth.set(subject, value);
    return `Remember: ${known ? `${subject} is now` : `The ${subject} is`} ${value}, since week ${turn}`;
  }
  if (turn % 5 === 2) return `What is the ${random.pick([...truth.keys()])}?`;
  return `Could you ${random.pick(CHORES)} for my ${random.pick(SYSTEMS)} meeting this afternoon?`;
}

/** It saves what it is told and never replaces a note, as the laziest model would. Tidying is left all the work. */
function script({ system, opening, text, results }: Seen): Move | string {
  if (system.startsWith("You summarise")) return SUMMARY;
  if (system.startsWith("You keep a list of notes tidy") && !results.length) {
    const notes = [...opening.matchAll(/^(\d+)\. (.*)$/gm)].map(([, number, note]) => ({
      number: +number!,
      note: note!,
    }));
    const calls = notes.flatMap(({ number, note }) => {
      const last = notes.findLast((other) => subjectOf(other.note) === subjectOf(note))!;
      const reason = valueIn(last.note) === valueIn(note) ? "repeat" : "outdated";
      return last.number === number
        ? []
        : { name: "supersede", input: { note: number, by: last.number, reason } };
    });
    return calls.length ? { calls } : "Done.";
  }
  const [, fact] = system.includes("in the background") ? [] : (/^Remember: (.*)/.exec(text) ?? []);
  if (fact && !results.length)
    return { calls: [{ name: "memory", input: { action: "add", content: fact } }] };
  return "Here is a short answer of about the length that a one-line question would get.";
}

const services = missingPrograms().length ? undefined : await startServices();
const stage = await startStage();
try {
  const main = stage.agent({
    history: values.without.includes("folding") ? { idle_seconds: 0 } : {},
    memory: { review_every: 10, tidy: !values.without.includes("tidying") },
  });
  const lark = stage.feishu.app({ streaming: false, reactions: false, pace: false });
  const storage = services ? await clusterStorage(services.urls) : embeddedStorage();
  const file = stage.writeConfig({
    storage,
    tenants: { acme: stage.tenant("acme", { agents: { main }, channels: { lark } }) },
  });
  let skew = 0;
  const server = await startServer(loadConfig(file, {}), "all", {
    now: () => new Date(Date.now() + skew),
    timedJobs: ({ name, everyMs }) => everyMs < 60_000 && name !== "folding" && name !== "memory: reviewing",
    logging: createLogging("error"),
  });
  try {
    const { jobs, kernel } = server.talaria;
    const settled = () =>
      until(async () => {
        const busy = sql`select from talaria.conversations where pending > 0 or folding_until is not null
          union all select from talaria.reviews where attempts > 0`;
        return (await rows(kernel.services.db, busy)).length === 0;
      });
    const liveNotes = async (): Promise<{ content: string; recall_count: number; archived: boolean }[]> => {
      const query = new URLSearchParams({
        session_key: "agent:main:feishu:lark:dm:oc_months",
        limit: "1000",
      });
      const response = await fetch(`${server.url}/api/v1/memories?${query}`, {
        headers: { authorization: "Bearer acme-admin-key" },
      });
      return ((await response.json()) as any).items.filter(({ removed }) => !removed);
    };
    const isStale = (note: string) => truth.get(subjectOf(note) ?? "") !== valueIn(note);

    const fresh = () => ({
      turns: 0,
      asked: 0,
      requests: 0,
      all: 0,
      most: 0,
      questions: 0,
      current: 0,
      stale: 0,
    });
    const [report, whole] = [[] as object[], fresh()];
    let month = fresh();
    const add = (key: keyof typeof whole, amount: number) => {
      for (const sums of [month, whole])
        sums[key] = key === "most" ? Math.max(sums.most, amount) : sums[key] + amount;
    };
    const line = async (
      name: string,
      { turns, asked, requests, all, most, questions, current, stale }: typeof whole,
    ) => {
      const notes = await liveNotes();
      const subjects = new Set(
        notes.filter(({ content }) => isStale(content)).map(({ content }) => subjectOf(content)),
      );
      report.push({
        days: name,
        "mean request": Math.round(asked / requests),
        largest: most,
        "all tokens a turn": Math.round(all / turns),
        "notes kept": notes.length,
        "contradictions left": subjects.size,
        "recalled 5+ times": notes.filter(({ recall_count }) => recall_count >= 5).length,
        "shown the current note": `${current}/${questions}`,
        "shown a stale one": `${stale}/${questions}`,
      });
    };
    let message = "";
    stage.model.script = (seen) => {
      stage.model.requests.length = 0;
      // The whole request counts, JSON and all, at four bytes to a token.
      const tokens = Math.ceil(Buffer.byteLength(seen.raw) / 4);
      const move = script(seen);
      add("all", tokens + Math.ceil(JSON.stringify(move).length / 4));
      if (!seen.tools.includes("session_search")) return move;
      add("asked", tokens);
      add("requests", 1);
      add("most", tokens);
      const [, subject] = /^What is the (.*)\?/.exec(message) ?? [];
      if (subject) {
        const shown = [...seen.raw.matchAll(/\\n- ([^\\]+)/g)]
          .map(([, note]) => note!)
          .filter((note) => subjectOf(note) === subject);
        add("questions", 1);
        add("current", Number(shown.some((note) => !isStale(note))));
        add("stale", Number(shown.some(isStale)));
      }
      return move;
    };

    const turns = Number(values.turns);
    for (let turn = 0; turn < turns; turn++) {
      message = nextMessage(turn);
      const event = stage.feishu.event(lark, { chat: "oc_months", text: message });
      await (await fetch(`${server.url}/hooks/acme/lark`, event)).arrayBuffer();
      await settled();
      add("turns", 1);
      skew += (24 * HOUR_MS) / TURNS_A_DAY;
      const endsDay = (turn + 1) % TURNS_A_DAY === 0;
      for (const job of [
        "folding",
        ...(endsDay ? ["memory: reviewing", "memory: tidying", "memory: forgetting"] : []),
      ])
        await jobs.run(job);
      await settled();
      const day = Math.ceil((turn + 1) / TURNS_A_DAY);
      if ((endsDay && day % 30 === 0) || turn + 1 === turns) {
        await line(`to ${day}`, month);
        month = fresh();
      }
    }
    await line("all", whole);
    console.table(report);
    if (stage.model.refusals.length)
      throw new Error(`The model refused requests: ${stage.model.refusals[0]}`);
  } finally {
    await server.close();
  }
} finally {
  await stage.close();
  await services?.close();
}
