// Which of a run's words are its answer. Text beside a tool call is usually narration ("One moment"),
// but a model also answers in full, saves a note in the same reply, and then says only "Noted."
import { textOf } from "../models/model.ts";
import { tokensIn } from "../models/tokens.ts";
import { isBlank } from "../text/clean.ts";
import type { Run } from "./loop.ts";
import { callsOf, type ReplyStep } from "./steps.ts";

/** Built-ins that record or send something. What they return is nothing that an answer waits for. */
const RECORDING_TOOLS = ["memory", "save_memory", "propose_skill", "write_todos", "schedule", "send_file"];
/** Text of this length says something, whichever tool is called beside it. */
const SUBSTANTIAL_TOKENS = 50;
/** A short text that opens or ends like this announces work. */
const ANNOUNCES =
  /^((ok(ay)?|sure|got it|好的?)[\s,.!，。！]*)?(one (moment|sec)|just a|hold on|let me|i('ll|’ll| will)|checking|saving|请?稍等|让我|我来|我先|正在)|(:|：|…|\.\.\.)$/i;

/** Whether the run may end with no reply. Where it is `refused`, a model that declines is asked once more. */
export type Silence = "allowed" | "refused" | undefined;

/** Models wrap the word in emphasis, or end it with a full stop. */
export function declinesToReply(text: string): boolean {
  return /^[*_`"]{0,3}NO_REPLY[*_`".。]{0,4}$/.test(text.trim());
}

/** `earlier` are the run's replies before the one that closed it with `closing`. */
export function answerOf<Tx>({ tools, silence }: Run<Tx>, earlier: ReplyStep[], closing: string): string {
  const mayStaySilent = silence?.() === "allowed";
  if (mayStaySilent && declinesToReply(closing)) return closing;
  // A run that chose silence is not overruled by a short remark.
  const choseSilence = mayStaySilent && isBlank(closing);
  const records = (name: string): boolean =>
    [name, ...(tools().find(({ spec }) => spec.name === name)?.aliases ?? [])].some((known) =>
      RECORDING_TOOLS.includes(known),
    );
  const parts = isBlank(closing) ? [] : [closing];
  for (const reply of earlier.toReversed()) {
    const text = textOf(reply.content).trim();
    const calls = callsOf(reply);
    const onlyRecords = calls.every(({ name }) => records(name));
    const tokens = tokensIn(text);
    const later = parts.join("\n\n");
    const isAnswer =
      reply.content.some((block) => block.type === "text" && block.phase === "final_answer") ||
      (tokens >= SUBSTANTIAL_TOKENS
        ? tokens > tokensIn(later) * (onlyRecords ? 1 : 3)
        : onlyRecords && !choseSilence && !ANNOUNCES.test(text) && tokensIn(later) < SUBSTANTIAL_TOKENS);
    if (text && calls.length && isAnswer && !later.includes(text)) parts.unshift(text);
    // Whatever came before a call that fetched something was said without its result.
    if (!onlyRecords) break;
  }
  return parts.join("\n\n");
}
