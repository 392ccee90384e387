// Database roles with few privileges, as an administrator hands them out.
import { randomBytes } from "node:crypto";
import postgres from "postgres";
import { expect, it, onTestFinished } from "vitest";
import { deploy } from "../../support/deployment.ts";
import { clusterStorage } from "../../support/storage.ts";

async function newRole() {
  const { database_url } = await clusterStorage();
  const admin = postgres(database_url, { max: 1, onnotice: () => undefined });
  onTestFinished(() => admin.end());
  const role = `app_${randomBytes(4).toString("hex")}`;
  await admin.unsafe(`create role ${role} login`);
  const deployment = await deploy({ database_url: database_url.replace("talaria@", `${role}@`) });
  /** The statements that `doctor` asks for. */
  const asked = async () => (await deployment.doctor()).stdout.match(/GRANT .*;/g) ?? [];
  return { ...deployment, admin, role, asked, database_url };
}

it("names the grant that a new role lacks, and runs with just that", async () => {
  const { admin, role, asked, run, serve } = await newRole();
  const grants = await asked();
  expect(grants).toEqual([expect.stringMatching(`^GRANT CREATE ON DATABASE test_\\d+ TO ${role};`)]);
  expect(await run("serve")).toMatchObject({ code: 1, stderr: expect.stringContaining(grants[0]!) });
  await admin.unsafe(grants[0]!);
  expect(await (await serve()).ask("granted")).toBe("echo: granted");
  // Compiling the folding job's statement took 60 ms every two seconds, on an idle server.
  expect(await admin`select setconfig from pg_db_role_setting where setrole = ${role}::regrole`).toEqual([
    { setconfig: ["jit=off"] },
  ]);
});

it("has doctor say what to do about the schema of an older or a newer version", async () => {
  const { admin, database_url } = await newRole();
  const { doctor, run } = await deploy({ database_url });
  await run("migrate");
  expect((await doctor()).stdout).not.toContain("warn  database");
  await admin`insert into talaria_migrations select count(*), 'of a later release' from talaria_migrations`;
  expect((await doctor()).stdout).toMatch(/warn +database: a newer Talaria has migrated it.*\n.*backup/);
  await admin`delete from talaria_migrations where number > 0`;
  expect((await doctor()).stdout).toMatch(/not up to date\n.*Stop every process of an older version/);
});

it("runs in a schema and with an extension that were made for it", async () => {
  const { admin, role, doctor, serve, run, stage } = await newRole();
  await admin.unsafe(`create extension btree_gin; create schema talaria authorization ${role}`);
  expect(await doctor()).toMatchObject({ code: 0 });
  expect(await (await serve()).ask("made for it")).toBe("echo: made for it");

  const file = `${stage.dir}/backup.jsonl`;
  await run("export", file);
  const other = await newRole();
  await other.admin.unsafe(`create extension btree_gin; create schema talaria authorization ${other.role}`);
  expect(await other.run("import", file)).toMatchObject({ code: 0 });
});

it("runs with no right to create anything, once another role has migrated", async () => {
  const { admin, asked, serve, database_url } = await newRole();
  expect(await (await deploy({ database_url })).run("migrate")).toMatchObject({ code: 0 });
  const grants = await asked();
  expect(grants.join()).not.toContain("CREATE");
  await admin.unsafe(grants.join(""));
  expect(await (await serve()).ask("rows only")).toBe("echo: rows only");
});
