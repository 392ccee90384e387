import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, it } from "vitest";
import { startProxy } from "../stand-ins/proxy.ts";
import { useEveryClient } from "../support/every-client.ts";
import { runCli, serveProcess } from "../support/processes.ts";
import { embeddedStorage, scratchDir } from "../support/storage.ts";

const proxy = await startProxy();
afterAll(proxy.close);

it("sends every outgoing client through the proxy", async () => {
  const { urls, output } = await useEveryClient({ http_proxy: proxy.url });
  for (const url of urls) expect(proxy.asked.join("\n")).toContain(url);
  expect(output).not.toContain("made-up-p");
});

it("has doctor name the proxy from .env, and never its password", async () => {
  const cwd = scratchDir();
  writeFileSync(join(cwd, ".env"), `HTTPS_PROXY=${proxy.url}\nNO_PROXY=.corp.example\n`);
  const { stdout, stderr } = await runCli(["doctor", "--offline"], { cwd });
  expect(stdout).toContain(`https goes through http://${proxy.host} (HTTPS_PROXY)`);
  expect(stdout).toContain("except to .corp.example");
  expect(stdout + stderr).not.toContain("made-up-p");
});

it("warns of a SOCKS proxy in doctor and in the log, and carries on", async () => {
  const cwd = scratchDir();
  renameSync(embeddedStorage().data_dir, join(cwd, "data"));
  writeFileSync(
    join(cwd, ".env"),
    "HTTPS_PROXY=socks5://u:made-up-p@127.0.0.1:1\nANTHROPIC_API_KEY=made-up\n",
  );
  const { code, stdout } = await runCli(["doctor", "--offline"], { cwd });
  expect([code, stdout]).toEqual([0, expect.stringMatching(/warn +proxy: HTTPS_PROXY is ignored/)]);
  const { output, stop } = await serveProcess(["--port", "0"], { cwd });
  await stop("SIGTERM");
  expect(output.stderr).toMatch(/"level":"warn".*HTTPS_PROXY is ignored/);
  expect(stdout + output.stderr).not.toContain("made-up-p");
});
