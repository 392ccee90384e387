// A turn that has read a note before its erasure must not store or repeat it afterwards.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import type { Script } from "../../stand-ins/script.ts";
import { dm, dmKey, group, memoryKit } from "../../support/memory.ts";
import { runtimeOf } from "../../support/runtime.ts";
import { scratchDir } from "../../support/storage.ts";
import { gate, until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

const MODULE = `import { exec } from "node:child_process";
export const run = ({ command }) => new Promise((resolve) => exec(command, (_, output) => resolve(output)));`;

const world = await startWorld(({ agent, tenant, feishu, dir }) => {
  writeFileSync(`${dir}/run.mjs`, MODULE);
  const tool = {
    name: "run",
    description: "Runs.",
    input_schema: { type: "object" },
    binding: "./run.mjs:run",
  };
  writeFileSync(`${dir}/run.yaml`, JSON.stringify(tool));
  const own = agent({ tools: [{ name: "run", yaml_path: "./run.yaml" }] });
  const main = agent({ shell: "host", max_context_tokens: 20_000, approval: { tools: ["list_directory"] } });
  const channels = { lark: feishu.app(), live: feishu.app({ streaming: true, admins: ["ou_boss"] }) };
  return {
    tenants: {
      acme: tenant("acme", { agents: { main }, channels }),
      other: tenant("other", { agents: { main: own }, channels: { lark: feishu.app() } }),
    },
  };
});
const { say, post, tablesHolding } = memoryKit(world);
const { feishu, model } = world;

/** Each word has a person of its own, whose id does not hold the word. */
const ownerOf = (word: string) => `ou_${Buffer.from(word).toString("hex")}`;
const keep = async (word: string, tenant = "acme"): Promise<string> =>
  (await post({ session_key: dmKey(ownerOf(word)), content: `The pet is a ${word}` }, `${tenant}-admin-key`))
    .id;
const erase = async (id: string, tenant = "acme") =>
  expect((await world.api("DELETE", `/memories/${id}`, undefined, `${tenant}-admin-key`)).status).toBe(200);

/** Erases the note while the model works on a request that holds it and that `move` has an answer to. */
async function eraseDuring(id: string, word: string, move: Script): Promise<string> {
  const [reached, erased] = [gate(), gate()];
  model.script = async (seen) => {
    const answer = seen.raw.includes(word) && (await move(seen));
    if (!answer) return "I know of no pet.";
    reached.open();
    return erased.opened.then(() => answer);
  };
  const reply = say(dm(ownerOf(word)), "What is the pet?");
  await reached.opened;
  await erase(id);
  erased.open();
  return reply;
}

it.each<[string, string, Script]>([
  ["an answer", "okapi", () => "It is an okapi."],
  [
    "a new copy of the note",
    "quokka",
    ({ results }) =>
      results.length
        ? "Saved."
        : { calls: [{ name: "memory", input: { action: "add", target: "user", content: "Has a quokka" } }] },
  ],
])("drops %s that the model was writing, and asks again without the note", async (_, word, move) => {
  expect(await eraseDuring(await keep(word), word, move)).toBe("I know of no pet.");
  await world.idle();
  expect(await tablesHolding(word)).toEqual([]);
});

it("drops a summary that was being written", async () => {
  const word = "narwhal";
  const id = await keep(word);
  const miss = { name: "memory", input: { action: "remove", target: "memory", old_text: "?" } };
  model.script = ({ results }) =>
    results.length ? { text: "Hello.", usage: { input: 19_000 } } : { calls: [miss] };
  await say(dm(ownerOf(word)), "hello");
  const summary: Script = ({ system }) =>
    system.startsWith("You summarise") ? `They keep a ${word}.` : undefined;
  expect(await eraseDuring(id, word, summary)).toBe("I know of no pet.");
  await world.idle();
  expect(await tablesHolding(word)).toEqual([]);
});

it.each([
  ["run_shell_command", "acme"],
  ["run", "other"],
])("lets a call of %s finish, once, and goes on without the note", async (tool, tenant) => {
  const word = `capybara${tenant}`;
  const id = await keep(word, tenant);
  const dir = scratchDir();
  const command = `echo ran >> ${dir}/log; until [ -e ${dir}/go ]; do sleep 0.05; done; echo finished`;
  const before = model.requests.length;
  const reply = say(dm(ownerOf(word), `${tenant}/lark`), `call ${tool} ${JSON.stringify({ command })}`);
  await until(() => existsSync(`${dir}/log`));
  await erase(id, tenant);
  writeFileSync(`${dir}/go`, "");
  expect(await reply).toMatch(/^result:.*finished/s);
  expect(readFileSync(`${dir}/log`, "utf8")).toBe("ran\n");
  expect(model.requests.slice(before).map(({ raw }) => raw.includes(word))).toEqual([true, false]);
});

it("tells a stream to discard the words of the dropped answer", async () => {
  const { id } = await post({ target: "user", user: "api:watcher", content: "Keeps a dugong" });
  model.script = ({ raw }) => (raw.includes("dugong") ? erase(id).then(() => "A dugong.") : "None.");
  let shown = "";
  for (const { type, payload } of await runtimeOf(world).stream("Which pet?", { user_id: "watcher" })) {
    if (type === "llm.delta") shown += payload.text;
    if (type === "llm.restarted") shown += " [discard] ";
  }
  expect(shown).toBe("A dugong. [discard] None.");
});

it("closes the dropped answer's card when the turn then waits for approval", async () => {
  const chat = "oc_card";
  const { id } = await post({ session_key: `agent:main:feishu:live:dm:${chat}`, content: "A pangolin" });
  const held = gate();
  model.script = ({ system, results, opening }) => {
    if (!system.includes("pangolin"))
      return opening.includes("approved") ? "Done." : { calls: [{ name: "list_directory" }] };
    const read = { name: "read_file", input: { file_path: "a" } };
    return results.length
      ? held.opened.then(() => "Still a pangolin.")
      : { text: "A pangolin.", calls: [read] };
  };
  await world.feishuSay({ chat, user: "ou_boss", text: "Which pet?" }, "acme/live");
  const card = await until(() => feishu.in(chat).find(({ text }) => text.includes("pangolin")));
  await erase(id);
  held.open();
  const request = await until(() => feishu.in(chat).find(({ text }) => text.includes("/approve")));
  await until(() => card.card!.replaced);
  expect([card.text, card.card!.streaming]).toEqual(["⬇️", false]);
  await world.feishuSay({ chat, user: "ou_boss", text: "/approve" }, "acme/live");
  await until(() =>
    feishu
      .in(chat)
      .slice(feishu.in(chat).indexOf(request))
      .some(({ text }) => text === "Done."),
  );
});

describe("when an unrelated note is erased", () => {
  const eraseAnother = async () => erase((await post({ content: "Of no concern" })).id);
  /** Erases during the first model call, and returns the request that was made in its place. */
  async function askedAgain(start: () => Promise<unknown>): Promise<string> {
    const requests: string[] = [];
    model.script = ({ raw }) => (requests.push(raw) === 1 ? eraseAnother().then(() => "Lost.") : "Fine.");
    await start();
    expect(requests).toHaveLength(2);
    return requests[1]!;
  }

  it("keeps the history that a caller supplied", async () => {
    const history = [
      { role: "user", content: "My order is ZX-991" },
      { role: "assistant", content: "Noted." },
    ];
    expect(await askedAgain(() => runtimeOf(world).query("Which order?", { history }))).toContain("ZX-991");
  });

  it("keeps an execution's context or linked notes, and counts one trial of each", async () => {
    const { id } = await post({ session_key: dmKey("ou_linked"), content: "Invoice LL-11 is late" });
    await world.api("POST", "/skills", { name: "sum", prompt_template: "Sum up", linked_memory_ids: [id] });
    const execute = (fields: object) => () =>
      world.api("POST", "/skills/sum/execute", { params: {}, ...fields });
    expect(await askedAgain(execute({ context: "Invoice QQ-77 is late" }))).toContain("QQ-77");
    expect(await askedAgain(execute({}))).toContain("LL-11");
    expect((await world.api("GET", "/skills/sum")).body.trials).toBe(2);
  });

  it("keeps the speaker's profile in a group", async () => {
    await post({ target: "user", user: "lark:ou_kept", content: "Works in Lisbon" });
    expect(await askedAgain(() => say(group("oc_kept", "ou_kept"), "hello"))).toContain("Works in Lisbon");
  });

  it("keeps the question of a turn that had summarised it", async () => {
    let [calls, summaries, erased] = [0, 0, false];
    model.script = async ({ system, raw }) => {
      if (system.startsWith("You summarise")) return `Summary ${++summaries}.`;
      if (erased) return raw.includes("Audit the files") ? "Audited." : "Audit what?";
      erased = summaries > 0;
      if (erased) return eraseAnother().then(() => "Lost.");
      const read = { name: "read_file", input: { file_path: `f${++calls}` } };
      return { text: "x ".repeat(4000), calls: [read], usage: { input: calls < 5 ? 100 : 19_000 } };
    };
    expect(await say(dm("ou_long"), "Audit the files")).toMatch(/Audited\.$/);
  });

  it("ends a turn whose every attempt meets an erasure, and meters each call", async () => {
    model.script = () => eraseAnother().then(() => "Lost.");
    expect(await say(dm("ou_unlucky"), "hello")).toContain("could not finish");
    expect(await world.sql("select from talaria.usage where person = 'lark:ou_unlucky'")).toHaveLength(6);
  });
});
