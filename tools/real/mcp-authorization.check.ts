// Needs: conformance
// The official suite's authorization scenarios, through a whole server: a person asks in Feishu, and opens each link.
// Those in which a program signs in with no person are left out.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { serve } from "../../test/stand-ins/http.ts";
import { call, linkIn } from "../../test/support/personal.ts";
import { findProgram } from "../../test/support/services.ts";
import { scratchDir } from "../../test/support/storage.ts";
import { startConnecting } from "./connecting.ts";
import { runProgram } from "./programs.ts";

const { personWith } = await startConnecting();
let outcome = "";

/** The suite starts a command for its client, and that command only hands the scenario to this process. */
const relay = await serve(async ({ body, json }) => {
  const { url, scenario, context } = JSON.parse(String(body));
  const { client_id, client_secret } = JSON.parse(context ?? "{}");
  // That scenario knows one address for the client's document, and never fetches it.
  const preset =
    scenario === "auth/basic-cimd"
      ? { client_id: "https://conformance-test.local/client-metadata.json" }
      : { client_id, client_secret };
  const person = await personWith({ mcp_servers: [{ name: "suite", url, auth: "person", oauth: preset }] });
  await person.write(call("mcp__suite__test-tool"));
  for (let steps = 0; steps < 10 && !outcome; steps++) {
    const message = await person.next(/^(result|error)|Please confirm|\/connect\/\w+/);
    if (/^(result|error)/.test(message.text)) outcome = message.text;
    else if (message.text.includes("Please confirm")) await person.click(message, "Confirm");
    else await person.write(/<code>(.*)<\/code>/.exec(await (await fetch(linkIn(message.text))).text())![1]!);
  }
  json({});
});
afterAll(relay.close);
const dir = scratchDir();
writeFileSync(
  join(dir, "client.mjs"),
  `const { MCP_CONFORMANCE_SCENARIO: scenario, MCP_CONFORMANCE_CONTEXT: context } = process.env;
  await fetch("${relay.url}", { method: "POST", body: JSON.stringify({ url: process.argv.at(-1), scenario, context }) });`,
);

const REFUSED = { "scope-retry-limit": /^error/, "resource-mismatch": /does not match/ };

test.each([
  ...["default", "var1", "var2", "var3"].map((variant) => `metadata-${variant}`),
  ...[
    "from-www-authenticate",
    "from-scopes-supported",
    "omitted-when-undefined",
    "step-up",
    "retry-limit",
  ].map((how) => `scope-${how}`),
  ...["basic", "post", "none"].map((method) => `token-endpoint-auth-${method}`),
  ...["metadata-backcompat", "endpoint-fallback"].map((how) => `2025-03-26-oauth-${how}`),
  ...[
    "basic-cimd",
    "pre-registration",
    "resource-mismatch",
    "offline-access-scope",
    "offline-access-not-supported",
  ],
])("%s", async (scenario) => {
  outcome = "";
  const args = ["client", "--scenario", `auth/${scenario}`, "--command", `${process.execPath} client.mjs`];
  const { failed, stdout, stderr } = await runProgram(findProgram("conformance")!, args, dir);
  expect(stdout + stderr, outcome).toMatch(/Passed: ([1-9]\d*)\/\1, 0 failed, 0 warnings/);
  expect(failed, stdout + stderr).toBe(false);
  expect(outcome).toMatch(REFUSED[scenario] ?? /^result/);
});
