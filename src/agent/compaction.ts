// Keeps the request within the model's window. Old results shrink first; then the oldest steps are summarised.
import type { CompactionSettings } from "../config/middleware.ts";
import { type Model, ModelError, totalTokens } from "../models/model.ts";
import { tokensIn } from "../models/tokens.ts";
import type { Run } from "./loop.ts";
import { buildRequest, type Prefix } from "./request.ts";
import type { Step, SummaryStep, TrimStep } from "./steps.ts";
import { summarise, type Written } from "./summary.ts";
import { estimate, viewOf } from "./view.ts";

/** Bounds the rows that a turn reads, however few tokens they hold. */
const MAX_STEPS = 1000;
/** Shrinking is enough only if it gets this far under the limit. Otherwise it would recur at every step. */
const HEADROOM = 0.7;

export interface Compaction extends CompactionSettings {
  /** Writes the summaries. */
  model: Model;
  onFailure(error: ModelError): void;
  /** Set by a failed summary. This run tries again only if the provider refuses the request. */
  failure?: ModelError;
}

/** `due` acts only past the limit. `refused` follows the provider's refusal, and `utmost` keeps the least. */
export type Pressure = "due" | "refused" | "utmost";

/** What the provider last reported, plus an estimate of what has been added since. */
export function promptTokens({
  prefix,
  journal,
}: {
  prefix: Prefix;
  journal: { history: readonly Step[] };
}): number {
  const { history } = journal;
  const at = history.findLastIndex(({ kind }) => kind === "reply" || kind === "summary" || kind === "trim");
  const last = history[at];
  if (last?.kind === "reply" && totalTokens(last.usage) > 0)
    return totalTokens(last.usage) + estimate(history.slice(at + 1));
  const { summary, steps } = viewOf(history);
  const fixed = [prefix.system, JSON.stringify(prefix.tools), summary?.text, summary?.opening];
  return tokensIn(fixed.join("")) + estimate(steps);
}

/** Returns whether anything changed. */
export async function compact<Tx>(run: Run<Tx>, pressure: Pressure): Promise<boolean> {
  const { compaction, journal } = run;
  if (!compaction) return false;
  const { steps } = viewOf(journal.history);
  const tokens = promptTokens(run);
  const tooMany = steps.length > MAX_STEPS;
  if (pressure === "due" && !tooMany && (!compaction.auto || tokens < compaction.limit)) return false;

  const keepIterations = pressure === "utmost" ? 0 : compaction.keepIterations;
  // Results that the model has not read yet shrink only as a last resort.
  const recent = pressure === "utmost" ? steps.length : nthLastReply(steps, Math.max(1, keepIterations));
  const trim: TrimStep = { kind: "trim", what: "results", keep: steps.length - recent };
  const saved = estimate(steps) - estimate(viewOf([...journal.history, trim]).steps);
  const enough = pressure === "due" && !tooMany && tokens - saved < compaction.limit * HEADROOM;
  const skip = enough || (pressure === "due" && compaction.failure);
  const summary = skip ? undefined : await summaryOf(run, compaction, keepIterations, pressure);

  const added: Step[] = saved > 0 ? [trim] : [];
  if (summary) added.push({ ...summary, keep: summary.keep + added.length });
  if (added.length === 0) return false;
  const count = (): number => buildRequest(run.prefix, journal.history).messages.length;
  const before = count();
  run.prefix = await run.rebuildPrefix();
  await journal.append(...added);
  const current_messages = count();
  const dropped_messages = Math.max(0, before - current_messages);
  run.emit({ type: "context.compacted", payload: { dropped_messages, current_messages } });
  return true;
}

function nthLastReply(steps: Step[], n: number): number {
  return n === 0
    ? steps.length
    : (steps.flatMap(({ kind }, index) => (kind === "reply" ? index : [])).at(-n) ?? 0);
}

async function summaryOf<Tx>(
  run: Run<Tx>,
  compaction: Compaction,
  keepIterations: number,
  pressure: Pressure,
): Promise<SummaryStep | undefined> {
  const { journal } = run;
  const { steps } = viewOf(journal.history);
  const turnStart = Math.max(0, steps.length - journal.current.length);
  const cuts = placesToCut(steps, turnStart);
  const from = nthLastReply(steps, keepIterations);
  const cut =
    cuts.find((at) => at >= from && estimate(steps.slice(at)) <= compaction.limit / 3) ?? cuts.at(-1);
  if (cut === undefined) return undefined;
  const written = await summaryUpTo(run, cut, pressure);
  const opening = cut > turnStart ? openingOf(journal.current) : undefined;
  return written && { kind: "summary", ...written, keep: steps.length - cut, opening };
}

/** Summarises the first `end` steps of the view. Returns nothing if the model fails to. */
export async function summaryUpTo<Tx>(
  { journal, signal, compaction }: Run<Tx>,
  end: number,
  pressure: Pressure,
): Promise<Written | undefined> {
  if (!compaction) return undefined;
  const { summary, steps } = viewOf(journal.history);
  compaction.failure = undefined;
  try {
    // Once the provider refuses the history, part of a summary is better than no answer.
    return await summarise(compaction, { summary, steps: steps.slice(0, end) }, signal, pressure !== "due");
  } catch (error) {
    signal.throwIfAborted();
    if (!(error instanceof ModelError)) throw error;
    compaction.failure = error;
    compaction.onFailure(error);
    return undefined;
  }
}

/** Earlier turns go whole. This one may be cut before any reply but its first, so no call loses its result. */
function placesToCut(steps: Step[], turnStart: number): number[] {
  const firstReply = steps.findIndex(({ kind }, index) => kind === "reply" && index >= turnStart);
  return [...steps.keys()].filter((index) => {
    if (index > turnStart) return steps[index]?.kind === "reply" && index > firstReply;
    return (
      index > 0 &&
      (index === turnStart || (steps[index]?.kind === "user" && steps[index - 1]?.kind !== "user"))
    );
  });
}

function openingOf(current: readonly Step[]): string | undefined {
  const carried = current.findLast((step) => step.kind === "summary")?.opening;
  const opening = current.find((step) => step.kind === "user" && !step.origin);
  if (carried || opening?.kind !== "user") return carried;
  return opening.content.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
}
