import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { stringify } from "yaml";
import { loadConfig } from "../../src/app/settings.ts";
import { BUILT_IN_PLUGINS } from "../../src/plugins/index.ts";
import { scratchDir } from "../support/storage.ts";

const app = {
  type: "feishu",
  app_id: "cli_1",
  app_secret: "made-up-secret",
  verification_token: "made-up",
  encrypt_key: "made-up",
};
const main = { llm_config: { model: "claude-sonnet-5-6", api_key: "made-up" } };

async function load(lark: object, hr: object = {}, more: object = {}) {
  const file = join(scratchDir(), "talaria.yaml");
  const tenants = { hr: { agents: { main }, ...hr }, finance: { agents: { main } } };
  writeFileSync(
    file,
    stringify(
      { shared_channels: { lark: { ...app, ...lark } }, tenants, ...more },
      { aliasDuplicateObjects: false },
    ),
  );
  return loadConfig(file, {}, BUILT_IN_PLUGINS);
}
const toHr = { routes: [{ tenant: "hr", chats: ["oc_1"] }] };

it.each([
  [
    "a misspelt tenant",
    { routes: [{ tenant: "hrr" }] },
    {},
    /routes\.0\.tenant: there is no tenant named hrr/,
  ],
  ["a misspelt default", { default: "hrr" }, {}, /default: there is no tenant named hrr/],
  ["a misspelt key", { route: [] }, {}, /shared_channels\.lark.*route/],
  ["a misspelt list", { routes: [{ tenant: "hr", chat: ["oc_1"] }] }, {}, /routes\.0.*chat/],
  ["a group's name for its id", { routes: [{ tenant: "hr", chats: ["HR"] }] }, {}, /HR is not a chat's id/],
  [
    "a person as a department",
    { routes: [{ tenant: "hr", departments: ["ou_1"] }] },
    {},
    /not a department's id/,
  ],
  [
    "a group in two tenants",
    { routes: [...toHr.routes, { tenant: "finance", chats: ["oc_1"] }] },
    {},
    /already belongs to hr/,
  ],
  ["a webhook", { type: "webhook" }, {}, /must be feishu or zulip/],
  [
    "the same app in a tenant",
    {},
    { channels: { own: { ...app, allow: [] } } },
    /already used by shared_channels\.lark/,
  ],
  [
    "a routed tenant's own channel of that name",
    toHr,
    { channels: { lark: { ...app, app_id: "cli_2", allow: [] } } },
    /name of a shared channel/,
  ],
  [
    "credentials under a tenant",
    toHr,
    { channels: { lark: { app_secret: "x" } } },
    /channels\.lark.*app_secret/,
  ],
  [
    "a routed tenant with no agent for it",
    toHr,
    { agents: { one: main, two: main } },
    /channels\.lark\.agent/,
  ],
])("refuses %s", (_, lark, hr, problem) => expect(load(lark, hr)).rejects.toThrow(problem));

it("gives a tenant its own rules and no credential, and leaves alone one that does not use it", async () => {
  const { tenants } = await load({ ...toHr, respond: "auto" }, { channels: { lark: { admins: ["ou_1"] } } });
  expect(tenants.get("hr")!.channels.get("lark")).toMatchObject({
    admins: ["ou_1"],
    respond: "auto",
    allow: ["*"],
  });
  expect(JSON.stringify([...tenants.get("hr")!.channels])).not.toContain("made-up");
  expect((await load({}, { agents: { one: main, two: main } })).tenants.get("hr")!.channels.size).toBe(0);
});

it("warns of a default that nobody may use, and of a tenant that is yet to be made", async () => {
  const { warnings } = await load(
    { default: "hr", routes: [{ tenant: "legal" }] },
    {},
    { templates: { team: { agents: { main } } } },
  );
  expect(warnings).toEqual([
    expect.stringContaining("legal is not in this file"),
    expect.stringContaining("hr answers no DM"),
  ]);
});
