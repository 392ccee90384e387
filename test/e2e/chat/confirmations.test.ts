import { describe, expect, it } from "vitest";
import { defineTool, z } from "../../../src/sdk/index.ts";
import { seal } from "../../stand-ins/feishu-events.ts";
import { until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

const paid: string[] = [];
const pay = defineTool({
  name: "pay",
  description: "Pays.",
  input: z.object({ to: z.string() }),
  confirm({ to }) {
    if (to === "nobody") throw new Error("There is no such payee.");
    return to === "self" ? undefined : { action: "Pay an invoice", details: [["To", to]] };
  },
  run: ({ to }) => `paid ${paid.push(to) && to}`,
});
const world = await startWorld(
  ({ tenant, feishu, agent }) => ({
    tenants: {
      acme: tenant("acme", {
        agents: { main: agent(), strict: agent({ approval: { tools: ["pay"] } }) },
        channels: { lark: feishu.app({ admins: ["ou_admin"], chats: { oc_strict: { agent: "strict" } } }) },
      }),
    },
  }),
  { plugins: [{ name: "pay", tools: () => [pay] }] },
);
const { feishu } = world;
const { lark } = world.settings.tenants.acme.channels;
const call = (to: unknown) => `call pay ${JSON.stringify({ to })}`;
const codeIn = (text: string) => /\/approve (\w+)/.exec(text)![1]!;
const said = (chat: string, start: RegExp) =>
  until(() => feishu.in(chat).find(({ text }) => start.test(text))?.text);

describe("a call that the asker confirms", () => {
  it("takes only the asker's button, and runs once", async () => {
    const [chat, group] = ["oc_pay", true];
    const asked = await world.feishuAsk({ chat, group, text: call("Ann") });
    expect(asked).toMatch(/Pay an invoice\s+To: `Ann`/);
    const card = { ...feishu.in(chat)[0]! };
    const click = async (user: string) =>
      (
        await world.request("/hooks/acme/lark", {
          method: "POST",
          ...seal(lark, feishu.click(lark, card, "Confirm", user)),
        })
      ).body;
    expect((await click("ou_admin")).toast.content).toContain("Only the person who asked");
    expect(await world.feishuAsk({ chat, group, text: call("Ann") })).toContain("already waiting");
    expect(paid).toEqual([]);
    await click("ou_alice");
    expect(await said(chat, /^result/)).toContain("paid Ann");
    expect((await click("ou_alice")).toast.content).toContain("Nothing is waiting");
    expect(paid.splice(0)).toEqual(["Ann"]);
  });

  it("shows a value as text, and tells the model why it was refused", async () => {
    const chat = "oc_dm_pay";
    expect(await world.feishuAsk({ chat, text: call("a`\n\nAmount: `1") })).toMatch(/```\w*\na`\n\nAmount/);
    await world.feishuAsk({ chat, text: "/deny it is for Bob" });
    expect(await said(chat, /^error/)).toContain("it is for Bob");
    expect(paid).toEqual([]);
  });

  it("asks nothing where the tool does not, or where the call could not run", async () => {
    const ask = (to: unknown) => world.feishuAsk({ chat: "oc_dm_plain", text: call(to) });
    expect(await ask("nobody")).toMatch(/^error.*no such payee/);
    expect(await ask(undefined)).toMatch(/^error/);
    expect(await world.ask(call("Ann"), { user: "ann" })).toContain("must confirm it in a chat");
    expect(await ask("self")).toContain("paid self");
    expect(paid.splice(0)).toEqual(["self"]);
  });

  it("needs both the approver and the asker where both are wanted", async () => {
    const [chat, group] = ["oc_strict", true];
    const first = await world.feishuAsk({ chat, group, text: call("Cy") });
    await world.feishuAsk({ chat, group, user: "ou_admin", text: `/approve ${codeIn(first)}` });
    const second = await said(chat, /Please confirm/);
    expect(paid).toEqual([]);
    await world.feishuAsk({ chat, group, text: `/approve ${codeIn(second)}` });
    expect(await said(chat, /^result/)).toContain("paid Cy");
  });
});
