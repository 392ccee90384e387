// Runs cases against the configured model. The store and the workspace are scratch ones, in memory.
import { sql } from "drizzle-orm";
import type { LocalAgent } from "../app/local.ts";
import { agentFamily } from "../config/agent.ts";
import { readEnvironment } from "../config/load.ts";
import { rows } from "../db/database.ts";
import { imaginedTurn } from "../http/runtime/service.ts";
import { followTurn } from "../kernel/ingress/stream.ts";
import { workspaceOf } from "../plugins/workspace/index.ts";
import { type EvalCase, judge, readCases } from "./eval-cases.ts";
import { type AgentChoice, readAgent, startAgent } from "./local.ts";
import { type Tally, tallying } from "./tally.ts";

interface CaseResult {
  name: string;
  passed: boolean;
  steps: number;
  input_tokens: number;
  output_tokens: number;
  failures: string[];
}

export async function evaluate(file: string, options: AgentChoice & { json?: boolean }): Promise<void> {
  const cases = readCases(file, readEnvironment());
  const settings = await readAgent(options);
  for (const agent of agentFamily(settings.agent)) {
    if (agent.tools?.some(({ builtIn }) => builtIn === "run_shell_command")) agent.shell ??= "sandbox";
  }
  const tally = tallying();
  const local = await startAgent(settings, { workDir: undefined, plugins: [tally.plugin] }, "person");
  const results: CaseResult[] = [];
  try {
    for (const [index, each] of cases.entries())
      results.push(await runCase(local, each, `case-${index + 1}`, tally.take));
  } finally {
    await local.talaria.close();
  }
  const failed = results.filter(({ passed }) => !passed).length;
  const passed = results.length - failed;
  console.log(
    options.json ? JSON.stringify({ passed, failed, cases: results }, null, 2) : table(results, passed),
  );
  if (failed) process.exitCode = 1;
}

/** Each case is a user of its own, and starts with no memory. */
async function runCase(
  { target }: LocalAgent,
  { name, files, turns }: EvalCase,
  userId: string,
  take: () => Tally,
): Promise<CaseResult> {
  const scope = imaginedTurn(target, userId);
  await target.tenant.transaction(async (tenant) => {
    await rows(tenant.db, sql`delete from talaria.memories`);
    for (const [path, content] of Object.entries(files))
      await workspaceOf({ ...scope, tenant }).write(path, Buffer.from(content));
  });
  const result: CaseResult = {
    name,
    passed: true,
    steps: 0,
    input_tokens: 0,
    output_tokens: 0,
    failures: [],
  };
  for (const [index, { say, session, expect }] of turns.entries()) {
    const ended = await followTurn(
      { ...target, userId, sessionId: session, text: say },
      undefined,
      () => undefined,
    );
    const { steps, input, output, tools } = take();
    const written = new Map<string, string | undefined>();
    for (const path of Object.keys(expect.files))
      written.set(path, (await workspaceOf(scope).read(path))?.toString());
    const notes = await rows<{ content: string }>(
      target.tenant.db,
      sql`select content from talaria.memories`,
    );
    const memory = notes.map(({ content }) => content).join("\n") || undefined;
    const { status = "failed", output: reply = "" } = ended?.result ?? {};
    const failures = judge(expect, { status, reply, tools, steps, files: written, memory });
    if (failures.length && ended?.error) failures.push(ended.error);
    result.failures.push(...failures.map((failure) => `turn ${index + 1}: ${failure}`));
    result.steps += steps;
    result.input_tokens += input;
    result.output_tokens += output;
  }
  return { ...result, passed: result.failures.length === 0 };
}

function table(results: CaseResult[], passed: number): string {
  const row = (result: string, numbers: (string | number)[], name: string): string =>
    [result.padEnd(6), ...numbers.map((number) => String(number).padStart(10)), name].join("  ");
  const lines = results.flatMap((each) => [
    row(each.passed ? "pass" : "FAIL", [each.steps, each.input_tokens, each.output_tokens], each.name),
    ...each.failures.map((failure) => `        ${failure}`),
  ]);
  return [
    row("result", ["steps", "tokens in", "tokens out"], "case"),
    ...lines,
    "",
    `${passed} of ${results.length} cases passed.`,
  ].join("\n");
}
