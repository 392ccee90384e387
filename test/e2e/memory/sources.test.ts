// Erasure follows the ids that stored text records. It takes what it was asked to, and the rest stays known.
import { describe, expect, it } from "vitest";
import { typed } from "../../stand-ins/feishu-events.ts";
import { PNG } from "../../stand-ins/samples.ts";
import { group, groupKey, memoryKit } from "../../support/memory.ts";
import { startWorld } from "../../support/world.ts";

const world = await startWorld(({ tenant, agent, feishu }) => ({
  tenants: {
    acme: tenant("acme", {
      retention_days: 10,
      agents: { main: agent({ max_context_tokens: 20_000 }) },
      channels: {
        lark: feishu.app({ streaming: false, reactions: false, pace: false, admins: ["ou_alice"] }),
      },
    }),
  },
}));
const { say, post, tablesHolding } = memoryKit(world);
const { model } = world;
const factsIn = (text: string) => [...new Set(text.match(/FACT\d+/g))].sort();

describe("a group whose history has been summarised", () => {
  const FACTS = ["FACT1", "FACT2", "FACT3", "FACT4", "FACT5", "FACT6"];
  /** A model that keeps every fact in its summaries. Returns the function that asks what it knows. */
  async function told(chat: string, before?: () => Promise<unknown>) {
    model.script = ({ system, raw, text }) => {
      if (system.startsWith("You summarise"))
        return `They said ${factsIn(raw)} ${/lunch\w+/.exec(raw) ?? ""}.`;
      return { text: "Noted.", usage: { input: text.includes("FACT5") ? 19_000 : 100 } };
    };
    await before?.();
    for (const fact of FACTS) await say(group(chat), `Remember ${fact}`);
    expect(model.requests.at(-1)!.raw).toContain("They said FACT1");
    return async () => {
      await say(group(chat), "What do you know?");
      return factsIn(model.requests.at(-1)!.raw);
    };
  }

  it("keeps it when someone who was only overheard is erased", async () => {
    const known = await told("oc_lunch", () =>
      world.feishuSay({ ...group("oc_lunch", "ou_gone"), text: "lunchtime?" }),
    );
    await world.api("DELETE", "/people/lark:ou_gone");
    expect([await known(), await tablesHolding("lunchtime")]).toEqual([FACTS, []]);
  });

  it("keeps it, summary and all, when an unrelated note is forgotten", async () => {
    const known = await told("oc_note");
    await post({ session_key: groupKey("oc_note"), content: "The kettle is broken" });
    expect(await say(group("oc_note"), "/forget kettle")).toContain("Erased 1 note");
    expect([await known(), model.requests.at(-1)!.raw]).toEqual([
      FACTS,
      expect.stringContaining("They said FACT1"),
    ]);
  });

  it("loses only the turn that retention takes", async () => {
    const known = await told("oc_old");
    const here = `conversation_id = (select id from talaria.conversations where session_key = '${groupKey("oc_old")}')`;
    await world.sql(
      `update talaria.turns set created_at = now() - interval '11 days' where ${here} and from_seq = 1`,
    );
    await world.sql(
      `update talaria.messages set created_at = now() - interval '11 days' where ${here} and seq <= 2`,
    );
    await world.runJob("pruning");
    expect(await known()).toEqual(FACTS.slice(1));
  });
});

it("takes a person's file out of a colleague's results, and their commands' replies out of the outbox", async () => {
  const [owner, colleague] = [group("oc_files", "ou_owner"), group("oc_files", "ou_colleague")];
  model.script = ({ results }) => (results.length ? "Done." : undefined);
  await say(owner, 'call write_file {"file_path":"mine.txt","content":"salamander"}');
  await say(owner, 'call memory {"action":"add","target":"user","content":"Keeps an axolotl"}');
  expect(await say(owner, "/memory")).toContain("axolotl");
  await say(colleague, 'call write_file {"file_path":"theirs.txt","content":"hedgehog"}');
  for (const file of ["mine", "theirs"]) await say(colleague, `call read_file {"file_path":"${file}.txt"}`);
  await say(colleague, 'call session_search {"query":"write_file mine"}');
  await world.idle();
  await world.api("DELETE", "/people/lark:ou_owner");
  expect([await tablesHolding("salamander"), await tablesHolding("axolotl")]).toEqual([[], []]);
  await say(colleague, "And now?");
  expect(model.requests.at(-1)!.raw).toMatch(/theirs\.txt.*"tool_result".{0,200}hedgehog/s);
});

it("leaves a result that only has the same words as an erased note", async () => {
  model.script = ({ results }) => (results.length ? "Done." : undefined);
  await say(group("oc_words"), 'call memory {"action":"add","content":"Parking is free on Sundays"}');
  const { id } = await post({ session_key: groupKey("oc_words"), content: "Parking is free" });
  await world.api("DELETE", `/memories/${id}`);
  await say(group("oc_words"), "And now?");
  expect(model.requests.at(-1)!.raw).toContain("Saved:\\n- Parking is free on Sundays");
});

it("loads no picture that a request leaves out", async () => {
  const picture = Buffer.concat([PNG, Buffer.alloc(20_000)]);
  for (let n = 0; n < 23; n++) {
    const content = {
      content: [
        [
          { tag: "text", text: `picture ${n}` },
          { tag: "img", image_key: `img_${n}` },
        ],
      ],
    };
    await world.feishuAsk({ chat: "oc_album", files: { [`img_${n}`]: picture }, ...typed("post", content) });
  }
  const [{ stored, loaded }] =
    await world.sql(`select sum(length(body::text)) as stored, sum(length(coalesce(trimmed, body)::text)) as loaded
    from talaria.steps s join talaria.conversations c on c.id = conversation_id where session_key like '%oc_album'`);
  expect([stored > 600_000, loaded < 120_000]).toEqual([true, true]);
});
