import { onTestFinished } from "vitest";

/** Puts a rule in front of a stand-in's API until the test ends. */
export function intercept<Rule>(standIn: { intercept: Rule | undefined }, rule: NoInfer<Rule>) {
  standIn.intercept = rule;
  onTestFinished(() => {
    standIn.intercept = undefined;
  });
}
