// The agent loop. Its whole state is the journal, so running it again resumes it.
import { randomUUID } from "node:crypto";
import { type Model, type ReplyBlock, textOf } from "../models/model.ts";
import { cleanDeep, isBlank } from "../text/clean.ts";
import { prompt } from "../text/prompts.ts";
import { answerOf, declinesToReply, type Silence } from "./answer.ts";
import { askModel } from "./ask.ts";
import { type CallRunner, isDeferred, runCalls } from "./calls.ts";
import type { Compaction } from "./compaction.ts";
import type { Prefix } from "./request.ts";
import { callsOf, type ReplyStep, type Step, userStep } from "./steps.ts";
import { isStuck } from "./stuck.ts";

export interface Run<Tx> extends CallRunner<Tx> {
  model: Model;
  prefix: Prefix;
  maxIterations: number;
  /** A successful call of one of these ends the run. */
  stopTools?: readonly string[];
  compaction?: Compaction;
  /** It is asked each time, since a question may join a run that nobody asked for. */
  silence?(): Silence;
  /** Builds and stores the prefix under a new id, which drops all earlier thinking. */
  rebuildPrefix(): Promise<Prefix>;
  /** Whether the prefix must be built again before the next request, as when a tool has come to be needed. */
  isStale?(prefix: Prefix): boolean;
}

export interface Outcome {
  reason: "answered" | "stop_tool" | "deferred" | "cut_off" | "refused" | "step_limit" | "repeat_limit";
  text: string;
  iterations: number;
  stopTool?: string;
  /** The closing reply, for the caller to commit together with the end of the turn. */
  unsaved: Step[];
}

export async function runAgent<Tx>(run: Run<Tx>): Promise<Outcome> {
  const { journal } = run;
  for (;;) {
    const replies = journal.current.filter((step) => step.kind === "reply");
    const last = replies.at(-1);
    const iterations = last?.iteration ?? 0;
    const said = replies.map((reply) => textOf(reply.content)).findLast((text) => !isBlank(text)) ?? "";
    if (last) {
      const closed = last === journal.current.at(-1) && callsOf(last).length === 0 && last.stop !== "pause";
      if (closed) return { ...finalOutcome(run, replies.slice(0, -1), last), unsaved: [] };
      await runCalls(run, last);
      if (isDeferred(journal.current, last)) return { reason: "deferred", text: "", iterations, unsaved: [] };
      const stopped = stoppedByTool(run, last);
      if (stopped) return stopped;
    }
    if (isStuck(journal.current)) return { reason: "repeat_limit", text: "", iterations, unsaved: [] };
    if (iterations >= run.maxIterations) return { reason: "step_limit", text: said, iterations, unsaved: [] };

    if (last) await run.steering?.read();
    const { step, lostCalls } = await nextReply(run, iterations + 1);
    if (callsOf(step).length > 0 || step.stop === "pause") await journal.append(step);
    else if (lostCalls && step.stop === "length")
      await journal.append(step, userStep(prompt("loop/call-cut-off")));
    else {
      const reminder = reminderFor(run, replies, step);
      if (!reminder) return finalOutcome(run, replies, step);
      await journal.append(step, userStep(reminder));
    }
  }
}

function finalOutcome<Tx>(run: Run<Tx>, earlier: ReplyStep[], step: ReplyStep): Outcome {
  const ended = { iterations: step.iteration, unsaved: [step] };
  if (step.stop === "refusal") return { ...ended, reason: "refused", text: "" };
  const text = answerOf(run, earlier, textOf(step.content));
  return {
    reason: step.stop === "length" || step.stop === "context" ? "cut_off" : "answered",
    text,
    ...ended,
  };
}

/** A model that set to work and then said nothing, or that declined to reply where it must, is asked once more. */
function reminderFor<Tx>(run: Run<Tx>, earlier: ReplyStep[], step: ReplyStep): string | undefined {
  const silence = run.silence?.();
  const askedBefore = earlier.some(({ stop, iteration }) => stop === "end" && iteration > 0);
  if (silence === "allowed" || askedBefore || step.stop !== "end" || step.iteration >= run.maxIterations)
    return undefined;
  if (silence === "refused" && declinesToReply(textOf(step.content))) return prompt("loop/must-reply");
  const worked =
    earlier.length > 0 || step.content.some((block) => block.type === "text" && block.phase === "commentary");
  return worked && isBlank(finalOutcome(run, earlier, step).text) ? prompt("loop/no-answer") : undefined;
}

function stoppedByTool<Tx>(
  { tools, journal, stopTools = [] }: Run<Tx>,
  reply: ReplyStep,
): Outcome | undefined {
  for (const { id, name } of callsOf(reply)) {
    const tool = tools().find(({ spec }) => spec.name === name);
    if (!tool?.ends && ![name, ...(tool?.aliases ?? [])].some((known) => stopTools.includes(known))) continue;
    const result = journal.current.find((step) => step.kind === "result" && step.callId === id);
    if (result?.kind !== "result" || result.isError || result.held) continue;
    const texts = [textOf(reply.content), textOf(result.content)].filter((text) => !isBlank(text));
    const text = tool?.ends === "asks" ? texts.join("\n\n") : (texts[0] ?? "");
    return { reason: "stop_tool", stopTool: name, text, iterations: reply.iteration, unsaved: [] };
  }
  return undefined;
}

async function nextReply<Tx>(
  run: Run<Tx>,
  iteration: number,
): Promise<{ step: ReplyStep; lostCalls: boolean }> {
  const began = performance.now();
  const reply = await askModel(run, iteration);
  // Calls of a reply that stopped for any other reason may be incomplete.
  const whole = reply.content.filter((block) => block.type !== "call" || reply.stop === "calls");
  const content = reply.stop === "refusal" ? [] : withUniqueIds(cleanDeep(whole), run.journal.history);
  const ms = Math.round(performance.now() - began);
  const step: ReplyStep = { ...reply, kind: "reply", content, iteration, prefixId: run.prefix.id, ms };
  const text = textOf(content);
  run.emit({
    type: "llm.responded",
    payload: { iteration, content_length: text.length, tool_call_count: callsOf(step).length },
    reply: { model: reply.model, usage: reply.usage, text },
  });
  return { step, lostCalls: whole.length < reply.content.length };
}

/** The journal tells calls apart by id, and some providers reuse ids or send ids and names that others refuse. */
function withUniqueIds(content: ReplyBlock[], history: readonly Step[]): ReplyBlock[] {
  if (!content.some((block) => block.type === "call")) return content;
  const taken = new Set(
    history.flatMap((step) => (step.kind === "reply" ? callsOf(step).map(({ id }) => id) : [])),
  );
  return content.map((block) => {
    if (block.type !== "call") return block;
    const usable = /^[\w-]{1,40}$/.test(block.id) && !taken.has(block.id);
    const id = usable ? block.id : `call_${randomUUID().replaceAll("-", "")}`;
    taken.add(id);
    return { ...block, id, name: block.name.replace(/[^\w-]/g, "_").slice(0, 64) || "unknown" };
  });
}
