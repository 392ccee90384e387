// Needs: django-admin, chromium
import { realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { afterAll, expect, test } from "vitest";
import { launchBrowser } from "../../test/support/browser.ts";
import { findProgram, freePort } from "../../test/support/services.ts";
import { scratchDir } from "../../test/support/storage.ts";
import { startWorld } from "../../test/support/world.ts";
import { startProgram } from "./programs.ts";

const port = await freePort();
const world = await startWorld(() => ({
  server: {
    oidc: {
      // Another host name than Talaria's, so that the browser treats the way back as cross-site.
      issuer: `http://localhost:${port}/o`,
      client_id: "talaria",
      client_secret: "made-up+client/secret",
      scopes: ["email", "groups"],
      grants: [
        { claim: "groups", value: "{tenant}-admins", tenant: "*", role: "admin" },
        { claim: "groups", value: "finance", tenant: "acme", role: "viewer" },
      ],
    },
  },
}));
const provider = await startProgram(
  join(dirname(realpathSync(findProgram("django-admin")!)), "python"),
  [
    "-u",
    fileURLToPath(new URL("oidc/provider.py", import.meta.url)),
    String(port),
    scratchDir(),
    `${world.url}/console/oidc/callback`,
  ],
  /Quit the server/,
);
const browser = (await launchBrowser())!;
afterAll(() => Promise.all([browser.close(), provider.stop()]));

async function signIn(user: string, path: string, consent = "Authorize") {
  const page = await browser.newPage();
  await page.goto(`${world.url}/console${path}`);
  await page.getByRole("link", { name: "company account" }).click();
  await page.getByLabel("Username").fill(user);
  await page.getByLabel("Password").fill("made-up-password");
  await page.getByRole("button", { name: "Log in" }).click();
  await page.getByRole("button", { name: consent }).click();
  await page.waitForURL(`${world.url}/**`);
  return page.locator("main").innerText();
}

test("an admin lands on the page that they asked for, under their own name", async () => {
  expect(await signIn("admin", "/t/acme/audit")).toMatch(/admin@acme.example\s+Console signed in/);
});

test("a viewer cannot open conversations", async () => {
  expect(await signIn("viewer", "/t/acme/conversations")).toContain("This is for admins");
});

test("somebody with no grant, or who cancels, is told why", async () => {
  expect(await signIn("stranger", "")).toContain("stranger@acme.example has no access");
  expect(await signIn("admin", "", "Cancel")).toContain("access_denied");
});
