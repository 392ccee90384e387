// One app for two teams, and a helpdesk's forms, in a real browser.
import type { Page } from "playwright-core";
import { afterAll, describe, expect, it } from "vitest";
import type { FeishuSay } from "../stand-ins/feishu-events.ts";
import { chromiumPath, englishOn, launchBrowser } from "../support/browser.ts";
import { until } from "../support/wait.ts";
import { startWorld } from "../support/world.ts";

const TOKEN = "made-up-admin-token";
const world = await startWorld(({ feishu, agent }) => ({
  server: { admin_token: TOKEN, secret_key: "made-up-secret-key" },
  shared_channels: { lark: feishu.app({ pace: false }) },
  templates: { department: { agents: { main: agent() } } },
  tenants: {},
}));
const { feishu, model } = world;
const { lark } = world.settings.shared_channels;
for (const [id, name] of Object.entries({
  oc_hr: "People team",
  oc_finance: "Money matters",
  oc_duty: "On duty",
})) {
  feishu.workspace.chats.set(id, ["ou_ann"]);
  feishu.workspace.names.set(id, name);
}
feishu.workspace.names.set("ou_ann", "Ann");

async function ask(say: FeishuSay) {
  const event = feishu.event(lark, { user: "ou_ann", mention: say.group, ...say });
  await world.request("/hooks/_shared/lark", event);
  return (await until(() => feishu.answerTo(event.id))).text;
}

describe.runIf(chromiumPath)("in a browser", async () => {
  const browser = await launchBrowser();
  afterAll(() => browser?.close());
  const context = await browser?.newContext();
  context?.setDefaultTimeout(Number(process.env.TALARIA_TEST_WAIT_MS ?? 30_000));
  const signIn = () => context!.request.post(`${world.url}/console/login`, { form: { key: TOKEN } });
  async function open(path: string) {
    const page = await context!.newPage();
    await page.goto(`${world.url}/console${path}`);
    return page;
  }
  async function press(page: Page, name: string) {
    await Promise.all([
      page.waitForEvent("load"),
      page.getByRole("button", { name, exact: true }).first().click(),
    ]);
    return page.locator("body").innerText();
  }
  async function pick(page: Page, label: string, name: string) {
    await page.getByRole("combobox", { name: label, exact: true }).fill(name);
    await page
      .getByRole("option", { name: new RegExp(`^${name}`) })
      .first()
      .click();
  }
  /** Lets the session end under a filled form, presses its button, and signs in again. */
  async function pressSignedOut(page: Page, name: string) {
    await context!.clearCookies({ name: "talaria_session" });
    await press(page, name);
    await page.locator("[name=key]").fill(TOKEN);
    await press(page, "Sign in");
  }

  it("makes two tenants on one app, and each answers in its own group", { timeout: 120_000 }, async () => {
    await signIn();
    model.script = ({ system }) => /I am \w+/.exec(system)?.[0];
    for (const [name, group] of [
      ["hr", "People team"],
      ["finance", "Money matters"],
    ] as const) {
      const page = await open("/tenants");
      await page.getByLabel("Name", { exact: true }).fill(name);
      await press(page, "Create tenant");
      await page.getByRole("link", { name: "Routes on lark" }).click();
      await pick(page, "Groups", group);
      await pick(page, "People", "Everyone");
      expect(await press(page, "Save")).toContain("The routes are in force");
      await page.goto(`${world.url}/console/t/${name}/settings`);
      await page.locator("[name='set.system_prompt']").fill(`I am ${name}.`);
      await press(page, "Save");
    }
    expect(await ask({ chat: "oc_hr", group: true, text: "Who?" })).toBe("I am hr");
    expect(await ask({ chat: "oc_finance", group: true, text: "Who?" })).toBe("I am finance");
    expect(await (await open("/tenants")).locator("table").innerText()).toContain("groups: 1, DMs: everyone");
  });

  it("merges two tabs' routes, refuses a group that is taken, and keeps a draft through a sign-in", {
    timeout: 120_000,
  }, async () => {
    const path = "/tenants/hr/routes/lark";
    const [first, second] = [await open(path), await open(path)];
    await pick(first, "Groups", "On duty");
    await press(first, "Save");
    await pick(second, "People", "Ann");
    await pressSignedOut(second, "Save");
    await press(second, "Save");
    await second.reload();
    const { body } = await world.request("/admin/v1/shared-channels/lark/routes", {
      headers: { authorization: `Bearer ${TOKEN}` },
    });
    expect([body.version, body.routes.at(-1)]).toEqual([
      4,
      { tenant: "hr", chats: ["oc_hr", "oc_duty"], people: ["*", "ou_ann"] },
    ]);
    await pick(second, "Groups", "Money matters");
    expect(await press(second, "Save")).toContain("oc_finance already belongs to finance");
  });

  it("names a duty chat, answers from two tabs once, and edits the approved answer", {
    timeout: 120_000,
  }, async () => {
    const settings = await open("/t/hr/settings");
    await settings.locator("details.folded > summary").first().click();
    await pick(settings, "Duty chat", "On duty");
    await press(settings, "Save");
    await ask({ text: "/team hr /human How many days of leave?" });

    const [first, second] = [await open("/t/hr/pending"), await open("/t/hr/pending")];
    await second.getByLabel("Your answer").fill("20 days.");
    await first.getByLabel("Your answer").fill("15 days.");
    await first.getByLabel("Also open").check();
    await pressSignedOut(first, "Send answer");
    expect(await press(first, "Send answer")).toContain("now an approved answer");
    await first.reload();
    await second.reload();
    await world.idle();
    expect(feishu.in("oc_dm_ou_ann").filter(({ text }) => text.includes(" days."))).toMatchObject([
      { text: expect.stringMatching(/\[hr][\s\S]*15 days/) },
    ]);

    await first.goto(`${world.url}/console/t/hr/knowledge`);
    await first.getByRole("link", { name: "How many days of leave?" }).click();
    await second.goto(first.url());
    await first.getByLabel("Answer", { exact: true }).fill("16 days.");
    await press(first, "Save");
    await second.getByLabel("Question").fill("How much annual leave?");
    await pressSignedOut(second, "Save");
    await press(second, "Save");
    await second.reload();
    expect(
      await second
        .locator("textarea[name=question], textarea[name=answer]")
        .evaluateAll((fields: any[]) => fields.map(({ value }) => value)),
    ).toEqual(["How much annual leave?", "16 days."]);
  });

  it("has these pages in Chinese, at a phone's width", { timeout: 120_000 }, async () => {
    await world.runJob("knowledge: indexing");
    for (const text of [
      "/team hr",
      'call knowledge_search {"query":"parking"}',
      "/bad 15",
      "/human parking?",
    ])
      await ask({ text });
    const page = await open("/t/hr/knowledge?lang=zh");
    const answer = (await page
      .locator("a[href*='/knowledge/answers/']")
      .first()
      .getAttribute("href"))!.replace("/console", "");
    for (const path of [
      "/tenants",
      "/tenants/hr",
      "/tenants/hr/routes/lark",
      "/t/hr/pending",
      "/t/hr/quality",
      "/t/hr/knowledge",
      "/t/hr/settings/channels/lark",
      answer,
    ]) {
      await page.setViewportSize({ width: 320, height: 800 });
      await page.goto(`${world.url}/console${path}`);
      await page.evaluate(
        "document.querySelectorAll('main details').forEach((folded) => { folded.open = true; })",
      );
      expect(
        await page.evaluate("document.documentElement.scrollWidth - innerWidth"),
        path,
      ).toBeLessThanOrEqual(0);
      expect(
        await englishOn(
          page,
          "How much annual leave How many days of leave Nothing was found Other words may find it",
        ),
        path,
      ).toEqual([]);
    }
  });
});
