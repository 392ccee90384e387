// Runs one case once. A replay answers each tool call from the case's mocks, and changes nothing.

import { randomUUID } from "node:crypto";
import {
  type AgentEvent,
  ModelError,
  type Rehearsal,
  type RehearsedTurn,
  roundCost,
  runStatus,
  type Tenant,
} from "../../sdk/index.ts";
import { cut, DAY_MS, isRecord, localDay, messageOf } from "../../sdk/text.ts";
import type { EvalCase } from "./case.ts";
import { askJudge, type Observed, unmet, type Verdict } from "./checks.ts";
import { prompt } from "./prompts.ts";

export interface Spent {
  input_tokens: number;
  output_tokens: number;
  /** By currency, over the models that have a price. */
  cost: Record<string, number>;
}

/** One run of one case. Its tokens and cost are the agent's, without the judge's. */
export interface CaseRun extends Spent {
  passed: boolean;
  /** The agent's provider failed, or else nothing but the judge did, so the run says nothing of the agent. */
  unjudged?: boolean;
  steps: number;
  failures: string[];
  verdicts: Verdict[];
  judge_tokens: number;
  /** The start of the last turn's reply. */
  reply: string;
}

/** An agent, under the settings that its handle has. */
export interface Candidate {
  tenant: Tenant;
  agent: string;
}

type CaseTurn = EvalCase["turns"][number];

/** Takes one of a case's turns, and tells `emit` of its events. */
export type TakeTurn = (
  turn: CaseTurn,
  emit: (event: AgentEvent) => void,
) => Promise<
  Pick<Observed, "status" | "reply" | "files" | "memory"> & { turnId?: string; error?: string | null }
>;

function answerFromMocks(mocks: NonNullable<EvalCase["mocks"]>): Rehearsal["answerCall"] {
  const calls = new Map<string, number>();
  return async (name, { aliases = [], inert }, run) => {
    const key = [name, ...aliases].find((known) => Object.hasOwn(mocks, known));
    if (key === undefined && inert) return run();
    const earlier = calls.get(name) ?? 0;
    calls.set(name, earlier + 1);
    const mock = key === undefined ? undefined : mocks[key];
    const result = Array.isArray(mock) ? mock[earlier] : mock;
    if (result === undefined) throw new Error(prompt("no-mock", { name }));
    if (isRecord(result) && Object.keys(result).join() === "error" && typeof result.error === "string")
      throw new Error(result.error);
    return typeof result === "string" ? result : JSON.stringify(result);
  };
}

/** No tool writes in a replay, so the files stay as the case gives them and memory stays empty. */
export function replaying({ tenant, agent }: Candidate, evalCase: EvalCase, signal: AbortSignal): TakeTurn {
  const { chat: kind = "api", system: addition, mocks = {}, files } = evalCase;
  const answerCall = answerFromMocks(mocks);
  const sessions = new Map<string, RehearsedTurn>();
  return async ({ say, session }, emit) => {
    const history = sessions.size === 0 ? evalCase.history : undefined;
    const take =
      sessions.get(session) ??
      tenant.conversations.rehearse({
        agent,
        kind,
        addition,
        history,
        signal,
        answerCall,
        purpose: "evaluation",
      });
    sessions.set(session, take);
    const { turnId, ending } = await take(say, emit);
    const { reason, text: reply, error } = ending;
    return {
      turnId,
      error,
      reply,
      status: runStatus(reason),
      files: new Map(Object.entries(files)),
      memory: undefined,
    };
  };
}

async function spentOn(tenant: Tenant, turnId: string): Promise<Spent> {
  const [from = "", to = ""] = [DAY_MS, 0].map((ago) =>
    localDay(new Date(tenant.now().getTime() - ago), tenant.timezone),
  );
  const { total_tokens, output_tokens, cost } = await tenant.usage.total({ from, to, turnId });
  return { input_tokens: total_tokens - output_tokens, output_tokens, cost };
}

export function sumSpent(parts: Spent[]): Spent {
  const sum: Spent = { input_tokens: 0, output_tokens: 0, cost: {} };
  for (const { input_tokens, output_tokens, cost } of parts) {
    sum.input_tokens += input_tokens;
    sum.output_tokens += output_tokens;
    for (const [currency, amount] of Object.entries(cost))
      sum.cost[currency] = roundCost((sum.cost[currency] ?? 0) + amount);
  }
  return sum;
}

/** `judge` lends its model to `expect.judge`. Both sides of a comparison must have the same one. */
export async function runCase(
  { turns }: EvalCase,
  take: TakeTurn,
  { tenant, judge, signal }: { tenant: Tenant; judge: Candidate; signal: AbortSignal },
): Promise<CaseRun> {
  const run = { steps: 0, failures: [] as string[], verdicts: [] as Verdict[], reply: "" };
  const spent: Spent[] = [];
  let unanswered = 0;
  let interrupted = false;
  const judging = randomUUID();
  const model = judge.tenant.model("judge", judge.agent, { turnId: judging });
  for (const [index, turn] of turns.entries()) {
    const did = { steps: 0, tools: [] as string[] };
    const count = (event: AgentEvent): void => {
      if (event.type === "subagent.event") count(event.event);
      if (event.type === "tool.called") did.tools.push(event.payload.tool_name);
      if (event.type === "llm.responded") did.steps++;
    };
    const { turnId, error, ...seen } = await take(turn, count);
    const failures = unmet(turn.expect, { ...seen, ...did });
    if (failures.length && error) failures.push(error);
    interrupted ||= failures.length > 0 && !!error;
    // The notice of a failed turn is not the agent's reply, so it is not worth judging.
    for (const criterion of failures.length && error ? [] : (turn.expect.judge ?? [])) {
      try {
        const verdict = await askJudge(model, criterion, { asked: turn.say, reply: seen.reply }, signal);
        run.verdicts.push(verdict);
        if (!verdict.passed)
          failures.push(
            `a model (${model.name}) judged that the reply fails ${JSON.stringify(criterion)}: ${verdict.reason}`,
          );
      } catch (thrown) {
        if (!(thrown instanceof ModelError)) throw thrown;
        unanswered++;
        failures.push(`the judge did not answer: ${messageOf(thrown)}`);
      }
    }
    run.failures.push(...failures.map((failure) => `turn ${index + 1}: ${failure}`));
    run.steps += did.steps;
    run.reply = cut(seen.reply, 2000);
    if (turnId) spent.push(await spentOn(tenant, turnId));
  }
  const judged = sumSpent(run.verdicts.length ? [await spentOn(judge.tenant, judging)] : []);
  const judge_tokens = judged.input_tokens + judged.output_tokens;
  const unjudged = interrupted || (unanswered > 0 && unanswered === run.failures.length) || undefined;
  return { passed: run.failures.length === 0, unjudged, ...run, ...sumSpent(spent), judge_tokens };
}
