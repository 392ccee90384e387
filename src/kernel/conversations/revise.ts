// A message has been edited on its platform. The answer to it stays, as it does there.

import { sql } from "drizzle-orm";
import { type Step, sourcesOf } from "../../agent/steps.ts";
import { stringArray, uuidArray } from "../../db/arrays.ts";
import { plannedRows, rows } from "../../db/database.ts";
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
  });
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
