// What a tenant's own admin adds on the operator's `tool_hosts`: through the settings API, and on the Tools page.
import type { Page } from "playwright-core";
import { afterAll, describe, expect, it } from "vitest";
import { serve } from "../../stand-ins/http.ts";
import { startCurrentMcp } from "../../stand-ins/mcp-current.ts";
import { startOAuth } from "../../stand-ins/oauth.ts";
import { chromiumPath, englishOn, launchBrowser } from "../../support/browser.ts";
import { call, personIn, SECRET_KEY } from "../../support/personal.ts";
import { freePort } from "../../support/services.ts";
import { startWorld } from "../../support/world.ts";

const [mcp, oauth, port] = await Promise.all([startCurrentMcp(), startOAuth(), freePort()]);
mcp.tools = { lookup: {}, wipe: {} };
const keys: unknown[] = [];
let strayCalls = 0;
const stray = await serve(({ json }) => json({ calls: ++strayCalls }));
const crm = await serve(({ url, headers, json, response }) => {
  if (url.pathname === "/home")
    return void response.writeHead(200, { "content-type": "text/html" }).end("<p>");
  if (url.pathname === "/docs") return void response.end("<!doctype html>\n<style>p { color: red }</style>");
  if (url.pathname === "/cut.json") return void response.end('{"openapi": "3.0.0", "paths": {');
  if (url.pathname === "/bad.yaml") return void response.end("openapi: 3.0.0\npaths: a: b");
  if (url.pathname === "/split.json")
    return json({
      openapi: "3.0.0",
      paths: { "/a": { get: { operationId: "find", parameters: [{ $ref: "b.json" }] } } },
    });
  if (url.pathname === "/drop") return void response.destroy();
  if (url.pathname === "/crash") return json({}, 500);
  if (url.pathname === "/mpc") return json({}, 404);
  if (url.pathname === "/openapi.json") return json(oauth.spec());
  if (url.pathname === "/moved") return json({}, 307, { location: stray.url });
  if (url.pathname === "/resource")
    return json({ resource: `${crm.url}/locked`, authorization_servers: [stray.url] });
  if (url.pathname === "/locked")
    return json({}, 401, { "www-authenticate": `Bearer resource_metadata="${crm.url}/resource"` });
  json({ deals: keys.push(headers["x-key"]) });
});
afterAll(() => Promise.all([mcp, oauth, crm, stray].map((server) => server.close())));
const hosts = [mcp, oauth, crm].map(({ url }) => new URL(url).host);

const world = await startWorld(({ tenant, feishu }) => ({
  server: { port, public_url: `http://127.0.0.1:${port}`, secret_key: SECRET_KEY },
  network: { allow_private: hosts },
  tenants: {
    acme: tenant("acme", {
      self_service: true,
      tool_hosts: [...hosts, new URL(stray.url).host],
      channels: { lark: feishu.app({ admins: ["ou_admin"], pace: false }) },
    }),
    closed: tenant("closed", { self_service: true }),
  },
}));
const { api } = world;
const ann = personIn(world, "ann");
async function save(main: object, key?: string) {
  const { version } = (await api("GET", "/settings", undefined, key)).body;
  const { status, body } = await api("PUT", "/settings", { version, settings: { agents: { main } } }, key);
  return status === 200 ? "saved" : body.error.message;
}
const own = async () => (await api("GET", "/settings")).body.settings.agents?.main ?? {};
const crmEntry = { name: "crm", spec: `${crm.url}/openapi.json`, base_url: crm.url };

describe("the settings API", () => {
  it.each([
    [{ mcp_servers: [{ name: "x", url: "http://127.0.0.1:1/mcp" }] }, "tool_hosts"],
    [{ mcp_servers: [{ name: "x", url: stray.url }] }, "private address"],
    [{ mcp_servers: [{ name: "x", url: mcp.url, command: "true" }] }, "command"],
    [{ mcp_servers: [{ name: "x", url: mcp.url, oauth: { client_id: "a" } }] }, "auth: person"],
    [{ mcp_servers: [0, 1].map(() => ({ name: "x", url: mcp.url })) }, "used twice"],
    [{ openapi: [{ ...crmEntry, spec: "./talaria.yaml" }] }, "URL"],
    [{ openapi: [{ ...crmEntry, base_url: "http://127.0.0.1:1" }] }, "tool_hosts"],
    [
      {
        openapi: [{ ...crmEntry, auth: "person" }],
        mcp_servers: [{ name: "crm", url: mcp.url, auth: "person" }],
      },
      "Rename one",
    ],
  ])("refuses %j", async (main, words) => {
    expect(await save(main)).toContain(words);
  });

  it("takes nothing from a tenant with no hosts", async () => {
    expect(await save({ mcp_servers: [{ name: "x", url: mcp.url }] }, "closed-admin-key")).toContain(
      "until the operator lists tool_hosts",
    );
  });

  it("keeps a key unseen and bound to its address, and stops a tool whose host has left the list", async () => {
    const key = "$" + "{env.PATH}-made-up";
    expect(await save({ openapi: [{ ...crmEntry, headers: { "x-key": key } }] })).toBe("saved");
    const [shown] = (await own()).openapi;
    expect(JSON.stringify([shown, await world.sql("select * from talaria.settings_versions")])).not.toContain(
      "made-up",
    );
    expect(await save({ openapi: [{ ...shown, base_url: oauth.url }] })).toContain("entered again");
    expect(await save({ openapi: [shown], approval: { tools: ["api__crm__addDeal"] } })).toBe("saved");
    expect(await ann.ask(call("api__crm__listDeals"))).toContain("deals");
    expect(keys).toEqual([key]);
    expect(await ann.ask(call("api__crm__addDeal"), /Approval/)).toContain("api__crm__addDeal");

    const { acme } = world.settings.tenants;
    const all = acme.tool_hosts;
    acme.tool_hosts = [];
    await world.reload();
    expect(await ann.ask(call("api__crm__listDeals"))).toMatch(/^error/);
    acme.tool_hosts = all;
    await world.reload();
    expect(keys).toHaveLength(1);
  });

  it("reaches no private address through a redirect or a sign-in", async () => {
    const mcp_servers = [
      { name: "moved", url: `${crm.url}/moved` },
      { name: "locked", url: `${crm.url}/locked`, auth: "person" },
    ];
    expect(await save({ mcp_servers })).toBe("saved");
    expect(await ann.ask(call("mcp__locked__any"))).toContain("could not be started");
    expect(strayCalls).toBe(0);
    expect(await save({})).toBe("saved");
  });
});

describe.runIf(chromiumPath)("the Tools page", async () => {
  const browser = await launchBrowser();
  const context = (await browser?.newContext())!;
  afterAll(() => browser?.close());
  const signIn = () =>
    context.request.post(`${world.url}/console/login`, { form: { key: "acme-admin-key" } });
  async function open(path: string) {
    const page = await context.newPage();
    page.on("dialog", (dialog) => dialog.accept());
    await page.goto(`${world.url}/console/t/acme/tools${path}`);
    return page;
  }
  async function press(page: Page, name: string, fields: Record<string, string> = {}) {
    for (const [field, text] of Object.entries(fields))
      await page.fill(`[name="${field}"]:not([type=hidden])`, text);
    await Promise.all([
      page.waitForEvent("load"),
      page.getByRole("button", { name, exact: true }).first().click(),
    ]);
    return page.locator("main").innerText();
  }

  it("adds and tests a server, through a mistake, an ended session and a reload", async () => {
    await signIn();
    const page = await open("/main/mcp_servers");
    expect(
      await press(page, "Add and test", {
        name: "wiki",
        url: "http://127.0.0.1:1/mcp",
        headers: "Bearer made-up",
      }),
    ).toContain("tool_hosts");
    expect(await page.locator("[name=url]").getAttribute("aria-invalid")).toBe("true");
    expect(await press(page, "Add and test", { url: mcp.url })).toContain("with 2 tools");
    await page.reload();
    await context.clearCookies();
    await press(page, "Save and test", { header: "X-Key", headers: "made-up-too" });
    await press(page, "Sign in", { key: "acme-admin-key" });
    await press(page, "Save and test");
    expect((await own()).mcp_servers).toEqual([
      { name: "wiki", url: mcp.url, headers: { "X-Key": "********" } },
    ]);
    const again = await open("/main/mcp_servers");
    expect(await press(again, "Add and test", { name: "Wiki", url: mcp.url })).toContain(
      "Another has this name",
    );
    expect(await again.locator("[name=name]").getAttribute("aria-invalid")).toBe("true");
  });

  it("keeps the choices of two tabs, and removes a server with its rules", async () => {
    const [first, second] = [await open("/main/mcp_servers/wiki"), await open("/main/mcp_servers/wiki")];
    await first.uncheck('[name="use:lookup"]');
    await press(first, "Save the choices");
    await second.check('[name="ask:wipe"]');
    await press(second, "Save the choices");
    expect(await own()).toMatchObject({
      mcp_servers: [{ include: ["wipe"] }],
      approval: { tools: ["mcp__wiki__wipe"] },
    });
    expect(await ann.ask(call("mcp__wiki__lookup"))).toMatch(/^error/);
    await ann.ask(call("mcp__wiki__wipe"), /Approval needed/);
    await press(first, "Remove");
    expect(await own()).toEqual({});
    expect(await press(second, "Remove")).toContain("no MCP server");
  });

  it("says in Chinese what is wrong with a server's address, key or header", async () => {
    const page = await open("/main/mcp_servers?lang=zh");
    await press(page, "添加并测试", { name: "typo", url: `${crm.url}/mpc`, header: "X-Key：", headers: "k" });
    expect(await page.locator("[aria-invalid]").getAttribute("name")).toBe("header");
    expect(await press(page, "添加并测试", { header: "X-Key" })).toMatch(/没有 MCP 服务（HTTP 404）.*\/mcp/);
    for (const [path, cause] of [
      ["/home", /没有 MCP 服务（text\/html）/],
      ["/locked", /拒绝了访问（HTTP 401）.*密钥/],
    ] as const) {
      expect(await press(page, "保存并测试", { url: crm.url + path, headers: "k" })).toMatch(cause);
      expect(await englishOn(page)).toEqual([]);
    }
    await press(page, "移除");
    await context.clearCookies({ name: "talaria_language" });
  });

  it("says in Chinese why an OpenAPI file cannot be read", async () => {
    await signIn();
    const page = await open("/main/openapi?lang=zh");
    await press(page, "添加并测试", crmEntry);
    for (const [path, cause] of [
      ["/docs", /网页.*JSON 或 YAML/],
      ["/home", /网页.*JSON 或 YAML/],
      ["/cut.json", /不是有效的 JSON 或 YAML/],
      ["/bad.yaml", /不是有效的 JSON 或 YAML.*第 2 行/],
    ] as const) {
      expect(await press(page, "保存并测试", { spec: crm.url + path })).toMatch(cause);
      expect(await englishOn(page)).toEqual([]);
    }
    await press(page, "移除");
    await context.clearCookies({ name: "talaria_language" });
  });

  it("names the operations that are left out, and does not show a service with no tools as good", async () => {
    await signIn();
    const page = await open("/main/openapi?lang=zh");
    expect(await press(page, "添加并测试", { ...crmEntry, spec: `${crm.url}/split.json` })).toContain(
      "工具 find 未被采用：b.json 不在此文件中",
    );
    expect(await page.locator(".outcome.bad").innerText()).toContain("0 个操作");
    await press(page, "移除");
    await context.clearCookies({ name: "talaria_language" });
  });

  it("marks the services that are broken, and names them in the audit log, in Chinese", async () => {
    const mcp_servers = [
      { name: "wiki", url: mcp.url },
      ...["drop", "crash", "other"].map((name) => ({ name, url: `${crm.url}/${name}` })),
    ];
    const openapi = [
      crmEntry,
      { ...crmEntry, name: "erp", spec: `${crm.url}/drop` },
      { ...crmEntry, name: "hr", spec: `${crm.url}/split.json` },
    ];
    expect(await save({ mcp_servers, openapi })).toBe("saved");
    await signIn();
    const page = await open("?lang=zh");
    const states = () => page.reload().then(() => page.locator("td .badge").allInnerTexts());
    await expect
      .poll(states, { timeout: 20_000 })
      .toEqual(["有响应", "出错", "出错", "出错", "已读取文件，未测试", "出错", "出错"]);
    expect(await page.locator("main").innerText()).toMatch(/连接失败.*HTTP 500.*不符合协议.*连接失败/s);
    expect(await englishOn(page)).toEqual([]);
    await page.goto(`${world.url}/console/t/acme/audit`);
    const audit = await page.locator("main").innerText();
    expect(audit).toContain("MCP 服务器");
    expect(audit).not.toMatch(/mcp_servers|openapi/);
    await context.clearCookies({ name: "talaria_language" });
    expect(await save({})).toBe("saved");
  });

  it("adds services that people sign in to, and shows who has, in Chinese too", async () => {
    expect(await press(await open("/main/openapi"), "Add and test", crmEntry)).toContain("2 operations");
    const page = await open("/main/mcp_servers");
    await page.selectOption("[name=auth]", "person");
    expect(await press(page, "Add and test", { name: "jira", url: `${oauth.url}/mcp` })).toContain(
      "/connect jira",
    );
    await press(page, "Save the choices", { include: "who*\nnote", guarded: "note" });
    const { line } = await oauth.signIn(
      /http\S+/.exec(await ann.ask(call("mcp__jira__whoami"), /http/))![0],
      "ann",
    );
    expect(await ann.ask(line)).toContain("private-to-ann");
    expect(await ann.ask(call("mcp__jira__purge"))).toMatch(/^error/);

    const chinese = await browser!.newContext({
      locale: "zh-CN",
      storageState: await context.storageState(),
    });
    for (const path of ["", "/main/openapi", "/main/openapi/crm", "/main/mcp_servers/jira"]) {
      const shown = await chinese.newPage();
      await shown.goto(`${world.url}/console/t/acme/tools${path}`);
      expect(await englishOn(shown, "Add a deal"), path).toEqual([]);
    }
    expect(await press(await open(""), "Disconnect")).toContain("Nobody has connected");
  });
});
