// Who may read and write which notes. Every rule about scope is here.

import type { SQL } from "drizzle-orm";
import {
  type Actor,
  type Agent,
  BadInput,
  type ChatContext,
  type ConversationFilter,
  homeOf,
  isOneOff,
  isPrivate,
  type Message,
  splitPerson,
} from "../../sdk/index.ts";
import { sql } from "../../sdk/tables.ts";
import { memoryKey } from "./key.ts";
import { prompt } from "./prompts.ts";
import type { Memory, NoteTarget } from "./tables.ts";

export interface MemoryScope extends Pick<ChatContext, "tenant" | "agent" | "conversation"> {
  /** These are the people who are being answered. */
  people: string[];
  /** What they are called. */
  names: string[];
  /** Nobody but `people[0]` spoke. */
  alone: boolean;
  mayTeach: boolean;
  /** They may also change what other chats get: global notes, and the scores of shared skills. */
  mayTeachAll: boolean;
  turnId: string | null;
}

/** Where a note is kept. */
export type NoteLocation = Pick<Memory, "tenant" | "agent" | "target" | "owner" | "audience"> &
  Partial<Pick<Memory, "travels">>;

/** Who makes a change. One that is made in a chat names its conversation. */
export interface Provenance {
  author: string | null;
  /** The change may come from the words of any of these. */
  people?: string[];
  /** What to show the model in place of `author`. */
  names?: string[];
  conversationId?: string;
  turnId?: string | null;
}

export type Spoken = Pick<Message, "person" | "speaker" | "relayed">;

export function speakersOf(messages: Spoken[]): Pick<MemoryScope, "people" | "names" | "alone"> {
  // A webhook's payload may name anyone, so a relayed message speaks for nobody.
  const senders = messages.map(({ person, relayed }) => (relayed ? null : person));
  const people = [...new Set(senders.flatMap((person) => person ?? []))];
  const names = people.map(
    (one) =>
      messages.findLast(({ person, speaker }) => person === one && speaker)?.speaker ?? splitPerson(one).id,
  );
  return { people, names, alone: people.length === 1 && senders.every(Boolean) };
}

/** A turn, or as much of one as a command or a review has. */
interface TurnLike extends Pick<ChatContext, "tenant" | "agent" | "conversation"> {
  id?: string | null;
  actor: Pick<Actor, "mayTeach" | "admin">;
  messages: Spoken[];
}

export function scopeOf({ id = null, tenant, agent, conversation, actor, messages }: TurnLike): MemoryScope {
  const { mayTeach, admin } = actor;
  // Everyone teaches in their own DM, even where only admins teach.
  const onlyHere =
    conversation.kind === "dm" && tenant.channels.get(conversation.channel)?.teach === "admins";
  const mayTeachAll = onlyHere ? admin : mayTeach;
  return { tenant, agent, conversation, mayTeach, mayTeachAll, turnId: id, ...speakersOf(messages) };
}

export function provenanceOf({ people, names, alone, conversation, turnId }: MemoryScope): Provenance {
  return {
    author: alone ? (people[0] ?? null) : null,
    people,
    names,
    conversationId: conversation.id,
    turnId,
  };
}

/** The owner of the notes whose target is `memory`. */
export function threadOwner({ agent, conversation }: MemoryScope): string {
  if (!memoryKey.of(agent).thread_scoped) return "";
  return isOneOff(conversation) ? conversation.audience : homeOf(conversation);
}

/** The rows of `memories` that may be shown here. */
export function visibleIn(scope: MemoryScope): SQL {
  return sql`${belongingTo(scope)} and not removed`;
}

/** The rows that `visibleIn` selects, and also those that the agent has removed. */
export function belongingTo(scope: MemoryScope): SQL {
  const { tenant, agent, conversation, people } = scope;
  const thread = threadOwner(scope);
  const [own, everywhere] = [isPrivate(conversation), memoryKey.of(agent).profile === "everywhere"];
  const owners = JSON.stringify([thread, conversation.audience, ...people]);
  return sql`tenant = ${tenant.name} and agent = ${agent.id} and owner = any (array(select json_array_elements_text(${owners}::json)))
    and case target when 'memory' then owner = ${thread} and (owner <> '' or audience is null or audience = ${conversation.audience})
      when 'audience' then owner = ${conversation.audience}
      else owner not in (${thread}, ${conversation.audience}) and (${own} or ${everywhere} and travels is not false or audience is null or audience = ${conversation.audience}) end`;
}

export function expectTeacher({ mayTeach }: MemoryScope): void {
  if (!mayTeach) throw new BadInput(prompt("admins-only"));
}

/** Where a write from this scope goes. Throws if it may not be made. */
export function locationFor(scope: MemoryScope, target: NoteTarget): NoteLocation {
  const { audience } = scope.conversation;
  const common = { tenant: scope.tenant.name, agent: scope.agent.id, target };
  if (target === "user") {
    const [person] = scope.people;
    if (!person || !scope.alone) throw new BadInput(prompt(person ? "several-people" : "no-speaker"));
    return {
      ...common,
      owner: person,
      audience,
      travels: memoryKey.of(scope.agent).profile === "everywhere",
    };
  }
  expectTeacher(scope);
  const owner = target === "audience" ? audience : threadOwner(scope);
  if (!owner && !scope.mayTeachAll) throw new BadInput(prompt("admins-only"));
  return { ...common, owner, audience: owner ? audience : null };
}

/** Whether other people's chats may be shown a note that is kept there. */
export function reachesOthers({ agent }: MemoryScope, { target, audience, travels }: NoteLocation): boolean {
  return (
    !audience || (target === "user" && travels !== false && memoryKey.of(agent).profile === "everywhere")
  );
}

/** Where a note goes that only this chat may be shown, even if the agent's memory is global. */
export function confinedTo(scope: MemoryScope): NoteLocation {
  const { tenant, agent, conversation } = scope;
  const owner = threadOwner(scope);
  return { tenant: tenant.name, agent: agent.id, target: "memory", owner, audience: conversation.audience };
}

export function limitOf(agent: Agent, target: NoteTarget): number {
  const memory = memoryKey.of(agent);
  return target === "user" ? memory.user_char_limit : memory.char_limit;
}

/** The conversations whose prompts may hold a note. */
export function readersOf({ agent, target, owner, audience }: NoteLocation): ConversationFilter {
  if (target === "audience" || owner === audience) return { audience: owner };
  if (target === "memory") return owner ? { sessionKey: owner } : { agent };
  return { agent, person: owner };
}

export const sourceOfNote = ({ id }: Pick<Memory, "id">): string => `note:${id}`;
