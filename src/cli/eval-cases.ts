// The file that `eval` reads, and how its expectations are judged.
import { z } from "zod";
import { flag, integer, prose, trimmedString } from "../config/fields.ts";
import { type Environment, isRecord } from "../config/interpolate.ts";
import { parseSource, readSource } from "../config/source.ts";
import { RUN_STATUSES } from "../kernel/runner/build-run.ts";
import { cut } from "../text/clean.ts";

function oneOrMore<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return z.preprocess((value) => [value ?? []].flat(), z.array(item));
}

const pattern = prose.transform((source, context) => {
  try {
    return new RegExp(source, "is");
  } catch (error) {
    context.addIssue((error as Error).message);
    return z.NEVER;
  }
});

/** A bare string or list is short for `contains`. */
const textCheck = z.preprocess(
  (value) => (isRecord(value) ? value : typeof value === "boolean" ? { exists: value } : { contains: value }),
  z.strictObject({
    equals: prose.optional(),
    contains: oneOrMore(prose).optional(),
    not_contains: oneOrMore(prose).optional(),
    matches: oneOrMore(pattern).optional(),
    exists: flag.optional(),
  }),
);

const expectation = z.strictObject({
  status: z.enum(RUN_STATUSES).optional(),
  reply: textCheck.optional(),
  tools: oneOrMore(trimmedString).optional(),
  not_tools: oneOrMore(trimmedString).optional(),
  files: z.record(z.string(), textCheck).default({}),
  memory: textCheck.optional(),
  max_steps: integer(1).optional(),
});

const turn = z.strictObject({
  say: trimmedString,
  session: trimmedString.default("main"),
  expect: expectation.prefault({}),
});
const evalCase = z.strictObject({
  name: trimmedString,
  files: z.record(z.string(), prose).default({}),
  turns: z.array(turn).min(1, "needs at least one turn"),
});
const evalFile = z.strictObject({
  variables: z.unknown().optional(),
  cases: z.array(evalCase).min(1, "needs at least one case"),
});

export type EvalCase = z.infer<typeof evalCase>;

export function readCases(file: string, env: Environment): EvalCase[] {
  const source = readSource(file, env);
  return parseSource(evalFile, source, source.value ?? {}).cases;
}

/** What a turn left behind. */
export interface Observed {
  status: string;
  reply: string;
  tools: string[];
  steps: number;
  files: Map<string, string | undefined>;
  memory: string | undefined;
}

function judgeText(
  what: string,
  check: z.infer<typeof textCheck> | undefined,
  text: string | undefined,
): string[] {
  if (!check) return [];
  const { equals, contains = [], not_contains = [], matches = [], exists } = check;
  if (exists === false) return text === undefined ? [] : [`${what} should not exist`];
  if (text === undefined && (exists || equals !== undefined || contains.length || matches.length))
    return [`${what} does not exist`];
  const seen = text ?? "";
  const has = (part: string): boolean => seen.toLowerCase().includes(part.toLowerCase());
  return [
    ...(equals !== undefined && seen.trim() !== equals.trim() ? [`equal ${JSON.stringify(equals)}`] : []),
    ...contains.filter((part) => !has(part)).map((part) => `contain ${JSON.stringify(part)}`),
    ...not_contains.filter(has).map((part) => `not contain ${JSON.stringify(part)}`),
    ...matches.filter((expression) => !expression.test(seen)).map(({ source }) => `match /${source}/`),
  ].map((wanted) => `${what} should ${wanted}, and is ${JSON.stringify(cut(seen, 200))}`);
}

/** One line for each expectation that was not met. */
export function judge(expect: z.infer<typeof expectation>, seen: Observed): string[] {
  const allowed: string[] = expect.status ? [expect.status] : ["completed", "stopped_by_tool"];
  const called = seen.tools.join(", ") || "none";
  return [
    ...(allowed.includes(seen.status) ? [] : [`the status is ${seen.status}`]),
    ...judgeText("the reply", expect.reply, seen.reply),
    ...(expect.tools?.length === 0 && seen.tools.length
      ? [`no tool should be called; the calls were: ${called}`]
      : []),
    ...(expect.tools ?? [])
      .filter((name) => !seen.tools.includes(name))
      .map((name) => `${name} was not called; the calls were: ${called}`),
    ...(expect.not_tools ?? [])
      .filter((name) => seen.tools.includes(name))
      .map((name) => `${name} was called`),
    ...Object.entries(expect.files).flatMap(([path, check]) => judgeText(path, check, seen.files.get(path))),
    ...judgeText("memory", expect.memory, seen.memory),
    ...(seen.steps > (expect.max_steps ?? seen.steps)
      ? [`it took ${seen.steps} steps, over ${expect.max_steps}`]
      : []),
  ];
}
