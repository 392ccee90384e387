// The history as the model sees it, with summaries and trims laid over the steps before them.
// They count back from their own place, so any step may be erased and the rest still make sense.
import { asText } from "../models/media.ts";
import type { Part, ReplyBlock } from "../models/model.ts";
import { tokensOf } from "../models/tokens.ts";
import { prompt } from "../text/prompts.ts";
import { withoutMiddle } from "./output.ts";
import { lookedUpIn, type Step, type SummaryStep } from "./steps.ts";

const SHRUNK_CHARS = 600;

export interface HistoryView {
  summary: SummaryStep | undefined;
  /** One for each of the history's last steps. */
  steps: Step[];
}

export function viewOf(history: readonly Step[]): HistoryView {
  const at = history.findLastIndex((step) => step.kind === "summary");
  const summary = history[at]?.kind === "summary" ? history[at] : undefined;
  const steps = history.slice(summary ? Math.max(0, at - summary.keep) : 0);
  const before = { results: 0, media: 0, calls: 0 };
  steps.forEach((step, index) => {
    if (step.kind === "trim") before[step.what] = Math.max(before[step.what], index - step.keep);
  });
  const refused = refusedAmong(steps);
  // Thinking may quote what a summary has left out. A turn that is still under way needs its own.
  const summarised = summary ? steps.indexOf(summary) : 0;
  const thoughtBefore = steps.findLastIndex(({ kind }) => kind === "user") > summarised ? summarised : 0;
  const trimmed = steps.map((whole, index): Step => {
    const step = index < before.calls ? withoutCalls(whole) : whole;
    if ((step.kind === "result" || step.kind === "user") && refused.has(index))
      return { ...step, content: [{ type: "text", text: prompt("loop/refused") }] };
    if (step.kind === "result" && index < before.results) return { ...step, content: shrink(step.content) };
    if ((step.kind === "result" || step.kind === "user") && index < before.media)
      return { ...step, content: step.content.map(asText) };
    if (step.kind === "reply" && index < thoughtBefore)
      return { ...step, content: step.content.filter(({ type }) => type !== "opaque") };
    return step;
  });
  return { summary, steps: trimmed };
}

/** A result stays, though nothing is sent of it, so that the steps keep their places. */
function withoutCalls(step: Step): Step {
  if (step.kind === "started") return { kind: "started", callId: step.callId };
  if (step.kind === "result") return { ...step, content: [], sources: undefined, drawsOn: undefined };
  if (step.kind === "reply")
    return { ...step, content: step.content.filter(({ type }) => type === "text"), drawsOn: undefined };
  if (step.kind !== "user") return step;
  return { ...step, content: step.content.filter(({ found }) => !found), drawsOn: undefined };
}

/** Returns the sources of the looked-up text that the model can still see. */
export function inSight(history: readonly Step[]): string[] {
  const { summary, steps } = viewOf(history);
  return [...(summary?.drawsOn ?? []), ...steps.flatMap(lookedUpIn)];
}

/** What the provider has not accepted before. Sent again, it would have every later turn refused too. */
function refusedAmong(steps: Step[]): Set<number> {
  const refused = new Set<number>();
  let from = 0;
  steps.forEach((step, index) => {
    if (step.kind === "refused" && !step.unexplained)
      for (; from < index - (step.keep ?? 0); from++) refused.add(from);
    if (step.kind === "reply" && step.stop === "refusal") for (; from < index; from++) refused.add(from);
    if (step.kind === "reply") from = index;
  });
  return refused;
}

function shrink(content: Part[]): Part[] {
  const text = content.map((part) => asText(part).text).join("\n");
  return [
    {
      type: "text",
      text: text.length > SHRUNK_CHARS ? withoutMiddle(text, 300, 100, prompt("loop/result-shrunk")) : text,
    },
  ];
}

export function contentOf(step: Step): (Part | ReplyBlock)[] {
  return "content" in step ? step.content : [];
}

export function estimate(steps: readonly Step[]): number {
  return steps.reduce((sum, step) => sum + tokensOf(contentOf(step)), 0);
}
