// Runs cases against the configured model. The store and the workspace are scratch ones, in memory.

import { randomUUID } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { sql } from "drizzle-orm";
import { parse } from "yaml";
import { z } from "zod";
import type { AgentEvent } from "../agent/events.ts";
import type { LocalAgent } from "../app/local.ts";
import type { LocalSettings } from "../app/local-settings.ts";
import { agentFamily } from "../config/agent.ts";
import { SetupError } from "../config/error.ts";
import type { Environment } from "../config/interpolate.ts";
import { isDeployment, readEnvironment } from "../config/load.ts";
import { parseSource, readSource, readTextFile } from "../config/source.ts";
import { rows } from "../db/database.ts";
import { BUILT_IN } from "../host/container.ts";
import { handlesFor } from "../host/handles.ts";
import { imaginedTurn } from "../http/runtime/service.ts";
import type { AgentTarget } from "../kernel/chat.ts";
import { BudgetSpent } from "../kernel/conversations/interruptions.ts";
import { followTurn } from "../kernel/ingress/stream.ts";
import evaluation, {
  type Candidate,
  type CaseRun,
  caseSchema,
  type EvalCase,
  replaying,
  runCase,
  type TakeTurn,
} from "../plugins/evaluation/index.ts";
import workspace, { workspaceOf } from "../plugins/workspace/index.ts";
import type { Plugin } from "../sdk/plugin.ts";
import { messageOf } from "../text/clean.ts";
import { jsonReport, junitReport, type ReportedCase, textReport } from "./eval-report.ts";
import { type AgentChoice, printable, readAgent, startAgent } from "./local.ts";

interface EvalOptions extends AgentChoice {
  json?: boolean;
  repeat?: number;
  compare?: string;
  junit?: string;
}

const evalFile = z.strictObject({
  variables: z.unknown().optional(),
  cases: z.array(caseSchema).min(1, "needs at least one case"),
});

export function readCases(file: string, env: Environment): EvalCase[] {
  const source = readSource(file, env);
  const { cases } = parseSource(evalFile, source, source.value ?? {});
  // An empty key is usually dropped. An empty `mocks:` is kept, or deleting the last mock would make the case run real tools.
  const written = parse(readTextFile(file), { merge: true });
  return cases.map((each, index) => (written.cases[index].mocks === null ? { ...each, mocks: {} } : each));
}

/** The exit code and the JUnit file are about the last agent: with `--compare`, the one that it names. */
export async function evaluate(file: string, options: EvalOptions): Promise<void> {
  const { repeat = 1, compare, junit } = options;
  const cases = readCases(file, readEnvironment());
  const usual = await readAgent(options);
  const sides = compare ? [usual, await readCandidate(compare, options, usual)] : [usual];
  if (junit) expectWritable(junit);

  const listener = { emit: (_: AgentEvent): void => undefined };
  const events: Plugin = {
    name: "eval",
    hooks: { onTurnStart: () => ({ event: (event) => listener.emit(event) }) },
  };
  const { signal } = new AbortController();
  const agents: LocalAgent[] = [];
  const results: ReportedCase[] = [];
  try {
    for (const settings of sides) {
      for (const agent of agentFamily(settings.agent))
        if (agent.tools?.some(({ builtIn }) => builtIn === "run_shell_command"))
          agent.keys.shell ??= "sandbox";
      agents.push(await startAgent(settings, { workDir: undefined, plugins: [events] }, "person"));
    }
    const run = async (each: EvalCase, target: AgentTarget): Promise<CaseRun> => {
      await rows(target.tenant.db, sql`delete from talaria.memories`);
      const own = candidate(target);
      const take = each.mocks ? replaying(own, each, signal) : await runningLive(target, each, listener);
      return runCase(each, take, {
        tenant: own.tenant,
        judge: candidate(agents[0]?.target ?? target),
        signal,
      });
    };
    for (const each of cases) {
      const runs = agents.map((): CaseRun[] => []);
      // The agents take turns, so that a provider's bad minute falls on both.
      for (let round = 0; round < repeat; round++)
        for (const [side, { target }] of agents.entries()) runs[side]?.push(await run(each, target));
      results.push({ name: each.name, runs: runs.at(-1) ?? [], baseline: compare ? runs[0] : undefined });
    }
  } catch (error) {
    throw error instanceof BudgetSpent ? new SetupError(error.message) : error;
  } finally {
    await Promise.all(agents.map(({ talaria }) => talaria.close()));
  }
  console.log(options.json ? jsonReport(results) : printable(textReport(results, compare)));
  if (junit) writeFileSync(junit, junitReport(results, file));
  if (results.some(({ runs }) => runs.some(({ passed }) => !passed))) process.exitCode = 1;
}

function candidate({ tenant, agent }: AgentTarget): Candidate {
  return { tenant: handlesFor(evaluation, BUILT_IN).tenant(tenant), agent: agent.id };
}

/** An agent file has no tenant to choose and no prices, so it gets the other side's prices. */
async function readCandidate(
  config: string,
  choice: AgentChoice,
  usual: LocalSettings,
): Promise<LocalSettings> {
  const other = await readAgent(
    isDeployment(readSource(config, readEnvironment())) ? { ...choice, config } : { config },
  );
  other.config.prices = { ...usual.config.prices, ...other.config.prices };
  return other;
}

/** Finds a bad path before any tokens are spent. */
function expectWritable(file: string): void {
  try {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, "");
  } catch (error) {
    throw new SetupError(`Cannot write ${file}: ${messageOf(error)}`);
  }
}

/** A case without mocks goes through the whole pipeline, and its tools run. Each run is a user of its own. */
async function runningLive(
  target: AgentTarget,
  { files, history, system, turns }: EvalCase,
  listener: { emit(event: AgentEvent): void },
): Promise<TakeTurn> {
  const userId = `case-${randomUUID().slice(0, 8)}`;
  const scope = imaginedTurn(target, userId);
  const { chat } = handlesFor(workspace, BUILT_IN);
  await target.tenant.transaction(async (tenant) => {
    for (const [path, content] of Object.entries(files))
      await workspaceOf(chat({ ...scope, tenant })).write(path, Buffer.from(content));
  });
  return async (turn, emit) => {
    listener.emit = emit;
    const runtime = { ...(turn === turns[0] && history && { history }), ...(system && { addition: system }) };
    const question = { ...target, userId, sessionId: turn.session, text: turn.say, extra: { runtime } };
    const ended = await followTurn(question, undefined, () => undefined);
    const written = new Map<string, string | undefined>();
    for (const path of Object.keys(turn.expect.files))
      written.set(path, (await workspaceOf(chat(scope)).read(path))?.toString());
    const notes = await rows<{ content: string }>(
      target.tenant.db,
      sql`select content from talaria.memories where not removed`,
    );
    const memory = notes.map(({ content }) => content).join("\n") || undefined;
    const { status = "failed", output: reply = "" } = ended?.result ?? {};
    return { turnId: ended?.turnId ?? undefined, error: ended?.error, status, reply, files: written, memory };
  };
}
