import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, it, onTestFinished } from "vitest";
import { parse } from "yaml";
import { wantedFor } from "../../src/channels/feishu/scopes.ts";
import { draftSettings } from "../../src/channels/feishu/settings.ts";
import { MODEL_KEY } from "../stand-ins/anthropic.ts";
import { launch, runCli, serveProcess } from "../support/processes.ts";
import { startStage } from "../support/stage.ts";
import { scratchDir } from "../support/storage.ts";
import { until } from "../support/wait.ts";

const stage = await startStage();
afterAll(stage.close);
const { feishu } = stage;
const INIT = ["init", "--base-url", stage.model.url, "--api-key", MODEL_KEY];

function folder() {
  const cwd = scratchDir();
  const read = (name: string) => readFileSync(join(cwd, name), "utf8");
  const edit = (change: (text: string) => string) =>
    writeFileSync(join(cwd, "talaria.yaml"), change(read("talaria.yaml")));
  /** Runs a command that shows a QR code, and scans it. */
  const scan = async (args: string[], how: Parameters<typeof feishu.scan>[1]) => {
    const { output, exited, stop } = launch(args, { cwd, env: { FEISHU_DOMAIN: feishu.url } });
    onTestFinished(() => void stop());
    const scanned = feishu.scan(await until(() => /^http.*addons.*(?=\n)/m.exec(output.stdout)?.[0]), how);
    return { ...scanned, code: await exited, ...output };
  };
  return { cwd, read, edit, scan, channels: () => parse(read("talaria.yaml")).tenants.default.channels };
}

it("goes from an empty folder through init and a scan to an answered DM", async () => {
  const { cwd, read, scan, channels } = folder();
  const { app, addons, code, stdout } = await scan([...INIT, "--channels", "feishu", "--scan"], {
    user: "ou_ann",
  });
  expect([code, addons.preset, addons.callbacks.items, channels().feishu.admins]).toEqual([
    0,
    false,
    ["card.action.trigger"],
    ["ou_ann"],
  ]);
  expect(stdout).toContain("▄");
  expect(stdout + read("talaria.yaml")).not.toMatch(new RegExp(`${app.app_secret}|Still to do|Fill in`));
  expect(statSync(join(cwd, ".env")).mode & 0o077).toBe(0);

  const server = await serveProcess(["--port", "0"], { cwd });
  onTestFinished(() => void server.stop());
  await until(() => feishu.sockets.count(app));
  const { id, payload } = feishu.write(app, { user: "ou_ann", text: "hello" });
  await feishu.sockets.push(app, payload);
  expect((await until(() => feishu.answerTo(id))).text).toBe("echo: hello");
});

it("adds a channel, then what new settings need, and changes nothing else", async () => {
  const { cwd, read, edit, scan, channels } = folder();
  await runCli(INIT, { cwd });
  const before = [read("talaria.yaml"), read(".env")];
  const declined = await scan(["feishu", "setup"], { decline: true });
  expect([declined.code, read("talaria.yaml"), read(".env")]).toEqual([1, ...before]);
  expect(declined.stderr).toContain("declined");

  const first = await scan(["feishu", "setup"], { without: ["im:resource"] });
  expect(first.stdout).toMatch(/did not say who scanned.*lacks the scope im:resource/s);
  expect(first.addons.scopes.tenant).not.toContain("wiki:wiki:readonly");

  edit((text) =>
    text
      .replace("      main:\n", "$&        knowledge: [{ feishu: feishu, wiki: w1 }] # kept\n")
      .replace("mode: websocket", "$&\n        reactions: false"),
  );
  const dotenv = read(".env");
  const second = await scan(["feishu", "setup"], { user: "ou_bob" });
  expect([second.app.app_id, read(".env"), channels().feishu.admins]).toEqual([
    first.app.app_id,
    dotenv,
    ["ou_bob"],
  ]);
  expect(read("talaria.yaml")).toContain("# kept");
  expect(second.addons.scopes.tenant).toContain("wiki:wiki:readonly");
  expect(second.addons.scopes.tenant).not.toContain("im:message.reactions:write_only");
  expect(JSON.parse((await runCli(["feishu", "scopes"], { cwd })).stdout)).toEqual({
    scopes: { tenant: second.addons.scopes.tenant, user: [] },
  });

  await scan(["feishu", "setup", "--channel", "hr"], {});
  expect(read(".env").startsWith(dotenv)).toBe(true);
  expect(channels().hr.app_secret).toContain("DEFAULT_HR_FEISHU_APP_SECRET");
  expect((await runCli(["feishu", "setup"], { cwd })).stderr).toContain("--channel: feishu, hr");
  expect((await runCli(["feishu", "scopes", "--channel", "HR"], { cwd })).stderr).toContain("lower-case");
});

it("has the manual list every scope, event and callback", () => {
  const manual = ["feishu", "knowledge"]
    .map((page) => readFileSync(`docs/reference/${page}.md`, "utf8"))
    .join();
  const all = Object.values(
    wantedFor({ ...draftSettings.parse({ allow: ["e33"] }), sources: ["wiki"] }),
  ).flat();
  expect(all.filter((name) => !manual.includes(`\`${name}\``))).toEqual([]);
});

it("makes an app for all tenants to share, and finds it again for a template's wiki", async () => {
  const { cwd, read, edit, scan } = folder();
  await runCli(INIT, { cwd });
  const { code } = await scan(["feishu", "setup", "--shared", "--channel", "lark"], { user: "ou_ann" });
  expect([code, parse(read("talaria.yaml")).shared_channels.lark]).toMatchObject([
    0,
    { type: "feishu", admins: ["ou_ann"] },
  ]);
  expect((await runCli(["doctor"], { cwd })).stdout).toContain("_shared/lark");
  edit(
    (text) =>
      `${text}\ntemplates:\n  team: { agents: { main: { knowledge: [{ feishu: lark, wiki: "7" }] } } }\n`,
  );
  expect((await runCli(["feishu", "scopes"], { cwd })).stdout).toContain("wiki:");
});
