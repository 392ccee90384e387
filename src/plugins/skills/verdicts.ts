// The background review's verdict on the turns that used a skill. It costs the reply nothing.

import { sql } from "drizzle-orm";
import { defineTool, type Job, type Tool, z } from "../../sdk/index.ts";
import { readable, rows, timestamp, uuidArray } from "../../sdk/tables.ts";
import { type MemoryScope, reviewUpTo } from "../memory/index.ts";
import { prompt } from "./prompts.ts";
import { judgeTurn } from "./trials.ts";

const HOUR_MS = 3600_000;
/** By then the person has usually said what they thought of the answer. */
const SETTLED_MS = 10 * 60_000;

const input = z.object({
  turn: z.int().describe("The number on the assistant's message."),
  succeeded: z.boolean().describe("Whether the person got what they asked for."),
});

/** Returns the tool if any of these turns was a trial that nobody has rated. */
export async function verdictTools(scope: MemoryScope, turnIds: string[]): Promise<Tool[]> {
  if (!scope.mayTeach) return [];
  const trials = await rows<{ id: string; names: string }>(
    scope.tenant.db,
    sql`select t.turn_id as id, string_agg(s.name, ', ' order by s.name) as names from talaria.skill_trials t
      join talaria.skill_versions v on v.id = t.version_id join talaria.skills s on s.id = v.skill_id
      where t.turn_id = any (${uuidArray(turnIds)}) and t.success is not null and t.evidence <> 'rating' group by 1`,
  );
  const lines = turnIds.flatMap((id, index) =>
    trials.flatMap((trial) => (trial.id === id ? `- turn ${index + 1}: ${trial.names}` : [])),
  );
  if (lines.length === 0) return [];
  const tool = defineTool({
    name: "judge_skill_use",
    description: prompt("tools/judge_skill_use", { turns: lines.join("\n") }),
    input,
    repeatable: true,
    run:
      ({ turn, succeeded }) =>
      async (tx) => {
        const trial = trials.find(({ id }) => id === turnIds[turn - 1]);
        if (!trial) throw new Error(prompt("no-trial", { turns: lines.join("\n") }));
        await judgeTurn(tx, trial.id, succeeded, "review", scope);
        return prompt("judged");
      },
  });
  return [tool];
}

/** Most threads end before `review_every` turns, so their trials would never get a verdict. */
export const verdictJob: Job = {
  name: "judging",
  everyMs: HOUR_MS,
  exclusive: true,
  run: ({ db, now }) =>
    reviewUpTo(
      db,
      sql`select last.id from talaria.skill_trials trial, lateral (
          select id from ${readable.turns} t where conversation_id = trial.conversation_id and status = 'completed' and reason <> 'command'
          order by to_seq desc limit 1) last
        where trial.success is not null and trial.evidence = 'turn' and trial.created_at > now() - interval '1 day'
          and trial.created_at < ${timestamp(new Date(now().getTime() - SETTLED_MS))}
          and (select to_seq from ${readable.turns} t where id = trial.turn_id) > coalesce((
            select due_seq from talaria.reviews where conversation_id = trial.conversation_id), 0)`,
    ),
};
