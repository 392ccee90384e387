// A private PostgreSQL and Redis on free loopback ports.
import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

export function findProgram(name: string): string | undefined {
  const debian = "/usr/lib/postgresql";
  const versions = existsSync(debian)
    ? readdirSync(debian).map((version) => join(debian, version, "bin"))
    : [];
  return [...versions.reverse(), ...(process.env.PATH ?? "").split(delimiter)]
    .map((dir) => join(dir, name))
    .find(existsSync);
}

export const missingPrograms = () =>
  ["initdb", "postgres", "redis-server"].filter((name) => !findProgram(name));

function service(launch: () => ChildProcess, ready: RegExp, stopWith: NodeJS.Signals) {
  let child: ChildProcess | undefined;
  return {
    start: () =>
      new Promise<void>((resolve, reject) => {
        let output = "";
        child = launch().on("exit", () => reject(new Error(`A service ended:\n${output}`)));
        for (const stream of [child.stdout!, child.stderr!]) {
          stream.on("data", (chunk) => {
            output = (output + chunk).slice(-4000);
            if (ready.test(output)) resolve();
          });
        }
      }),
    async stop(signal = stopWith) {
      if (child?.exitCode !== null || child.signalCode) return;
      child.kill(signal);
      await once(child, "exit");
    },
  };
}

/**
 * `durable` turns fsync on, as a measurement needs. `keep` is a directory whose databases outlive the run.
 * `settings` are PostgreSQL's.
 */
export async function startServices({
  durable = false,
  keep = undefined as string | undefined,
  settings = {},
} = {}) {
  const dir = keep ?? mkdtempSync(join(tmpdir(), "talaria-services-"));
  // PostgreSQL refuses to run as root.
  const idOf = (flag: string) => Number(execFileSync("id", [flag, "nobody"]));
  const user = process.getuid?.() === 0 ? { uid: idOf("-u"), gid: idOf("-g") } : undefined;
  if (user) chownSync(dir, user.uid, user.gid);
  const options = { ...user, cwd: dir };
  if (!existsSync(join(dir, "pg")))
    execFileSync(
      findProgram("initdb")!,
      ["-D", "pg", "-U", "talaria", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"],
      options,
    );

  const [pgPort, redisPort] = [await freePort(), await freePort()];
  const all = {
    listen_addresses: "127.0.0.1",
    port: pgPort,
    unix_socket_directories: "",
    fsync: durable,
    max_connections: 300,
    ...settings,
  };
  const pgArgs = ["-D", "pg", ...Object.entries(all).map(([key, value]) => `--${key}=${value}`)];
  const postgres = service(
    () => spawn(findProgram("postgres")!, pgArgs, options),
    /ready to accept connections/,
    "SIGINT",
  );
  const redisArgs = ["--port", String(redisPort), "--bind", "127.0.0.1", "--save", "", "--databases", "2048"];
  const redis = service(
    () => spawn(findProgram("redis-server")!, redisArgs, options),
    /Ready to accept/,
    "SIGKILL",
  );
  await Promise.all([postgres.start(), redis.start()]);
  return {
    postgres,
    redis,
    urls: { postgres: `postgres://talaria@127.0.0.1:${pgPort}`, redis: `redis://127.0.0.1:${redisPort}` },
    async close() {
      await Promise.all([postgres.stop(keep ? "SIGINT" : "SIGQUIT"), redis.stop()]);
      if (!keep) rmSync(dir, { recursive: true, force: true });
    },
  };
}
