// The user turn. Whatever varies from message to message goes here and not in the prefix.
import { sql } from "drizzle-orm";
import type { UserStep } from "../../agent/steps.ts";
import { rows } from "../../db/database.ts";
import type { Part } from "../../models/model.ts";
import type { InTransaction, Turn } from "../../sdk/plugin.ts";
import { cleanDeep, cut } from "../../text/clean.ts";
import { localTime } from "../../text/locale.ts";
import { element } from "../../text/prompts.ts";
import { readMessage } from "../conversations/plan.ts";
import type { Message } from "../conversations/tables.ts";

const OVERHEARD_CHARS = 4000;

interface Built {
  steps: UserStep[];
  work: InTransaction[];
}

export async function buildOpening(turn: Turn): Promise<Built> {
  const [overheard, notes, attached] = await Promise.all([
    overheardBy(turn),
    buildNotes(turn),
    Promise.all(turn.core.features.map((feature) => feature.attachments?.(turn))),
  ]);
  const said = [...overheard, ...turn.messages]
    .sort((a, b) => a.seq - b.seq)
    .map((message) => toPart(turn, message));
  const content = cleanDeep([...said, ...attached.flatMap((added) => added?.content ?? [])]);
  return {
    steps: [...notes.steps, { kind: "user", content }],
    work: [...notes.work, ...attached.flatMap((added) => added?.commit ?? [])],
  };
}

export async function buildNotes(turn: Turn): Promise<Built> {
  const { features } = turn.core;
  const notes = await Promise.all(features.map((feature) => feature.notes?.(turn)));
  const steps = notes.flatMap((added, index): UserStep[] =>
    added?.content.length ? [{ kind: "user", content: added.content, origin: features[index]?.name }] : [],
  );
  return { steps: cleanDeep(steps), work: notes.flatMap((added) => added?.commit ?? []) };
}

const overheardIn = new WeakMap<Turn, Promise<Message[]>>();

/** The newest messages that nobody addressed to the bot and that no turn has seen. A feature may name their speakers. */
export function overheardBy(turn: Turn): Promise<Message[]> {
  const found = overheardIn.get(turn) ?? loadOverheard(turn);
  overheardIn.set(turn, found);
  return found;
}

async function loadOverheard({ core, conversation, messages }: Turn): Promise<Message[]> {
  const last = messages.at(-1);
  if (conversation.kind !== "group" || !last?.detail.observe) return [];
  const found = await rows(
    core.db,
    sql`select * from talaria.messages
      where conversation_id = ${conversation.id} and seq > ${conversation.observedSeq} and seq < ${last.seq} and kind = 'observed'
      order by seq desc limit ${last.detail.observe}`,
  );
  return found.map(readMessage).reverse();
}

function toPart({ tenant }: Turn, message: Message): Part {
  const overheard = message.kind === "observed";
  const attributes = {
    from: message.speaker ?? undefined,
    id: message.person?.slice(message.person.indexOf(":") + 1),
    time: `${localTime(message.createdAt, tenant.timezone)} ${tenant.timezone}`,
    overheard: overheard ? "true" : undefined,
  };
  return {
    type: "text",
    text: element("message", attributes, overheard ? cut(message.text, OVERHEARD_CHARS) : message.text),
  };
}
