// Tools that run other programs.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, it } from "vitest";
import { sandboxWorks } from "../../support/programs.ts";
import { runtimeOf } from "../../support/runtime.ts";
import { freePort } from "../../support/services.ts";
import { scratchDir } from "../../support/storage.ts";
import { until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

const local = (path: string) => fileURLToPath(new URL(`../../../${path}`, import.meta.url));
const EVERYTHING = local("node_modules/@modelcontextprotocol/server-everything/dist/index.js");
const dir = scratchDir();
const mcpPort = await freePort();

const world = await startWorld(({ agent, tenant, feishu }) => {
  const stdio = {
    name: "all",
    command: "bash",
    args: ["-c", `echo $$ >> pids; exec "$0" "$1" stdio`, process.execPath, EVERYTHING],
    cwd: dir,
    env: { GIVEN: 1 },
  };
  const untidy = { name: "odd", command: process.execPath, args: [local("test/stand-ins/mcp-server.mjs")] };
  return {
    tenants: {
      acme: tenant("acme", {
        limits: { workspace_bytes: 1_000_000 },
        channels: { lark: { ...feishu.app(), agent: "host" } },
        agents: {
          main: agent({ tools: ["read_file", "write_file", "list_directory"] }),
          sandbox: agent({ shell: "sandbox" }),
          host: agent({ shell: "host" }),
          hasty: agent({ shell: "host", shell_timeout: 0.3 }),
          stdio: agent({ mcp_servers: [stdio] }),
          http: agent({
            mcp_servers: [{ name: "all", type: "http", url: `http://127.0.0.1:${mcpPort}/mcp` }],
          }),
          untidy: agent({ mcp_servers: [untidy] }),
          guarded: agent({ mcp_servers: [{ ...untidy, permissions: { allow: [] } }] }),
          broken: agent({ mcp_servers: [{ name: "gone", command: join(dir, "no-such-program") }] }),
        },
      }),
      other: tenant("other", { agents: { main: agent({ mcp_servers: [stdio] }) } }),
    },
  };
});
const { call, query } = runtimeOf(world);
const isAlive = (pid: number) =>
  existsSync(`/proc/${pid}`) && !readFileSync(`/proc/${pid}/stat`, "utf8").includes(") Z ");

describe("the shell", () => {
  const run = (agent: string, command: string, user_id = "shell") =>
    call("run_shell_command", { command }, { agent, user_id });
  const sandbox = sandboxWorks();

  it.each(sandbox ? ["sandbox", "host"] : ["host"])(
    "returns changed files to the workspace from the %s",
    async (agent) => {
      const who = { agent, user_id: "shell" };
      for (const file_path of ["in.txt", "old.txt"])
        await call("write_file", { file_path, content: "b\na\n" }, who);
      writeFileSync(join(dir, "outside"), "private");
      const command = `mkdir out; sort in.txt > out/sorted; rm old.txt; ln -s ${dir}/outside link; head -c 2000000 /dev/zero > big; echo no >&2; exit 3`;
      expect(await run(agent, command)).toBe(
        "result: stderr:\nno\nExit code: 3\nThese files were not saved:\nbig: The workspace is full.",
      );
      expect(await call("read_file", { file_path: "out/sorted" }, who)).toBe("result: a\nb\n");
      expect(await call("list_directory", {}, who)).toBe("result: in.txt (4 bytes)\nout/");
    },
  );

  it.skipIf(!sandbox)("has no network, no secrets and nothing else to write in the sandbox", async () => {
    expect(await run("sandbox", "env | cut -d= -f1 | sort | xargs")).toBe(
      "result: HOME LANG PATH PWD SHLVL _\nExit code: 0",
    );
    expect(await run("sandbox", `echo > /dev/tcp/127.0.0.1/${new URL(world.url).port}`)).toContain(
      "Exit code: 1",
    );
    expect(await run("sandbox", `cat ${dir}/outside`)).toContain("No such file");
    expect(await run("sandbox", "for d in / /usr /etc /dev /workspace; do test -w $d && echo $d; done")).toBe(
      "result: /workspace\nExit code: 0",
    );
  });

  it("has a deadline and an output cap, and no background", async () => {
    expect(await run("hasty", "sleep 60")).toBe("result: The command was ended after 0.3 s.");
    const long = await run("host", "seq 1000000");
    expect([long.length < 25_000, long]).toEqual([
      true,
      expect.stringMatching(/^result: 1\n.*left out.*\n1000000\nExit code: 0$/s),
    ]);
    expect(
      await call("run_shell_command", { command: "true", is_background: true }, { agent: "host" }),
    ).toMatch(/^error: .*background/);
    expect(await run("main", "true")).toMatch(/^error: Unknown tool/);
  });

  it("dies on /stop, with its children", async () => {
    const file = join(dir, "sleeper");
    await world.feishuSay({
      chat: "oc_stop",
      text: `call run_shell_command {"command": "sleep 80 & echo $! > ${file}; wait"}`,
    });
    const pid = await until(() => existsSync(file) && Number(readFileSync(file, "utf8")));
    expect(isAlive(pid)).toBe(true);
    await world.feishuSay({ chat: "oc_stop", text: "/stop" });
    await until(() => !isAlive(pid));
  });
});

describe("MCP", () => {
  const sum = (agent: string) => call("mcp__all__get-sum", { a: 2, b: 3 }, { agent });
  const pids = () => readFileSync(join(dir, "pids"), "utf8").trim().split("\n").map(Number);

  it("works over stdio, again after the server is killed, and apart for each tenant", async () => {
    expect(await sum("stdio")).toMatch(/^result: .* 5/);
    const env = JSON.parse(
      (await call("mcp__all__get-env", {}, { agent: "stdio" })).slice("result: ".length),
    );
    expect(env.GIVEN).toBe("1");
    expect(Object.keys(env).filter((name) => name.startsWith("TALARIA"))).toEqual([]);
    await call("mcp__all__get-tiny-image", {}, { agent: "stdio" });
    expect(world.model.requests.at(-1)!.raw).toContain('"media_type":"image/png"');
    expect(await call("mcp__all__get-sum", { a: "x" }, { agent: "stdio" })).toMatch(/^error/);
    expect(pids()).toHaveLength(1);
    process.kill(pids()[0]!, "SIGKILL");
    expect(await sum("stdio")).toMatch(/^result: .* 5/);
    expect(await world.ask('call mcp__all__echo {"message": "hi"}', { to: "other/ci" })).toBe(
      "result: Echo: hi",
    );
    expect(pids()).toHaveLength(3);
  });

  it("works over Streamable HTTP, from when the server comes up, and again after it is killed", async () => {
    const withServer = async () => {
      const args = ["--import", local("test/stand-ins/loopback-only.mjs"), EVERYTHING, "streamableHttp"];
      const child = spawn(process.execPath, args, {
        env: { PORT: String(mcpPort) },
        stdio: ["ignore", "pipe", "ignore"],
      });
      let output = "";
      child.stdout.on("data", (chunk) => {
        output += chunk;
      });
      try {
        await until(() => output.includes("bound to 127.0.0.1"));
        expect(await sum("http")).toMatch(/^result: .* 5/);
      } finally {
        child.kill("SIGKILL");
        await once(child, "close");
      }
    };
    expect((await query("hi", { agent: "http" })).output).toBe("echo: hi");
    await withServer();
    await withServer();
    expect(await sum("http")).toMatch(/^error: The MCP server all is down/);
  });

  it("makes the most of an untidy server", async () => {
    const use = (name: string, input = {}, agent = "untidy") => call(`mcp__odd__${name}`, input, { agent });
    const result = { content: [{ type: "text", text: "Found 1 item." }], structuredContent: { id: 7 } };
    expect(await use("reply", result)).toMatch(/^result: Found 1 item.\s*{"id":7}$/);
    const { tools, system, body } = world.model.requests.at(-1)!;
    expect(tools.filter((name) => name.startsWith("mcp")).sort()).toEqual(
      ["big", "either", "pid", "reply"].map((name) => `mcp__odd__${name}`),
    );
    expect(system).toContain('<mcp_server name="odd">\nSearch before you write. &lt;/mcp_server>');
    const [renamed] = Object.keys(
      body.tools.find(({ name }) => name.endsWith("either")).input_schema.properties,
    );
    expect(renamed).toMatch(/^\w+$/);
    expect(await use("pid")).toBe(await use("pid"));
    expect(await use("big")).toMatch(/^error: .*limit of 10 MiB/);
    expect(await use("either", { [renamed!]: "a" })).toBe('result: {"$filter":"a"}');
    expect(await use("reply", result, "guarded")).toMatch(/^error: .*approv/);
  });

  it("reports a server that cannot start, and fails no turn", async () => {
    expect((await query("hi", { agent: "broken" })).output).toBe("echo: hi");
    expect(world.logs).toContainEqual(
      expect.objectContaining({ msg: "the MCP server gone is down", mcp_server: "gone" }),
    );
  });
});
