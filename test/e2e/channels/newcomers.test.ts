// Work that ends long after it was asked for, when somebody has joined its chat in between.
import { beforeEach, describe, expect, it } from "vitest";
import type { ZulipSay } from "../../stand-ins/zulip.ts";
import { knowledgeKit } from "../../support/knowledge.ts";
import { gate, until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

let skew = 0;
const world = await startWorld(
  ({ tenant, zulip, feishu, agent }) => {
    const link = feishu.workspace.put("wifi", { link: "tenant_readable", markdown: "The wifi is Zebra." });
    const main = agent({
      approval: { tools: ["write_file"] },
      knowledge: [{ feishu: "lark", links: [link] }],
    });
    const channels = { chat: zulip.bot({ admins: ["1"] }), lark: feishu.app({ pace: false }) };
    return { tenants: { acme: tenant("acme", { agents: { main }, channels }) } };
  },
  { now: () => new Date(Date.now() + skew) },
);
const { zulip, model } = world;
const { chat } = world.settings.tenants.acme.channels;
await until(() => zulip.listening(chat));
await knowledgeKit(world, "main").settled(1);
const GUEST = 3;
zulip.guests.add(GUEST);

let stream = 100;
let since = 0;
beforeEach(() => {
  zulip.subscribers.set(++stream, new Set([1, zulip.idOf(chat)]));
  since = zulip.sentBy(chat).length;
});
const say = (text: string, more: Partial<ZulipSay> = {}) =>
  zulip.say(chat, { stream, topic: "deal", mention: true, text, ...more });
const sent = (where: "stream" | "dm") =>
  zulip
    .sentBy(chat)
    .slice(since)
    .filter(({ stream_id }) => (stream_id === stream) === (where === "stream"))
    .map(({ content }) => content)
    .join("\n");
const SEARCH = { name: "knowledge_search", input: { query: "wifi" } };
const START = { name: "start_task", input: { title: "Long", prompt: "work" } };
const WRITE = { name: "write_file", input: { file_path: "a.txt", content: "x" } };

/** "work" makes these calls, and answers once `meanwhile` has run. "start" makes its own, and starts that as a task. */
async function run(
  text: "work" | "start",
  calls: { work?: object[]; start?: object[] },
  meanwhile: () => unknown,
) {
  const [reached, held] = [gate(), gate()];
  model.script = async ({ text, results }) => {
    if (text !== "work" && text !== "start") return undefined;
    const next = [...(calls[text] ?? []), ...(text === "start" ? [START] : [])][results.length];
    if (next) return { calls: [next] };
    if (text === "start") return "Started.";
    reached.open();
    await held.opened;
    return "It is Zebra.";
  };
  say(text);
  await reached.opened;
  if (text === "start") await until(() => sent("stream").includes("Started."));
  await meanwhile();
  held.open();
  await world.idle();
}

describe("in a stream with protected history", () => {
  beforeEach(() => void zulip.protectedStreams.add(stream));
  async function join() {
    zulip.join(7, stream);
    say("caught up", { stream: undefined, user: 2 });
    await until(() => sent("dm").includes("caught up"));
  }

  it.each(["work", "start"] as const)(
    "the answer to %s goes to its asker's DM after a newcomer",
    async (text) => {
      await run(text, {}, join);
      expect(sent("stream")).not.toContain("Zebra");
      expect(sent("dm")).toMatch(/has joined.*It is Zebra/s);
      const answer = zulip.sentBy(chat).at(-1)!;
      expect((answer.display_recipient as any[]).map(({ id }) => id).sort()).toEqual([1, zulip.idOf(chat)]);
    },
  );

  it("a task answers in the stream while nobody is new", async () => {
    await run("start", {}, () => undefined);
    expect([sent("stream").includes("Zebra"), sent("dm")]).toEqual([true, ""]);
  });

  it("a task finds a newcomer of whom no event has told yet", async () => {
    await run("start", {}, () => zulip.subscribers.get(stream)!.add(7));
    expect([sent("stream").includes("Zebra"), sent("dm").includes("Zebra")]).toEqual([false, true]);
  });

  it("only a notice is posted if the asker has left as well", async () => {
    await run("start", {}, () => {
      zulip.join(1, stream, "peer_remove");
      return join();
    });
    await until(() => sent("stream").includes("held back"));
    expect(sent("stream") + sent("dm")).not.toContain("Zebra");
  });
});

describe("a document for the organisation, once a guest has joined,", () => {
  function join() {
    zulip.join(GUEST, stream);
    skew += 10_000;
  }

  it.each([
    ["a slow turn", "work", { work: [SEARCH] }],
    ["a task", "start", { work: [SEARCH] }],
    ["a task that was told of it", "start", { start: [SEARCH] }],
  ] as const)("is not in the answer of %s", async (_, text, calls) => {
    await run(text, calls as any, join);
    expect(model.requests.findLast(({ results }) => results[0]?.text.includes("<section"))!.raw).toContain(
      "Zebra",
    );
    expect(sent("stream")).not.toContain("Zebra");
    expect(sent("stream")).toContain("may no longer read");
  });

  it("holds back no answer that did not draw on it, and none while nobody is new", async () => {
    await run("start", { work: [SEARCH] }, () => undefined);
    await run("start", {}, join);
    expect(sent("stream").match(/It is Zebra/g)).toHaveLength(2);
  });

  it("is not in what follows a call that waited", async () => {
    const calls = [SEARCH, WRITE];
    model.script = () => (calls.length ? { calls: [calls.shift()!] } : "It is Zebra.");
    say("save it");
    const [approve] = await until(() => /\/approve \w+/.exec(sent("stream")));
    await world.idle();
    join();
    say(approve);
    await until(() => /Zebra|may no longer read/.test(sent("stream")));
    expect(sent("stream")).not.toContain("Zebra");
    expect(model.requests.at(-1)!.results.at(-1)!.text).toContain("may no longer read");
  });
});

it("streams a document into a Feishu card only while the group may still read it", async () => {
  const { feishu } = world;
  const framesIn = async (chat: string, external: boolean) => {
    const held = gate();
    model.script = ({ results }) =>
      results.length
        ? held.opened.then(() => ({ text: "Zebra it is, I am sure.", pace: 400 }))
        : { calls: [SEARCH] };
    await world.feishuSay({ chat, group: true, mention: true, text: "wifi?" });
    const { card } = await until(() => feishu.in(chat)[0]);
    await until(() => model.requests.at(-1)!.results.length);
    feishu.groups.set(chat, { external });
    skew += 6 * 60_000;
    held.open();
    await world.idle();
    return [...card!.frames, ...feishu.in(chat).map(({ text }) => text)].join("\n");
  };
  expect(await framesIn("oc_closed", false)).toContain("Zebra");
  const opened = await framesIn("oc_opened", true);
  expect([opened.includes("Zebra"), opened.includes("may no longer read")]).toEqual([false, true]);
});
