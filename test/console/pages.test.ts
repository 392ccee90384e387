// Every page that the navigation leads to, and the playground, in a real browser.
import { readFileSync } from "node:fs";
import axe from "axe-core";
import type { BrowserContextOptions, Page } from "playwright-core";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { chromiumPath, englishOn, launchBrowser } from "../support/browser.ts";
import { busyTenant, playTraffic } from "../support/traffic.ts";
import { gate, until } from "../support/wait.ts";
import { startWorld } from "../support/world.ts";

const TOKEN = "made-up-admin-token";
/** What people and the platforms say is never translated. */
const TRAFFIC = ["support/traffic.ts", "stand-ins/feishu.ts"]
  .map((file) => readFileSync(new URL(`../${file}`, import.meta.url), "utf8"))
  .join();
const WIDTHS = [320, 390, 820, 1280];

const world = await startWorld((stage) => ({
  server: { admin_token: TOKEN, secret_key: "made-up-secret-key-of-32-characters-or-more" },
  tenants: { acme: busyTenant(stage) },
}));

describe.runIf(chromiumPath)("in a browser", async () => {
  const browser = await launchBrowser();
  afterAll(() => browser?.close());
  beforeAll(() => playTraffic(world));
  const signIn = async (options: BrowserContextOptions = {}) => {
    const page = await browser!.newPage(options);
    await page.request.post(`${world.url}/console/login`, { form: { key: TOKEN } });
    return page;
  };

  async function faultsOf(page: Page): Promise<string[]> {
    await page.evaluate(axe.source);
    const { violations } = await page.evaluate<axe.AxeResults>("axe.run({ resultTypes: ['violations'] })");
    const faults = violations
      .filter(({ impact }) => impact === "serious" || impact === "critical")
      .map(({ id, nodes }) => `${id}: ${nodes[0]!.html}`);
    for (const width of WIDTHS) {
      await page.setViewportSize({ width, height: 800 });
      if (await page.evaluate("document.documentElement.scrollWidth > innerWidth"))
        faults.push(`overflows at ${width}`);
      if (
        await page.evaluate(
          "[...document.querySelectorAll('figcaption')].some((axis) => axis.offsetHeight > 24)",
        )
      )
        faults.push(`breaks a chart's labels at ${width}`);
    }
    return faults;
  }

  it.each([
    { locale: "en", colorScheme: "light", width: 1280 },
    { locale: "zh-CN", colorScheme: "dark", width: 320 },
  ] as const)(
    "has no serious fault and fits every width: $locale, $colorScheme",
    { timeout: 300_000 },
    async ({ width, ...options }) => {
      const page = await signIn(options);
      const faults: string[] = [];
      page.on("pageerror", (error) => faults.push(error.message));
      // One page of each kind is enough, whatever its id or query.
      const kindOf = (url: string) => new URL(url).pathname.replace(/[\da-f-]{36}|\d+$/, ":id");
      const found = new Map(
        [`${world.url}/console/t/acme`, `${world.url}/console/login`].map((url) => [kindOf(url), url]),
      );
      for (const [kind, url] of found) {
        const isDownload = (await page.request.get(url)).headers()["content-disposition"];
        if (isDownload) continue;
        await page.setViewportSize({ width, height: 800 });
        expect((await page.goto(url))!.status(), kind).toBe(200);
        faults.push(...(await faultsOf(page)).map((fault) => `${kind} ${fault}`));
        const labels = await page.locator("nav a, th, button, .card > header h2").allTextContents();
        // Names stay as they are, and so do two words that Chinese borrows.
        const english = labels.filter(
          (label) =>
            /^[A-Z]?[a-z ]+$/.test(label) && !/^(main|helper|lark|chat|ci|Token|Webhook)$/.test(label),
        );
        if (options.locale !== "en")
          faults.push(
            ...[...english, ...(await englishOn(page, TRAFFIC))].map(
              (text) => `${kind} is in English: ${text}`,
            ),
          );
        // These two fields are what makes a form redirect, keep its draft and act once.
        const bare = page.locator(
          "form[method=post]:not(.sign-out, #sign-in):not(:has([name=from]):has([name=once]))",
        );
        if (await bare.count()) faults.push(`${kind} has a form of its own making`);
        for (const link of await page.evaluate<string[]>("[...document.links].map(({ href }) => href)"))
          if (link.startsWith(`${world.url}/console/`) && !/lang=/.test(link) && !found.has(kindOf(link)))
            found.set(kindOf(link), link);
      }
      expect(faults).toEqual([]);
      for (const kind of ["conversations/:id", "turns/:id", "memory/new", "skills/:id", "settings/channels"])
        expect([...found.keys()]).toContain(`/console/t/acme/${kind}`);
    },
  );

  describe("the playground", () => {
    const start = async () => {
      const page = await signIn();
      await page.goto(`${world.url}/console/t/acme/playground`);
      const box = page.getByLabel("Message", { exact: true });
      const say = async (text: string) => {
        await box.fill(text);
        await box.press("Enter");
      };
      return {
        page,
        box,
        say,
        sees: (text: string | RegExp) => page.locator(".playground").getByText(text).first().waitFor(),
      };
    };

    it("keeps a chat through a reload and a change of agent, lists it, and runs commands", async () => {
      const { page, box, say, sees } = await start();
      await say("first words");
      await page.getByRole("link", { name: "first words" }).waitFor();
      await box.fill("a draft");
      await page.reload();
      await sees("echo: first words");
      expect(await box.inputValue()).toBe("a draft");
      await page.getByLabel("Agent").selectOption("helper");
      await sees("Say something to start");
      await page.getByRole("link", { name: "first words" }).click();
      await page.waitForURL(/agent=main/);
      await say("/help");
      await sees("/status");
      await say("/new");
      await page.locator(".bot:not(.working)").nth(2).waitFor();
      await say("after that");
      await sees("echo: after that");
      expect(world.model.about("/new")).toEqual([]);
      expect(world.model.about("after that")[0]!.raw).not.toContain("first words");
    });

    it("gives a failure's cause and fix, keeps a refused draft, and stops a silent model", async () => {
      const { page, box, say, sees } = await start();
      await say("  ");
      await sees("Write a message first.");
      await page.evaluate("document.querySelector('#composer').elements.csrf.value += 'x'");
      await say("my draft");
      await sees("The form is from another session");
      expect(await box.inputValue()).toBe("my draft");

      await page.reload();
      world.model.script = () => ({ status: 401 });
      await box.press("Enter");
      await sees("Fix: Check llm_config.api_key");
      expect(await page.getByRole("link", { name: "Timeline" }).count()).toBe(1);

      const held = gate();
      world.model.script = () => held.opened;
      await say("hang");
      await until(() => world.model.about("hang").length);
      await page.reload();
      await page.getByRole("button", { name: "Stop" }).click();
      await sees("stopped");
      held.open();
    });

    it("shows what comes later, sends what was written offline, and keeps its chat in another language", async () => {
      const { page, say, sees } = await start();
      await page.context().setOffline(true);
      await say("from a tunnel");
      await sees("keeps trying");
      await page.context().setOffline(false);
      await sees("echo: from a tunnel");
      expect(world.model.about("from a tunnel")).toHaveLength(1);

      const { items } = (await world.api("GET", "/conversations?limit=100")).body;
      const { id } = items.find(({ session_key }) =>
        session_key.endsWith(new URL(page.url()).searchParams.get("session")),
      );
      await world.pluginHandle().ask(id, "the kettle boils");
      await sees("echo: the kettle boils");
      expect(await page.locator(".said.event .bubble").textContent()).toBe("the kettle boils");
      await page.getByRole("link", { name: "中文" }).click();
      await page.getByRole("button", { name: "发送" }).waitFor();
      await sees("echo: from a tunnel");
    });

    it("stays where it was scrolled while a reply streams", async () => {
      const { page, say, sees } = await start();
      const held = gate();
      world.model.script = () => held.opened.then(() => "the end");
      await say("line\n".repeat(80));
      await page.locator(".working").waitFor();
      await page.evaluate("document.querySelector('#chat').scrollTop = 0");
      held.open();
      await sees("Timeline");
      expect(await page.evaluate("document.querySelector('#chat').scrollTop")).toBe(0);
    });
  });
});
