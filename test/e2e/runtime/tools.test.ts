import { afterAll, describe, expect, it } from "vitest";
import { serve } from "../../stand-ins/http.ts";
import { runtimeOf } from "../../support/runtime.ts";
import { until } from "../../support/wait.ts";
import { startWorld } from "../../support/world.ts";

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
const world = await startWorld(({ agent, tenant }) => ({
  network: { allow_private: [new URL(site.url).host] },
  tenants: {
    acme: tenant("acme", {
      limits: { workspace_bytes: 1_000_000 },
      agents: {
        main: agent({
          tools: [...FILE_TOOLS, "WebSearch", "web_fetch", "TodoWrite", "ask_user", "complete_task"],
        }),
        searx: agent({ web_search: { provider: "searxng", url: site.url } }),
        brave: agent({ web_search: { provider: "brave", url: site.url, api_key: "made-up-brave-key" } }),
      },
    }),
  },
}));
const { call, query } = runtimeOf(world);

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

it("takes null for an argument that is left out", async () => {
  expect(await call("list_directory", { dir_path: null, ignore: null })).toBe("result: The folder is empty.");
  expect(await call("read_file", { file_path: null })).toMatch(/^error: file_path/);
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
    expect(await call("web_fetch", { url: `file://${world.dir}` })).toMatch(/^error: The URL must start/);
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
