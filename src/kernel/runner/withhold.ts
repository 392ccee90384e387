// A chat's readers can change after something was read there. So the plug-ins are asked again about what a turn's
// history holds before the turn starts, and about all that its work has drawn on before it shows anything.

import { sql } from "drizzle-orm";
import { declinesToReply } from "../../agent/answer.ts";
import type { Outcome } from "../../agent/loop.ts";
import { hiddenIn, lookedUpIn, replyStep, sourcesOf } from "../../agent/steps.ts";
import { inSight } from "../../agent/view.ts";
import { rows } from "../../db/database.ts";
import type { Withheld } from "../../sdk/plugin.ts";
import { isBlank } from "../../text/clean.ts";
import type { StoredStep } from "../conversations/journal.ts";
import { hideSources } from "../conversations/trimmed.ts";
import type { Turn } from "../types.ts";

/** The turn that this one carries on, by taking up its call or doing what it asked for. */
function predecessorOf({ messages: [first] }: Turn): string | undefined {
  return first?.detail.resume?.turnId ?? first?.detail.writtenIn;
}

const hasWorked = ({ steps }: Turn): boolean => steps.some(({ kind }) => kind === "reply");

/** A turn that neither called a tool nor carries on another has read nothing since it was asked. */
export function hasRead(turn: Turn): boolean {
  return !!predecessorOf(turn) || hasWorked(turn);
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
      join talaria.steps s on s.conversation_id = t.conversation_id and s.turn_id = t.id where t.tenant = ${turn.tenant.name}
      union select json_array_elements_text(m.detail->'drawsOn') from chain
      join talaria.turns t using (id) join talaria.messages m on m.conversation_id = t.conversation_id and m.seq = t.from_seq`,
  );
  return [...(turn.messages[0]?.detail.drawsOn ?? []), ...found.map(({ source }) => source)];
}

async function askPlugins(turn: Turn, read: string[]): Promise<Withheld[]> {
  if (read.length === 0) return [];
  // A sub-agent shows things in its turn's chat, under the settings of that chat's agent.
  if (turn.caller) return askPlugins(turn.caller, read);
  const sources = [...new Set(read)];
  const found = await Promise.all(turn.tenant.plugins.map(({ hooks }) => hooks?.withhold?.(turn, sources)));
  return found.flatMap((one) => one ?? []);
}

/** Returns those of the sources that the chat may not be shown. */
export async function closedAmong(turn: Turn, read: string[]): Promise<string[]> {
  return (await askPlugins(turn, read)).flatMap(({ sources }) => sources);
}

/** Returns the sources of all that the turn's agent has read, or that whoever wrote its request had. */
export async function readBy(turn: Turn): Promise<string[]> {
  const { history, steps, caller } = turn;
  const inherited = await (caller ? readBy(caller) : inheritedSources(turn));
  return [...inSight(history), ...steps.flatMap(sourcesOf), ...steps.flatMap(lookedUpIn), ...inherited];
}

/** Returns a plug-in's notice if the chat may no longer be shown what the turn has read. */
export async function withheld(turn: Turn): Promise<string | undefined> {
  return (await askPlugins(turn, await readBy(turn)))[0]?.notice;
}

/**
 * Hides what earlier turns read and the chat may no longer be shown, and restores what it may be shown again, as
 * after a look-up that failed. Returns whether the history changed, in which case the turn must start again.
 */
export async function hideWithheld(turn: Turn, stored: StoredStep[]): Promise<boolean> {
  // A resumed turn's own calls may quote the history. That keeps its sources, so the turn's answer is held back.
  if (hasWorked(turn)) return false;
  const read = inSight(turn.history);
  const hidden = turn.history.flatMap(hiddenIn);
  const closed = await closedAmong(turn, [...read, ...hidden]);
  const changes = read.some((one) => closed.includes(one)) || hidden.some((one) => !closed.includes(one));
  if (changes) await turn.commit((tx) => hideSources(tx.db, turn.conversation, stored, closed));
  return changes;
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
