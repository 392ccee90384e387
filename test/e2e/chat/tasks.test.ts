import { expect, it } from "vitest";
import { memoryKit } from "../../support/memory.ts";
import { gate, until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

const world = await startWorld(({ tenant, feishu, agent }) => ({
  tenants: {
    acme: tenant("acme", {
      agents: { main: agent({ approval: { tools: ["write_file"] } }) },
      channels: { lark: feishu.app({ admins: ["ou_admin"] }) },
    }),
  },
}));
const { feishu, model } = world;
const { tablesHolding, save } = memoryKit(world);
const at = (chat: string, user = `ou_${chat}`) => ({ chat, user, group: true });
type Spot = ReturnType<typeof at>;
const say = (spot: Spot, text: string) => world.feishuAsk({ ...spot, text });
const startCall = (title: string, prompt = title) => `call start_task ${JSON.stringify({ title, prompt })}`;
const posted = (chat: string, text: RegExp) =>
  until(() => feishu.in(chat).find((one) => text.test(one.text)));
const listed = async () => (await world.api("GET", "/tasks")).body.items;
const titled = async (title: string) => (await listed()).find((task) => task.title === title);
const reaches = (title: string, status: string) =>
  until(async () => (await titled(title))?.status === status);
async function start(spot: Spot, title: string, prompt = title) {
  await world.feishuSay({ ...spot, mention: true, text: startCall(title, prompt) });
  const { id } = await until(() => titled(title));
  await posted(spot.chat, new RegExp(`Task ${id} has started`));
  return id;
}
/** Holds every task whose prompt starts with "slow" until the test lets them go. */
function holdTasks() {
  const held = gate();
  model.script = ({ text }) => (text.startsWith("slow") ? held.opened.then(() => "Finished.") : undefined);
  return held;
}

it("answers a colleague while a 40-step task runs, then posts its answer, which later turns know", async () => {
  const [ann, bob, half] = [at("oc_long"), at("oc_long", "ou_bob"), gate()];
  await save(ann, "Shelves are counted from the left");
  model.script = async ({ text, results }) => {
    if (text !== "count the stock") return undefined;
    if (results.length === 20) await half.opened;
    if (results.length === 40) return "There are 42.";
    return { calls: [{ name: "session_search", input: { query: `aisle${results.length}` } }] };
  };
  const id = await start(ann, "Stock count", "count the stock");
  await posted("oc_long", /^\*\*Stock count\*\* · step 20/);
  expect(await say(bob, "meanwhile")).toBe("echo: meanwhile");
  expect(await say(bob, "/tasks")).toMatch(new RegExp(`${id}. Stock count \\(running`));
  expect(await say(at("oc_other"), "/tasks")).toContain("no background tasks");
  expect(await titled("Stock count")).toMatchObject({
    id,
    person: "lark:ou_oc_long",
    session_key: "agent:main:feishu:lark:group:oc_long",
    status: "running",
  });
  half.open();
  await posted("oc_long", /^\*\*Stock count\*\*\s+There are 42\.$/);
  await reaches("Stock count", "completed");
  const asked = model.requests.filter(({ text }) => text === "count the stock");
  expect([asked.length, asked[0]!.tools.includes("start_task")]).toEqual([41, false]);
  expect(asked[0]!.system).toContain("counted from the left");
  await say(bob, "and so?");
  expect(model.about("and so?")[0]!.opening).toMatch(/title="Stock count" status="completed">\nThere are 42/);
  const day = new Date().toISOString().slice(0, 10);
  const { conversation_id: conversationId } = await titled("Stock count");
  const filter = { from: "2000-01-01", to: day, person: "lark:ou_oc_long", conversationId };
  expect((await world.pluginHandle().usage.total(filter)).calls).toBe(41);
});

it("is stopped by its id or title, by its asker or an admin, and by nothing else", async () => {
  const [held, ann] = [holdTasks(), at("oc_stop")];
  const [one] = [await start(ann, "slow one"), await start(ann, "slow two"), await start(ann, "slow three")];
  expect(await say(at("oc_stop", "ou_bob"), `/stop ${one}`)).toContain("Only the person who started");
  expect(await say(at("oc_away", "ou_admin"), `/stop ${one}`)).toContain("nothing was stopped");
  expect(await say(ann, "/stop slow on")).toContain("nothing was stopped");
  expect(await say(ann, "/stop")).toContain("Background tasks go on");
  expect(await say(ann, `/stop ${one.toLowerCase()}`)).toContain("Stopped the task");
  await reaches("slow one", "cancelled");
  expect(await say(ann, `/stop ${one}`)).toContain("already ended");
  expect(await say(at("oc_stop", "ou_admin"), "/stop Slow Two")).toContain("Stopped the task");
  const { id } = await titled("slow three");
  expect((await world.api("POST", `/tasks/${id}/stop`)).body).toEqual({ id, stopped: true });
  expect((await world.api("POST", "/tasks/NOSUCH/stop")).status).toBe(404);
  await world.idle();
  held.open();
  await say(ann, "what became of them?");
  expect(model.about("what became")[0]!.opening.match(/status="cancelled"/g)).toHaveLength(3);
  expect(feishu.in("oc_stop").filter(({ text }) => text.includes("Finished"))).toEqual([]);
});

it("bounds a person's tasks over all chats, starts none twice, and ends them when the person leaves", async () => {
  const held = holdTasks();
  for (const n of [1, 2, 3]) await start(at(`oc_b${n}`, "ou_keen"), `slow b${n}`);
  expect(await say(at("oc_b1", "ou_keen"), startCall("slow b1"))).toContain("already under way");
  expect(await say(at("oc_b4", "ou_keen"), startCall("slow b4"))).toContain("may have 3 unfinished");
  expect(await say(at("oc_b4", "ou_keen"), startCall(" "))).toContain("must not be blank");
  await start(at("oc_b1", "ou_calm"), "slow other");
  await world.api("POST", "/people/lark:ou_keen/deactivate");
  for (const n of [1, 2, 3]) await reaches(`slow b${n}`, "cancelled");
  held.open();
  await reaches("slow other", "completed");
  const first = (await world.api("GET", "/tasks?limit=2")).body;
  const second = (await world.api("GET", `/tasks?limit=2&cursor=${first.next}`)).body;
  expect([...first.items, ...second.items]).toEqual((await listed()).slice(0, 4));
});

it("waits for approval in the chat, outlives a restart, and can be stopped while it waits", async () => {
  const [ann, write] = [at("oc_wait"), 'call write_file {"file_path":"a.txt","content":"x"}'];
  await start(ann, "Write", write);
  const [, code] = /\/approve (\w+)/.exec((await posted("oc_wait", /\/approve/)).text)!;
  await reaches("Write", "waiting");
  await world.restart();
  await say(at("oc_wait", "ou_admin"), `/approve ${code}`);
  await posted("oc_wait", /^\*\*Write\*\*\s+result: /);
  await reaches("Write", "completed");
  const id = await start(ann, "Write again", write);
  await reaches("Write again", "waiting");
  await say(ann, `/stop ${id}`);
  await reaches("Write again", "cancelled");
});

it("stops nothing else when a task that has ended is named again", async () => {
  const ann = at("oc_twice");
  await start(ann, "Quick look");
  await reaches("Quick look", "completed");
  for (const name of ["Quick look", "quick   LOOK", '"Quick look"', "“Quick look”"])
    expect(await say(ann, `/stop ${name}`)).toContain("already ended");
});

it("does not let a reminder repeat itself quickly by way of a task", async () => {
  const ann = at("oc_loop");
  const soon = (prompt: string) =>
    `call schedule ${JSON.stringify({ action: "create", prompt, in_seconds: 1 })}`;
  model.script = ({ text, results }) =>
    !text.startsWith("call") && text.includes("go round") && results.length === 0
      ? { calls: [{ name: "start_task", input: { title: "Round", prompt: soon("again") } }] }
      : undefined;
  await say(ann, soon("go round"));
  expect((await posted("oc_loop", /^\*\*Round\*\*\s+(result|error)/)).text).toContain("at least 5 minutes");
});

it("leaves its notes and schedules with the thread that it was started in", async () => {
  const here = { ...at("oc_home"), thread: "omt_home" };
  await start(here, "Note", 'call memory {"action":"add","content":"Found in the cellar"}');
  await start(here, "Plan", 'call schedule {"action":"create","prompt":"look again","in_seconds":9000}');
  await world.idle();
  expect(await say(here, "/memory")).toContain("Found in the cellar");
  expect(await say(here, 'call schedule {"action":"list"}')).toContain("look again");
});

it.each([
  ["its person", (user: string) => world.api("DELETE", `/people/lark:${user}`)],
  [
    "its chat",
    async (_: string, key: string) => {
      const [{ id }] = (await world.api("GET", `/conversations?session_key=${key}`)).body.items;
      return world.api("DELETE", `/conversations/${id}`);
    },
  ],
])("is erased with %s", async (what, erase) => {
  const word = `${what.slice(4)}zebra`;
  const here = at(`oc_gone_${what.slice(4)}`);
  await say({ ...here, user: "ou_stays" }, "hello");
  await start(here, `Find ${word}`);
  await world.idle();
  await say({ ...here, user: "ou_stays" }, "/tasks");
  model.script = () => "Fine.";
  await say({ ...here, user: "ou_stays" }, "hello again");
  await world.idle();
  expect((await erase(here.user, (await titled(`Find ${word}`)).session_key)).status).toBe(200);
  expect(await tablesHolding(word)).toEqual([]);
});
