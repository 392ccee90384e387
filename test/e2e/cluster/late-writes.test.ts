// A process whose pool is starved still has statements of a tenant that another process deletes and makes again.
import { setTimeout as sleep } from "node:timers/promises";
import { sql } from "drizzle-orm";
import { expect, it, onTestFinished } from "vitest";
import { openCluster } from "../../../src/app/cluster.ts";
import { rows } from "../../../src/db/database.ts";
import { recordAudit } from "../../../src/kernel/tenants/audit.ts";
import { createFence } from "../../../src/kernel/tenants/fence.ts";
import { gate, until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

const TOKEN = "made-up-admin-token";
const POOL = 10;
const world = await startWorld(({ tenant, agent }) => ({
  server: { admin_token: TOKEN, secret_key: "made-up-secret-key" },
  templates: { team: { agents: { main: agent() } } },
  tenants: { acme: tenant("acme") },
}));
const admin = (method: string, path: string, body?: object) =>
  world.request(`/admin/v1/tenants${path}`, {
    method,
    headers: { authorization: `Bearer ${TOKEN}` },
    body: JSON.stringify(body),
  });
const create = async (name: string) => (await admin("POST", "", { name, template: "team" })).body.api_key;

it("gives a name to no new tenant while a write of the old one waits for a connection", async () => {
  await create("again");
  const { services, tenants } = world.kernel;
  const { database_url, redis_url } = world.settings.storage;
  const other = openCluster(database_url, redis_url, tenants.deployment() as any, services.log);
  onTestFinished(() => other.close());
  const held = gate();
  let begun = 0;
  const hogs = Array.from({ length: POOL }, () =>
    other.db.transaction(async (tx) => {
      await rows(tx, sql`select`);
      begun++;
      await held.opened;
    }),
  );
  await until(() => begun === POOL);
  const db = createFence(other.db, () => true).dbFor(tenants.originOf("again")!);
  const write = recordAudit({ db, name: "again" }, "ann", "late.write", "x");
  await admin("DELETE", "/again");
  const creating = create("again");
  // The name is free well before this, unless the other process holds it.
  await Promise.race([creating, sleep(5500)]);
  held.open();
  await Promise.all([write, ...hogs]);
  const { items } = (await world.api("GET", "/audit", undefined, await creating)).body;
  expect(items.map(({ action }) => action)).toEqual(["tenant.create"]);
});
