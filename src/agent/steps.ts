import { type Call, noUsage, type Part, type Reply, type ReplyBlock } from "../models/model.ts";

/** Where stored text came from, as ids such as `note:<id>` or `person:lark:ou_1`. Erasing one erases the text. */
export interface Sourced {
  sources?: string[];
}

interface Hideable {
  /** Set on the form of a step that lacks what the chat may not be shown: the sources for which it was hidden. */
  hidden?: string[];
  /** Sources that this step or a later one may quote, though their own text may have left the history. */
  drawsOn?: string[];
}

export interface UserStep extends Hideable {
  kind: "user";
  /** A part that is `found` is a copy of a tool's result. */
  content: (Part & Sourced & { found?: true })[];
  /** The plug-in that added it. */
  origin?: string;
}

export interface ReplyStep extends Reply, Hideable {
  kind: "reply";
  /** Counts from 1 in each turn. A reply that a caller supplied as history has 0. */
  iteration: number;
  /** The prefix that its thinking is bound to. */
  prefixId: string;
  /** Set if no model made it: the id of the deferred call that each of its calls repeats. */
  repeats?: Record<string, string>;
  ms: number;
}

/** Committed before a call with outside effects starts. */
export interface StartedStep extends Sourced, Hideable {
  kind: "started";
  callId: string;
  /** Set when a tool's effect has committed, but a wrapper has yet to make a result of its output. */
  output?: Part[];
}

export interface ResultStep extends Sourced, Hideable {
  kind: "result";
  callId: string;
  name: string;
  content: Part[];
  isError: boolean;
  /** The call did not run. It is `deferred` to a later turn, or came `behind` one that is. */
  held?: "deferred" | "behind";
  ms: number;
}

/** Stands in for every step before it, but for the last `keep`. */
export interface SummaryStep {
  kind: "summary";
  text: string;
  keep: number;
  /** The messages that the turn is answering, word for word, if they are among what it covers. */
  opening?: string;
  /** The sources of the looked-up text that its writer was shown. */
  drawsOn?: string[];
}

/** Shrinks the results, or leaves out the media or all the calls, of every step before it but for the last `keep`. */
export interface TrimStep extends Hideable {
  kind: "trim";
  what: "results" | "media" | "calls";
  keep: number;
}

/** The provider refused the request. What it had not accepted before is hidden, but for the last `keep` steps. */
export interface RefusedStep {
  kind: "refused";
  keep?: number;
  /** The cause is not known to be in the conversation, so nothing is hidden. */
  unexplained?: true;
}

/** One entry of the append-only history. */
export type Step = UserStep | ReplyStep | StartedStep | ResultStep | SummaryStep | TrimStep | RefusedStep;

export function userStep(text: string): UserStep {
  return { kind: "user", content: [{ type: "text", text }] };
}

/** A reply that no finished model call made. */
export function replyStep(text: string, iteration: number): ReplyStep {
  const content = [{ type: "text" as const, text }];
  return { kind: "reply", content, stop: "end", usage: noUsage(), model: "", iteration, prefixId: "", ms: 0 };
}

export function sourcesOf(step: Step): string[] {
  if (step.kind === "user") return step.content.flatMap(({ sources }) => sources ?? []);
  return ("sources" in step && step.sources) || [];
}

/** Returns the sources of what a tool or a plug-in fetched, as opposed to what somebody said. */
export function lookedUpIn(step: Step): string[] {
  const cited =
    step.kind === "user" && !step.origin
      ? step.content.flatMap(({ found, sources }) => (found && sources) || [])
      : sourcesOf(step);
  return "drawsOn" in step && step.drawsOn ? [...cited, ...step.drawsOn] : cited;
}

/** Returns a reply without its thinking and its calls' arguments. The chat never saw those, and they may quote anything. */
export function withoutWork(step: ReplyStep): ReplyStep {
  const content = step.content.flatMap((block): ReplyBlock | [] => {
    if (block.type !== "call") return block.type === "text" ? block : [];
    return { type: "call", id: block.id, name: block.name, input: { hidden: true } };
  });
  return { ...step, content };
}

export function hiddenIn(step: Step): string[] {
  return ("hidden" in step && step.hidden) || [];
}

export function callsOf(step: ReplyStep): Call[] {
  return step.content.filter((block) => block.type === "call");
}

/** Where a run records its steps. `Tx` is the store's transaction, of which the loop knows nothing. */
export interface Journal<Tx> {
  /** Everything that the next request is built from, this run's steps included. */
  readonly history: readonly Step[];
  /** This run's steps, those of earlier attempts included. */
  readonly current: readonly Step[];
  append(...steps: Step[]): Promise<void>;
  /** Commits a tool's effect together with its result. */
  commit<Made extends Step>(effect: (tx: Tx) => Promise<Made>): Promise<Made>;
}

/** Ends a run from outside the model's control. It passes through tools and is never a result. */
export class Interruption extends Error {}
