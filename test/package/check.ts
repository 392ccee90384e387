// Installs the package outside the checkout and has it answer a webhook: npm run check:package -- [pack] [git]
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { MODEL_KEY, startAnthropic } from "../stand-ins/anthropic.ts";
import { serveProcess } from "../support/processes.ts";
import { scratchDir } from "../support/storage.ts";

const npm = (cwd: string, ...args: string[]) =>
  execFileSync("npm", args, { cwd, encoding: "utf8", stdio: ["ignore", "pipe", "inherit"] });

const sources: Record<string, (dir: string) => string> = {
  pack: (dir) =>
    join(dir, npm(".", "pack", "--silent", "--pack-destination", dir).trim().split("\n").at(-1)!),
  git: () => `git+file://${process.cwd()}`,
};

const model = await startAnthropic();
for (const form of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(sources)) {
  const cwd = scratchDir();
  writeFileSync(join(cwd, "package.json"), "{}");
  npm(cwd, "install", "--prefer-offline", "--no-audit", "--no-fund", sources[form]!(cwd));
  const shipped = readdirSync(join(cwd, "node_modules/talaria"));
  assert.deepEqual(
    shipped.filter((name) => ["test", "src"].includes(name)),
    [],
  );

  const env = {
    PORT: "0",
    TALARIA_API_KEY: "made-up-key",
    ANTHROPIC_API_KEY: MODEL_KEY,
    ANTHROPIC_BASE_URL: model.url,
  };
  const server = await serveProcess([], { cwd, env, program: join(cwd, "node_modules/.bin/talaria") });
  try {
    const headers = { authorization: "Bearer made-up-key", prefer: "wait=60" };
    const response = await fetch(`${server.url}/hooks/default/webhook`, {
      method: "POST",
      headers,
      body: '{"text":"hi"}',
    });
    assert.equal(((await response.json()) as any).reply, "echo: hi");
    assert.equal((await fetch(`${server.url}/console/assets/console.css`)).status, 200);
    console.log(`Installed by ${form}, talaria serve answers a webhook.`);
  } finally {
    await server.stop();
    rmSync(cwd, { recursive: true });
  }
}
await model.close();
