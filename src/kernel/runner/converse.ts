// Runs the agent for one turn, from its opening or from wherever the journal ends.
import type { AgentEvent } from "../../agent/events.ts";
import { type Outcome, runAgent } from "../../agent/loop.ts";
import type { Turn } from "../../sdk/plugin.ts";
import type { TurnJournal } from "../conversations/journal.ts";
import { buildRun } from "./build-run.ts";
import { buildNotes, buildOpening } from "./opening.ts";
import { buildPrefix, frozenPrefix } from "./prefix.ts";
import { requestOf, suppliedSteps } from "./request.ts";

export async function converse(
  turn: Turn,
  journal: TurnJournal,
  emit: (event: AgentEvent) => void,
): Promise<Outcome> {
  const supplied = turn.resumed ? [] : suppliedSteps(requestOf(turn).history ?? []);
  const restart = supplied.length ? [journal.newSession()] : [];
  const run = await buildRun({ turn, root: turn, journal, path: "", emit });
  const specs = run.tools.map(({ spec }) => spec);
  const frozen = supplied.length ? undefined : frozenPrefix(turn, specs);
  const { prefix, work } = frozen ? { prefix: frozen, work: [] } : await buildPrefix(turn, specs, true);
  // Only an erasure leaves an open turn without a prefix, and it takes the turn's notes too.
  const lostNotes = turn.resumed && !turn.conversation.prefix;
  const build = lostNotes ? buildNotes : turn.resumed ? undefined : buildOpening;
  const opening = (await build?.(turn)) ?? { steps: [], work: [] };
  await journal.open([...supplied, ...opening.steps], frozen ? undefined : prefix, [
    ...restart,
    ...work,
    ...opening.work,
  ]);

  return runAgent({
    ...run,
    prefix,
    journal,
    async rebuildPrefix() {
      const rebuilt = await buildPrefix(turn, specs, false);
      await journal.open([], rebuilt.prefix, rebuilt.work);
      return rebuilt.prefix;
    },
  });
}
