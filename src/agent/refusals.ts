// Gets a conversation past a refusal that no ordinary repair cures, without guessing at its cause.
// Each remedy is tried on a copy of the history, and is kept only if the provider then answers.
import type { ModelError } from "../models/model.ts";
import { prompt } from "../text/prompts.ts";
import { promptTokens, summaryUpTo } from "./compaction.ts";
import type { Run } from "./loop.ts";
import type { RefusedStep, Step } from "./steps.ts";
import { contentOf, estimate, viewOf } from "./view.ts";

/** The smallest window in use. A shorter request cannot have overflowed. */
const SMALLEST_WINDOW = 2048;

/** Whether something in the conversation may be the cause. If not, nothing is tried and nothing is hidden. */
export function mayBeAboutHistory({ fault, detail }: ModelError): boolean {
  if (fault === "key") return detail.status === 403;
  return ["content", "overflow", "invalid", "media", "binding", "parameter"].includes(fault);
}

/** The steps since the provider last answered. */
function unanswered(steps: Step[]): Step[] {
  return steps.slice(steps.findLastIndex(({ kind }) => kind === "reply") + 1);
}

/** A server may report fewer tokens than it was sent, if it cut the prompt or counts only what was not cached. */
function requestTokens<Tx>(run: Run<Tx>): number {
  return Math.max(promptTokens(run), estimate(viewOf(run.journal.history).steps));
}

/** Steps that might get the request accepted, from the least loss to the most. */
export async function* remedies<Tx>(run: Run<Tx>, { fault }: ModelError): AsyncGenerator<Step[]> {
  const { steps } = viewOf(run.journal.history);
  const own = Math.min(run.journal.current.length, steps.length);
  const earlier = steps.slice(0, steps.length - own);
  const refusals = unanswered(steps).filter((step) => step.kind === "refused");
  const isRepeated = refusals.length > 0;
  if (!isRepeated && fault !== "invalid") return;

  const withoutMedia: Step[] = steps.flatMap(contentOf).some(({ type }) => type === "media")
    ? [{ kind: "trim", what: "media", keep: 0 }]
    : [];
  if (withoutMedia.length) yield withoutMedia;
  if (earlier.length === 0) return;

  const summarised = async function* (end: number): AsyncGenerator<Step[]> {
    const written = end > 0 ? await summaryUpTo(run, end, "refused") : undefined;
    if (written) yield [{ kind: "summary", ...written, keep: own }];
  };
  // An overflow in words that nobody has seen before looks like any other refusal.
  const mayOverflow = fault === "invalid" && requestTokens(run) > SMALLEST_WINDOW && estimate(earlier) > 500;
  if (mayOverflow) yield* summarised(earlier.length);
  if (!isRepeated) return;

  if (refusals.some(({ unexplained }) => unexplained)) yield [{ kind: "refused", keep: own }];
  if (!mayOverflow) yield* summarised(earlier.length);
  // A filter that reads only input meets the model's own last reply for the first time in this request.
  yield* summarised(earlier.findLastIndex(({ kind }) => kind === "reply"));
  yield [{ kind: "summary", text: prompt("loop/earlier-missing"), keep: own }];
}

/** What the journal keeps of a refusal that stood. It hides the new input only if that is known to be the cause. */
export function refusalStep<Tx>(run: Run<Tx>, { fault }: ModelError): RefusedStep {
  const input = estimate(unanswered(viewOf(run.journal.history).steps));
  const isCause = fault === "content" || (fault === "overflow" && input > requestTokens(run) / 2);
  return isCause ? { kind: "refused" } : { kind: "refused", unexplained: true };
}
