// The user turn. Whatever varies from message to message goes here and not in the prefix.

import type { Sourced, UserStep } from "../../agent/steps.ts";
import { lookedUpIn } from "../../agent/steps.ts";
import type { AgentConfig } from "../../config/agent.ts";
import type { Part } from "../../models/model.ts";
import { sourceOf } from "../../sdk/turn.ts";
import { clean, cleanDeep, cut } from "../../text/clean.ts";
import { element, prompt } from "../../text/prompts.ts";
import { localTime, localWeekday } from "../../text/time.ts";
import { actorOf, chatCapabilities, isUnasked, lastMessage, mayStaySilent } from "../chat.ts";
import { unreadReports } from "../conversations/children.ts";
import { saveSpeakers } from "../conversations/inbox.ts";
import { countOverheard, loadOverheard } from "../conversations/overheard.ts";
import { threadOrigin } from "../conversations/thread-origin.ts";
import { qualifiedName } from "../plugins/precedence.ts";
import type { Addition, InTransaction, Message, Turn } from "../types.ts";
import { earlierIn } from "./earlier.ts";
import { closedAmong } from "./withhold.ts";

const OVERHEARD_CHARS = 4000;

interface Opening {
  steps: UserStep[];
  work: InTransaction[];
  /** It quotes what was said outside this conversation. An erasure finds such a copy only once it is stored. */
  quotesOutside?: boolean;
}

/** The actor's messages may fill a quarter of the window, at about four bytes to a token. So may the overheard ones. */
export function bytesForMessages({ max_context_tokens }: AgentConfig): number {
  return max_context_tokens;
}

export async function buildOpening(turn: Turn): Promise<Opening> {
  const { shown, leftOut } = await overheardAround(turn);
  const [notes, origin, earlier, reports, after] = await Promise.all([
    buildNotes(turn),
    originOf(turn, shown),
    earlierFor(turn, shown),
    unreadReports(turn.tenant, turn.conversation, bytesForMessages(turn.agent)),
    additionsTo(turn),
  ]);
  const gap = leftOut ? [prompt("overheard-cut", { count: leftOut, shown: shown.length })] : [];
  const silence = mayStaySilent(turn)
    ? [prompt(isUnasked(turn) ? "silence/unasked" : "silence/allowed")]
    : [];
  // What is overheard may be from the chat round a new thread, and so be numbered apart.
  const said = [...shown, ...turn.messages].sort((a, b) =>
    a.conversationId === b.conversationId ? a.seq - b.seq : 0,
  );
  const content = cleanDeep([
    ...origin,
    ...earlier,
    ...reports,
    ...[...silence, ...gap].map((text): Part => ({ type: "text", text })),
    ...said.map((message) => toPart(turn, message)),
    ...after.content,
  ]);
  return {
    steps: [...notes.steps, { kind: "user", content }],
    work: [...notes.work, ...after.work],
    quotesOutside: origin.length + reports.length > 0 || earlier.some(({ sources }) => sources),
  };
}

interface Additions {
  content: UserStep["content"];
  work: InTransaction[];
}

async function additionsTo(turn: Turn): Promise<Additions> {
  const added = await Promise.all(
    turn.tenant.plugins
      .filter(({ prompt }) => prompt?.after)
      .map(async ({ prompt }) => additionOf(await prompt?.after?.(turn))),
  );
  return {
    content: cleanDeep(added.flatMap(({ content }) => content)),
    work: added.flatMap(({ commit }) => commit ?? []),
  };
}

/** Returns what the plug-ins put after messages that join a running turn, such as their attachments. */
export function buildAdditions(turn: Turn, messages: Message[]): Promise<Additions> {
  overheardIn.set(messages, Promise.resolve({ shown: [], leftOut: 0 }));
  return additionsTo({ ...turn, messages });
}

/** A child starts from its request alone, though its chat has a past. */
function isFirstTurn({ lastTurnAt, session, parentId }: Turn["conversation"]): boolean {
  return lastTurnAt === null && session === 1 && !parentId;
}

/** The platform's own history gets the room that the overheard messages leave. */
async function earlierFor(turn: Turn, overheard: Message[]): Promise<UserStep["content"]> {
  const {
    conversation,
    agent,
    messages: [question],
  } = turn;
  if (conversation.kind !== "group" || !isFirstTurn(conversation) || !question) return [];
  return earlierIn(turn, question, {
    messages: (question.detail.observe ?? 0) - overheard.length,
    bytes: overheard.reduce((left, { text }) => left - Buffer.byteLength(text), bytesForMessages(agent)),
    charsEach: OVERHEARD_CHARS,
  });
}

async function originOf(turn: Turn, overheard: Message[]): Promise<UserStep["content"]> {
  const { tenant, conversation, messages } = turn;
  const under = [...overheard, ...messages].find(({ detail }) => detail.under)?.detail.under;
  if (!under || !isFirstTurn(conversation)) return [];
  const content = await threadOrigin(tenant, conversation, under);
  const closed = await closedAmong(turn, lookedUpIn({ kind: "user", content }));
  return content.filter(({ sources }) => !sources?.some((one) => closed.includes(one)));
}

/** Returns what the plug-ins put before the messages: a step for each, with its name as the origin. */
export async function buildNotes(turn: Turn): Promise<Opening> {
  const notes = await Promise.all(
    turn.tenant.plugins
      .filter(({ prompt }) => prompt?.before)
      .map(async (plugin) => ({
        origin: qualifiedName(plugin),
        ...additionOf(await plugin.prompt?.before?.(turn)),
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

interface Overheard {
  shown: Message[];
  /** How many earlier ones did not fit. */
  leftOut: number;
}

const overheardIn = new WeakMap<Turn["messages"], Promise<Overheard>>();

/** Returns the overheard messages that the turn is given as context, oldest first. */
export async function overheardBy(turn: Turn): Promise<Message[]> {
  return (await overheardAround(turn)).shown;
}

function overheardAround(turn: Turn): Promise<Overheard> {
  const found = overheardIn.get(turn.messages) ?? newestOverheard(turn);
  overheardIn.set(turn.messages, found);
  return found;
}

async function newestOverheard({ tenant: { db }, conversation, agent, messages }: Turn): Promise<Overheard> {
  const last = messages.find(({ detail }) => detail.opensThread) ?? lastMessage({ messages });
  if (conversation.kind !== "group" || !last.detail.observe) return { shown: [], leftOut: 0 };
  const found = await loadOverheard(db, conversation, last, OVERHEARD_CHARS);
  let room = bytesForMessages(agent);
  const tooOld = found.findLastIndex(({ text }) => {
    room -= Buffer.byteLength(text);
    return room < 0;
  });
  const shown = found.slice(tooOld + 1);
  const all =
    found.length < last.detail.observe ? found.length : await countOverheard(db, conversation, last);
  return { shown, leftOut: all - shown.length };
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
  turn.actor.name = actorOf(lastMessage(turn)).name;
  const named = unnamed.filter(({ speaker }) => speaker);
  return named.length ? [(tx) => saveSpeakers(tx, named)] : [];
}

export function toPart({ tenant: { timezone }, conversation }: Turn, message: Message): Part & Sourced {
  const overheard = message.kind === "observed";
  const { createdAt, detail } = message;
  const attributes = {
    from: message.speaker ?? undefined,
    id: message.person?.slice(message.person.indexOf(":") + 1),
    time: `${localTime(createdAt, timezone)} ${timezone}`,
    weekday: localWeekday(createdAt, timezone),
    mentions: detail.mentions?.map(({ id, name }) => `[${name}](mention:${id})`).join(" "),
    overheard: overheard ? "true" : undefined,
    via: conversation.kind === "webhook" || detail.relayed ? "webhook" : undefined,
  };
  // A notice is not the actor's words. Those are repeated, since much may have been said since.
  if (detail.resume) {
    const { from, id } = attributes;
    return {
      type: "text",
      text: `${message.text}\n${element("message", { from, id, repeated: "true" }, detail.resume.asked)}`,
    };
  }
  const text = element("message", attributes, overheard ? cut(message.text, OVERHEARD_CHARS) : message.text);
  // The actor's own messages need no source, because erasing one takes its whole turn.
  return { type: "text", text, sources: overheard ? [sourceOf.message(message.id)] : undefined };
}
