// Needs: $OIDC_PROVIDER, chromium
// A person connects at oidc-provider, a certified OAuth server, in a real browser. The variable is that package's folder.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { afterAll, expect, test } from "vitest";
import { launchBrowser } from "../../test/support/browser.ts";
import { call, linkIn } from "../../test/support/personal.ts";
import { freePort } from "../../test/support/services.ts";
import { until } from "../../test/support/wait.ts";
import { startConnecting } from "./connecting.ts";
import { startProgram } from "./programs.ts";

const { world, personWith } = await startConnecting();
const port = await freePort();
const issuer = `http://127.0.0.1:${port}`;
writeFileSync(
  join(world.dir, "provider.mjs"),
  `import Provider from "${pathToFileURL(join(process.env.OIDC_PROVIDER!, "lib/index.js"))}";
  const provider = new Provider("${issuer}", {
    features: { registration: { enabled: true }, revocation: { enabled: true } },
    rotateRefreshToken: true,
    ttl: { AccessToken: 4 },
  });
  provider.on("grant.success", ({ oidc }) => console.log("granted", oidc.params.grant_type));
  provider.on("grant.revoked", () => console.log("revoked"));
  provider.listen(${port}, "127.0.0.1", () => console.log("listening"));`,
);
const provider = await startProgram(process.execPath, [join(world.dir, "provider.mjs")], /listening/);
const browser = (await launchBrowser())!;
afterAll(() => Promise.all([provider.stop(), browser.close()]));

test("registers, signs in with PKCE, refreshes a rotating token, and revokes it", async () => {
  const spec = {
    openapi: "3.1.0",
    servers: [{ url: issuer }],
    components: {
      securitySchemes: {
        id: { type: "openIdConnect", openIdConnectUrl: `${issuer}/.well-known/openid-configuration` },
      },
    },
    paths: { "/me": { get: { operationId: "me", security: [{ id: ["openid"] }] } } },
  };
  writeFileSync(join(world.dir, "id.json"), JSON.stringify(spec));
  const ann = await personWith({ openapi: [{ name: "id", spec: "id.json", auth: "person" }] });
  const page = await browser.newPage();
  // Its pages name a font on the web.
  await page.route(
    (url) => url.hostname !== "127.0.0.1",
    (route) => route.abort(),
  );
  await page.goto(linkIn(await ann.ask(call("api__id__me"), /http/)));
  await page.fill("[name=login]", "ann");
  await page.fill("[name=password]", "made-up");
  await page.getByRole("button", { name: "Sign-in" }).click();
  await page.getByRole("button", { name: "Continue" }).click();
  expect(await ann.ask((await page.locator("main code").textContent())!)).toContain('"sub":"ann"');

  await until(async () => {
    expect(await ann.ask(call("api__id__me"))).toContain('"sub":"ann"');
    return (provider.output().match(/granted refresh_token/g)?.length ?? 0) >= 2;
  });
  expect(provider.output()).not.toContain("revoked");
  await ann.ask("/disconnect id", /Disconnected/);
  await until(() => provider.output().includes("revoked"));
});
