// The `propose_skill` tool, for a turn or for the background review.

import { sql } from "drizzle-orm";
import { defineTool, ModelError, type Tool, z } from "../../sdk/index.ts";
import type { Db } from "../../sdk/tables.ts";
import { expectTeacher, type MemoryScope, type ModelFor, provenanceOf } from "../memory/index.ts";
import { checkDraft } from "./draft.ts";
import { beginChange, expectWritable, saveDraft } from "./edit.ts";
import { linkNotesOfTurn } from "./links.ts";
import { prompt } from "./prompts.ts";
import { reviewDraft } from "./review.ts";
import { atLocation, findSkill, locationOf, lockNames, selectSkills } from "./store.ts";

const input = z.object({
  name: z.string().trim().describe("An existing name replaces that skill."),
  skill_markdown: z.string().describe("The whole skill, as above."),
});

export function proposeTool(
  scope: MemoryScope,
  model: ModelFor,
  description: string = prompt("tools/propose_skill"),
): Tool {
  const { tenant } = scope;
  return defineTool({
    name: "propose_skill",
    description,
    input,
    offer: "standard",
    repeatable: true,
    async run({ name, skill_markdown }, { signal }) {
      expectTeacher(scope);
      const draft = checkDraft(name, skill_markdown);
      expectWritable(scope.agent, name);
      const key = { ...locationOf(scope), name };
      if ((await findSkill(tenant.db, key))?.current.markdown === draft.markdown)
        return prompt("unchanged", { name });
      const { pass, reason } = await reviewDraft(model("skill_review"), draft, signal).catch(
        (error: unknown) => {
          if (!(error instanceof ModelError)) throw error;
          tenant.log.warn({ turn: scope.turnId, error }, "a skill's review failed");
          throw new Error(prompt("review-failed"));
        },
      );
      if (!pass) throw new Error(prompt("rejected", { reason }));
      return async (tx) => {
        const provenance = provenanceOf(scope);
        await beginChange(tx, key, provenance);
        const skill = await saveDraft(tx, key, draft, provenance);
        await linkNotesOfTurn(tx.db, skill, scope.turnId);
        const saved = prompt("saved", { name, version: skill.version });
        return scope.conversation.kind === "dm" ? `${saved} ${prompt("private", { name })}` : saved;
      };
    },
  });
}

/** At the end of a turn, links the notes that it wrote after it had proposed. */
export async function linkLateNotes(tx: Db, scope: MemoryScope): Promise<void> {
  const proposed = sql`${atLocation(locationOf(scope))} and skill_versions.turn_id = ${scope.turnId}::uuid`;
  await lockNames(tx, await selectSkills(tx, proposed));
  for (const skill of await selectSkills(tx, proposed)) await linkNotesOfTurn(tx, skill, scope.turnId);
}
