// Runs the calls of one reply, skipping those that an earlier attempt finished.
import pLimit from "p-limit";
import type { OutputLimit } from "../config/middleware.ts";
import { type Call, textOf } from "../models/model.ts";
import { cleanDeep, cut, messageOf } from "../text/clean.ts";
import { prompt } from "../text/prompts.ts";
import type { AgentEvent } from "./events.ts";
import { limitOutput } from "./output.ts";
import { callsOf, Interruption, type Journal, type ReplyStep, type ResultStep } from "./steps.ts";
import type { Tool, ToolOutput } from "./tool.ts";

export interface CallRunner<Tx> {
  tools: readonly Tool<Tx>[];
  journal: Journal<Tx>;
  signal: AbortSignal;
  emit(event: AgentEvent): void;
  outputLimit?: OutputLimit;
  /** Runs before each call. A plain error refuses the call; an `Interruption` ends the run. */
  permit?(call: Call, tool: Tool<Tx>): Promise<void>;
}

const MAX_PARALLEL_CALLS = 16;

/** When one call is interrupted, those already running finish and are journalled first. */
export async function runCalls<Tx>(runner: CallRunner<Tx>, reply: ReplyStep): Promise<void> {
  const limit = pLimit(MAX_PARALLEL_CALLS);
  const interruptions: unknown[] = [];
  const attempt = async (call: Call): Promise<void> => {
    if (interruptions.length) return;
    await runCall(runner, call, reply.iteration).catch((error: unknown) => interruptions.push(error));
  };
  const running: Promise<void>[] = [];
  for (const call of callsOf(reply)) {
    if (runner.journal.current.some((step) => step.kind === "result" && step.callId === call.id)) continue;
    if (runner.tools.find(({ spec }) => spec.name === call.name)?.parallel)
      running.push(limit(() => attempt(call)));
    else await Promise.all(running.splice(0)).then(() => attempt(call));
  }
  await Promise.all(running);
  if (interruptions.length) throw interruptions[0];
}

async function runCall<Tx>(runner: CallRunner<Tx>, call: Call, iteration: number): Promise<void> {
  runner.signal.throwIfAborted();
  const fields = { iteration, tool_name: call.name, tool_call_id: call.id };
  runner.emit({ type: "tool.called", payload: { ...fields, tool_arguments: call.input } });
  const result = await settle(runner, call, iteration);
  const preview = cut(textOf(result.content), 500);
  const error = result.isError ? preview : undefined;
  runner.emit({
    type: "tool.completed",
    payload: { ...fields, has_error: result.isError, tool_result_preview: preview, error },
  });
}

async function settle<Tx>(runner: CallRunner<Tx>, call: Call, iteration: number): Promise<ResultStep> {
  const { journal, signal } = runner;
  const began = performance.now();
  const toStep = (output: ToolOutput, isError: boolean): ResultStep => ({
    kind: "result",
    callId: call.id,
    name: call.name,
    content: cleanDeep(
      limitOutput(
        typeof output === "string" ? [{ type: "text", text: output }] : output,
        call.name,
        runner.outputLimit,
      ),
    ),
    isError,
    ms: Math.round(performance.now() - began),
  });
  let result: ResultStep;
  try {
    const tool = toolFor(runner, call);
    await runner.permit?.(call, tool);
    if (tool.external) await journal.append({ kind: "started", callId: call.id });
    const output = await tool.run(call.input, { callId: call.id, signal, iteration });
    if (typeof output === "function")
      return await journal.commit(async (tx) => toStep(await output(tx), false));
    result = toStep(output, false);
  } catch (error) {
    signal.throwIfAborted();
    if (error instanceof Interruption) throw error;
    result = toStep(messageOf(error), true);
  }
  await journal.append(result);
  return result;
}

function toolFor<Tx>({ tools, journal }: CallRunner<Tx>, call: Call): Tool<Tx> {
  if (journal.current.some((step) => step.kind === "started" && step.callId === call.id)) {
    throw new Error(prompt("loop/outcome-unknown"));
  }
  const tool = tools.find(({ spec }) => spec.name === call.name);
  if (!tool) {
    const names = tools.map(({ spec }) => spec.name).join(", ");
    throw new Error(prompt("loop/unknown-tool", { name: call.name, names }));
  }
  if (call.malformed) throw new Error(prompt("loop/malformed-arguments"));
  return tool;
}
