// Compares two agents' runs of the same cases.

import { type CaseRun, type Spent, sumSpent } from "./run-case.ts";

const SIGNIFICANCE = 0.05;

/** One case's runs under each agent. */
export interface Pair {
  baseline: CaseRun[];
  candidate: CaseRun[];
}

/** A win is the candidate's. */
export interface Comparison {
  wins: number;
  losses: number;
  ties: number;
  /** These cases count for neither side. */
  unjudged: number;
  p_value: number;
  could_be_chance: boolean;
  baseline: Spent;
  candidate: Spent;
}

export function passesOf(runs: CaseRun[]): number {
  return runs.filter(({ passed }) => passed).length;
}

export function outcomeOf({ baseline, candidate }: Pair): "win" | "loss" | "tie" | "unjudged" {
  if ([...baseline, ...candidate].some(({ unjudged }) => unjudged)) return "unjudged";
  const gain = passesOf(candidate) - passesOf(baseline);
  return gain > 0 ? "win" : gain < 0 ? "loss" : "tie";
}

/** The exact two-sided sign test: how often a fair coin gives a split that is at least this uneven. */
export function signTest(wins: number, losses: number): number {
  const tosses = wins + losses;
  // Logarithms keep the terms from underflowing when there are over a thousand cases.
  let logTerm = -tosses * Math.LN2;
  let tail = 0;
  for (let count = 0; count <= Math.min(wins, losses); count++) {
    tail += Math.exp(logTerm);
    logTerm += Math.log((tosses - count) / (count + 1));
  }
  return Math.min(1, Number((2 * tail).toPrecision(10)));
}

/** The runs of one case are not independent, so each case counts once however often it ran. */
export function compare(pairs: Pair[]): Comparison {
  const count = (outcome: string): number => pairs.filter((pair) => outcomeOf(pair) === outcome).length;
  const p_value = signTest(count("win"), count("loss"));
  return {
    wins: count("win"),
    losses: count("loss"),
    ties: count("tie"),
    unjudged: count("unjudged"),
    p_value,
    could_be_chance: p_value >= SIGNIFICANCE,
    baseline: sumSpent(pairs.flatMap(({ baseline }) => baseline)),
    candidate: sumSpent(pairs.flatMap(({ candidate }) => candidate)),
  };
}

export function formatP(p: number): string {
  return p < 0.001 ? "p < 0.001" : `p = ${p.toFixed(3)}`;
}
