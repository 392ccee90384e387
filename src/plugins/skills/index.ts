// Skills in a turn: the list in the prefix, hints in the user turn, the two tools, and the trial at the end.

import {
  definePlugin,
  type Ending,
  type InTransaction,
  incomingText,
  mayRunUnattended,
  perStep,
  type Tool,
  type Turn,
  textOf,
} from "../../sdk/index.ts";
import { rows } from "../../sdk/tables.ts";
import { DAY_MS } from "../../sdk/text.ts";
import { onRated } from "../feedback/index.ts";
import { beforeNotesErased, type MemoryScope, type ModelFor, reviewTools, scopeOf } from "../memory/index.ts";
import { scoreRating, skillsCommand } from "./commands.ts";
import { crystalliseAll } from "./crystallise.ts";
import { eraseSkills } from "./erase.ts";
import { executionContext, executionNotes, executionOf } from "./execute.ts";
import { skillsKey } from "./folders.ts";
import { entriesFor, entriesQuery, hintFor, type SkillSummary, skillList } from "./listing.ts";
import { canLoad, loadTool, STORED_RESULT } from "./load.ts";
import { skillPages } from "./pages.tsx";
import { type OwnSkill, offerToShare, ownSkillsQuery } from "./personal.ts";
import { prompt } from "./prompts.ts";
import { linkLateNotes, proposeTool } from "./propose.ts";
import { skillRoutes } from "./routes.ts";
import { locationOf } from "./store.ts";
import { beginTrial, carryTrials, judgeTurn, outcomeOf } from "./trials.ts";
import { skillUseRoutes } from "./use-routes.ts";
import { verdictJob, verdictTools } from "./verdicts.ts";

export { type FolderSkill, folderSkills } from "./folders.ts";
export { folderSkillElement, readSupportFile, supportPaths } from "./support-files.ts";

/** The skills on offer, and in a group the actor's own. Both join the statement that reads the notes. */
const summaries = perStep((turn) => {
  if (!canLoad(turn.agent)) return undefined;
  const own = ownSkillsQuery(turn);
  return Promise.all([entriesFor(turn), own ? turn.query<OwnSkill>(own) : []]);
});

export default definePlugin({
  name: "skills",
  migrations: [],
  toolNames: { LoadSkill: ["load_skill"], propose_skill: [] },
  agentKeys: [skillsKey],
  commands: [skillsCommand],
  jobs: [{ name: "crystallising", everyMs: DAY_MS, exclusive: true, run: crystalliseAll }, verdictJob],
  routes: [...skillUseRoutes, ...skillRoutes],
  pages: skillPages,
  hooks: { onErase: eraseSkills, onTurnEnd: endTrials },
  extensions: [
    reviewTools.add(toolsForReview),
    reviewTools.add((scope, _, turnIds) => verdictTools(scope, turnIds)),
    beforeNotesErased.add(eraseSkills),
    onRated.add(scoreRating),
  ],
  tools(turn) {
    const scope = scopeOf(turn);
    return [
      loadTool(scope, (tx, { current }) => beginTrial(tx, turn, current.id)),
      proposeTool(scope, turn.model),
    ];
  },
  prompt: {
    recorded: ["skill"],
    async system(turn) {
      const [stored] = (await summaries(turn)) ?? [];
      const skills = stored && skillList(turn.agent, stored);
      return skills && prompt("index", { skills });
    },
    async before(turn) {
      const execution = executionOf(turn);
      if (execution) return executionNotes(turn, execution);
      const found = await summaries(turn);
      if (!found) return undefined;
      const [stored, own] = found;
      const hint = hintFor(turn.agent, stored, incomingText(turn));
      const commit = offerToShare(turn, own, stored);
      return commit ? { content: hint?.content ?? [], commit } : hint;
    },
    after: executionContext,
  },
});

/**
 * Scores the skills that the turn used. It reads only the journal, so it also works for a turn that another
 * worker began.
 */
function endTrials(turn: Turn, ending: Ending): InTransaction | undefined {
  const results = turn.steps.filter((step) => step.kind === "result");
  const builtIn = (name: string): string =>
    turn.agent.tools?.find((tool) => tool.name === name)?.builtIn ?? name;
  // A sub-agent's steps are not among the turn's, and nor are those that an earlier attempt summarised.
  const unseen =
    results.some(({ name }) => name === "Agent") ||
    (turn.resumed && turn.steps.some(({ kind }) => kind === "summary"));
  const proposed = results.some(({ name, isError }) => builtIn(name) === "propose_skill" && !isError);
  const loaded = results.some(({ content }) => textOf(content).startsWith(STORED_RESULT));
  const scope = scopeOf(turn);
  const earlier = turn.continues;
  const tried = scope.mayTeach && (loaded || earlier || unseen || executionOf(turn));
  const outcome = tried ? outcomeOf(ending, turn.steps) : undefined;
  if (outcome === undefined && !proposed && !earlier) return undefined;
  return async (tx) => {
    if (earlier) await carryTrials(tx.db, earlier, turn.id);
    if (outcome !== undefined) await judgeTurn(tx, turn.id, outcome, "turn", scope);
    if (proposed || unseen) await linkLateNotes(tx.db, scope);
  };
}

/** The background review is told which skills exist, and may read them without that being a trial. */
async function toolsForReview(scope: MemoryScope, model: ModelFor): Promise<Tool[]> {
  const skills = skillList(
    scope.agent,
    await rows<SkillSummary>(scope.tenant.db, entriesQuery(locationOf(scope))),
  );
  const description = `${prompt("tools/propose_skill")}\n\n${prompt("known", { skills })}`;
  const tools = skills
    ? [loadTool(scope), proposeTool(scope, model, description)]
    : [proposeTool(scope, model)];
  return tools.filter(({ spec }) => mayRunUnattended(scope.tenant, scope.agent, spec.name));
}
