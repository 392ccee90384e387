// A thread that starts under one of the bot's answers begins with that turn's question and findings.

import { sql } from "drizzle-orm";
import type { Sourced, UserStep } from "../../agent/steps.ts";
import { type Db, rows } from "../../db/database.ts";
import { type Part, textOf } from "../../models/model.ts";
import { sourceOf } from "../../sdk/turn.ts";
import { cut } from "../../text/clean.ts";
import { element, prompt } from "../../text/prompts.ts";
import type { Conversation } from "../types.ts";
import { loadAsked } from "./join.ts";
import { loadSteps } from "./journal.ts";

const ITEM_CHARS = 4000;
const MAX_ITEMS = 8;
const MAX_STEPS_BACK = 500;

interface Origin {
  id: string;
  conversationId: string;
  reply: string | null;
}

/** `under` is the platform's id of the answer, or of the question that it answered. */
export async function threadOrigin(
  db: Db,
  thread: Conversation,
  under: string,
): Promise<UserStep["content"]> {
  const turn = await findTurn(db, thread, under);
  if (!turn) return [];
  const asked = (await loadAsked(db, turn.id)).slice(0, MAX_ITEMS);
  const steps = await loadSteps(db, { id: turn.conversationId }, turn.id, null);
  const read = await readUpTo(db, turn);
  const part = (
    name: string,
    attributes: Record<string, string | undefined>,
    text: string,
    ...sources: string[]
  ): Part & Sourced => ({
    type: "text",
    text: element(name, attributes, cut(text, ITEM_CHARS)),
    // Erasing the turn, or what it read, erases this copy too.
    sources: [sourceOf.message(turn.id), ...sources],
  });
  return [
    { type: "text", text: prompt("thread-origin"), sources: [sourceOf.message(turn.id)] },
    ...asked.map(({ id, speaker, text }) =>
      part("asked", { from: speaker ?? undefined }, text, sourceOf.message(id)),
    ),
    ...steps
      .filter((step) => step.kind === "result")
      .slice(-MAX_ITEMS)
      .map((step) => ({
        // A result that names no source may repeat its call's arguments, and so whatever the model had read.
        ...part(
          "found",
          { tool: step.name },
          textOf(step.content),
          ...(step.sources?.length ? step.sources : read),
        ),
        found: true as const,
      })),
    part("answered", {}, turn.reply ?? ""),
  ];
}

/** Returns the sources of what tools and plug-ins had fetched in the turn's session by its end. */
async function readUpTo(db: Db, { id, conversationId }: Origin): Promise<string[]> {
  const found = await rows<{ source: string }>(
    db,
    sql`with own as (select session, id from talaria.steps where conversation_id = ${conversationId} and turn_id = ${id}
        and session = (select session from talaria.turns where id = ${id}) order by id desc limit 1)
      select distinct unnest(sources) as source from own, lateral (
        select sources, body from talaria.steps where conversation_id = ${conversationId} and session = own.session
          and id <= own.id order by id desc limit ${MAX_STEPS_BACK}::int) s
      where sources <> '{}' and (body->>'kind' <> 'user' or body->'origin' is not null)`,
  );
  return found.map(({ source }) => source);
}

/** Only a turn of the same audience counts, so nothing crosses from another chat. */
async function findTurn(
  db: Db,
  { id, tenant, channel, audience }: Conversation,
  under: string,
): Promise<Origin | undefined> {
  const [turn] = await rows<Origin>(
    db,
    sql`select t.id, t.conversation_id as "conversationId", reply
      from talaria.turns t join talaria.conversations c on c.id = t.conversation_id
      where c.tenant = ${tenant} and c.audience = ${audience} and c.id <> ${id} and t.reason is distinct from 'command' and t.id in (
        select turn_id from talaria.outbox where tenant = ${tenant} and channel = ${channel} and receipt = ${under}
        union all
        select answering.id from talaria.messages m join talaria.turns answering
          on answering.conversation_id = m.conversation_id and m.seq between answering.from_seq and answering.to_seq
        where m.tenant = ${tenant} and m.channel = ${channel} and m.source_id = ${under})
      limit 1`,
  );
  return turn;
}
