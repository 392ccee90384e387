import { asText } from "../models/media.ts";
import { ModelError, textOf } from "../models/model.ts";
import { tokensIn } from "../models/tokens.ts";
import { clean, isBlank } from "../text/clean.ts";
import { element, prompt } from "../text/prompts.ts";
import type { Compaction } from "./compaction.ts";
import { withoutMiddle } from "./output.ts";
import { lookedUpIn, type Step, type SummaryStep } from "./steps.ts";
import type { HistoryView } from "./view.ts";

const RESULT_CHARS = 2000;
const MESSAGE_CHARS = 50_000;
/** A transcript is never split finer than this, nor more often. */
const SMALLEST_PIECE_TOKENS = 500;
const MAX_SPLITS = 4;

export type Written = Pick<SummaryStep, "text" | "drawsOn">;

/** Throws a `ModelError` unless the model writes a summary, which must be whole unless `mayBeCutOff`. */
export async function summarise(
  compaction: Pick<Compaction, "model" | "limit" | "instructions">,
  { summary, steps }: HistoryView,
  signal: AbortSignal,
  mayBeCutOff: boolean,
): Promise<Written> {
  const system = compaction.instructions ?? prompt("loop/summarise");
  const fold = async (earlier: string, transcript: string, splits: number): Promise<string> => {
    const tokens = tokensIn(transcript);
    const splittable = splits < MAX_SPLITS && tokens > SMALLEST_PIECE_TOKENS;
    if (!splittable || tokens <= compaction.limit) {
      const text = clean(
        `${earlier && element("summary", {}, earlier)}\n${element("transcript", {}, transcript)}`,
      );
      const messages = [{ role: "user" as const, content: [{ type: "text" as const, text }] }];
      try {
        const reply = await compaction.model.complete({ system, tools: [], messages }, { signal });
        const written = clean(textOf(reply.content)).trim();
        const cutOff = reply.stop === "length" || reply.stop === "context";
        // A transcript that just fits a small window leaves no room for its summary.
        if (cutOff && splittable && splits === 0)
          throw new ModelError("overflow", "The summary was cut off.");
        if (isBlank(written) || !(reply.stop === "end" || (cutOff && mayBeCutOff)))
          throw new ModelError("invalid", "The summary was empty or cut off.");
        return written;
      } catch (error) {
        if (!splittable || !(error instanceof ModelError) || error.fault !== "overflow") throw error;
      }
    }
    // Too long for one call: the first half's summary goes with the second half.
    const middle = transcript.length >> 1;
    return fold(
      await fold(earlier, transcript.slice(0, middle), splits + 1),
      transcript.slice(middle),
      splits + 1,
    );
  };
  const transcript = [summary?.opening ?? [], ...steps.map(linesOf)].flat().join("\n");
  const drawsOn = [...new Set([...(summary?.drawsOn ?? []), ...steps.flatMap(lookedUpIn)])];
  return { text: await fold(summary?.text ?? "", transcript, 0), drawsOn };
}

function linesOf(step: Step): string[] {
  const within = (text: string, limit: number): string => withoutMiddle(text, limit * 0.75, limit * 0.25);
  if (step.kind === "user") return [`User: ${within(textOf(step.content.map(asText)), MESSAGE_CHARS)}`];
  if (step.kind === "result")
    return [
      `${step.name} ${step.isError ? "failed" : "returned"}: ${within(textOf(step.content.map(asText)), RESULT_CHARS)}`,
    ];
  if (step.kind !== "reply") return [];
  return step.content.flatMap((block) => {
    if (block.type === "text") return `Assistant: ${within(block.text, MESSAGE_CHARS)}`;
    return block.type === "call"
      ? `Assistant called ${block.name}: ${within(JSON.stringify(block.input), RESULT_CHARS)}`
      : [];
  });
}
