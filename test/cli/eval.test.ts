import { readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { SaxesParser } from "saxes";
import { afterAll, expect, it } from "vitest";
import { readCases } from "../../src/cli/eval.ts";
import { askJudge } from "../../src/plugins/evaluation/checks.ts";
import { signTest } from "../../src/plugins/evaluation/comparison.ts";
import { caseFile } from "../../src/plugins/evaluation/record.ts";
import { MODEL_KEY, startAnthropic } from "../stand-ins/anthropic.ts";
import { runCli } from "../support/processes.ts";
import { markdownOf, PASS } from "../support/skills.ts";
import { scratchDir } from "../support/storage.ts";

const model = await startAnthropic();
afterAll(model.close);

const cwd = scratchDir();
const env = { ANTHROPIC_API_KEY: MODEL_KEY, ANTHROPIC_BASE_URL: model.url };
const save = (name: string, text: string) => {
  writeFileSync(join(cwd, name), text);
  return join(cwd, name);
};
const agent = (prompt: string) =>
  `system_prompt: ${prompt}\nllm_config: { api_type: anthropic_chat_completion }`;

it("compares two agents over repeated runs, with mocks and a judge, and writes JUnit", async () => {
  save("old.yaml", agent("Be brief."));
  save("new.yaml", agent("Be polite."));
  save(
    "cases.yaml",
    `cases:
  - name: "polite <&> \\a"
    history: [{ role: user, content: I am Ann. }, { role: assistant, content: Hello. }]
    turns: [{ say: greet me, expect: { judge: It is polite. } }]
  - name: mocks
    mocks: { read_file: [first, { error: gone }] }
    turns:
      - { say: "call read_file {}", expect: { reply: { equals: "result: first" } } }
      - { say: "call read_file {}", expect: { reply: { equals: "error: gone" } } }
      - { say: "call read_file {}", expect: { reply: no result is recorded } }
      - say: 'call write_file {"file_path": "a", "content": "b"}'
        expect: { reply: no result is recorded, tools: write_file, files: { a: false } }
  - name: live
    turns:
      - say: 'call write_file {"file_path": "a", "content": "b"}'
        expect: { files: { a: b } }`,
  );
  model.script = ({ system, text, opening, raw }) => {
    if (system.includes("one criterion"))
      return opening.includes("Dear Ann") ? "PASS\nIt is." : "FAIL\nIt is curt.";
    if (text.endsWith("greet me"))
      return system.includes("polite") && raw.includes("I am Ann") ? "Dear Ann" : "Hi";
  };
  const args = ["eval", "cases.yaml", "-c", "old.yaml", "--compare", "new.yaml", "--repeat", "2"];
  const { code, stdout } = await runCli([...args, "--junit", "out/junit.xml"], { cwd, env });
  expect(stdout).toMatch(/^win +0\/2 +2\/2 +polite .*judged by a model/m);
  expect(stdout).toContain("1 win, 0 losses, 2 ties");
  expect(stdout).toContain("Candidate: 2200 tokens in, 220 out");
  expect(stdout).toContain("could be chance (p = 1.000");
  expect(code).toBe(0);
  const tags: any[] = [];
  const parser = new SaxesParser();
  parser.on("opentag", ({ name, attributes }) => tags.push([name, attributes.name ?? attributes.failures]));
  parser.write(readFileSync(join(cwd, "out/junit.xml"), "utf8")).close();
  expect(tags.slice(0, 3)).toEqual([
    ["testsuites", "0"],
    ["testsuite", "cases.yaml"],
    ["testcase", "polite <&> "],
  ]);
});

it("shows the example's agent learning, where one without memory and skills cannot", async () => {
  const at = (name: string) => resolve("examples/evals/learning", name);
  // This model knows no answer. It keeps what it is told if it can, and repeats what it is shown.
  model.script = ({ text, tools, results, system, opening }) => {
    if (system.includes("skill") && tools.length === 0) return PASS;
    if (results.length) return results[0]!.text;
    const [, name] = /^Save this as a skill named ([\w-]+)/.exec(text) ?? [];
    const skill_markdown = markdownOf(name ?? "", text);
    if (name && tools.includes("propose_skill"))
      return { calls: [{ name: "propose_skill", input: { name, skill_markdown } }] };
    if (/^Remember/.test(text) && tools.includes("memory"))
      return { calls: [{ name: "memory", input: { action: "add", target: "user", content: text } }] };
    const [, skill_name] = /^- ([\w-]+):/m.exec(system.slice(system.indexOf("SKILLS"))) ?? [];
    return skill_name && tools.includes("LoadSkill")
      ? { calls: [{ name: "LoadSkill", input: { skill_name } }] }
      : system + opening;
  };
  const args = ["eval", at("cases.yaml"), "-c", at("with.yaml"), "--compare", at("without.yaml"), "--json"];
  const { code, stdout } = await runCli(args, { cwd, env });
  const { comparison, passed, cases } = JSON.parse(stdout);
  expect(comparison, stdout).toMatchObject({ wins: 0, losses: 11, ties: 4, could_be_chance: false });
  // It repeats stale notes too, which is what three of the cases are there to catch.
  const missed = cases.filter(({ baseline }) => !baseline.passed).map(({ name }) => name.split(",")[0]);
  expect(missed).toEqual(["stale", "stale", "stale"]);
  expect([code, passed]).toEqual([1, 1]);
});

it("reads a recorded case back as it was, whatever people typed", () => {
  const texts = [
    "$" + "{env.HOME} $" + "{file./x} $" + "{a $" + "{this_file_dir}}",
    "007",
    "a\r\n  b\t\n\n",
    "null",
    "# 好: *x",
  ];
  const cases = texts.map((text) => ({
    name: "n",
    history: [{ role: "user" as const, content: text }],
    mocks: { tool: [text, { error: text }] },
    turns: [{ say: "hi", expect: {} }],
  }));
  expect(readCases(save("recorded.yaml", caseFile(cases)), {})).toMatchObject(cases);
});

it("keeps a case a replay when its last mock is deleted", () => {
  const file = save("empty.yaml", "cases:\n  - name: n\n    mocks:\n    turns: [{ say: hi }]");
  expect(readCases(file, {})[0]!.mocks).toEqual({});
});

it.each([
  [0, 0, 1],
  [5, 0, 0.0625],
  [6, 0, 0.03125],
  [1, 9, 22 / 1024],
  [4, 4, 1],
  [1000, 1000, 1],
])("gives %i wins and %i losses the p-value %f", (wins, losses, p) =>
  expect(signTest(wins, losses)).toBeCloseTo(p, 9),
);

it.each([
  ["PASS\nIt does.", true],
  ["**Verdict:** Passed. Good.", true],
  ['```json\n{"pass": true, "reason": "Good."}\n```', true],
  ['{"pass": false}', false],
  ["FAIL: it does not pass.", false],
])("reads the verdict %j as %s", async (text, passed) => {
  const judge: any = { name: "m", complete: async () => ({ content: [{ type: "text", text }] }) };
  const verdict = await askJudge(judge, "c", { asked: "q", reply: "r" }, new AbortController().signal);
  expect(verdict).toMatchObject({ passed, judged_by: "m" });
});

it.each(["Passable, but wrong.", "I think it may pass.", ""])("takes %j for no verdict", async (text) => {
  const judge: any = { name: "m", complete: async () => ({ content: [{ type: "text", text }] }) };
  await expect(
    askJudge(judge, "c", { asked: "q", reply: "r" }, new AbortController().signal),
  ).rejects.toThrow("no verdict");
});
