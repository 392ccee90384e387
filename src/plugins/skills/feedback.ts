// `/good` and `/bad`, typed or given as a thumb.

import { sql } from "drizzle-orm";
import { z } from "zod";
import { rows } from "../../db/database.ts";
import { lastMessage, readable } from "../../kernel/index.ts";
import type { Command, CommandContext, Ending } from "../../sdk/plugin.ts";
import type { Notice } from "../../text/locale.ts";
import { inEveryLocale, t } from "../../text/locale.ts";
import { auditCommand, commandScope } from "../memory/index.ts";
import { describeSkill } from "./commands.ts";
import { ANSWERS, judgeTurn } from "./trials.ts";

/** The turn that a thumb names, if it is this audience's, or else the conversation's last with a reply. */
async function turnMeant(context: CommandContext): Promise<string | undefined> {
  const { tenant, conversation } = context;
  const named = z.guid().safeParse(lastMessage(context).detail.extra?.turnId).data;
  const which = named
    ? sql`id = ${named} and conversation_id in (
        select id from ${readable.conversations} c where tenant = ${conversation.tenant} and audience = ${conversation.audience})`
    : sql`conversation_id = ${conversation.id} and reply is not null and reason <> 'command'`;
  const [turn] = await rows<{ id: string; reason: Ending["reason"] }>(
    tenant.db,
    sql`select id, reason from ${readable.turns} t where ${which} order by to_seq desc limit 1`,
  );
  return turn && turn.reason in ANSWERS ? turn.id : undefined;
}

function feedback(name: string, success: boolean, help: Notice): Command {
  return {
    name,
    help,
    immediate: true,
    async run(context) {
      const { locale } = context.tenant;
      const scope = commandScope(context);
      if (!scope.mayTeach) return t(locale, "skills.admins_only");
      const turnId = await turnMeant(context);
      const skills = turnId ? await judgeTurn(context.tenant.db, turnId, success, scope) : [];
      for (const { id } of skills) await auditCommand(context, `skill.${name}`, id);
      const lines = skills.map((skill) => `- \`${skill.name}\`: ${describeSkill(skill, locale)}`);
      return lines.length ? [t(locale, "skills.noted"), ...lines].join("\n") : t(locale, "skills.no_trial");
    },
  };
}

export const feedbackCommands: Command[] = [
  feedback("good", true, inEveryLocale("help.good")),
  feedback("bad", false, inEveryLocale("help.bad")),
];
