// Work can end long after it read something, and a chat's readers can change in between. So before a turn shows
// anything, the plug-ins are asked again about all that its work has drawn on.

import { sql } from "drizzle-orm";
import { declinesToReply } from "../../agent/answer.ts";
import type { Outcome } from "../../agent/loop.ts";
import { replyStep, sourcesOf } from "../../agent/steps.ts";
import { rows } from "../../db/database.ts";
import { isBlank } from "../../text/clean.ts";
import type { Turn } from "../types.ts";

/** The turn that this one carries on, by taking up its call or doing what it asked for. */
function predecessorOf({ messages: [first] }: Turn): string | undefined {
  return first?.detail.resume?.turnId ?? first?.detail.writtenIn;
}

/** A turn that neither called a tool nor carries on another has read nothing since it was asked. */
export function hasRead(turn: Turn): boolean {
  return !!predecessorOf(turn) || turn.steps.some(({ kind }) => kind === "result");
}

async function inheritedSources(turn: Turn): Promise<string[]> {
  const id = predecessorOf(turn);
  if (!id) return [];
  const found = await rows<{ source: string }>(
    turn.tenant.db,
    sql`with recursive chain(id) as (
        select ${id}::uuid union
        select coalesce(m.detail->'resume'->>'turnId', m.detail->>'writtenIn')::uuid from chain
        join talaria.turns t using (id) join talaria.messages m on m.conversation_id = t.conversation_id and m.seq = t.from_seq)
      select distinct unnest(s.sources) as source from chain join talaria.turns t using (id)
      join talaria.steps s on s.conversation_id = t.conversation_id and s.turn_id = t.id where t.tenant = ${turn.tenant.name}`,
  );
  return found.map(({ source }) => source);
}

/** Returns a plug-in's notice if the chat may no longer be shown what the turn, or this sub-agent of it, has read. */
export async function withheld(turn: Turn, agent: Turn = turn): Promise<string | undefined> {
  const steps = agent === turn ? turn.steps : [...turn.steps, ...agent.steps];
  const sources = [...new Set([...steps.flatMap(sourcesOf), ...(await inheritedSources(turn))])];
  if (sources.length === 0) return undefined;
  for (const { hooks } of turn.tenant.plugins) {
    const notice = await hooks?.withhold?.(turn, sources);
    if (notice) return notice;
  }
  return undefined;
}

/** Puts the notice in the place of an answer that may not be shown, in the history too. */
export async function shownOutcome(turn: Turn, outcome: Outcome): Promise<Outcome> {
  const notice = isBlank(outcome.text) || declinesToReply(outcome.text) ? undefined : await withheld(turn);
  if (!notice) return outcome;
  return {
    ...outcome,
    text: notice,
    unsaved: outcome.unsaved.map(() => replyStep(notice, outcome.iterations)),
  };
}
