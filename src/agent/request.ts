// Builds a valid request from any history: calls paired with results, no blank blocks, and
// alternating roles that open with the user. Only a summary or a trim changes what came before it.
import type { CallResult, ModelMessage, ModelRequest, Part, ReplyBlock, ToolSpec } from "../models/model.ts";
import { isBlank } from "../text/clean.ts";
import { element, prompt } from "../text/prompts.ts";
import { callsOf, type ReplyStep, type Step } from "./steps.ts";
import { viewOf } from "./view.ts";

/** The part of a request that stays byte-identical from turn to turn. */
export interface Prefix {
  /** Thinking is replayed only under the id that it was made with. */
  id: string;
  system: string;
  tools: ToolSpec[];
}

export function buildRequest(prefix: Prefix, history: readonly Step[]): ModelRequest {
  const messages: ModelMessage[] = [];
  const add = (message: ModelMessage): void => {
    const last = messages.at(-1);
    if (message.content.length === 0) return;
    if (last?.role === "user" && message.role === "user") last.content.push(...message.content);
    else if (last?.role === "assistant" && message.role === "assistant")
      last.content.push(...message.content);
    else messages.push(message);
  };
  const say = (text: string): void => add({ role: "user", content: visible([{ type: "text", text }]) });
  const { summary, steps } = viewOf(history);
  if (summary) {
    say(summaryText(summary.text));
    say(summary.opening ?? "");
  }
  steps.forEach((step, index) => {
    if (step.kind === "user") add({ role: "user", content: visible(step.content) });
    if (step.kind !== "reply") return;
    if (messages.length === 0) say(prompt("loop/earlier-missing"));
    add({ role: "assistant", content: replayed(step, prefix.id) });
    add({ role: "user", content: resultsFor(step, steps, index) });
  });
  const paused = steps.findLast((step) => step.kind === "reply")?.stop === "pause";
  if (messages.at(-1)?.role !== "user" && !paused) say(prompt("loop/continue"));
  return { system: prefix.system, tools: prefix.tools, messages };
}

function visible<Block extends Part | ReplyBlock>(content: readonly Block[]): Block[] {
  return content.filter((block) => block.type !== "text" || !isBlank(block.text));
}

function replayed(step: ReplyStep, prefixId: string): ReplyBlock[] {
  const content = visible(step.content).filter(
    (block) => block.type !== "opaque" || block.unbound || step.prefixId === prefixId,
  );
  return step.stop === "pause" || content.some((block) => block.type !== "opaque") ? content : [];
}

/** In the order of the calls, whatever order they finished in. */
function resultsFor(reply: ReplyStep, history: readonly Step[], index: number): CallResult[] {
  const calls = callsOf(reply);
  if (calls.length === 0) return [];
  const found = new Map<string, { content: Part[]; isError: boolean }>();
  for (let next = index + 1; next < history.length && history[next]?.kind !== "reply"; next++) {
    const step = history[next];
    if (step?.kind === "result") found.set(step.callId, step);
  }
  return calls.map(({ id }) => {
    const result = found.get(id);
    const content = visible(result?.content ?? []);
    if (content.length === 0)
      content.push({ type: "text", text: prompt(result ? "loop/no-output" : "loop/not-finished") });
    return { type: "result", callId: id, content, isError: result?.isError ?? true };
  });
}

/** Returns a summary as the model is shown it. */
export function summaryText(text: string): string {
  return prompt("loop/summary", { summary: element("summary", {}, text) });
}
