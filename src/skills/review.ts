// The reviewer: a separate model call, with no tools and nothing of the conversation.
import { type Model, textOf } from "../models/model.ts";
import { clean, cut } from "../text/clean.ts";
import { element, prompt } from "../text/prompts.ts";
import type { Draft } from "./draft.ts";

export interface Verdict {
  pass: boolean;
  reason: string;
}

/** One question, with `prompts/skills/<task>.md` as the system prompt. An answer that was cut short is none. */
export async function consult(
  model: Model,
  task: string,
  text: string,
  signal: AbortSignal,
): Promise<string> {
  const reply = await model.complete(
    {
      system: prompt(`skills/${task}`),
      tools: [],
      messages: [{ role: "user", content: [{ type: "text", text }] }],
    },
    { signal },
  );
  return reply.stop === "end" ? clean(textOf(reply.content)) : "";
}

/** A pass is those two lines and no other, so an answer that quotes the draft never is one. */
export function readVerdict(answer: string): Verdict {
  const lines = answer.split("\n").flatMap((line) => line.trim() || []);
  const field = (key: string): string | undefined =>
    lines
      .find((line) => line.toLowerCase().startsWith(`${key}:`))
      ?.slice(key.length + 1)
      .trim();
  const [verdict, reason] = [field("verdict")?.toLowerCase(), field("reason")];
  const pass = verdict === "pass" && lines.length === 2;
  if (reason && (pass || verdict === "fail")) return { pass, reason: cut(reason, 1000) };
  return { pass: false, reason: prompt("skills/no-verdict") };
}

export async function reviewDraft(model: Model, { markdown }: Draft, signal: AbortSignal): Promise<Verdict> {
  // Even a reviewer that merely repeats lines of the draft then gives no verdict.
  const shown = markdown.replace(/(verdict):/gi, "$1 =");
  return readVerdict(await consult(model, "review", element("draft", {}, shown), signal));
}
