import { expect, it, onTestFinished } from "vitest";
import { chromiumPath, englishOn, launchBrowser } from "../support/browser.ts";
import { hiddenField, visitor } from "../support/visitor.ts";
import { until } from "../support/wait.ts";
import { startWorld } from "../support/world.ts";

const TOKEN = "made-up-admin-token";
const world = await startWorld(({ tenant, feishu, agent }) => ({
  server: { admin_token: TOKEN, secret_key: "made-up-secret-key-of-32-characters-or-more" },
  network: { allow_private: [new URL(feishu.url).host] },
  tenants: {
    acme: tenant("acme", {
      self_service: true,
      agents: { main: agent({ office: { channel: "desk", tools: ["list_tasks"] } }) },
    }),
  },
}));
const { feishu } = world;
const at = (path: string) => `${world.url}/console/t/acme/settings${path}`;
const channels = async () => (await world.api("GET", "/settings")).body.settings.channels ?? {};
const linkOn = ({ body }: { body: string }) =>
  /href="([^"]*addons[^"]*)"/.exec(body)![1]!.replaceAll("&amp;", "&");

async function signedIn(key: string) {
  const go = visitor();
  await go(`${world.url}/console/login`, { key });
  const csrf = hiddenField(await go(at("/connect/feishu")), "csrf");
  return {
    go,
    post: (path: string, fields = {}) => go(at(path), { csrf, from: "/settings/connect/feishu", ...fields }),
  };
}
const { go, post } = await signedIn(TOKEN);
const start = (name: string, domain = feishu.url) =>
  post("/connect/feishu/scan", { "scan.name": name, "scan.domain": domain });
const ends = (page: { url: string }, words: string) =>
  until(async () => (await go(page.url)).body.includes(words));

it("connects a channel that answers, and updates the same app at a second scan", async () => {
  const page = await start("hr");
  expect((await (await signedIn("acme-admin-key")).go(page.url)).status).toBe(404);
  const { app } = feishu.scan(linkOn(page), { user: "ou_ann" });
  await ends(page, "is saved");
  await until(() => feishu.sockets.count(app));
  const { id, payload } = feishu.write(app, { text: "hello" });
  await feishu.sockets.push(app, payload);
  expect((await until(() => feishu.answerTo(id))).text).toBe("echo: hello");

  const again = await post("/channels/hr/scan");
  feishu.scan(linkOn(again), { user: "ou_bob" });
  await ends(again, "is saved");
  expect((await channels()).hr).toMatchObject({
    app_id: app.app_id,
    app_secret: "********",
    admins: ["ou_ann", "ou_bob"],
  });
});

it("saves nothing for a taken name, an address that is not allowed, or a declined scan", async () => {
  expect((await start("ci")).body).toContain("Another channel has this name");
  expect((await start("private", world.model.url)).status).toBe(400);
  const page = await start("declined");
  feishu.scan(linkOn(page), { decline: true });
  await ends(page, "was declined");
  expect(Object.keys(await channels()).filter((name) => name !== "hr")).toEqual([]);
});

it("ends a scan when its server stops, and says so", async () => {
  const page = await start("late");
  await world.restart();
  const { body } = await go(world.url + new URL(page.url).pathname);
  expect(body).toContain("The scan was stopped");
});

it.runIf(chromiumPath)("follows the scan in a browser, in Chinese on a phone", async () => {
  const browser = (await launchBrowser())!;
  onTestFinished(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 360, height: 800 } });
  await page.request.post(`${world.url}/console/login`, { form: { key: TOKEN } });
  await page.goto(at("/connect/feishu?lang=zh"));
  await page.locator('[name="scan.domain"]').fill(feishu.url);
  await page.getByRole("button", { name: "显示二维码" }).click();
  const link = await page.getByRole("link", { name: "改为直接打开链接" }).getAttribute("href");
  expect([await englishOn(page), await page.evaluate("document.documentElement.scrollWidth")]).toEqual([
    [],
    360,
  ]);
  feishu.scan(link!, { user: "ou_ann" });
  await page.getByRole("link", { name: "打开渠道" }).waitFor();
});

it("asks for the scopes of the office tools, which may name a channel that is yet to be made", async () => {
  const overview = async () => (await go(`${world.url}/console/t/acme`)).body;
  expect(await overview()).toContain("wait for a Feishu channel named desk");
  const page = await start("desk");
  const { addons } = feishu.scan(linkOn(page), { user: "ou_ann" });
  expect(addons.scopes.user).toEqual(["task:task:read", "offline_access"]);
  await ends(page, "is saved");
  expect(await overview()).not.toContain("wait for a Feishu channel");
});
