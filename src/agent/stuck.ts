// Whether a run has stopped getting anywhere.
import { isDeepStrictEqual } from "node:util";
import { callsOf, type Step } from "./steps.ts";

const MAX_FAILED_ROUNDS = 10;
/** Higher, since waiting for something may look the same a few times. */
const MAX_SAME_ROUNDS = 20;

export function isStuck(steps: readonly Step[]): boolean {
  const results = new Map(steps.flatMap((step) => (step.kind === "result" ? [[step.callId, step]] : [])));
  // A round is the calls of one reply, with their results.
  const rounds = steps
    .filter((step) => step.kind === "reply")
    .slice(-MAX_SAME_ROUNDS)
    .map((reply) =>
      callsOf(reply).map(({ id, name, input }) => {
        const { isError, content } = results.get(id) ?? {};
        return { name, input, isError, content };
      }),
    );
  const failed = rounds
    .slice(-MAX_FAILED_ROUNDS)
    .filter((round) => round.length && round.every(({ isError }) => isError));
  if (failed.length === MAX_FAILED_ROUNDS) return true;
  // A command or a remote tool often reports its failure as an ordinary result.
  const [first] = rounds;
  return rounds.length === MAX_SAME_ROUNDS && rounds.every((round) => isDeepStrictEqual(round, first));
}
