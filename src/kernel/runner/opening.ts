// The user turn. Whatever varies from message to message goes here and not in the prefix.

import type { Sourced, UserStep } from "../../agent/steps.ts";
import type { AgentConfig } from "../../config/agent.ts";
import type { Part } from "../../models/model.ts";
import type { Addition, InTransaction, Message, Turn } from "../../sdk/plugin.ts";
import { clean, cleanDeep, cut } from "../../text/clean.ts";
import { element } from "../../text/prompts.ts";
import { localTime, localWeekday } from "../../text/time.ts";
import { chatCapabilities, lastMessage } from "../chat.ts";
import { sourceOfMessage } from "../conversations/forget.ts";
import { saveSpeakers } from "../conversations/inbox.ts";
import { loadOverheard } from "../conversations/plan.ts";

const OVERHEARD_CHARS = 4000;

interface Opening {
  steps: UserStep[];
  work: InTransaction[];
}

/** The actor's messages may fill a quarter of the window, at about four bytes to a token. So may the overheard ones. */
export function bytesForMessages({ max_context_tokens }: AgentConfig): number {
  return max_context_tokens;
}

export async function buildOpening(turn: Turn): Promise<Opening> {
  const overheard = await overheardBy(turn);
  const [notes, after] = await Promise.all([
    buildNotes(turn),
    Promise.all(turn.tenant.plugins.map(async ({ prompt }) => additionOf(await prompt?.after?.(turn)))),
  ]);
  const said = [...overheard, ...turn.messages]
    .sort((a, b) => a.seq - b.seq)
    .map((message) => toPart(turn, message));
  const content = cleanDeep([...said, ...after.flatMap((added) => added.content)]);
  return {
    steps: [...notes.steps, { kind: "user", content }],
    work: [...notes.work, ...after.flatMap((added) => added.commit ?? [])],
  };
}

/** Returns what the plug-ins put before the messages: a step for each, with its name as the origin. */
export async function buildNotes(turn: Turn): Promise<Opening> {
  const notes = await Promise.all(
    turn.tenant.plugins.map(async ({ name, prompt }) => ({
      origin: name,
      ...additionOf(await prompt?.before?.(turn)),
    })),
  );
  const steps = notes.flatMap(({ origin, content }): UserStep[] =>
    content.length ? [{ kind: "user", content, origin }] : [],
  );
  return { steps: cleanDeep(steps), work: notes.flatMap((added) => added.commit ?? []) };
}

function additionOf(added: string | Addition | undefined): Addition {
  if (!added) return { content: [] };
  return typeof added === "string" ? { content: [{ type: "text", text: added }] } : added;
}

const overheardIn = new WeakMap<Turn["messages"], Promise<Message[]>>();

/** Returns the overheard messages that the turn is given as context, oldest first. */
export function overheardBy(turn: Turn): Promise<Message[]> {
  const found = overheardIn.get(turn.messages) ?? newestOverheard(turn);
  overheardIn.set(turn.messages, found);
  return found;
}

async function newestOverheard(turn: Turn): Promise<Message[]> {
  const last = lastMessage(turn);
  if (turn.conversation.kind !== "group" || !last.detail.observe) return [];
  const found = await loadOverheard(turn.tenant.db, turn.conversation, last, OVERHEARD_CHARS);
  let room = bytesForMessages(turn.agent);
  const tooOld = found.findLastIndex(({ text }) => {
    room -= Buffer.byteLength(text);
    return room < 0;
  });
  return found.slice(tooOld + 1);
}

/** Asks the platform for the names that its messages did not carry. Returns the write that keeps them. */
export async function nameSpeakers(turn: Turn): Promise<InTransaction[]> {
  const nameOf = chatCapabilities(turn)?.nameOf;
  if (!nameOf) return [];
  const prefix = `${turn.conversation.channel}:`;
  const unnamed = [...(await overheardBy(turn)), ...turn.messages].filter(
    ({ speaker, person }) => !speaker && person?.startsWith(prefix),
  );
  const name = async (person: string | null): Promise<void> => {
    const speaker = clean((await nameOf(person?.slice(prefix.length) ?? "")) ?? "") || null;
    for (const message of unnamed) if (message.person === person) message.speaker = speaker;
  };
  await Promise.all([...new Set(unnamed.map(({ person }) => person))].map(name));
  turn.actor.name = lastMessage(turn).speaker ?? undefined;
  const named = unnamed.filter(({ speaker }) => speaker);
  return named.length ? [(tx) => saveSpeakers(tx, named)] : [];
}

function toPart({ tenant: { timezone }, conversation }: Turn, message: Message): Part & Sourced {
  const overheard = message.kind === "observed";
  const { createdAt, detail } = message;
  const attributes = {
    from: message.speaker ?? undefined,
    id: message.person?.slice(message.person.indexOf(":") + 1),
    time: `${localTime(createdAt, timezone)} ${timezone}`,
    weekday: localWeekday(createdAt, timezone),
    overheard: overheard ? "true" : undefined,
    via: conversation.kind === "webhook" || detail.extra?.relayed ? "webhook" : undefined,
  };
  const text = element("message", attributes, overheard ? cut(message.text, OVERHEARD_CHARS) : message.text);
  // The actor's own messages need no source, because erasing one takes its whole turn.
  return { type: "text", text, sources: overheard ? [sourceOfMessage(message.id)] : undefined };
}
