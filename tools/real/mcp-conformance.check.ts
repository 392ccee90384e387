// Needs: conformance
// The official suite's client scenarios. Those for OAuth have a check of their own, and Talaria offers no elicitation.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { findProgram } from "../../test/support/services.ts";
import { scratchDir } from "../../test/support/storage.ts";
import { runProgram } from "./programs.ts";

const dir = scratchDir();
writeFileSync(
  join(dir, "client.mjs"),
  `import { mcpConnection } from "${new URL("../../dist/plugins/mcp/connection.js", import.meta.url)}";
  const connection = mcpConnection({ type: "http", name: "suite", url: process.argv.at(-1), headers: {}, timeout: 20, exclude: [] });
  for (const { name } of (await connection.check()).tools)
    await connection.call(name, name === "add_numbers" ? { a: 2, b: 3 } : {}, new AbortController().signal);
  await connection.close();`,
);

test.each(["initialize", "tools_call", "sse-retry"])("%s", async (scenario) => {
  const args = ["client", "--scenario", scenario, "--command", `${process.execPath} client.mjs`];
  const { failed, stdout, stderr } = await runProgram(findProgram("conformance")!, args, dir);
  expect(stdout + stderr).toMatch(/Passed: ([1-9]\d*)\/\1, 0 failed/);
  expect(failed, stdout + stderr).toBe(false);
});
