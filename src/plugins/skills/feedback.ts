// A rating in a chat replaces the outcome of the turn's trials.

import type { Hooks } from "../../sdk/plugin.ts";
import { t } from "../../text/locale.ts";
import { auditCommand, commandScope } from "../memory/index.ts";
import { describeSkill } from "./commands.ts";
import { ANSWERS, judgeTurn } from "./trials.ts";

export const scoreRating: Hooks["onRated"] = async (context, { turn, good }) => {
  const { locale, db } = context.tenant;
  const scope = commandScope(context);
  if (!scope.mayTeach) return t(locale, "skills.admins_score");
  const skills = turn && turn.reason in ANSWERS ? await judgeTurn(db, turn.id, good, scope) : [];
  for (const { id } of skills) await auditCommand(context, good ? "skill.good" : "skill.bad", id);
  const lines = skills.map((skill) => `- \`${skill.name}\`: ${describeSkill(skill, locale)}`);
  return lines.join("\n") || t(locale, "skills.no_trial");
};
