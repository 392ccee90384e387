// What was said or set up earlier, once the settings, the members or the stored ids have changed.
import { describe, expect, it } from "vitest";
import { type FeishuSay, seal } from "../../stand-ins/feishu-events.ts";
import { dm, group, memoryKit } from "../../support/memory.ts";
import { gate, until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

const DAY_MS = 86_400_000;
let skew = 0;
const world = await startWorld(
  ({ tenant, feishu }) => {
    const { allow: _, ...one } = feishu.app({ pace: false });
    const routes = [
      { tenant: "hr", people: ["ou_both"] },
      { tenant: "legal", people: ["ou_both", "ou_only"] },
    ];
    const lark = () => ({ lark: feishu.app({ pace: false }) });
    return {
      shared_channels: { one: { ...one, routes, default: "hr" } },
      tenants: {
        acme: tenant("acme", { channels: lark() }),
        single: tenant("single", { channels: lark(), limits: { concurrent_turns: 1 } }),
        pair: tenant("pair", { channels: lark(), limits: { concurrent_turns: 2 } }),
        hr: tenant("hr"),
        legal: tenant("legal", { retention_days: 7 }),
      },
    };
  },
  { now: () => new Date(Date.now() + skew) },
);
const { feishu, model } = world;
const { say, seen, save, call, list } = memoryKit(world);
const texts = (chat: string) => feishu.in(chat).map(({ text }) => text);

describe("a profile entry", () => {
  async function profile(value: string) {
    world.settings.tenants.acme.agents.main.memory = { profile: value };
    await world.reload();
  }
  let chats = 0;
  const inGroup = async (user: string) => (await seen(group(`oc_p${chats++}`, user))).raw;

  it("goes to groups only if it was saved, and is read, under `everywhere`", async () => {
    await save(dm("ou_ida"), "Takes Lithium", "user");
    await save(dm("ou_ida"), "Drinks Oolong", "user");
    await profile("everywhere");
    await save(dm("ou_ida"), "Rides a Brompton", "user");
    await save(dm("ou_ida"), "Drinks Oolong", "user");
    const shown = await inGroup("ou_ida");
    expect(["Lithium", "Oolong", "Brompton"].filter((word) => shown.includes(word))).toEqual([
      "Oolong",
      "Brompton",
    ]);
    await profile("private");
    expect(await inGroup("ou_ida")).not.toContain("Brompton");
  });

  it("stays private when its earlier text is restored", async () => {
    await save(dm("ou_joe"), "Owes Shylock", "user");
    await profile("everywhere");
    await call(dm("ou_joe"), "memory", {
      action: "replace",
      target: "user",
      old_text: "Owes",
      content: "Likes Venice",
    });
    expect(await inGroup("ou_joe")).toContain("Venice");
    const { id } = (await list({ user: "lark:ou_joe" })).find(({ content }) => content.includes("Venice"));
    expect((await world.api("POST", `/memories/${id}/restore`, { version: 1 })).body.content).toBe(
      "Owes Shylock",
    );
    expect(await inGroup("ou_joe")).not.toContain("Shylock");
    await profile("private");
  });

  it.each([
    ["private", false],
    ["everywhere", true],
  ])("of an earlier release keeps the reach of `%s`, under which it was upgraded", async (value, reaches) => {
    await profile(value);
    await save(dm(`ou_${value}`), "Keeps Axolotls", "user");
    await world.sql("update talaria.memories set travels = null where content = 'Keeps Axolotls'");
    await world.runJob("memory: marking older notes");
    await profile("everywhere");
    expect((await inGroup(`ou_${value}`)).includes("Axolotls")).toBe(reaches);
    await profile("private");
  });
});

it.each(["single", "pair"])(
  "the tenant %s answers a chat while it has background work for every slot",
  async (name) => {
    const [to, held] = [`${name}/lark`, gate()];
    const tenant = world.pluginHandle(name);
    model.script = ({ text }) => (text === `slow ${name}` ? held.opened.then(() => "Finished.") : undefined);
    const at = { ...group(`oc_${name}`), to };
    await world.feishuSay(
      { ...at, mention: true, text: `call start_task {"title":"One","prompt":"slow ${name}"}` },
      to,
    );
    await until(() => texts(at.chat!).some((text) => text.includes("has started")));
    // A schedule's `to`, or a task that was approved, starts with no regard to the others.
    const parent = await tenant.conversations.locate({ channel: "lark", chat: at.chat });
    const as = { person: null, speaker: null, detail: {} };
    await tenant.conversations.startChild({ parent, as, title: "Two", text: `slow ${name}` });
    await until(() => model.requests.some(({ text }) => text === `slow ${name}`));
    try {
      expect(await say(at, "meanwhile")).toBe("echo: meanwhile");
    } finally {
      held.open();
    }
    await until(() => texts(at.chat!).filter((text) => text.includes("Finished.")).length === 2);
  },
);

it("runs no turn in a group for someone who has left it, though they set the schedule there", async () => {
  feishu.members.set("oc_deal", { ou_eve: "Eve", ou_pat: "Pat" });
  model.script = () => undefined;
  const input = { action: "create", cron: "0 9 * * *", prompt: "Note the news in my profile" };
  await call(group("oc_deal", "ou_eve"), "schedule", input);
  const fire = async () => {
    const [asked, posted] = [model.requests.length, texts("oc_deal").length];
    skew += DAY_MS;
    await until(() => texts("oc_deal").length > posted);
    await world.idle();
    return model.requests.length - asked;
  };
  expect(await fire()).toBe(1);
  feishu.members.set("oc_deal", { ou_pat: "Pat" });
  expect(await fire()).toBe(0);
  expect(texts("oc_deal").at(-1)).toMatch(/was not run.*Note the news/s);
  const [{ id }] = (await world.api("GET", "/schedules")).body.items;
  await world.api("DELETE", `/schedules/${id}`);
});

describe("on a shared app, a reply to a message whose team is no longer known", () => {
  const app = world.settings.shared_channels.one;
  async function ask(given: FeishuSay) {
    const event = feishu.write(app, given);
    await world.request("/hooks/_shared/one", { method: "POST", ...seal(app, event.payload) });
    const reply = await until(() => feishu.answerTo(event.id));
    await world.idle();
    return reply;
  }
  async function pruned(user: string) {
    const { id } = await ask({ user, text: "/team legal the Zebra lawsuit" });
    skew += 40 * DAY_MS;
    await world.runJob("pruning shared channels");
    return { parent_id: id };
  }
  const since = (count: number) => JSON.stringify(model.requests.slice(count).map(({ raw }) => raw));

  it("goes to no team until its sender names one, and then without the quote", async () => {
    const message = await pruned("ou_both");
    const asked = model.requests.length;
    expect((await ask({ user: "ou_both", text: "any news?", message })).text).toContain("which team");
    expect(model.requests).toHaveLength(asked);
    expect((await ask({ user: "ou_both", text: "/team hr any news?", message })).text).toContain("[hr]");
    expect(since(asked)).not.toContain("Zebra");
  });

  it("goes to its sender's only team", async () => {
    const message = await pruned("ou_only");
    expect((await ask({ user: "ou_only", text: "any news?", message })).text).toContain("[legal]");
  });
});
