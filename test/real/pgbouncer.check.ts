// Needs: pgbouncer, postgres, redis-server
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import postgres from "postgres";
import { expect, onTestFinished, test } from "vitest";
import { deploy } from "../support/deployment.ts";
import { freePort } from "../support/services.ts";
import { clusterStorage } from "../support/storage.ts";
import { startProgram } from "./programs.ts";

const OLD = process.env.OLD_PGBOUNCER;
const TRACKING = { pool_mode: "transaction", max_prepared_statements: 200, default_pool_size: 5 };

async function through(settings: object, program = "pgbouncer") {
  const direct = (await clusterStorage()).database_url;
  const url = new URL(direct);
  const dir = mkdtempSync(join(tmpdir(), "talaria-pgbouncer-"));
  chmodSync(dir, 0o755);
  const listen_port = await freePort();
  const all = { listen_addr: "127.0.0.1", listen_port, unix_socket_dir: "", auth_type: "any", ...settings };
  const lines = Object.entries(all).map(([key, value]) => `${key} = ${value}`);
  const file = join(dir, "pgbouncer.ini");
  const target = `* = host=127.0.0.1 port=${url.port} user=talaria`;
  writeFileSync(file, ["[databases]", target, "[pgbouncer]", ...lines].join("\n"));
  // It refuses to run as root.
  const user = process.getuid?.() === 0 ? ["-u", "nobody"] : [];
  const pooler = await startProgram(program, [...user, file], /process up/);
  onTestFinished(() => pooler.stop("SIGKILL").then(() => rmSync(dir, { recursive: true })));
  url.port = String(listen_port);
  return { ...(await deploy({ database_url: url.href })), direct };
}

async function expectAnswers({ doctor, serve }: Awaited<ReturnType<typeof through>>) {
  expect(await doctor()).toMatchObject({ code: 0 });
  const servers = await Promise.all([serve("gateway"), serve("worker")]);
  const texts = Array.from({ length: 100 }, (_, n) => `call write_file {"file_path":"f${n}","content":"x"}`);
  for (const reply of await Promise.all(texts.map(servers[0].ask))) expect(reply).toMatch(/^result: /);
  for (const { output, stop } of servers) {
    expect(output.stderr).not.toMatch(/"level":(50|"error")/);
    await stop("SIGTERM");
  }
}

async function expectRefusal({ doctor, run }: Awaited<ReturnType<typeof through>>) {
  const reason = expect.stringContaining("PgBouncer 1.21 or later with max_prepared_statements");
  expect(await doctor()).toMatchObject({ code: 1, stdout: reason });
  expect(await run("serve")).toMatchObject({ code: 1, stderr: reason });
}

test("transaction mode carries migrations, 100 turns at once, an export and an import", async () => {
  const deployment = await through(TRACKING);
  await expectAnswers(deployment);
  const file = join(deployment.stage.dir, "backup.jsonl");
  expect(await deployment.run("export", file)).toMatchObject({ code: 0 });
  expect(await (await through(TRACKING)).run("import", file)).toMatchObject({ code: 0 });
});

test("statements that the pooler prepared survive a change of schema", async () => {
  const deployment = await through(TRACKING);
  await expectAnswers(deployment);
  const admin = postgres(deployment.direct);
  await admin`alter table talaria.conversations add column later text`;
  await admin`alter table talaria.messages add column later text`;
  await admin.end();
  await expectAnswers(deployment);
});

test("transaction mode without prepared statements is refused", async () => {
  await expectRefusal(await through({ ...TRACKING, max_prepared_statements: 0 }));
});

test("statement mode is refused", async () => {
  const { doctor } = await through({ ...TRACKING, pool_mode: "statement" });
  expect(await doctor()).toMatchObject({ code: 1, stdout: expect.stringContaining("Set the pooler up") });
});

test.skipIf(!OLD)(
  "a version before 1.21 is refused in transaction mode, and works in session mode",
  async () => {
    await expectRefusal(await through({ pool_mode: "transaction" }, OLD));
    await expectAnswers(await through({ pool_mode: "session", default_pool_size: 30 }, OLD));
  },
);
