// Builds a valid request from any history: calls paired with results, no blank blocks, and
// alternating roles that open with the user. Appending steps never changes what came before.
import type { CallResult, ModelMessage, ModelRequest, Part, ReplyBlock, ToolSpec } from "../models/model.ts";
import { isBlank } from "../text/clean.ts";
import { prompt } from "../text/prompts.ts";
import { callsOf, type ReplyStep, type Step } from "./steps.ts";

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
  for (const [index, step] of history.entries()) {
    if (step.kind === "user") add({ role: "user", content: visible(step.content) });
    if (step.kind !== "reply" || messages.length === 0) continue;
    add({ role: "assistant", content: replayed(step, prefix.id) });
    add({ role: "user", content: resultsFor(step, history, index) });
  }
  return { system: prefix.system, tools: prefix.tools, messages };
}

function visible<Block extends Part | ReplyBlock>(content: readonly Block[]): Block[] {
  return content.filter((block) => block.type !== "text" || !isBlank(block.text));
}

function replayed(step: ReplyStep, prefixId: string): ReplyBlock[] {
  const content = visible(step.content).filter(
    (block) => block.type !== "opaque" || step.prefixId === prefixId,
  );
  return step.stop === "pause" || content.some((block) => block.type !== "opaque") ? content : [];
}

/** In the order of the calls, whatever order they finished in. */
function resultsFor(reply: ReplyStep, history: readonly Step[], index: number): CallResult[] {
  const found = new Map<string, { content: Part[]; isError: boolean }>();
  for (let next = index + 1; next < history.length && history[next]?.kind !== "reply"; next++) {
    const step = history[next];
    if (step?.kind === "result") found.set(step.callId, step);
  }
  return callsOf(reply).map(({ id }) => {
    const result = found.get(id);
    const content = visible(result?.content ?? []);
    if (content.length === 0)
      content.push({ type: "text", text: prompt(result ? "loop/no-output" : "loop/not-finished") });
    return { type: "result", callId: id, content, isError: result?.isError ?? true };
  });
}
