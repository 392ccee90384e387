// Compares what a turn did with what its case expects.

import { type Model, ModelError, textOf } from "../../sdk/index.ts";
import { cut, element } from "../../sdk/text.ts";
import type { Expectation, TextCheck } from "./case.ts";
import { prompt } from "./prompts.ts";

/** What a turn left behind. */
export interface Observed {
  status: string;
  reply: string;
  tools: string[];
  steps: number;
  files: Map<string, string | undefined>;
  memory: string | undefined;
}

function unmetText(what: string, check: TextCheck | undefined, text: string | undefined): string[] {
  if (!check) return [];
  const { equals, contains = [], not_contains = [], matches = [], exists } = check;
  if (exists === false) return text === undefined ? [] : [`${what} should not exist`];
  if (text === undefined && (exists || equals !== undefined || contains.length || matches.length))
    return [`${what} does not exist`];
  const seen = text ?? "";
  const has = (part: string): boolean => seen.toLowerCase().includes(part.toLowerCase());
  const { stringify: quoted } = JSON;
  const shown = quoted(cut(seen, 200));
  return [
    ...(equals !== undefined && seen.trim() !== equals.trim()
      ? [`${what} should equal ${quoted(equals)}, and is ${shown}`]
      : []),
    ...contains
      .filter((part) => !has(part))
      .map((part) => `${what} should contain ${quoted(part)}, and is ${shown}`),
    ...not_contains.filter(has).map((part) => `${what} should not contain ${quoted(part)}, and is ${shown}`),
    ...matches
      .filter((expression) => !expression.test(seen))
      .map(({ source }) => `${what} should match /${source}/, and is ${shown}`),
  ];
}

/** Returns one line for each expectation that was not met, leaving out those that need a judge. */
export function unmet(expect: Expectation, seen: Observed): string[] {
  const allowed: string[] = expect.status ? [expect.status] : ["completed", "stopped_by_tool"];
  const called = seen.tools.join(", ") || "none";
  return [
    ...(allowed.includes(seen.status) ? [] : [`the status is ${seen.status}`]),
    ...unmetText("the reply", expect.reply, seen.reply),
    ...(expect.tools?.length === 0 && seen.tools.length
      ? [`no tool should be called; the calls were: ${called}`]
      : []),
    ...(expect.tools ?? [])
      .filter((name) => !seen.tools.includes(name))
      .map((name) => `${name} was not called; the calls were: ${called}`),
    ...(expect.not_tools ?? [])
      .filter((name) => seen.tools.includes(name))
      .map((name) => `${name} was called`),
    ...Object.entries(expect.files).flatMap(([path, check]) => unmetText(path, check, seen.files.get(path))),
    ...unmetText("memory", expect.memory, seen.memory),
    ...(seen.steps > (expect.max_steps ?? seen.steps)
      ? [`it took ${seen.steps} steps, over ${expect.max_steps}`]
      : []),
  ];
}

/** A model's opinion, which may be wrong. */
export interface Verdict {
  criterion: string;
  passed: boolean;
  reason: string;
  /** The name of the model that gave it. */
  judged_by: string;
}

/** Models put the word in bold, behind a label or in JSON, however they are asked. */
const VERDICT =
  /^\W*(?:json\W*)?(?:(?:verdict|answer|result|pass(?:ed)?(?="))\W*)?(pass|fail|yes|no|true|false)(?:e?[sd])?\b[\s*_:.,"-]*(.*)$/is;

/** Throws a `ModelError` if the model fails, or gives no verdict. */
export async function askJudge(
  model: Model,
  criterion: string,
  { asked, reply }: { asked: string; reply: string },
  signal: AbortSignal,
): Promise<Verdict> {
  const text = [
    element("question", {}, asked),
    element("reply", {}, reply),
    element("criterion", {}, criterion),
  ].join("\n");
  const { content } = await model.complete(
    {
      system: prompt("judge"),
      tools: [],
      messages: [{ role: "user", content: [{ type: "text", text }] }],
    },
    { signal },
  );
  const answer = textOf(content).trim();
  const [, word, reason = ""] = VERDICT.exec(answer) ?? [];
  if (!word)
    throw new ModelError("invalid", `it gave no verdict, and said ${JSON.stringify(cut(answer, 200))}`);
  return {
    criterion,
    passed: /^(pass|yes|true)$/i.test(word),
    reason: cut(reason.replace(/\s+/g, " "), 300),
    judged_by: model.name,
  };
}
