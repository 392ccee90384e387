// The file that `eval` reads.
import { parse } from "yaml";
import { z } from "zod";
import type { Environment } from "../config/interpolate.ts";
import { parseSource, readSource, readTextFile } from "../config/source.ts";
import { caseSchema, type EvalCase } from "../plugins/evaluation/index.ts";

const evalFile = z.strictObject({
  variables: z.unknown().optional(),
  cases: z.array(caseSchema).min(1, "needs at least one case"),
});

export function readCases(file: string, env: Environment): EvalCase[] {
  const source = readSource(file, env);
  const { cases } = parseSource(evalFile, source, source.value ?? {});
  // An empty key usually means no key. Here that would have a replay run its tools once its last mock is deleted.
  const written = parse(readTextFile(file), { merge: true });
  return cases.map((each, index) => (written.cases[index].mocks === null ? { ...each, mocks: {} } : each));
}
