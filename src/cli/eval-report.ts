// The results of `eval` as a table, as JSON and as JUnit XML.

import {
  type CaseRun,
  type Comparison,
  compare,
  formatP,
  outcomeOf,
  passesOf,
  type Spent,
  sumSpent,
} from "../plugins/evaluation/index.ts";
import { formatCost } from "../sdk/usage.ts";

export interface ReportedCase {
  name: string;
  runs: CaseRun[];
  /** In a comparison, the runs of the usual agent. `runs` are then the other one's. */
  baseline?: CaseRun[];
}

type Summary = Omit<CaseRun, "reply"> & { runs: number; passes: number };

/** A case passes only if each of its runs does. */
function summaryOf(runs: CaseRun[]): Summary {
  const sum = (key: "steps" | "judge_tokens"): number => runs.reduce((total, run) => total + run[key], 0);
  const label = (index: number): string => (runs.length > 1 ? `run ${index + 1}, ` : "");
  return {
    passed: passesOf(runs) === runs.length,
    steps: sum("steps"),
    ...sumSpent(runs),
    failures: runs.flatMap(({ failures }, index) => failures.map((failure) => label(index) + failure)),
    runs: runs.length,
    passes: passesOf(runs),
    verdicts: runs.flatMap(({ verdicts }) => verdicts),
    judge_tokens: sum("judge_tokens"),
  };
}

function comparisonOf(results: ReportedCase[]): Comparison | undefined {
  const pairs = results.flatMap(({ baseline, runs }) => (baseline ? { baseline, candidate: runs } : []));
  return pairs.length ? compare(pairs) : undefined;
}

export function jsonReport(results: ReportedCase[]): string {
  const cases = results.map(({ name, runs, baseline }) => ({
    name,
    ...summaryOf(runs),
    ...(baseline && { outcome: outcomeOf({ baseline, candidate: runs }), baseline: summaryOf(baseline) }),
  }));
  const passed = cases.filter((each) => each.passed).length;
  return JSON.stringify(
    { passed, failed: cases.length - passed, cases, comparison: comparisonOf(results) },
    null,
    2,
  );
}

function row(first: string, cells: (string | number)[], name: string): string {
  return [first.padEnd(6), ...cells.map((cell) => String(cell).padStart(10)), name].join("  ");
}

const indented = (line: string): string => `        ${line}`;

/** `candidate` is the file that `--compare` named. */
export function textReport(results: ReportedCase[], candidate?: string): string {
  const comparison = comparisonOf(results);
  const passed = results.filter(({ runs }) => passesOf(runs) === runs.length).length;
  const everyRun = results.flatMap(({ runs, baseline = [] }) => [...baseline, ...runs]);
  const { verdicts, judge_tokens } = summaryOf(everyRun);
  const judged = `Verdicts by a model (${verdicts[0]?.judged_by}), which can be wrong: ${verdicts.length}, for ${judge_tokens} more tokens.`;
  const cost = formatCost(sumSpent(everyRun));
  return [
    ...(comparison ? comparedRows(results) : plainRows(results)),
    "",
    `${passed} of ${results.length} cases passed${candidate ? ` with ${candidate}` : ""}.`,
    ...(comparison ? conclusion(comparison) : cost ? [`Cost: ${cost}.`] : []),
    ...(verdicts.length ? [judged] : []),
  ].join("\n");
}

function titleOf({ name, runs }: ReportedCase): string {
  return runs.some(({ verdicts }) => verdicts.length) ? `${name} [judged by a model]` : name;
}

function plainRows(results: ReportedCase[]): string[] {
  const repeated = results.some(({ runs }) => runs.length > 1);
  const lines = results.flatMap((each) => {
    const { passed, passes, runs, steps, input_tokens, output_tokens, failures } = summaryOf(each.runs);
    const cells = [...(repeated ? [`${passes}/${runs}`] : []), steps, input_tokens, output_tokens];
    return [row(passed ? "pass" : "FAIL", cells, titleOf(each)), ...failures.map(indented)];
  });
  return [
    row("result", [...(repeated ? ["passes"] : []), "steps", "tokens in", "tokens out"], "case"),
    ...lines,
  ];
}

function comparedRows(results: ReportedCase[]): string[] {
  const lines = results.flatMap((each) => {
    const { baseline = [], runs: candidate } = each;
    const scores = [baseline, candidate].map((runs) => `${passesOf(runs)}/${runs.length}`);
    const failures = Object.entries({ baseline, candidate }).flatMap(([side, runs]) =>
      summaryOf(runs).failures.map((failure) => indented(`${side}: ${failure}`)),
    );
    return [row(outcomeOf({ baseline, candidate }), scores, titleOf(each)), ...failures];
  });
  return [row("result", ["baseline", "candidate"], "case"), ...lines];
}

function conclusion({
  wins,
  losses,
  ties,
  unjudged,
  p_value,
  could_be_chance,
  baseline,
  candidate,
}: Comparison): string[] {
  const spent = (side: Spent): string =>
    `${side.input_tokens} tokens in, ${side.output_tokens} out, ${formatCost(side) ? `cost ${formatCost(side)}` : "cost unknown (the model has no price)"}`;
  const test = `(${formatP(p_value)}, sign test over cases)`;
  const verdict = could_be_chance
    ? `The difference could be chance ${test}.`
    : `The candidate is ${wins > losses ? "better" : "worse"} ${test}.`;
  return [
    `Candidate against baseline: ${wins} ${wins === 1 ? "win" : "wins"}, ${losses} ${losses === 1 ? "loss" : "losses"}, ${ties} ${ties === 1 ? "tie" : "ties"}.`,
    `Baseline:  ${spent(baseline)}.`,
    `Candidate: ${spent(candidate)}.`,
    ...(unjudged ? [`Not scored, because a model did not answer: ${unjudged}.`] : []),
    ...(wins + losses + ties ? [verdict] : []),
  ];
}

/** XML 1.0 has no way to write most control characters, so they are left out. */
function xml(text: string): string {
  return text
    .replace(/[^\t\n\r\u0020-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/gu, "")
    .replace(/[<>&"]/g, (character) => `&#${character.charCodeAt(0)};`);
}

export function junitReport(results: ReportedCase[], file: string): string {
  const cases = results.map(({ name, runs }) => ({ name, ...summaryOf(runs) }));
  const counts = `tests="${cases.length}" failures="${cases.filter(({ passed }) => !passed).length}"`;
  const elements = cases.flatMap(({ name, failures, verdicts }) => {
    const judged = verdicts.map(
      ({ judged_by, passed, criterion, reason }) =>
        `Judged by a model (${judged_by}): ${passed ? "pass" : "fail"}: ${criterion} ${reason}`,
    );
    return [
      `    <testcase name="${xml(name)}" classname="${xml(file)}">`,
      ...(failures[0]
        ? [`      <failure message="${xml(failures[0])}">${xml(failures.join("\n"))}</failure>`]
        : []),
      ...(judged.length ? [`      <system-out>${xml(judged.join("\n"))}</system-out>`] : []),
      "    </testcase>",
    ];
  });
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<testsuites ${counts}>`,
    `  <testsuite name="${xml(file)}" ${counts} errors="0">`,
    ...elements,
    "  </testsuite>",
    "</testsuites>\n",
  ].join("\n");
}
