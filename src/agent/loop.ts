// The agent loop. Its whole state is the journal, so running it again resumes it.
import { randomUUID } from "node:crypto";
import { type Model, ModelError, type Reply, type ReplyBlock, textOf } from "../models/model.ts";
import { cleanDeep, isBlank } from "../text/clean.ts";
import { prompt } from "../text/prompts.ts";
import { type CallRunner, runCalls } from "./calls.ts";
import { buildRequest, type Prefix } from "./request.ts";
import { callsOf, type ReplyStep, type Step, userStep } from "./steps.ts";

export interface Run<Tx> extends CallRunner<Tx> {
  model: Model;
  prefix: Prefix;
  maxIterations: number;
  /** Builds and stores the prefix under a new id, which drops all earlier thinking. */
  rebuildPrefix(): Promise<Prefix>;
}

export interface Outcome {
  reason: "answered" | "cut_off" | "refused" | "step_limit" | "repeat_limit";
  text: string;
  iterations: number;
  /** The closing reply, for the caller to commit together with the end of the turn. */
  unsaved: Step[];
}

/** This many failed calls of one tool in a row end the run. */
const REPEAT_LIMIT = 10;

export async function runAgent<Tx>(run: Run<Tx>): Promise<Outcome> {
  const { journal } = run;
  for (;;) {
    const replies = journal.current.filter((step) => step.kind === "reply");
    const last = replies.at(-1);
    const iterations = last?.iteration ?? 0;
    const said = replies.map((reply) => textOf(reply.content)).findLast((text) => !isBlank(text)) ?? "";
    if (last) await runCalls(run, last);
    if (keepsFailing(journal.current)) return { reason: "repeat_limit", text: "", iterations, unsaved: [] };
    if (iterations >= run.maxIterations) return { reason: "step_limit", text: said, iterations, unsaved: [] };

    const { step, lostCalls } = await nextReply(run, iterations + 1);
    if (callsOf(step).length > 0 || step.stop === "pause") await journal.append(step);
    else if (lostCalls && step.stop === "length")
      await journal.append(step, userStep(prompt("loop/call-cut-off")));
    else return conclude(step, said);
  }
}

function conclude(step: ReplyStep, saidEarlier: string): Outcome {
  const text = textOf(step.content);
  const ended = { iterations: step.iteration, unsaved: [step] };
  if (step.stop === "refusal") return { ...ended, reason: "refused", text: "" };
  if (step.stop === "length" || step.stop === "context") return { ...ended, reason: "cut_off", text };
  // A model that answered alongside its last call often ends with nothing more.
  return { ...ended, reason: "answered", text: isBlank(text) ? saidEarlier : text };
}

function keepsFailing(steps: readonly Step[]): boolean {
  const failures = steps.filter((step) => step.kind === "result").slice(-REPEAT_LIMIT);
  const replies = steps.filter((step) => step.kind === "reply").length;
  return (
    Math.min(replies, failures.length) >= REPEAT_LIMIT &&
    failures.every((step) => step.isError && step.name === failures[0]?.name)
  );
}

async function nextReply<Tx>(
  run: Run<Tx>,
  iteration: number,
): Promise<{ step: ReplyStep; lostCalls: boolean }> {
  const began = performance.now();
  const reply = await ask(run, iteration).catch(async (error: unknown) => {
    if (!(error instanceof ModelError) || error.fault !== "binding") throw error;
    run.prefix = await run.rebuildPrefix();
    return ask(run, iteration);
  });
  // Calls of a reply that stopped for any other reason may be incomplete.
  const whole = reply.content.filter((block) => block.type !== "call" || reply.stop === "calls");
  const content = reply.stop === "refusal" ? [] : withUniqueIds(cleanDeep(whole), run.journal.history);
  const ms = Math.round(performance.now() - began);
  const step: ReplyStep = { ...reply, kind: "reply", content, iteration, prefixId: run.prefix.id, ms };
  run.emit({
    type: "llm.responded",
    payload: { iteration, content_length: textOf(content).length, tool_call_count: callsOf(step).length },
  });
  return { step, lostCalls: whole.length < reply.content.length };
}

function ask<Tx>({ model, prefix, journal, signal, emit }: Run<Tx>, iteration: number): Promise<Reply> {
  const request = buildRequest(prefix, journal.history);
  emit({
    type: "llm.requested",
    payload: { iteration, message_count: request.messages.length, tool_count: request.tools.length },
  });
  return model.complete(request, {
    signal,
    onText: (text) => emit({ type: "llm.delta", payload: { iteration, text } }),
    onRestart: () => emit({ type: "llm.restarted", payload: { iteration } }),
  });
}

/** The journal tells calls apart by id, and some providers reuse ids or send ones that others refuse. */
function withUniqueIds(content: ReplyBlock[], history: readonly Step[]): ReplyBlock[] {
  if (!content.some((block) => block.type === "call")) return content;
  const taken = new Set(
    history.flatMap((step) => (step.kind === "reply" ? callsOf(step).map(({ id }) => id) : [])),
  );
  return content.map((block) => {
    if (block.type !== "call") return block;
    const usable = /^[\w-]{1,64}$/.test(block.id) && !taken.has(block.id);
    const id = usable ? block.id : `call_${randomUUID().replaceAll("-", "")}`;
    taken.add(id);
    return { ...block, id };
  });
}
