// The `propose_skill` tool, for a turn or for the background review.
import { sql } from "drizzle-orm";
import { z } from "zod";
import { defineTool, type Tool } from "../../agent/tool.ts";
import type { Db } from "../../db/database.ts";
import type { Core } from "../../kernel/services.ts";
import { type Model, ModelError } from "../../models/model.ts";
import { prompt } from "../../text/prompts.ts";
import { expectTeacher, type Scope, sourceOf } from "../memory/scope.ts";
import { checkDraft } from "./draft.ts";
import { beginChange, expectWritable, saveDraft } from "./edit.ts";
import { linkNotesOfTurn } from "./links.ts";
import { reviewDraft } from "./review.ts";
import { findSkill, lockNames, onShelf, selectSkills, shelfOf } from "./store.ts";

const proposeSkill = defineTool(
  "propose_skill",
  z.object({ name: z.string().trim(), skill_markdown: z.string() }),
);

export function proposeTool(core: Core, scope: Scope, model: (purpose: string) => Model): Tool<Db> {
  return proposeSkill.bind<Db>(async ({ name, skill_markdown }, { signal }) => {
    expectTeacher(scope);
    const draft = checkDraft(name, skill_markdown);
    expectWritable(scope.agent, name);
    const key = { ...shelfOf(scope), name };
    if ((await findSkill(core.db, key))?.current.markdown === draft.markdown)
      return prompt("skills/unchanged", { name });
    const { pass, reason } = await reviewDraft(model("skill_review"), draft, signal).catch(
      (error: unknown) => {
        if (!(error instanceof ModelError)) throw error;
        core.log.warn({ tenant: scope.tenant, turn: scope.turnId, error }, "a skill's review failed");
        throw new Error(prompt("skills/review-failed"));
      },
    );
    if (!pass) throw new Error(prompt("skills/rejected", { reason }));
    return async (tx) => {
      const source = { ...sourceOf(scope), now: core.now() };
      await beginChange(tx, key, source);
      const skill = await saveDraft(tx, key, draft, source);
      await linkNotesOfTurn(tx, skill, scope.turnId);
      return prompt("skills/saved", { name, version: skill.version });
    };
  });
}

/** At the end of a turn, links the notes that it wrote after it had proposed. */
export async function linkLateNotes(tx: Db, scope: Scope): Promise<void> {
  const proposed = sql`${onShelf(shelfOf(scope))} and skill_versions.turn_id = ${scope.turnId}::uuid`;
  await lockNames(tx, await selectSkills(tx, proposed));
  for (const skill of await selectSkills(tx, proposed)) await linkNotesOfTurn(tx, skill, scope.turnId);
}
