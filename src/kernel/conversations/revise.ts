// A message has been edited on its platform. The answer to it stays, as it does there.

import { sql } from "drizzle-orm";
import { type Step, sourcesOf } from "../../agent/steps.ts";
import { stringArray, uuidArray } from "../../db/arrays.ts";
import { type Db, plannedRows, rows } from "../../db/database.ts";
import { sourceOf } from "../../sdk/turn.ts";
import { clean } from "../../text/clean.ts";
import { withoutTags } from "../../text/prompts.ts";
import type { Tenant } from "../types.ts";
import { lockAcrossConversations } from "./control.ts";
import { dropSummaries, outdate, rewriteSteps, without } from "./forget.ts";

interface Edited {
  id: string;
  conversationId: string;
  seq: number;
  text: string;
}

/** Gives the messages their new text. A step that quotes the old one whole gets it too, and any other copy goes. */
export async function revise(
  tenant: Tenant,
  channel: string,
  sourceIds: string[],
  given: string,
): Promise<void> {
  const text = clean(given);
  const platformIds = sourceIds.map((id) => sourceOf.platformId(channel, id));
  const stale = sql`from talaria.messages where tenant = ${tenant.name} and channel = ${channel} and source_id = any (${stringArray(sourceIds)})
    and kind in ('chat', 'observed') and conversation_id is not null and text <> ${text}`;
  const citing = (sources: string[]) => sql`sources <> '{}' and sources && ${stringArray(sources)}
    and conversation_id in (select id from talaria.conversations where tenant = ${tenant.name})`;
  // Most edits concern nothing that is stored, and must not take the tenant's lock.
  const concerned = sql`(select ${stale}) union all (select from talaria.steps where ${citing(platformIds)}) limit 1`;
  if ((await plannedRows(tenant.db, concerned)).length === 0) return;

  await tenant.transaction(async ({ db, name }) => {
    await lockAcrossConversations(db, name);
    const edited = await rows<Edited>(
      db,
      sql`select id, conversation_id as "conversationId", seq, text ${stale}`,
    );
    const sources = [...platformIds, ...edited.map(({ id }) => sourceOf.message(id))];
    const own = uuidArray(edited.map(({ conversationId }) => conversationId));
    await outdate(
      db,
      name,
      sql`id = any (${own} || array(select conversation_id from talaria.steps where ${citing(sources)}))`,
    );
    await rows(
      db,
      sql`update talaria.messages set text = ${text}, indexed = false where id = any (${uuidArray(edited.map(({ id }) => id))})`,
    );
    // An actor's own message has no source in its turn's opening.
    const openings = edited.map(
      ({
        conversationId,
        seq,
      }) => sql`conversation_id = ${conversationId} and body->>'kind' = 'user' and turn_id in (
        select id from talaria.turns where conversation_id = ${conversationId} and ${seq}::int between from_seq and to_seq)`,
    );
    for (const where of [...openings, citing(sources)])
      await dropSummaries(
        db,
        await rewriteSteps(db, where, (step) => revised(step, edited, text, new Set(sources))),
      );
    for (const message of edited) await reviseRepeats(db, message, text);
  });
}

const REPEATED = ' repeated="true"';

/** A call that waits keeps its asker's words for the turn that takes it up, and that turn may wait in its turn. */
async function reviseRepeats(
  db: Db,
  { id, conversationId, seq, text: old }: Edited,
  text: string,
): Promise<void> {
  const here = sql`conversation_id = ${conversationId}`;
  const asked = sql.raw("detail->'resume'->>'asked'");
  // Long words are kept without their middle, and then the new ones replace all of them.
  const rewritten = sql`case when ${old} <> '' and strpos(${asked}, ${old}) > 0 then replace(${asked}, ${old}, ${text})
    when ${old} = '' then ${asked} else ${text} end`;
  const changed = sql`set detail = jsonb_set(detail::jsonb, '{resume,asked}', to_jsonb(${rewritten}))::json`;
  let turns = await rows<{ id: string }>(
    db,
    sql`select id from talaria.turns where ${here} and (${seq}::int between from_seq and to_seq
      or id::text = (select detail->>'joined' from talaria.messages where id = ${id}))`,
  );
  const seen = new Set<string>();
  while (turns.length) {
    for (const turn of turns) seen.add(turn.id);
    const theirs = sql`${here} and detail->'resume'->>'turnId' = any (${stringArray(turns.map((turn) => turn.id))})`;
    const later = await rows<{ id: string; asked: string }>(
      db,
      sql`with waiting as (update talaria.waits ${changed} where ${theirs}),
        decided as (update talaria.messages ${changed} where ${theirs} returning seq, ${asked} as asked)
        select t.id, decided.asked from decided join talaria.turns t on t.${here} and decided.seq between t.from_seq and t.to_seq`,
    );
    for (const turn of later) {
      const opening = sql`${here} and turn_id = ${turn.id} and body->>'kind' = 'user'`;
      await dropSummaries(db, await rewriteSteps(db, opening, (step) => repeating(step, turn.asked)));
    }
    turns = later.filter((turn) => !seen.has(turn.id));
  }
}

function repeating(step: Step, asked: string): Step {
  if (step.kind !== "user" || step.origin) return step;
  const content = step.content.map((part) => {
    if (part.type !== "text" || part.sources || part.text.startsWith("<")) return part;
    const at = part.text.indexOf(`${REPEATED}>\n`);
    return at < 0 ? part : { ...part, text: part.text.slice(0, at) + REPEATED + quoted(asked) };
  });
  return { ...step, content };
}

const quoted = (text: string): string => `>\n${withoutTags(text, ["message"])}\n</message>`;

function revised(step: Step, edited: Edited[], text: string, sources: Set<string>): Step | undefined {
  if (step.kind !== "user")
    return sourcesOf(step).some((one) => sources.has(one)) ? without(step, sources) : step;
  const content = step.content.flatMap((part) => {
    const cites = part.sources?.some((one) => sources.has(one));
    if (part.type !== "text" || !part.text.startsWith("<message") || (part.sources && !cites))
      return cites && part.type === "text" && part.text.startsWith("<asked") ? [] : part;
    const old = edited.map((message) => quoted(message.text)).find((ending) => part.text.endsWith(ending));
    if (old) return { ...part, text: part.text.slice(0, -old.length) + quoted(text) };
    return cites && !part.text.endsWith(quoted(text)) ? [] : part;
  });
  return { ...step, content };
}
