// Runs the agent for one turn, from its opening or from wherever the journal ends.
import type { AgentEvent } from "../agent/events.ts";
import { type Outcome, runAgent } from "../agent/loop.ts";
import type { Tool } from "../agent/tool.ts";
import type { Db } from "../db/database.ts";
import type { Turn } from "./feature.ts";
import { asStoreFault, type TurnJournal } from "./journal.ts";
import { buildOpening } from "./opening.ts";
import { buildPrefix, frozenPrefix } from "./prefix.ts";

export async function converse(
  turn: Turn,
  journal: TurnJournal,
  emit: (event: AgentEvent) => void,
): Promise<Outcome> {
  const { features } = turn.core;
  const tools = await toolsFor(turn);
  const specs = tools.map(({ spec }) => spec);
  const frozen = frozenPrefix(turn, specs);
  const { prefix, work } = frozen ? { prefix: frozen, work: [] } : await buildPrefix(turn, specs, true);
  const opening = turn.resumed ? { steps: [], work: [] } : await buildOpening(turn);
  await journal.open(opening.steps, frozen ? undefined : prefix, [...work, ...opening.work]);

  return runAgent({
    model: turn.model("turn"),
    prefix,
    tools,
    journal,
    emit,
    signal: turn.signal,
    maxIterations: turn.agent.max_iterations,
    async permit(call, tool) {
      for (const feature of features) await feature.permit?.(turn, call, tool).catch(asStoreFault);
    },
    async rebuildPrefix() {
      const rebuilt = await buildPrefix(turn, specs, false);
      await journal.open([], rebuilt.prefix, rebuilt.work);
      return rebuilt.prefix;
    },
  });
}

async function toolsFor(turn: Turn): Promise<Tool<Db>[]> {
  const offers = await Promise.all(turn.core.features.map((feature) => feature.tools?.(turn) ?? []));
  return offers
    .flat()
    .filter(({ standard }) => standard)
    .map(({ tool }) => ({ ...tool, run: (input, context) => tool.run(input, context).catch(asStoreFault) }));
}
