// The form in which later turns load a step, where that is less than what is stored.

import { hiddenIn, lookedUpIn, type Step, withoutWork } from "../../agent/steps.ts";
import { contentOf, viewOf } from "../../agent/view.ts";
import { stringArray } from "../../db/arrays.ts";
import { type Db, json, rows } from "../../db/database.ts";
import { sql } from "../../db/sql.ts";
import { textOf } from "../../models/model.ts";
import { prompt } from "../../text/prompts.ts";
import type { Conversation } from "../types.ts";
import { type Cut, dropSummaries, without } from "./forget.ts";
import type { StoredStep } from "./journal.ts";
import { holdsCurrent, lockHeld } from "./lease.ts";

interface Form {
  id: number;
  /** Without one, later turns load the step's body. */
  trimmed: (Step & { hidden?: string[] }) | null;
}

/** A step is worth a second form if a trim takes this many characters from it. */
const WORTH_TRIMMING = 4000;

/** Stores the short form of each step that a trim has made much smaller, so that later turns load only that. */
export async function saveTrimmed(db: Db, conversation: Conversation, stored: StoredStep[]): Promise<void> {
  if (!stored.some(({ body }) => body.kind === "trim")) return;
  const size = (step: Step): number =>
    contentOf(step).reduce(
      (sum, block) => sum + (block.type === "media" ? block.data.length : textOf([block]).length),
      0,
    );
  const shown = viewOf(stored.map(({ body }) => body)).steps;
  const smaller = stored.slice(stored.length - shown.length).flatMap(({ id, body }, index) => {
    const short = shown[index] ?? body;
    // It keeps its sources, as a thread may yet start from its turn.
    const trimmed = { ...short, drawsOn: lookedUpIn(body) };
    return size(body) - size(trimmed) > WORTH_TRIMMING ? { id, trimmed } : [];
  });
  if (smaller.length) await save(db, conversation, smaller);
}

/**
 * Keeps what came from `sources` out of the conversation's later requests. A summary that drew on them is written
 * again. If any other source was hidden, all is restored instead, and the caller asks again about what it then loads.
 * `tx` must be a transaction that holds the lease.
 */
export async function hideSources(
  tx: Db,
  conversation: Conversation,
  stored: StoredStep[],
  sources: string[],
): Promise<void> {
  const closed = new Set(sources);
  const reopened = stored.some(({ body }) => hiddenIn(body).some((one) => !closed.has(one)));
  const restored = stored.flatMap(({ id, body }) => (hiddenIn(body).length ? { id, trimmed: null } : []));
  await save(tx, conversation, reopened ? restored : hiddenForms(stored, closed));
  // The model's thinking may quote them, and it goes with the prefix.
  const cuts = await rows<Cut>(
    tx,
    sql`with outdated as (update talaria.conversations set prefix = null where id = ${conversation.id})
      select conversation_id as "conversationId", session, id - 1 as "stepId" from talaria.steps
      where conversation_id = ${conversation.id} and session = ${conversation.session} and parent_call is null
        and body->>'kind' = 'summary' and (body->'drawsOn')::jsonb ?| ${stringArray(sources)}`,
  );
  // A summary that was written meanwhile lacks what returns, and stands in front of the step that it came from.
  const { id: conversationId, session } = conversation;
  if (reopened) cuts.push(...restored.map(({ id }) => ({ conversationId, session, stepId: id })));
  await dropSummaries(tx, cuts);
}

function hiddenForms(stored: StoredStep[], closed: Set<string>): Form[] {
  const read = new Set<string>();
  const formOf = (body: Step): Step | undefined => {
    // No call from before this trim is in sight after it. The trim itself names what is.
    if (body.kind === "trim" && body.what === "calls") read.clear();
    const own = lookedUpIn(body).filter((one) => closed.has(one));
    for (const source of own) read.add(source);
    if (read.size === 0) return undefined;
    if (body.kind === "reply") return withoutWork(body);
    // Whatever sources a result names, it may repeat its call's arguments.
    const mayQuote = own.length > 0 || body.kind === "result";
    return mayQuote ? without(body, closed, prompt("withheld")) : undefined;
  };
  return stored.flatMap(({ id, body }) => {
    const form = formOf(body);
    if (!form) return [];
    const hidden = [...new Set([...hiddenIn(body), ...read])];
    const drawsOn = "drawsOn" in form ? form.drawsOn?.filter((one) => !closed.has(one)) : undefined;
    return { id, trimmed: { ...form, hidden, drawsOn } };
  });
}

async function save(db: Db, conversation: Conversation, forms: Form[]): Promise<void> {
  await rows(
    db,
    sql`with held as (${lockHeld(conversation, holdsCurrent)})
      update talaria.steps s set trimmed = t.trimmed from held, json_to_recordset(${json(forms)}) as t(id bigint, trimmed json)
      where s.id = t.id`,
  );
}
