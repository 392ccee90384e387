// A thread that starts under one of the bot's answers begins with that turn's question and findings.

import { sql } from "drizzle-orm";
import type { Sourced, UserStep } from "../../agent/steps.ts";
import { type Db, rows } from "../../db/database.ts";
import { type Part, textOf } from "../../models/model.ts";
import { sourceOf } from "../../sdk/turn.ts";
import { cut } from "../../text/clean.ts";
import { element, prompt } from "../../text/prompts.ts";
import type { Conversation, Tenant } from "../types.ts";
import { drawnOnBy } from "./drawn-on.ts";
import { loadAsked } from "./join.ts";
import { loadSteps } from "./journal.ts";

const ITEM_CHARS = 4000;
const MAX_ITEMS = 8;

interface Origin {
  id: string;
  conversationId: string;
  reply: string | null;
}

/** `under` is the platform's id of the answer, or of the question that it answered. */
export async function threadOrigin(
  tenant: Tenant,
  thread: Conversation,
  under: string,
): Promise<UserStep["content"]> {
  const { db } = tenant;
  const turn = await findTurn(db, thread, under);
  if (!turn) return [];
  const asked = (await loadAsked(db, turn.id)).slice(0, MAX_ITEMS);
  const steps = await loadSteps(db, { id: turn.conversationId }, turn.id, null);
  const results = steps.filter((step) => step.kind === "result").slice(-MAX_ITEMS);
  const read = results.length ? await drawnOnBy(tenant, turn.conversationId, turn.id) : [];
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
    ...results.map(({ name, content, sources = [] }) => ({
      // A result may repeat its call's arguments, and so whatever the model had read.
      ...part("found", { tool: name }, textOf(content), ...new Set([...sources, ...read])),
      found: true as const,
    })),
    part("answered", {}, turn.reply ?? ""),
  ];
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
