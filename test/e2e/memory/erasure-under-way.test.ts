// A turn that has read a note before its erasure must not store or repeat it afterwards.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { expect, it } from "vitest";
import type { Script } from "../../stand-ins/script.ts";
import { dm, dmKey, memoryKit } from "../../support/memory.ts";
import { runtimeOf } from "../../support/runtime.ts";
import { scratchDir } from "../../support/storage.ts";
import { gate, until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

const world = await startWorld(({ agent, tenant, feishu }) => {
  const main = agent({ shell: "host", max_context_tokens: 20_000 });
  return { tenants: { acme: tenant("acme", { agents: { main }, channels: { lark: feishu.app() } }) } };
});
const { say, post, tablesHolding } = memoryKit(world);
const { model } = world;

/** Each word has a person of its own, whose id does not hold the word. */
const ownerOf = (word: string) => `ou_${Buffer.from(word).toString("hex")}`;
const keep = async (word: string): Promise<string> =>
  (await post({ session_key: dmKey(ownerOf(word)), content: `The pet is a ${word}` })).id;
const erase = async (id: string) => expect((await world.api("DELETE", `/memories/${id}`)).status).toBe(200);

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
  await Promise.race([reached.opened, reply]);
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

it("lets a running command finish, once, and goes on without the note", async () => {
  const word = "capybara";
  const id = await keep(word);
  const dir = scratchDir();
  const command = `echo ran >> ${dir}/log; until [ -e ${dir}/go ]; do sleep 0.05; done; echo finished`;
  const before = model.requests.length;
  const reply = say(dm(ownerOf(word)), `call run_shell_command ${JSON.stringify({ command })}`);
  await until(() => existsSync(`${dir}/log`));
  await erase(id);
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
