// Skills in a turn: the list in the prefix, hints in the user turn, the two tools, and the trial at the end.
import type { ResultStep } from "../../agent/steps.ts";
import { rows } from "../../db/database.ts";
import type { Core } from "../../kernel/services.ts";
import { textOf } from "../../models/model.ts";
import type { Ending, Feature, InTransaction, Turn } from "../../sdk/plugin.ts";
import { prompt } from "../../text/prompts.ts";
import { incomingText, type Lookup } from "../memory/lookup.ts";
import type { ReviewTools } from "../memory/review.ts";
import { scopeOf } from "../memory/scope.ts";
import { skillsCommand } from "./commands.ts";
import { eraseSkills } from "./erase.ts";
import { executionContext, executionNotes, executionOf } from "./execute.ts";
import { feedbackCommands } from "./feedback.ts";
import { entriesQuery, hintFor, listOf, type SkillSummary } from "./listing.ts";
import { canLoad, hasTool, loadTool, STORED_RESULT } from "./load.ts";
import { linkLateNotes, proposeTool } from "./propose.ts";
import { shelfOf } from "./store.ts";
import { beginTrial, judgeTurn, outcomeOf } from "./trials.ts";

export function skillsFeature(core: Core, lookup: Lookup): Feature {
  const entries = lookup<SkillSummary>((turn) =>
    canLoad(turn.agent) ? entriesQuery(shelfOf(scopeOf(turn)), incomingText(turn)) : undefined,
  );
  return {
    name: "skills",
    commands: [skillsCommand, ...feedbackCommands],
    erase: (tx, erasure) => eraseSkills(core, tx, erasure),
    closing,
    attachments: async (turn) => executionContext(turn),
    tools(turn) {
      const scope = scopeOf(turn);
      return [
        {
          tool: loadTool(core, scope, (tx, { current }) => beginTrial(tx, turn, current.id)),
          standard: true,
        },
        {
          tool: proposeTool(core, scope, (purpose) => turn.model(purpose, turn.agent.llm_config)),
          standard: true,
        },
      ];
    },
    async prefix(turn) {
      const skills = canLoad(turn.agent) && listOf(turn.agent, await entries(turn));
      const sections = [
        hasTool(turn.agent, "propose_skill") && prompt("skills/when"),
        skills && prompt("skills/index", { skills }),
      ];
      return { sections: sections.flatMap((section) => section || []) };
    },
    async notes(turn) {
      const execution = executionOf(turn);
      if (execution) return executionNotes(turn, execution);
      const text = canLoad(turn.agent) && hintFor(turn.agent, await entries(turn), incomingText(turn));
      return text ? { content: [{ type: "text", text }] } : undefined;
    },
  };
}

/** Decided from the journal alone, so that it holds for a turn that another worker began. */
function closing(turn: Turn, ending: Ending): InTransaction | undefined {
  const results = turn.steps.filter((step): step is ResultStep => step.kind === "result");
  const builtIn = (name: string): string =>
    turn.agent.tools?.find((tool) => tool.name === name)?.builtIn ?? name;
  // A sub-agent's steps are not among the turn's, and nor are those that an earlier attempt summarised.
  const unseen =
    results.some(({ name }) => name === "Agent") ||
    (turn.resumed && turn.steps.some(({ kind }) => kind === "summary"));
  const proposed = results.some(({ name, isError }) => builtIn(name) === "propose_skill" && !isError);
  const loaded = results.some(({ content }) => textOf(content).startsWith(STORED_RESULT));
  const scope = scopeOf(turn);
  const tried = scope.mayTeach && (loaded || unseen || executionOf(turn));
  const outcome = tried ? outcomeOf(ending, turn.steps) : undefined;
  if (outcome === undefined && !proposed) return undefined;
  return async (tx) => {
    if (outcome !== undefined) await judgeTurn(tx, turn.id, outcome, scope);
    if (proposed || unseen) await linkLateNotes(tx, scope);
  };
}

/** The background review is told which skills exist, and may read them without that being a trial. */
export function reviewSkillTools(core: Core): ReviewTools {
  return async (scope, { model }) => {
    const propose = proposeTool(core, scope, model);
    const skills = listOf(scope.agent, await rows<SkillSummary>(core.db, entriesQuery(shelfOf(scope))));
    if (!skills) return [propose];
    const description = `${propose.spec.description}\n\n${prompt("skills/known", { skills })}`;
    return [loadTool(core, scope), { ...propose, spec: { ...propose.spec, description } }];
  };
}
