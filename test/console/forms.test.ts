// Each form of the console in a real browser: with a second tab, a reload after its post, and an ended session.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { BrowserContext, Page } from "playwright-core";
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, it, onTestFinished } from "vitest";
import { chromiumPath, englishOn, launchBrowser } from "../support/browser.ts";
import { busyTenant, playTraffic } from "../support/traffic.ts";
import { gate, until } from "../support/wait.ts";
import { startWorld } from "../support/world.ts";

const TOKEN = "made-up-admin-token";

const world = await startWorld((stage) => ({
  server: { admin_token: TOKEN, secret_key: "made-up-secret-key-of-32-characters-or-more" },
  network: { allow_private: ["127.0.0.1"] },
  templates: { team: { agents: { main: stage.agent() } } },
  tenants: { acme: busyTenant(stage) },
}));
const { api, feishu, model } = world;
const own = async () => (await api("GET", "/settings")).body.settings;

describe.runIf(chromiumPath)("in a browser", async () => {
  const browser = await launchBrowser();
  let context: BrowserContext;
  const paths: Record<string, string> = {};
  const scriptErrors: string[] = [];

  const signIn = () => context.request.post(`${world.url}/console/login`, { form: { key: TOKEN } });
  async function open(path: string) {
    const page = await context.newPage();
    page.on("dialog", (dialog) => dialog.accept());
    page.on("pageerror", (error) => scriptErrors.push(error.message));
    await page.goto(
      `${world.url}/console${path.startsWith("/tenants") || path.startsWith("/t/") ? "" : "/t/acme"}${path}`,
    );
    return page;
  }
  const field = (page: Page, name: string) => page.locator(`[name="${name}"]:not([type=hidden])`).first();
  /** Presses a button, of the form with this field if one is named, and waits for the page that follows. */
  async function press(page: Page, name: string, beside?: string) {
    const scope = beside ? page.locator("form", { has: page.locator(`[name="${beside}"]`) }).first() : page;
    await Promise.all([
      page.waitForEvent("load"),
      scope.getByRole("button", { name, exact: true }).first().click(),
    ]);
    return (await page.locator("#outcome").allTextContents()).join();
  }
  async function pick(page: Page, label: string, typed: string, option: string | RegExp = typed) {
    await page.getByRole("combobox", { name: label }).first().fill(typed);
    await page.getByRole("option", { name: option }).first().click();
  }
  async function upload(page: Page, name: string, text: string) {
    await field(page, "file").setInputFiles({ name, mimeType: "text/plain", buffer: Buffer.from(text) });
    await press(page, "Upload");
  }

  beforeAll(async () => {
    await playTraffic(world);
    const { workspace } = feishu;
    const names = {
      "od-sales": "Sales",
      "od-ops": "Operations",
      ou_w1: "Wang Wei",
      ou_w2: "Wang Wei",
      oc_duty: "On call",
    };
    for (const [id, name] of Object.entries(names)) workspace.names.set(id, name);
    workspace.people.set("ou_w1", { departments: ["od-sales"] }).set("ou_w2", { departments: ["od-ops"] });
    workspace.chats.set("oc_duty", []);
    context = await browser!.newContext();
    context.setDefaultTimeout(Number(process.env.TALARIA_TEST_WAIT_MS ?? 30_000));
    await signIn();
    const page = await open("/conversations?q=left");
    await page.locator("td a").first().click();
    paths.turn = (await page.getByRole("link", { name: "Timeline" }).first().getAttribute("href"))!.replace(
      "/console",
      "",
    );
    paths.note = `/memory/${(await api("POST", "/memories", { content: "Lunch is at noon." })).body.id}`;
    await page.goto(`${world.url}/console/t/acme/knowledge`);
    paths["note-to-erase"] =
      `/memory/${(await api("POST", "/memories", { content: "Tea is at four." })).body.id}`;
    await upload(page, "hours.txt", "The gym opens at six.");
    paths.readers = (await page.locator("a[href*='/readers']").first().getAttribute("href"))!.replace(
      "/console",
      "",
    );
    await page.goto(`${world.url}/console/t/acme/skills`);
    paths.skill = (await page.locator("td a").first().getAttribute("href"))!.replace("/console", "");
  });
  afterEach(async () => {
    for (const page of context.pages()) await page.close();
    await context.clearCookies({ name: "talaria_language" });
    expect(scriptErrors.splice(0)).toEqual([]);
  });
  afterAll(() => browser?.close());

  interface Case {
    path?: string;
    button: string;
    /** The button to press after signing in, if that leads to another page. */
    again?: string;
    /** The first tab types the first text into this field, and the second tab the other. */
    type?: [field: string, first: string, second: string];
    /** Makes what the form acts on, and may return its page. */
    before?(): Promise<unknown>;
    prepare?(page: Page): Promise<unknown>;
    after?(): Promise<unknown>;
    /** What the second tab is told, or shown, after the first has posted. */
    late: RegExp;
  }
  const pathOf = (url: string) => new URL(url, world.url).pathname.replace("/console", "");
  async function testDraft(prompt: string) {
    const page = await open("/settings");
    await field(page, "set.system_prompt").fill(prompt);
    await press(page, "Test this draft");
    return page;
  }
  async function teach() {
    const audience = "audience=agent:main:api:ada";
    await api("POST", `/skills?${audience}`, { name: "tidy", prompt_template: "First." });
    await api("PATCH", `/skills/tidy?${audience}`, { prompt_template: "Second.", shared: true });
    const page = await open("/skills?q=ada");
    paths["own-skill"] = pathOf((await page.locator("td a").first().getAttribute("href"))!);
  }
  const unfold = (page: Page) =>
    page.evaluate("for (const more of document.querySelectorAll('details')) more.open = true");
  const [judging, held] = [gate(), gate()];
  const CLASH = /someone else changed the same field/;
  const cases: Record<string, Case> = {
    "an agent": {
      path: "/settings",
      button: "Save",
      type: ["set.system_prompt", "Be brief.", "Be kind."],
      late: CLASH,
    },
    "the time zone": {
      path: "/settings",
      button: "Save",
      type: ["set.timezone", "Europe/Oslo", "Asia/Tokyo"],
      late: CLASH,
    },
    "a channel": {
      path: "/settings/channels/lark",
      button: "Save",
      prepare: (page) => pick(page, "Who may talk", "On call"),
      late: /Nothing has changed/,
    },
    "a channel's test": {
      path: "/settings/channels/lark",
      button: "Test the connection",
      late: /Test result/,
    },
    "a new channel": {
      path: "/settings/connect/webhook",
      button: "Test and connect",
      type: ["name", "builds", "builds"],
      prepare: (page) => field(page, "set.auth.secret").fill("a-made-up-secret-of-some-length"),
      late: /already in use/,
    },
    "a channel's removal": {
      path: "/settings/channels/builds",
      button: "Disconnect",
      late: /Saved as version/,
    },
    "a new key": {
      path: "/settings/keys",
      button: "Create key",
      type: ["name", "reports", "reports"],
      late: /already in use/,
    },
    "a key's revocation": { path: "/settings/keys", button: "Revoke", late: /Nothing has changed/ },
    "a restore": { path: "/settings/history/1", button: "Restore", late: /Saved as version/ },
    "a note": {
      path: "note",
      button: "Save",
      type: ["content", "Lunch is at one.", "Lunch is at two."],
      late: CLASH,
    },
    "a note's restore": { path: "note", button: "Restore", late: /someone edited the note first/ },
    "a new note": {
      path: "/memory/new",
      button: "Save",
      type: ["content", "Ship on Fridays.", "Ship on Fridays."],
      prepare: (page) => pick(page, "Belongs to", "platform"),
      late: /already/,
    },
    "a rating": {
      path: "turn",
      button: "Save the rating",
      type: ["comment", "Clear.", "Too long."],
      prepare: (page) => field(page, "rating").selectOption("up"),
      late: CLASH,
    },
    "a case": {
      path: "turn",
      button: "Save as a case",
      type: ["judge", "It has a table.", "It has a list."],
      late: CLASH,
    },
    "a rating's removal": { path: "turn", button: "Remove my rating", late: /Nobody has rated/ },
    "a draft's test": {
      path: "/settings",
      button: "Test this draft",
      type: ["set.system_prompt", "Be exact.", "Be quick."],
      async before() {
        model.script = () => {
          held.open();
          return judging.opened;
        };
      },
      // The script ends with this case, and the next needs the evaluation to be running still.
      after: () => held.opened,
      late: /already running/,
    },
    "an evaluation's cancelling": {
      async before() {
        const page = await open("/quality");
        return pathOf((await page.locator("a[href*='/evaluations/']").first().getAttribute("href"))!);
      },
      button: "Cancel",
      late: /cancelled/,
    },
    "a tested draft": {
      async before() {
        judging.open();
        const page = await testDraft("Be thorough.");
        await page.getByRole("button", { name: "Save this draft" }).waitFor();
        return pathOf(page.url());
      },
      button: "Save this draft",
      again: "Save",
      late: /Nothing has changed/,
    },
    "a case's deletion": { path: "/quality", button: "Delete", late: /No such/ },
    readers: {
      path: "readers",
      button: "Save",
      prepare: (page) => pick(page, "Readers", "Sales", /^Sales/),
      late: /saved/,
    },
    "a document's deletion": { path: "/knowledge", button: "Delete", late: /No such/ },
    "a skill": { path: "skill", button: "Retire", late: /changed first/ },
    "a skill's return": { path: "skill", button: "Put back in use", late: /changed first/ },
    "a skill's unsharing": {
      path: "own-skill",
      before: teach,
      button: "Stop sharing",
      late: /changed first/,
    },
    "a skill's rollback": { path: "own-skill", button: "Roll back", late: /changed first/ },
    "a skill's sharing": { path: "own-skill", button: "Share with every chat", late: /changed first/ },
    "a skill's deletion": { path: "own-skill", button: "Delete everywhere", late: /No such/ },
    "a denial": {
      path: "/pending",
      button: "Deny",
      type: ["reason", "Not today.", "Never."],
      late: /was denied/,
    },
    "a pairing": { path: "/pending", button: "Approve", late: /may now talk/ },
    "a pairing's revocation": { path: "/pending", button: "Revoke", prepare: unfold, late: /is shut out/ },
    "a pairing after all": {
      path: "/pending",
      button: "Approve after all",
      prepare: unfold,
      late: /may now talk/,
    },
    "a dismissal": { path: "/pending", button: "Dismiss", late: /was dismissed/ },
    "a retry": {
      path: "/pending",
      async before() {
        await world.idle();
        feishu.faults.push("refuse");
        await world.feishuSay({ text: "Is it up?" });
        await world.idle();
      },
      button: "Retry",
      late: /delivered/,
    },
    "an approval": {
      path: "/pending",
      async before() {
        model.script = ({ results }) => (results.length ? "Done." : { calls: [{ name: "list_directory" }] });
        await world.feishuSay({ text: "List the folder" });
        await world.idle();
      },
      button: "Approve",
      late: /approved/,
    },
    "a scan": {
      path: "/settings/connect/feishu",
      button: "Show the QR code",
      type: ["scan.name", "sales", "support"],
      prepare: (page) => field(page, "scan.domain").fill(feishu.url),
      late: /Scan this/,
    },
    "a second scan": {
      path: "/settings/channels/support",
      async before() {
        const page = await open("/settings/connect/feishu");
        await field(page, "scan.name").fill("support");
        await field(page, "scan.domain").fill(feishu.url);
        await press(page, "Show the QR code");
        feishu.scan((await page.getByRole("link", { name: "Open the link" }).getAttribute("href"))!, {
          user: "ou_ann",
        });
        await page.getByRole("link", { name: "Open the channel" }).waitFor();
      },
      button: "Show the QR code",
      late: /Scan this/,
    },
    "a conversation's erasure": {
      async before() {
        const page = await open("/conversations?q=Summarise");
        return pathOf((await page.locator("td a").first().getAttribute("href"))!);
      },
      button: "Erase",
      late: /No such/,
    },
    "a schedule": { path: "/pending", button: "Cancel", late: /No such/ },
    "a task": {
      async before() {
        model.script = ({ text }) => (text === "never ends" ? gate().opened : undefined);
        await world.ask('call start_task {"title":"Long","prompt":"never ends"}', { session: "tasks" });
        return "/pending";
      },
      button: "Stop",
      late: /already ended/,
    },
    "an erasure": { path: "note-to-erase", button: "Erase", late: /No such/ },
    "a new tenant": {
      path: "/tenants",
      button: "Create tenant",
      type: ["name", "hr", "hr"],
      late: /A tenant has this name/,
    },
    "a tenant's key": { path: "/tenants/hr", button: "Replace the admin key", late: /Copy it now/ },
    "a tenant's deletion": {
      path: "/tenants/hr",
      button: "Delete this tenant",
      type: ["confirm", "hr", "hr"],
      late: /are deleted|No such/,
    },
  };

  async function outlives(_: string, one: Case) {
    const { button, type: [name, ...texts] = [], prepare, late } = one;
    const made = await one.before?.();
    const path = one.path ? (paths[one.path] ?? one.path) : String(made);
    const [first, second] = [await open(path), await open(path)];
    // The second tab stays as it was opened, as one in the background does.
    await second.route("**/*", (route) =>
      route.request().headers()["x-talaria-following"] ? route.abort() : route.continue(),
    );
    for (const [at, page] of [first, second].entries()) {
      await prepare?.(page);
      if (name) await field(page, name).fill(texts[at]!);
    }

    const cookies = await context.cookies();
    await context.clearCookies({ name: "talaria_session" });
    await press(first, button, name);
    await first.getByLabel("Admin token").fill(TOKEN);
    expect(await press(first, "Sign in")).toContain("session had ended");
    if (name) expect(await field(first, name).inputValue()).toBe(texts[0]);
    if (prepare === unfold) await unfold(first);
    await press(first, one.again ?? button, name);
    expect(await first.locator(".outcome.bad").allTextContents()).toEqual([]);

    const posts: string[] = [];
    first.on("request", (request) => request.method() === "POST" && posts.push(request.url()));
    expect((await first.reload())!.status()).toBe(200);
    await first.goBack();
    expect([posts, await first.locator("#new-key").count()]).toEqual([[], 0]);

    await context.addCookies(cookies);
    await press(second, button, name);
    expect(await second.locator("main").textContent()).toMatch(late);
    if (late === CLASH) {
      expect([
        await field(second, name!).inputValue(),
        await second.locator(".clash pre").textContent(),
      ]).toEqual([texts[1], texts[0]]);
    }
    const language = await context.request.get(
      world.url + (await second.locator(".language").getAttribute("href")),
    );
    expect(await language.text()).toContain('lang="zh-CN"');
    await one.after?.();
  }
  it.each(Object.entries(cases))("%s outlives an ended session, a reload and a second tab", outlives);

  it("keeps another tab's removal of an admin, and tells two people of one name apart", async () => {
    const [a, b] = [await open("/settings/channels/lark"), await open("/settings/channels/lark")];
    await a.getByRole("button", { name: "Remove ou_bob" }).click();
    await press(a, "Save");
    await b.getByRole("combobox", { name: "Admins" }).fill("wang");
    await b.getByRole("option", { name: "Sales" }).waitFor();
    expect(await b.getByRole("listbox").getByRole("option").allTextContents()).toEqual([
      "Wang Wei Person · Sales · ou_w1",
      "Wang Wei Person · Operations · ou_w2",
    ]);
    await b.keyboard.press("ArrowDown");
    await b.keyboard.press("Enter");
    await field(b, "set.respond").selectOption("auto");
    expect(await press(b, "Save")).toContain("Saved as version");
    expect((await own()).channels.lark).toMatchObject({ admins: ["ou_w2"], respond: "auto" });
  });

  it("merges different fields of a note, and saves over a clash only once it has been shown", async () => {
    const [a, b, c] = [await open(paths.note!), await open(paths.note!), await open(paths.note!)];
    const note = async () => (await api("GET", paths.note!.replace("memory", "memories"))).body;
    await field(a, "tier").selectOption("core");
    await press(a, "Save");
    await field(b, "content").fill("Lunch is free.");
    await press(b, "Save");
    await field(c, "content").fill("Lunch is late.");
    expect(await press(c, "Save")).toMatch(CLASH);
    await c.reload();
    expect(await note()).toMatchObject({ content: "Lunch is free.", tier: "core" });
    await press(c, "Save");
    expect(await note()).toMatchObject({ content: "Lunch is late.", tier: "core" });
  });

  it("keeps a draft through the page's other Save and a test of it, and picks the alert chat", async () => {
    await api("POST", `${paths.turn!.replace("/t/acme", "")}/case`, { judge: "It is polite." });
    const page = await open("/settings");
    await field(page, "set.system_prompt").fill("An unsaved thought.");
    await pick(page, "Chat for alerts", "On call");
    await press(page, "Save", "set.timezone");
    expect(await own()).toMatchObject({ alerts: { channel: "lark", chat: "oc_duty" } });
    expect(await field(page, "set.system_prompt").inputValue()).toBe("An unsaved thought.");
    await press(page, "Test this draft");
    await page.getByText("Criterion: It is polite.").waitFor();
    await page.getByRole("button", { name: "Save" }).waitFor();
    await page.getByRole("link", { name: "Settings" }).click();
    await page.getByText("not saved").waitFor();
    expect(await field(page, "set.system_prompt").inputValue()).toBe("An unsaved thought.");
    await press(page, "Discard them");
    expect(await field(page, "set.system_prompt").inputValue()).not.toContain("unsaved");
  });

  it("keeps the right secrets when one is wrong, shows none, and says why in Chinese", async () => {
    const app = feishu.app();
    const page = await open("/settings/connect/feishu?lang=zh");
    const typed = {
      app_id: app.app_id,
      app_secret: "wrong-secret",
      verification_token: app.verification_token,
      encrypt_key: app.encrypt_key,
      domain: app.domain,
      allow: "",
    };
    await unfold(page);
    await field(page, "set.mode").selectOption("webhook");
    for (const [key, text] of Object.entries(typed)) if (text) await field(page, `set.${key}`).fill(text);
    await page.locator(".picker input").first().fill("*");
    expect(await press(page, "测试并连接")).toContain("凭证与基础信息");
    expect(await englishOn(page, "app secret invalid")).toEqual([]);
    expect(await page.content()).not.toContain(app.verification_token);
    await field(page, "set.app_secret").fill(app.app_secret);
    expect(await press(page, "测试并连接")).toContain("已保存");
    expect((await own()).channels.feishu).toMatchObject({
      verification_token: "********",
      encrypt_key: "********",
      allow: ["*"],
    });
  });

  it("leaves a good rating good on Enter", async () => {
    const page = await open(paths.turn!);
    await field(page, "rating").selectOption("up");
    await press(page, "Save the rating");
    await field(page, "comment").fill("Still clear.");
    await Promise.all([page.waitForEvent("load"), page.keyboard.press("Enter")]);
    expect((await api("GET", "/feedback")).body.items).toMatchObject([
      { rating: "up", comment: "Still clear." },
    ]);
  });

  it("keeps an upload's readers through a sign-in, though its file must be chosen again", async () => {
    const page = await open("/knowledge");
    await pick(page, "Readers", "Sales", /^Sales/);
    await context.clearCookies({ name: "talaria_session" });
    await upload(page, "prices.txt", "A seat costs nine.");
    await page.getByLabel("Admin token").fill(TOKEN);
    await press(page, "Sign in");
    await upload(page, "prices.txt", "A seat costs nine.");
    await page.reload();
    expect(await page.locator("tr", { hasText: "prices.txt" }).getByRole("link").allTextContents()).toEqual([
      "Sales",
    ]);
    expect(await field(page, "readers").inputValue()).toBe("");
  });

  it("keeps one document, with the first tab's readers, when two tabs upload it", async () => {
    const [a, b] = [await open("/knowledge"), await open("/knowledge")];
    await pick(a, "Readers", "Sales", /^Sales/);
    await upload(a, "rota.txt", "Ann is on call.");
    await upload(b, "rota.txt", "Bob is on call.");
    await a.reload();
    expect(await a.locator("tr", { hasText: "rota.txt" }).getByRole("link").allTextContents()).toEqual([
      "Sales",
    ]);
  });

  it("follows an upload, and keeps the good text when a broken file replaces it", async () => {
    const page = await open("/knowledge");
    await upload(page, "menu.txt", "Soup is on Monday.");
    await page.locator("tr", { hasText: "menu.txt" }).getByText("indexed").waitFor();
    await upload(page, "menu.txt", "\0\x01\x02\0\0\x03".repeat(40));
    await page.getByText("uploaded before it is still in use").waitFor();
    await field(page, "q").fill("soup");
    await press(page, "Search");
    expect(await page.locator(".bubble").allTextContents()).toEqual(["Soup is on Monday."]);
  });

  it("puts a new request at the top of Pending, and asking for news fills no audit log", async () => {
    const page = await open("/pending");
    const entries = async () => (await api("GET", "/audit?limit=1")).body.items[0].id;
    const before = await entries();
    await page.waitForResponse((response) => response.request().headers()["x-talaria-following"] === "stamp");
    expect(await entries()).toBe(before);
    model.script = () => ({ calls: [{ name: "list_directory", input: { dir_path: "news" } }] });
    await world.feishuSay({ text: "look at the news" });
    await page.locator("main > .card").first().getByText("look at the news").waitFor();
  });

  it("lists a dead MCP server and a source that cannot be read, in Chinese", async () => {
    const folder = mkdtempSync(join(tmpdir(), "talaria-source-"));
    const broken = world.agent({
      knowledge: [{ path: folder }],
      mcp_servers: [{ name: "tickets", type: "http", url: `${world.url}/nothing-here` }],
    });
    const api_keys = [{ name: "admin", key: "broken-admin-key", role: "admin" }];
    world.settings.tenants.broken = { api_keys, agents: { main: broken } };
    rmSync(folder, { recursive: true });
    await world.reload();
    const page = await open("/t/broken?lang=zh");
    await page.locator(".alarm").getByRole("link", { name: "MCP 服务 tickets" }).waitFor();
    await page.locator(".alarm").getByRole("link", { name: "无法读取来源" }).waitFor();
    expect(
      await englishOn(
        page,
        "Error POSTing to endpoint; No route answers POST at this path; ENOENT: no such file or directory",
      ),
    ).toEqual([]);
  });

  it("starts a new tenant with a checklist, and puts what stops it first on Overview and Tenants", async () => {
    world.settings.tenants.fresh = {
      self_service: true,
      api_keys: [{ name: "admin", key: "fresh-admin-key", role: "admin" }],
      agents: { main: world.agent() },
    };
    await world.reload();
    const page = await open("/t/fresh");
    const entries = () => page.locator("main > .card").first().locator(".entries a").allTextContents();
    expect(await entries()).toEqual(["Choose a model", "Connect a chat", "Add documents", "Say hello"]);

    const chat = await open("/t/fresh/playground");
    const say = async (text: string) => {
      await chat.getByLabel("Message", { exact: true }).fill(text);
      await chat.keyboard.press("Enter");
    };
    const held = gate();
    let tries = 0;
    model.script = () => (tries++ ? held.opened.then(() => ({ status: 401 })) : { status: 500 });
    await say("hello");
    await page.getByRole("link", { name: "still trying" }).waitFor();
    held.open();
    await page.getByRole("link", { name: "has not answered since" }).click();
    await page.getByText("Fix: Check llm_config.api_key").waitFor();
    await page.goBack();
    await page.getByRole("link", { name: "1 failed" }).click();
    await page.locator("td .badge", { hasText: "failed" }).waitFor();

    model.script = () => "I am back.";
    await say("again");
    await chat.getByText("I am back.").waitFor();
    world.settings.tenants.fresh.limits = { daily_tokens: 1, person_daily_tokens: 1 };
    await world.reload();
    await page.goto(`${world.url}/console/t/fresh`);
    expect(await entries()).toEqual([
      expect.stringContaining("daily token limit is used up"),
      expect.stringContaining("used their 1 tokens: 1"),
    ]);
    await page.goto(`${world.url}/console/tenants`);
    expect(await page.locator("tr", { hasText: "fresh" }).textContent()).toContain(
      "daily token limit is used up",
    );
  });

  // These cases make what they act on, so each can run alone.
  describe("in a second tenant", () => {
    const shop = (method: string, path: string, body?: object) => api(method, path, body, "shop-admin-key");
    const ask = (text: string, user = "ou_alice") =>
      world.feishuAsk({ user, chat: `oc_shop_${user}`, text }, "shop/lark");
    const firstLink = async (path: string) =>
      pathOf((await (await open(path)).locator("td a").first().getAttribute("href"))!);
    const endSession = () => context.clearCookies({ name: "talaria_session" });
    async function enter(page: Page, key = TOKEN) {
      await page.getByLabel("Admin token").fill(key);
      return press(page, "Sign in");
    }
    async function expectQuietReload(page: Page) {
      const request = (await page.reload())!.request();
      expect([request.method(), request.redirectedFrom()]).toEqual(["GET", null]);
    }

    beforeAll(async () => {
      world.settings.server.public_url = world.url;
      world.settings.tenants.shop = world.tenant("shop", {
        agents: { main: world.agent() },
        channels: { lark: feishu.app({ allow: ["ou_alice"], admins: ["ou_bob"] }) },
      });
      await world.reload();
    });
    beforeEach(async () => {
      await signIn();
    });

    /** Teaches a chat two versions of a skill, and returns its page. */
    async function taught(name: string, { chat = name, shared = false } = {}) {
      await shop("POST", `/skills?audience=agent:main:api:${chat}`, { name, prompt_template: "First." });
      await shop("PATCH", `/skills/${name}?audience=agent:main:api:${chat}`, {
        prompt_template: `Second, for ${chat}.`,
        ...(shared && { shared }),
      });
      return firstLink(`/t/shop/skills?q=api:${chat}`);
    }
    const more: Record<string, Case> = {
      "a deletion of missing documents": {
        path: "/t/shop/knowledge",
        async before() {
          const folder = mkdtempSync(join(tmpdir(), "talaria-source-"));
          onTestFinished(() => rmSync(folder, { recursive: true }));
          writeFileSync(join(folder, "hours.txt"), "The shop opens at nine.");
          for (const knowledge of [[{ path: folder }], []]) {
            world.settings.tenants.shop.agents.main = world.agent({ knowledge });
            await world.reload();
            const status = knowledge.length ? "indexed" : "missing";
            await until(async () => (await shop("GET", `/documents?status=${status}`)).body.items.length);
          }
        },
        button: "Delete missing",
        late: /nothing was deleted/,
      },
      "a note's unarchiving": {
        async before() {
          const { id, version } = (await shop("POST", "/memories", { content: "Stock comes on Monday." }))
            .body;
          await shop("PATCH", `/memories/${id}`, { version, archived: true });
          return `/t/shop/memory/${id}`;
        },
        button: "Take out of the archive",
        late: /someone edited the note first/,
      },
      "a removed note's return": {
        async before() {
          async function remember(input: object) {
            const calls = [{ name: "memory", input: { target: "user", ...input } }];
            model.script = ({ results }) => (results.length ? "Done." : { calls });
            await ask("Note what I like");
            await world.idle();
          }
          await remember({ action: "add", content: "Likes plums." });
          const path = await firstLink("/t/shop/memory?q=plums");
          await remember({ action: "remove", old_text: "plums" });
          return path;
        },
        button: "Bring back",
        late: /someone edited the note first/,
      },
      "a pairing's denial": {
        path: "/t/shop/pending",
        before: () => ask("Hello?", "ou_passer"),
        button: "Deny",
        late: /was denied/,
      },
      "a rollback in one chat": {
        before: () => taught("count", { shared: true }),
        button: "Use in this chat",
        late: /changed first/,
      },
      "a rollback in every chat": {
        before: () => taught("price", { shared: true }),
        button: "Use in every chat",
        late: /changed first/,
      },
      "a later version's restore": {
        async before() {
          const path = await taught("label");
          await shop("POST", "/skills/label/rollback?audience=agent:main:api:label", {});
          return path;
        },
        button: "Restore",
        late: /changed first/,
      },
      "a new version's sharing": {
        async before() {
          const path = await taught("order", { shared: true });
          await shop("PATCH", "/skills/order?audience=agent:main:api:order", { prompt_template: "Third." });
          return path;
        },
        button: "Share this version",
        late: /changed first/,
      },
      "a shared skill's replacement": {
        async before() {
          await taught("wrap", { shared: true });
          return taught("wrap", { chat: "rival" });
        },
        button: "Replace the shared skill",
        late: /changed first/,
      },
      "a skill's deletion in one chat": {
        before: () => taught("sweep", { shared: true }),
        button: "Delete here",
        late: /No such/,
      },
      "an unshared skill's deletion": { before: () => taught("stack"), button: "Delete", late: /No such/ },
    };
    it.each(Object.entries(more))("%s outlives an ended session, a reload and a second tab", outlives);

    it.each([
      ["one case", "Download", "It is typed."],
      ["the saved cases", "Download for main", "It is saved."],
    ])("downloads %s after an ended session, and in a second tab", async (_, button, criterion) => {
      await ask("When do you open?");
      await world.idle();
      const chat = await open(await firstLink("/t/shop/conversations?q=open"));
      const turn = pathOf((await chat.getByRole("link", { name: "Timeline" }).first().getAttribute("href"))!);
      await shop("POST", `${turn.replace("/t/shop", "")}/case`, { judge: "It is saved." });
      const typed = button === "Download";
      const path = typed ? turn : "/t/shop/quality";
      const [first, second] = [await open(path), await open(path)];
      async function download(page: Page) {
        const [file] = await Promise.all([
          page.waitForEvent("download"),
          page.getByRole("button", { name: button, exact: true }).click(),
        ]);
        return readFileSync(await file.path(), "utf8");
      }
      if (typed) await field(first, "judge").fill(criterion);

      const cookies = await context.cookies();
      await endSession();
      await press(first, button);
      expect(await enter(first)).toContain("session had ended");
      expect(await download(first)).toContain(criterion);
      await expectQuietReload(first);
      await context.addCookies(cookies);
      expect(await download(second)).toContain("It is saved.");
    });

    it("signs in from two tabs, after a wrong key, and keeps the first tab's session", async () => {
      await endSession();
      const [first, second] = [await open("/t/shop/memory/new"), await open("/t/shop/skills")];
      await enter(first, "a-wrong-key");
      expect(await first.getByRole("alert").textContent()).toContain("neither the admin token");
      await expectQuietReload(first);
      await enter(first);
      await expectQuietReload(first);
      const session = async () =>
        (await context.cookies()).find(({ name }) => name === "talaria_session")!.value;
      const before = await session();
      await enter(second);
      expect([pathOf(first.url()), pathOf(second.url()), await session()]).toEqual([
        "/t/shop/memory/new",
        "/t/shop/skills",
        before,
      ]);
    });

    it("signs in by a chat's link in one tab, and tells the other that it is used", async () => {
      await endSession();
      const [link] = /\/console\/link\/[\w.-]+/.exec(await ask("/console", "ou_bob"))!;
      const [first, second] = [await context.newPage(), await context.newPage()];
      // The link's page posts its own form.
      await first.goto(world.url + link, { waitUntil: "commit" });
      await first.getByRole("button", { name: "Sign out" }).waitFor();
      await second.goto(world.url + link, { waitUntil: "commit" });
      expect(await second.getByRole("alert").textContent()).toContain("has been used");
      for (const page of [second, first]) await expectQuietReload(page);
      expect(pathOf(first.url())).toBe("/t/shop");
    });

    it("signs out of both tabs, and again when the session has ended", async () => {
      const [first, second] = [await open("/t/shop/skills"), await open("/t/shop/skills")];
      const cookies = await context.cookies();
      await press(first, "Sign out");
      await expectQuietReload(first);
      // The old cookie shows that the server has ended the session too.
      await context.addCookies(cookies);
      await press(second, "Sign out");
      await expectQuietReload(second);
      expect([pathOf(first.url()), pathOf(second.url())]).toEqual(["/login", "/login"]);
      await enter(second);
      expect(pathOf(second.url())).toBe("/t/shop/skills");
    });

    const composer = (page: Page) => page.getByLabel("Message", { exact: true });
    async function send(page: Page, text?: string) {
      if (text) await composer(page).fill(text);
      await page.getByRole("button", { name: "Send" }).click();
    }

    it("keeps the Playground's draft through a sign-in, and sends each tab's message once", async () => {
      model.script = () => "Noted.";
      const first = await open("/t/shop/playground");
      await endSession();
      await send(first, "From the first tab");
      await first.locator("#refusal", { hasText: "session has ended" }).waitFor();
      await first.reload();
      await enter(first);
      expect(await composer(first).inputValue()).toBe("From the first tab");
      const second = await open(first.url().split("/console")[1]!);
      for (const [at, page] of [first, second].entries()) {
        await send(page, at ? "From the second tab" : undefined);
        await page.locator("#chat").getByText("Noted.").nth(at).waitFor();
        await world.idle();
        await expectQuietReload(page);
        expect(await composer(page).inputValue()).toBe("");
      }
      await first.locator("#chat").getByText("From the second tab").waitFor();
      expect((await first.locator(".person .bubble").allTextContents()).map((said) => said.trim())).toEqual([
        "From the first tab",
        "From the second tab",
      ]);
    });

    it("stops the Playground's turn from either tab, but not without a session", async () => {
      const held = gate();
      onTestFinished(() => held.open());
      model.script = () => held.opened;
      const first = await open("/t/shop/playground");
      await send(first, "Take your time");
      await until(() => model.about("Take your time").length);
      const second = await open(first.url().split("/console")[1]!);
      // A tab in the background asks for no news, so it still offers Stop after the turn has ended.
      await second.addInitScript("Object.defineProperty(document, 'hidden', { value: true })");
      await second.reload();
      async function stop(page: Page) {
        const [response] = await Promise.all([
          page.waitForResponse(/\/playground\/stop$/),
          page.getByRole("button", { name: "Stop" }).click(),
        ]);
        return pathOf(response.headers().location!);
      }

      const cookies = await context.cookies();
      await endSession();
      expect(await stop(first)).toBe("/login");
      await context.addCookies(cookies);
      await expectQuietReload(first);
      expect(await stop(first)).toBe("/t/shop/playground");
      await world.idle();
      expect(await stop(second)).toBe("/t/shop/playground");
      await expectQuietReload(first);
      expect(await first.locator("#stop").isHidden()).toBe(true);
      expect(await first.locator("#chat").textContent()).toMatch(/stopped/i);
    });
  });
});
