import { sql } from "drizzle-orm";
import { describe, expect, it } from "vitest";
import { rows } from "../../../src/db/database.ts";
import { recordAudit } from "../../../src/kernel/tenants/audit.ts";
import { createFence } from "../../../src/kernel/tenants/fence.ts";
import { gate, until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

const TOKEN = "made-up-admin-token";
const world = await startWorld(({ tenant, agent, feishu, webhook }) => ({
  server: { admin_token: TOKEN, secret_key: "made-up-secret-key" },
  templates: { team: { agents: { main: agent() }, channels: { ci: webhook() } } },
  tenants: {
    acme: tenant("acme"),
    ops: tenant("ops", {
      self_service: true,
      agents: { main: agent({ approval: { approvers: ["lark:ou_boss"] } }) },
      channels: { lark: feishu.app() },
    }),
  },
}));
const post = (path: string, key: string, body?: object, method = "POST") =>
  world.request(path, { method, headers: { authorization: `Bearer ${key}` }, body: JSON.stringify(body) });
const create = async (name: string) =>
  (await post("/admin/v1/tenants", TOKEN, { name, template: "team" })).body.api_key as string;
const remove = (name: string) => post(`/admin/v1/tenants/${name}`, TOKEN, undefined, "DELETE");
const write = (key: string) =>
  post("/query", key, { input: 'call write_file {"file_path": "f", "content": "x"}', user_id: "ann" });
async function save(key: string, settings: object) {
  const { version } = (await world.api("GET", "/settings", undefined, key)).body;
  const saved = await world.api("PUT", "/settings", { version, settings }, key);
  expect(saved.status, JSON.stringify(saved.body)).toBe(200);
}
const approval = { tools: ["write_file"] };

describe("saved settings that cannot be applied", () => {
  it.each(["another-secret-key", undefined])(
    "halt their tenant alone, under the secret_key %s",
    async (other) => {
      const key = await create(other ? "changed" : "missing");
      for (const each of [key, "ops-admin-key"])
        await save(each, { agents: { main: { approval } }, channels: { own: world.webhook() } });
      world.settings.server.secret_key = other;
      await world.restart();
      for (const each of [key, "ops-admin-key"])
        expect((await write(each)).body.error.code).toBe("tenant_halted");
      expect((await world.hook({ text: "hello" }, {}, "ops/own")).status).toBe(503);
      expect(await world.ask("hello")).toBe("echo: hello");
      expect((await post("/metrics", TOKEN, undefined, "GET")).body).toContain(
        'settings_in_force{tenant="ops"} 0',
      );
      expect((await world.api("GET", "/settings", undefined, key)).body.problem).toContain("old_secret_keys");

      world.settings.server.secret_key = "made-up-secret-key";
      await world.reload();
      expect(await world.ask("back", { to: "ops/own" })).toBe("echo: back");
      expect(JSON.stringify((await write(key)).body)).toContain("error: ");
    },
  );

  it("do not keep alive a key that the operator takes away", async () => {
    const { ops } = world.settings.tenants;
    world.settings.server.secret_key = "another-secret-key";
    await world.reload();
    expect(await world.ask("still", { to: "ops/own" })).toBe("echo: still");
    ops.api_keys.pop();
    await world.reload();
    expect((await write("ops-chat-key")).status).toBe(401);
    world.settings.server.secret_key = "made-up-secret-key";
    await world.reload();
  });

  it("halt a tenant whose guarded agent the template renames, until its admin saves again", async () => {
    const key = await create("renamed");
    await save(key, { agents: { main: { approval } } });
    const { team } = world.settings.templates;
    const { agents } = team;
    team.agents = { helper: agents.main };
    await world.restart();
    expect((await write(key)).status).toBe(503);
    await save(key, { agents: { helper: { approval } } });
    expect(JSON.stringify((await write(key)).body)).toContain("error: ");
    team.agents = agents;
    await remove("renamed");
    await world.reload();
  });
});

it("leaves API keys out of a rollback", async () => {
  const key = await create("keys");
  const entry = (name: string) => ({ name, key: `made-up-${name}-key`, role: "viewer" });
  await save(key, { locale: "zh", api_keys: [entry("old")] });
  await save(key, { api_keys: [entry("new")] });
  for (const version of [1, 0]) {
    const { settings } = (await world.api("POST", "/settings/restore", { version }, key)).body;
    const opens = async (name: string) =>
      (await world.api("GET", "/health", undefined, entry(name).key)).status;
    expect([settings.locale, await opens("old"), await opens("new")]).toEqual([
      version ? "zh" : undefined,
      401,
      200,
    ]);
  }
});

describe("a deleted tenant's name", () => {
  it("takes no late write of the old tenant", async () => {
    await create("again");
    const old = world.handle("again");
    const answer = gate();
    world.model.script = () => answer.opened.then(() => "late");
    await world.hook({ text: "in flight", user: "ann" }, {}, "again/ci");
    const asked = world
      .pluginHandle("again")
      .model("test")
      .complete(
        {
          system: "",
          tools: [],
          messages: [{ role: "user", content: [{ type: "text", text: "in flight" }] }],
        } as any,
        { signal: new AbortController().signal },
      );
    await until(() => world.model.about("in flight").length === 2);
    await remove("again");
    const key = await create("again");
    answer.open();
    await expect(asked).rejects.toThrow("No such tenant");
    await expect(recordAudit(old, "ann", "late.write", "x")).rejects.toThrow("No such tenant");
    await expect(old.transaction((tx) => tx.storage.set("late", 1))).rejects.toThrow("No such tenant");
    // A restart waits for the turn to end.
    await world.restart();
    const read = async (path: string) => (await world.api("GET", path, undefined, key)).body.items;
    expect([await read("/usage"), await read("/conversations")]).toEqual([[], []]);
    expect((await read("/audit")).map(({ action }) => action)).toEqual(["tenant.create"]);
  });

  it("takes no write that was under way, however long it lasts", async ({ skip }) => {
    skip(!world.settings.storage.database_url, "an embedded store runs one transaction at a time");
    await create("slow");
    const [old, held] = [world.handle("slow"), gate()];
    const transaction = old.transaction(async (tx) => {
      await recordAudit(tx, "ann", "late.transaction", "x");
      await held.opened;
    });
    const statement = rows(
      old.db,
      sql`insert into talaria.audit (tenant, actor, action, target) select 'slow', 'ann', 'late.statement', 'x' from pg_sleep(5)`,
    );
    await remove("slow");
    const key = await create("slow");
    held.open();
    await expect(transaction).rejects.toThrow("No such tenant");
    await statement;
    const { items } = (await world.api("GET", "/audit", undefined, key)).body;
    expect(items.map(({ action }) => action)).toEqual(["tenant.create"]);
  });

  it("takes no write from a process that missed the deletion", async ({ skip }) => {
    skip(!world.settings.storage.database_url, "an embedded store has one process");
    await create("missed");
    // Nothing polls for this fence, as in a process that was frozen.
    const db = createFence(world.kernel.services.db, () => true).dbFor(
      world.kernel.tenants.originOf("missed")!,
    );
    await recordAudit({ db, name: "missed" }, "ann", "timely.write", "x");
    await remove("missed");
    await create("missed");
    await expect(recordAudit({ db, name: "missed" }, "ann", "late.write", "x")).rejects.toThrow(
      "No such tenant",
    );
  });

  it("has none of its data for a tenant of the file, though the deletion was cut short", async () => {
    await create("cut");
    await world.ask("old words", { to: "cut/ci" });
    // This is all that a deletion has committed before it starts to erase.
    await world.sql(
      "update talaria.tenants set deleted_at = now(), revision = gen_random_uuid() where tenant = 'cut'",
    );
    world.settings.tenants.cut = world.tenant("cut");
    await world.restart();
    expect((await world.api("GET", "/conversations", undefined, "cut-admin-key")).body.items).toEqual([]);
    await world.ask("new words", { to: "cut/ci" });
    await world.runJob("finishing deletions");
    expect((await world.api("GET", "/conversations", undefined, "cut-admin-key")).body.items).toHaveLength(1);
  });
});
