// Decides how a quiet conversation's history is cut down to a summary and its newest turns.
import { prompt } from "../text/prompts.ts";
import { lookedUpIn, type Step, type TrimStep, withoutWork } from "./steps.ts";
import { estimate, type HistoryView, viewOf } from "./view.ts";

/** A fold keeps this share of what it may, so that a few more turns do not cost another summary. */
const SLACK = 0.75;
/** Short turns are largely roles, markup and timestamps, which cost more tokens than their text suggests. */
const STEP_TOKENS = 15;

const sizeOf = (steps: readonly Step[]): number => estimate(steps) + STEP_TOKENS * steps.length;
const trimOf = (what: TrimStep["what"]): TrimStep => ({ kind: "trim", what, keep: 0 });

/**
 * A fold's summary is carried on for months, and in that time a text can change or get other readers. Any call or
 * result may quote one.
 */
function asSaid(whole: Step): Step | [] {
  const step = whole.kind !== "summary" && "drawsOn" in whole ? { ...whole, drawsOn: undefined } : whole;
  if (step.kind === "reply") return withoutWork(step);
  if (step.kind === "result")
    return { ...step, content: [{ type: "text", text: prompt("loop/looked-up") }], sources: undefined };
  if (step.kind === "user" && !step.origin)
    return { ...step, content: step.content.filter(({ found }) => !found) };
  return lookedUpIn(step).length ? [] : step;
}

export interface FoldPlan {
  /** What the new summary must stand for. It has no steps if the trims are enough. */
  folded: HistoryView;
  /** How many of the history's last steps stay. */
  keep: number;
  trims: TrimStep[];
}

/**
 * Returns nothing if the history is short enough, or is one turn. Turns go or stay whole. `toCarry` picks the sources
 * that a step may hold on to.
 */
export function planFold(
  stored: readonly { turnId: string; body: Step }[],
  keepTokens: number,
  toCarry: (sources: string[]) => string[],
): FoldPlan | undefined {
  const { summary, steps } = viewOf(stored.map(({ body }) => body));
  if (sizeOf(steps) <= keepTokens) return undefined;
  const turnIds = stored.slice(stored.length - steps.length).map(({ turnId }) => turnId);
  const starts = [...steps.keys()].filter(
    (at) => steps[at]?.kind === "user" && turnIds[at] !== turnIds[at - 1],
  );
  if (!summary && starts.length < 2) return undefined;
  const from = (cut: number, trims: TrimStep[] = []): FoldPlan => {
    const gone = steps.slice(0, cut);
    // Once a text is gone, nothing would say that the calls which stay must be hidden with it.
    const parted = gone.some((step) => lookedUpIn(step).length > 0);
    // Later calls may still quote what the summary and the plug-ins' steps hold.
    const left = [
      ...(summary?.drawsOn ?? []),
      ...steps
        .slice(cut)
        .filter(({ kind }) => kind === "user")
        .flatMap(lookedUpIn),
    ];
    return {
      folded: { summary, steps: gone.flatMap(asSaid) },
      keep: steps.length - cut,
      trims: parted ? [...trims, { ...trimOf("calls"), drawsOn: toCarry(left) }] : trims,
    };
  };

  const newest = starts.at(-1) ?? steps.length;
  if (sizeOf(steps.slice(newest)) <= keepTokens) {
    const tooOld = starts.findLastIndex((at) => sizeOf(steps.slice(at)) > keepTokens * SLACK);
    return from(starts[tooOld + 1] ?? newest);
  }
  // People come back to the last answer, so it stays if it fits without what its tools returned.
  const trims = [trimOf("results"), trimOf("media")];
  const shrunk = viewOf([...steps.slice(newest).filter(({ kind }) => kind !== "summary"), ...trims]).steps;
  return sizeOf(shrunk) <= keepTokens ? from(newest, trims) : from(steps.length);
}
