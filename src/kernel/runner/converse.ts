// Runs the agent for one turn, from its opening or from wherever the journal ends.

import type { AgentEvent } from "../../agent/events.ts";
import type { Outcome } from "../../agent/loop.ts";
import { runAgent } from "../../agent/loop.ts";
import { requestOf, suppliedSteps } from "../conversations/request.ts";
import { buildRun } from "./build-run.ts";
import type { Attempt } from "./complete-turn.ts";
import { withMembers } from "./mentioned.ts";
import { buildNotes, buildOpening, nameSpeakers } from "./opening.ts";
import { silenceIn } from "./outcome-notices.ts";
import { buildPrefix, frozenPrefix } from "./prefix.ts";
import { deferredReply, resumingSteps } from "./resume.ts";
import { shownTools } from "./shown-tools.ts";
import { steeringOf } from "./steering.ts";
import { hasRead, shownOutcome } from "./withhold.ts";

export async function converse(attempt: Attempt, emit: (event: AgentEvent) => void): Promise<Outcome> {
  const { turn, key, journal } = attempt;
  const supplied = turn.resumed ? [] : suppliedSteps(requestOf(turn).history ?? []);
  const restart = supplied.length ? [journal.newSession()] : [];
  const naming = turn.resumed ? [] : await nameSpeakers(turn);
  const run = await buildRun({ turn, root: turn, key, journal, path: "", emit });
  const shown = shownTools(turn, run.outlines);
  const specs = shown();
  const frozen = supplied.length ? undefined : frozenPrefix(turn, specs);
  const prefix = frozen ?? (await buildPrefix(turn, specs, true));
  // Only an erasure leaves an open turn without a prefix, and it takes the turn's notes too.
  const lostNotes = turn.resumed && !turn.conversation.prefix;
  const build = lostNotes ? buildNotes : turn.resumed ? undefined : buildOpening;
  const opening = (await build?.(turn)) ?? { steps: [], work: [], quotesOutside: false };
  const repeated = turn.resumed ? [] : await resumingSteps(turn);
  const steps = [...supplied, ...opening.steps, ...repeated];
  const work = [...restart, ...naming, ...opening.work];
  // A program may ask for its turn by id as soon as it runs, and a repeated call must find its own step.
  const mayWait = !turn.resumed && work.length + repeated.length === 0 && turn.messages[0]?.kind === "chat";
  if (mayWait && !opening.quotesOutside) journal.openLater(steps, frozen ? undefined : prefix);
  else await journal.open(steps, frozen ? undefined : prefix, work);

  const outcome = await runAgent({
    prefix,
    ...run,
    journal,
    silence: () => silenceIn(turn),
    steering: steeringOf(turn, key, journal, true),
    isStale: ({ tools }) => shown().length > tools.length,
    async rebuildPrefix() {
      const rebuilt = await buildPrefix(turn, shown(), false);
      await journal.open([], rebuilt, []);
      return rebuilt;
    },
  });
  if (outcome.reason === "deferred") return { ...outcome, unsaved: [deferredReply(outcome.iterations)] };
  const mentioning = await withMembers(turn, hasRead(turn) ? await shownOutcome(turn, outcome) : outcome);
  attempt.members = mentioning.members;
  return mentioning.outcome;
}
