// npm run faults -- [--seed 1] [--messages 5000] [--tenants 20] [--seconds 120] [--burst 1] [--busy 0]
//   [--sabotage] [--logs FILE]

import { writeFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { Worker } from "node:worker_threads";
import { runFaults } from "./run.ts";

const text = (value: string) => ({ type: "string", default: value }) as const;
const { values } = parseArgs({
  options: {
    seed: text("1"),
    messages: text("5000"),
    tenants: text("20"),
    seconds: text("120"),
    busy: text("0"),
    burst: text("1"),
    logs: text(""),
    sabotage: { type: "boolean" },
  },
});
const { seed, messages, tenants, seconds, sabotage } = values;
for (let n = 0; n < +values.busy; n++) new Worker("for (;;);", { eval: true, execArgv: [] }).unref();
const run = await runFaults({
  seed: +seed,
  messages: +messages,
  tenants: +tenants,
  seconds: +seconds,
  burst: +values.burst,
  sabotage,
  standInsFirst: true,
  log: console.error,
});
if (values.logs) writeFileSync(values.logs, run.logs);

console.table(run.injected);
console.log(
  `Seed ${seed}: ${run.accepted} messages accepted, ${run.redelivered} redelivered, ${run.requests} model requests, ${run.replies} replies, ${run.corrections} corrections in mid-turn, ${run.approvals} approved calls, ${run.tasks} background tasks, ${run.folds} folds.`,
);
console.log("The slowest turns, with their seconds in the queue, running and being sent:");
console.table([...run.slowest]);
const problems = [
  ...run.violations.map(({ kind, detail }) => `${kind}: ${detail}`),
  ...run.refusals.map((refusal) => `the model refused a request: ${refusal}`),
  ...run.crashes.map((log) => `a process crashed: ${log}`),
];
const kindOf = (problem: string) => problem.split(":")[0];
const counts = [...new Set(problems.map(kindOf))].map((kind) => {
  const found = problems.filter((problem) => kindOf(problem) === kind);
  console.log(found.slice(0, 20).join("\n"));
  return `${kind} (${found.length})`;
});
// A failure notice counts as a stray reply, and only the server's log has its cause.
for (const line of run.logs.match(/^.*"msg":"turn failed".*$/gm)?.slice(0, 10) ?? []) console.log(line);
console.log(problems.length ? `Violations: ${counts.join(", ")}.` : "No violations.");
process.exit(problems.length ? 1 : 0);
