// Runs the calls of one reply, skipping those that an earlier attempt finished.

import pLimit from "p-limit";
import type { OutputLimit } from "../config/middleware.ts";
import { type Call, textOf } from "../models/model.ts";
import { cleanDeep, cut, messageOf } from "../text/clean.ts";
import type { JsonObject } from "../text/json.ts";
import { prompt } from "../text/prompts.ts";
import { conform } from "./conform.ts";
import type { AgentEvent } from "./events.ts";
import { limitOutput } from "./output.ts";
import type { StartedStep } from "./steps.ts";
import { callsOf, Interruption, type Journal, type ReplyStep, type ResultStep, type Step } from "./steps.ts";
import type { CallContext, Tool, ToolOutput } from "./tool.ts";

export interface CallRunner<Tx> {
  tools(): readonly Tool<Tx>[];
  journal: Journal<Tx>;
  signal: AbortSignal;
  emit(event: AgentEvent): void;
  outputLimit?: OutputLimit;
  steering?: Steering;
  /** Runs before each call. A plain error refuses the call; an `Interruption` ends the run. */
  permit?(call: Call, tool: Tool<Tx>, cite: CallContext["cite"]): Promise<void>;
  /** Runs when the permit or the tool has thrown a plain error. It may defer the call. */
  recover?(call: Call, tool: Tool<Tx>, cite: CallContext["cite"], error: unknown): Promise<void>;
  /** Whether the permit may defer the call. */
  mayDefer?(call: Call, tool: Tool<Tx>): boolean;
  /** Goes round the permit and the tool, and may change the arguments or the output. */
  wrap?(call: Call, tool: Tool<Tx>, run: (input: JsonObject) => Promise<ToolOutput>): Promise<ToolOutput>;
}

/** What the user says while the run is under way. */
export interface Steering {
  /** Whether there is any that the model has not read. Until it has, no call starts. */
  waiting(): Promise<boolean>;
  /** Adds it to the journal. */
  read(): Promise<void>;
}

/** Leaves a call for a later run, and ends this one. Its message stands as the call's result until then. */
export class Deferred<Tx> extends Interruption {
  constructor(
    message: string,
    /** Commits together with that result. */
    readonly work?: (tx: Tx) => Promise<unknown>,
  ) {
    super(message);
  }
}

export function isDeferred(steps: readonly Step[], reply: ReplyStep): boolean {
  return steps
    .slice(steps.lastIndexOf(reply))
    .some((step) => step.kind === "result" && step.held === "deferred");
}

const MAX_PARALLEL_CALLS = 16;

/** When one call is interrupted, those already running finish and are journalled first. */
export async function runCalls<Tx>(runner: CallRunner<Tx>, reply: ReplyStep): Promise<void> {
  const limit = pLimit(MAX_PARALLEL_CALLS);
  const interruptions: unknown[] = [];
  const attempt = async (call: Call): Promise<void> => {
    if (interruptions.length) return;
    await runCall(runner, call, reply).catch((error: unknown) => interruptions.push(error));
  };
  const running: Promise<void>[] = [];
  const undecided: Promise<void>[] = [];
  for (const call of callsOf(reply)) {
    if (runner.journal.current.some((step) => step.kind === "result" && step.callId === call.id)) continue;
    const tool = toolNamed(runner, call.name);
    const mayDefer = tool && runner.mayDefer?.(call, tool);
    // A call must not overtake one that may be deferred, even where the two could run side by side.
    if (!mayDefer && undecided.length) await Promise.all(undecided.splice(0));
    if (tool?.parallel) {
      const started = limit(() => attempt(call));
      running.push(started);
      if (mayDefer) undecided.push(started);
    } else await Promise.all(running.splice(0)).then(() => attempt(call));
  }
  await Promise.all(running);
  if (interruptions.length) throw interruptions[0];
}

/** Returns the result of a call that must not start. */
async function passOver<Tx>(
  { journal, steering }: CallRunner<Tx>,
  call: Call,
  reply: ReplyStep,
): Promise<ResultStep | undefined> {
  if (journal.current.some((step) => step.kind === "started" && step.callId === call.id)) return undefined;
  const result = (reason: string, held?: "behind"): ResultStep => {
    const content = [{ type: "text" as const, text: prompt(reason) }];
    return { kind: "result", callId: call.id, name: call.name, content, isError: true, held, ms: 0 };
  };
  if (isDeferred(journal.current, reply)) return result("loop/behind-deferred", "behind");
  // The first repeated call was decided on, and that came before anything said since. Nobody saw those behind it.
  const decided = reply.repeats && callsOf(reply)[0]?.id === call.id;
  return !decided && (await steering?.waiting()) ? result("loop/steered") : undefined;
}

async function runCall<Tx>(runner: CallRunner<Tx>, call: Call, reply: ReplyStep): Promise<void> {
  runner.signal.throwIfAborted();
  const passed = await passOver(runner, call, reply);
  if (passed) return runner.journal.append(passed);
  const { iteration } = reply;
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
  const { journal, signal, wrap } = runner;
  const began = performance.now();
  const mark = journal.current.findLast(
    (step): step is StartedStep => step.kind === "started" && step.callId === call.id,
  );
  const cited = new Set(mark?.sources);
  const cite = (...sources: string[]): void => {
    for (const source of sources) cited.add(source);
  };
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
    sources: cited.size ? [...cited] : undefined,
  });
  let committed: ResultStep | undefined;
  const run = async (tool: Tool<Tx>, input: JsonObject): Promise<ToolOutput> => {
    if (mark?.output) return mark.output;
    if (mark) throw new Error(prompt("loop/outcome-unknown"));
    const recover = async (error: unknown): Promise<never> => {
      if (!(error instanceof Interruption) && !signal.aborted)
        await runner.recover?.({ ...call, input }, tool, cite, error);
      throw error;
    };
    await runner.permit?.({ ...call, input }, tool, cite).catch(recover);
    if (tool.external) await journal.append({ kind: "started", callId: call.id });
    const output = await tool.run(input, { callId: call.id, signal, iteration, cite }).catch(recover);
    if (typeof output !== "function") return output;
    // A wrapper must not hold the transaction open, so the output commits with the effect and is wrapped afterwards.
    const step = await journal.commit(async (tx): Promise<ResultStep | StartedStep> => {
      const result = toStep(await output(tx), false);
      return wrap
        ? { kind: "started", callId: call.id, output: result.content, sources: result.sources }
        : result;
    });
    if (step.kind === "started") return step.output ?? [];
    committed = step;
    return step.content;
  };
  let result: ResultStep;
  try {
    const tool = toolFor(runner, call);
    // Whoever approves the call sees the values that the tool will get.
    const input = conform(tool.spec.inputSchema, call.input, { spelt: call.spelt });
    const output = await (wrap
      ? wrap({ ...call, input }, tool, (given) => run(tool, given))
      : run(tool, input));
    if (committed) return committed;
    result = toStep(output, false);
  } catch (error) {
    signal.throwIfAborted();
    if (error instanceof Deferred) {
      return journal.commit(async (tx): Promise<ResultStep> => {
        await error.work?.(tx);
        return { ...toStep(error.message, false), held: "deferred" };
      });
    }
    if (error instanceof Interruption) throw error;
    result = toStep(messageOf(error), true);
  }
  await journal.append(result);
  return result;
}

function toolNamed<Tx>({ tools }: CallRunner<Tx>, name: string): Tool<Tx> | undefined {
  return (
    tools().find(({ spec }) => spec.name === name) ??
    tools().find(({ standsFor }) => standsFor && name.startsWith(standsFor))
  );
}

function toolFor<Tx>(runner: CallRunner<Tx>, call: Call): Tool<Tx> {
  const tool = toolNamed(runner, call.name);
  if (!tool) {
    const names = runner
      .tools()
      .map(({ spec }) => spec.name)
      .join(", ");
    throw new Error(prompt("loop/unknown-tool", { name: call.name, names }));
  }
  if (call.malformed) throw new Error(prompt("loop/malformed-arguments"));
  return tool;
}
