import { expect, it } from "vitest";
import { runFaults } from "../../../tools/faults/run.ts";

it("loses, doubles, reorders and leaks nothing through every kind of fault", {
  timeout: 480_000,
}, async () => {
  const run = await runFaults({ seed: 1, messages: 400, tenants: 4, seconds: 12 });
  expect([run.violations, run.refusals, run.crashes]).toEqual([[], [], []]);
  expect(run.accepted).toBeGreaterThanOrEqual(400);
  expect(Math.min(run.corrections, run.approvals)).toBeGreaterThanOrEqual(4);
  expect(Math.min(run.tasks, run.folds)).toBeGreaterThanOrEqual(3);
  expect(run.connections).toBeGreaterThanOrEqual(3);
  expect(Object.keys(run.injected)).toEqual(
    expect.arrayContaining([
      "kill a worker",
      "restart PostgreSQL",
      "delete a tenant and make it again",
      "move a shared chat, and switch teams",
      "rename a restricted folder",
      "take a source out of reach",
    ]),
  );
});

it("is caught by the checker when its guarantees are broken on purpose", { timeout: 480_000 }, async () => {
  const run = await runFaults({ seed: 1, messages: 150, tenants: 2, seconds: 2, calm: true, sabotage: true });
  expect(run.violations.map(({ kind }) => kind)).toEqual(
    expect.arrayContaining([
      "doubled",
      "leaked",
      "remembered",
      "lost",
      "unreported",
      "forgotten",
      "inherited",
      "misrouted",
      "unsteered",
      "wrong_person",
      "ran_twice",
      "wrong_account",
      "exposed",
      "unrevoked",
    ]),
  );
});
