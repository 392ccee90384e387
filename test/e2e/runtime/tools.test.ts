import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { afterAll, describe, expect, it } from "vitest";
import { serve } from "../../stand-ins/http.ts";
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

let hiddenVisits = 0;
const hidden = await serve(({ json }) => json({ visit: ++hiddenVisits }));
const site = await serve(({ url, response, json, headers }) => {
  const page = (type: string, body: string | Buffer) =>
    response.writeHead(200, { "content-type": type }).end(body);
  if (url.pathname === "/search")
    return json({
      results: [1, 2].map((n) => ({
        title: `${url.searchParams.get("q")} ${n}`,
        url: `https://example.test/${n}`,
        content: "snippet",
      })),
    });
  if (url.pathname === "/res/v1/web/search")
    return json({
      web: {
        results: [
          {
            title: headers["x-subscription-token"],
            url: "https://example.test",
            description: "<strong>bold</strong>",
          },
        ],
      },
    });
  if (url.pathname === "/away") return response.writeHead(302, { location: hidden.url }).end();
  if (url.pathname === "/moved") return response.writeHead(302, { location: "/page" }).end();
  if (url.pathname === "/big") return page("text/plain", "x".repeat(5_000_000));
  if (url.pathname === "/gbk") return page("text/plain; charset=gbk", Buffer.from([0xc4, 0xe3, 0xba, 0xc3]));
  if (url.pathname === "/zip") return page("application/zip", "PK");
  page("text/html", '<h1>Title</h1><script>hidden()</script><p>See <a href="/next">more</a>.</p>');
});
afterAll(() => Promise.all([site.close(), hidden.close()]));

const FILE_TOOLS = [
  "read_file",
  "write_file",
  "replace",
  "list_directory",
  "glob",
  "search_file_content",
  "read_many_files",
  "apply_patch",
];
const world = await startWorld(({ agent, tenant, feishu }) => {
  const stdio = {
    name: "all",
    command: "bash",
    args: ["-c", `echo $$ >> pids; exec "$0" "$1" stdio`, process.execPath, EVERYTHING],
    cwd: dir,
    env: { GIVEN: 1 },
  };
  return {
    network: { allow_private: [new URL(site.url).host] },
    tenants: {
      acme: tenant("acme", {
        limits: { workspace_bytes: 1_000_000 },
        channels: { lark: { ...feishu.app(), agent: "host" } },
        agents: {
          main: agent({
            tools: [...FILE_TOOLS, "WebSearch", "web_fetch", "TodoWrite", "ask_user", "complete_task"],
          }),
          searx: agent({ web_search: { provider: "searxng", url: site.url } }),
          brave: agent({ web_search: { provider: "brave", url: site.url, api_key: "made-up-brave-key" } }),
          sandbox: agent({ shell: "sandbox" }),
          host: agent({ shell: "host" }),
          hasty: agent({ shell: "host", shell_timeout: 0.3 }),
          stdio: agent({ mcp_servers: [stdio] }),
          http: agent({
            mcp_servers: [{ name: "all", type: "http", url: `http://127.0.0.1:${mcpPort}/mcp` }],
          }),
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

describe("file tools", () => {
  const as = (user_id: string) => (name: string, input: object) => call(name, input, { user_id });
  const patch = (...lines: string[]) => ({
    input: ["*** Begin Patch", ...lines, "*** End Patch"].join("\n"),
  });

  it("find, search and read what a patch added", async () => {
    const tool = as("finder");
    const files = {
      "src/a.ts": "const Needle = 1;",
      "src/deep/b.ts": "needle",
      "c.md": "needle",
      "out/d.ts": "needle",
      ".gitignore": "out/",
      "node_modules/e.ts": "needle",
    };
    await tool(
      "apply_patch",
      patch(...Object.entries(files).flatMap(([path, text]) => [`*** Add File: ${path}`, `+${text}`])),
    );
    expect(await tool("glob", { pattern: "**/*.TS" })).toBe("result: src/a.ts\nsrc/deep/b.ts");
    expect(await tool("glob", { pattern: "**/*.TS", case_sensitive: true })).toBe("result: No file matches.");
    expect(await tool("glob", { pattern: "*.ts", dir_path: "out", respect_git_ignore: false })).toBe(
      "result: out/d.ts",
    );
    expect(await tool("search_file_content", { pattern: "ne+dle", include: "*.ts" })).toBe(
      "result: src/a.ts:1: const Needle = 1;\nsrc/deep/b.ts:1: needle",
    );
    expect(await tool("search_file_content", { pattern: "(" })).toMatch(/^error: Invalid regular expression/);
    expect(await tool("read_many_files", { include: ["src", "*.md"], exclude: ["src/deep"] })).toBe(
      "result: --- c.md ---\nneedle\n\n--- src/a.ts ---\nconst Needle = 1;\n",
    );
    const filters = {
      ignore: ["node_*"],
      show_hidden: false,
      file_filtering_options: { respect_git_ignore: true },
    };
    expect(await tool("list_directory", filters)).toBe("result: c.md (7 bytes)\nsrc/");
  });

  it("edit exactly, keep line ends, and change nothing on a mismatch", async () => {
    const tool = as("editor");
    await tool("write_file", { file_path: "a", content: "one\r\ntwo\r\ntwo\r\n" });
    expect(await tool("replace", { file_path: "a", old_string: "two", new_string: "2" })).toMatch(
      /^error: .*found 2/,
    );
    await tool("replace", { file_path: "a", old_string: "one\ntwo", new_string: "$&\n2" });
    expect(
      await tool("apply_patch", patch("*** Add File: new", "+x", "*** Update File: a", "-absent")),
    ).toMatch(/^error/);
    await tool("apply_patch", patch("*** Update File: a", "*** Move to: b", "@@", " 2", "-two", "+3"));
    expect(await tool("list_directory", {})).toBe("result: b (10 bytes)");
    expect(await tool("read_file", { file_path: "/workspace/b" })).toBe("result: $&\r\n2\r\n3\r\n");
    expect(await tool("read_file", { file_path: "b", offset: 1, limit: 1 })).toBe(
      "result: 2\r\n\n[Lines 2-2 of 3. Continue with offset 2.]",
    );
  });

  it("give up on a pattern that never ends, while other turns go on", async () => {
    await as("regex")("write_file", { file_path: "a", content: `${"a".repeat(60)}!` });
    let ended = false;
    const slow = as("regex")("search_file_content", { pattern: "^(a+)+$" }).finally(() => {
      ended = true;
    });
    await until(() => world.model.about("^(a+)+$").length);
    expect([await world.ask("meanwhile"), ended]).toEqual(["echo: meanwhile", false]);
    expect(await slow).toMatch(/^error: The pattern took over/);
  });
});

describe("tools that steer the turn", () => {
  it("end it with the question or the result", async () => {
    world.model.script = () => ({
      text: "One thing.",
      calls: [
        {
          name: "ask_user",
          input: {
            questions: [{ question: "Which?", options: [{ label: "A", description: "first" }, "B"] }],
          },
        },
      ],
    });
    expect(await query("go")).toMatchObject({
      status: "stopped_by_tool",
      stop_tool_name: "ask_user",
      output: "One thing.\n\nWhich?\n1. A: first\n2. B",
    });
    world.model.script = () => undefined;
    expect(await call("complete_task", { result: "All done." }, { user_id: "done" })).toBe("All done.");
    expect(await call("complete_task", {}, { user_id: "done" })).toMatch(/^error: result/);
    expect(
      await call("TodoWrite", { todos: [{ content: "a", status: "completed" }, { description: "b" }] }),
    ).toBe("result: [x] a\n[ ] b");
  });
});

describe("the web", () => {
  it("is searched through SearXNG or Brave, or the tool says how to set one up", async () => {
    expect(await call("web_search", { query: "a&b", num_results: 1 }, { agent: "searx" })).toBe(
      "result: 1. a&b 1\nhttps://example.test/1\nsnippet",
    );
    expect(await call("web_search", { query: "q" }, { agent: "brave" })).toBe(
      "result: 1. made-up-brave-key\nhttps://example.test\nbold",
    );
    expect(await call("WebSearch", { query: "q" })).toMatch(/^error: .*web_search to \{provider: searxng/);
  });

  it("is read as Markdown, within limits", async () => {
    const fetched = (path: string) => call("web_fetch", { url: site.url + path });
    expect(await fetched("/moved")).toBe(`result: # Title\n\nSee [more](${site.url}/next).`);
    expect(await fetched("/gbk")).toBe("result: 你好");
    expect(await fetched("/big")).toMatch(/^result: x{49999}…\n\[The rest/);
    expect(await fetched("/zip")).toMatch(/^error: .*not text/);
    expect(await call("web_fetch", { url: `file://${dir}` })).toMatch(/^error: The URL must start/);
  });

  it("does not include a private address, by number, name or redirect", async () => {
    const { port } = new URL(hidden.url);
    for (const url of [
      hidden.url,
      `http://localhost:${port}`,
      `http://2130706433:${port}`,
      `http://[::ffff:127.0.0.1]:${port}`,
      `${site.url}/away`,
    ])
      expect(await call("web_fetch", { url })).toMatch(/^error: .*private address/);
    expect(hiddenVisits).toBe(0);
  });
});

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
    expect(await run("sandbox", `echo > /dev/tcp/127.0.0.1/${new URL(hidden.url).port}`)).toContain(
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

  it("reports a server that cannot start, and fails no turn", async () => {
    expect((await query("hi", { agent: "broken" })).output).toBe("echo: hi");
    expect(world.logs).toContainEqual(
      expect.objectContaining({ msg: "an MCP server is down", mcp_server: "gone" }),
    );
  });
});
