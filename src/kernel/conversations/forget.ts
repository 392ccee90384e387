// Stored text records its sources, as ids such as `note:<id>`. Erasing a source removes the text that
// names it, and the summaries that were made from that text. It never matches wording.

import type { SQL } from "drizzle-orm";
import { eq, inArray, sql } from "drizzle-orm";
import type { Step } from "../../agent/steps.ts";
import { lookedUpIn, sourcesOf } from "../../agent/steps.ts";
import { stringArray, uuidArray } from "../../db/arrays.ts";
import type { Db } from "../../db/database.ts";
import { json, plannedRows, rows } from "../../db/database.ts";
import type { ConversationFilter } from "../../sdk/conversations.ts";
import { prompt } from "../../text/prompts.ts";
import type { Tenant } from "../types.ts";
import { lockAcrossConversations } from "./control.ts";
import { documentsAmong } from "./drawn-on.ts";
import { anyReaders } from "./readers.ts";
import { SUPPLIED } from "./request.ts";
import { steps } from "./tables.ts";

/** The most steps that a conversation reads again after it has lost its summary. */
const MAX_REWIND = 5000;
const PAGE = 100;

/** A place in a conversation's history from which its summaries no longer hold. */
export interface Cut {
  conversationId: string;
  session: number;
  stepId: number;
}

/**
 * Removes the text that came from `sources`. `readers` are the conversations that may hold it where no step
 * says so: in their prefix, or in a turn that is running. `tx` must be a transaction.
 */
export async function forget(
  tx: Tenant,
  sources: string[],
  readers: ConversationFilter[] = [],
): Promise<void> {
  const { db, name: tenant } = tx;
  if (sources.length === 0) return;
  await lockAcrossConversations(db, tenant);
  const cites = sql`sources <> '{}' and sources && ${stringArray(sources)}`;
  if (readers.length) await outdate(db, tenant, anyReaders(tenant, readers));

  // Statements of their own see what turns stored while those before waited for their locks.
  const found = await plannedRows<{ id: string }>(
    db,
    sql`select distinct conversation_id as id from talaria.steps where ${cites}`,
  );
  const citing = uuidArray(found.map(({ id }) => id));
  if (found.length) await outdate(db, tenant, sql`id = any (${citing})`);
  const erased = new Set(sources);
  const quoting = sql`conversation_id = any (array(select id from talaria.conversations where tenant = ${tenant} and id = any (${citing})))`;
  const erase = (step: Step): Step | undefined => {
    const left = without(step, erased);
    // Later calls may quote the documents that it held, and must still be hidden with them.
    const drawsOn = documentsAmong(tx, lookedUpIn(step));
    return left && drawsOn.length ? Object.assign(left, { drawsOn }) : left;
  };
  await dropSummaries(db, await rewriteSteps(db, sql`${quoting} and ${cites}`, erase));
  for (const { hooks } of tx.plugins) await hooks?.onErase?.(tx, { kind: "sources", sources });
  await plannedRows(
    db,
    sql`with sends as (delete from talaria.outbox where tenant = ${tenant} and ${cites} returning turn_id),
      replies as (update talaria.turns set reply = null where id in (select turn_id from sends) and reason = 'command')
      delete from talaria.plugin_data where tenant = ${tenant} and ${cites}`,
  );
}

/**
 * Has the matching conversations rebuild their prefixes, and their running turns read the journal again.
 * An open turn also loses what plug-ins put before its messages, and asks them anew.
 * Those with neither a prefix nor a turn are only locked, so that none starts one from the text that is about to go.
 */
export async function outdate(db: Db, tenant: string, where: SQL): Promise<void> {
  const found = await plannedRows<{ id: string }>(
    db,
    sql`with held as materialized (
        select id, prefix is not null or turn_id is not null or lease_until is not null as in_use
        from talaria.conversations where tenant = ${tenant} and (${where}) for no key update),
      outdated as (
        update talaria.conversations set prefix = null, erasures = erasures + 1
        where id = any (array(select id from held where in_use)) returning id, turn_id)
      select id from outdated where turn_id is not null`,
  );
  if (found.length === 0) return;
  const cuts = await rewriteSteps(
    db,
    sql`(conversation_id, session, turn_id) in (
        select id, session, turn_id from talaria.conversations where id = any (${uuidArray(found.map(({ id }) => id))}))
      and body->>'origin' <> ${SUPPLIED}`,
    (step) => (step.kind === "user" && step.content.length ? { ...step, content: [] } : step),
  );
  await dropSummaries(db, cuts);
}

/** A result stays, without its text, because its call still needs one. */
export function without(step: Step, erased: Set<string>, text: string = prompt("erased")): Step | undefined {
  if (step.kind === "summary") return undefined;
  const content = [{ type: "text" as const, text }];
  if (step.kind === "user")
    return {
      ...step,
      content: step.content.filter(({ sources }) => !sources?.some((one) => erased.has(one))),
    };
  if (step.kind === "result") return { ...step, content, sources: undefined };
  return step.kind === "started" ? { ...step, output: content, sources: undefined } : step;
}

/** Returns the places of the steps that `change` replaced. It reads a page at a time, as a step may be large. */
export async function rewriteSteps(
  db: Db,
  where: SQL,
  change: (step: Step) => Step | undefined,
): Promise<Cut[]> {
  const found = await plannedRows<Cut>(
    db,
    sql`select conversation_id as "conversationId", session, id as "stepId" from talaria.steps where ${where}`,
  );
  const cuts: Cut[] = [];
  for (let start = 0; start < found.length; start += PAGE) {
    const page = new Map(found.slice(start, start + PAGE).map((cut) => [cut.stepId, cut]));
    for (const { id, body, sources } of await db
      .select()
      .from(steps)
      .where(inArray(steps.id, [...page.keys()]))) {
      const changed = change(body);
      const cut = page.get(id);
      if (changed === body || !cut) continue;
      cuts.push(cut);
      if (!changed) await db.delete(steps).where(eq(steps.id, id));
      else
        await db
          .update(steps)
          .set({ body: changed, trimmed: null, sources: sources && sourcesOf(changed) })
          .where(eq(steps.id, id));
    }
  }
  return cuts;
}

/**
 * Deletes the summaries that follow each cut, and has the conversation read the steps that they stood for
 * again. Its next turn summarises what is left of those, so nothing else is forgotten.
 */
export async function dropSummaries(db: Db, cuts: Cut[]): Promise<void> {
  if (cuts.length === 0) return;
  const sessions = await rows<{ id: string; session: number }>(
    db,
    sql`with cut as (
        select "conversationId" as id, session, min("stepId") as step
        from json_to_recordset(${json(cuts)}) as c("conversationId" uuid, session int, "stepId" bigint) group by 1, 2),
      dropped as (
        delete from talaria.steps s using cut
        where s.conversation_id = cut.id and s.session = cut.session and s.id > cut.step and s.body->>'kind' = 'summary')
      select id, session from cut join talaria.conversations c using (id, session) where c.history_from > 0`,
  );
  for (const { id, session } of sessions) await rewind(db, id, session);
}

async function rewind(db: Db, id: string, session: number): Promise<void> {
  const history = sql`from talaria.steps where conversation_id = ${id} and session = ${session} and parent_call is null`;
  // A trim that trims nothing tells the next turn that the provider's last count of tokens is out of date.
  const recount: Step = { kind: "trim", what: "results", keep: MAX_REWIND };
  await rows(
    db,
    sql`with summary as (select id, (body->>'keep')::int as keep ${history} and body->>'kind' = 'summary' order by id desc limit 1),
      rewound as (
        update talaria.conversations set folded_seq = 0, history_from = greatest(0,
          (select min(id) from (select id ${history} and id <= (select id from summary) order by id desc limit (select keep + 1 from summary)) kept),
          (select id ${history} order by id desc offset ${MAX_REWIND}::int limit 1))
        where id = ${id})
      insert into talaria.steps (conversation_id, session, turn_id, body, sources)
      select conversation_id, session, turn_id, ${json(recount)}, '{}' ${history} order by id desc limit 1`,
  );
}
