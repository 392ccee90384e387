// What a plug-in may do with a tenant's conversations and people.

import type { JsonObject } from "../text/json.ts";
import type { Destination } from "./channel.ts";
import type { Answer } from "./receiving.ts";
import type { Recording, Rehearsal, RehearsedTurn } from "./replay.ts";
import type { Conversation, ConversationKey, Mandate, Message, Place } from "./turn.ts";

/** Picks the conversations that match every field given. */
export interface ConversationFilter
  extends Partial<Pick<ConversationKey, "agent" | "audience" | "sessionKey">> {
  ids?: string[];
  /** This person has spoken there. */
  person?: string;
  /** It is one person and the bot. */
  private?: boolean;
  /** The id of a conversation to leave out. */
  except?: string;
}

export interface ConversationState extends Conversation {
  /** Counts from 1, and rises with each `/new`. */
  session: number;
  /** How many messages wait for an answer. */
  pending: number;
  /** A worker has a turn of it. */
  running: boolean;
}

export interface ChildRequest {
  /** The conversation that it reports to. */
  parent: Place;
  /** Whom it works for. */
  as: Mandate;
  text: string;
  /** Where it runs and answers, such as the actor's DM. In another audience it reports nothing to its parent. */
  in?: Place;
  /** One line of Markdown that heads its card and its answer. With it, `text` is shown as an event and not as the actor's words. */
  title?: string;
  /** The id of the turn whose model wrote `text`. The child counts as having drawn on what that turn did. */
  writtenIn?: string;
  /** Nobody waits for it, so it shows no progress and may post nothing. */
  maySkip?: boolean;
  /** Stored as the message's `extra`. */
  extra?: JsonObject;
}

export interface Question {
  agent: string;
  /** Each user is an audience of its own, and each of their sessions is a conversation. */
  user: string;
  session: string;
  text: string;
  /** Stored as the message's `extra`. */
  extra?: JsonObject;
}

export interface Asked {
  /** Waits for the turn to end. After `waitMs` it returns how things stand, and the turn goes on. */
  answer(waitMs: number, signal?: AbortSignal): Promise<(Answer & { turnId: string | null }) | undefined>;
}

export interface EarlierMessage {
  key: ConversationKey;
  /** The platform's id, by which a repeat is known. */
  sourceId: string;
  person?: string;
  speaker?: string;
  at: Date;
  text: string;
}

export interface IndexableMessage extends Pick<Message, "id" | "speaker" | "text"> {
  /** It is null for a message that has lost its conversation. */
  audience: string | null;
  /** Such as `chat`, `observed`, `reply` or `imported`. */
  kind: string;
  at: string;
}

/** A conversation as a picker offers it. */
export interface NamedChat {
  agent: string;
  channel: string;
  kind: Conversation["kind"];
  audience: string;
  sessionKey: string;
  /** The name of its audience: a group's, or in a DM the person's. */
  name: string;
}

export interface Conversations {
  /** Finds the latest conversations whose chat's name or key has `q`, or else those of `audiences`. */
  chats(wanted: { agent?: string; q?: string; audiences?: string[] }): Promise<NamedChat[]>;
  find(id: string): Promise<ConversationState | undefined>;
  /** Returns the id of the conversation with this key, which is made if there is none. */
  open(key: ConversationKey): Promise<string>;
  /** Reads a session key or an audience that an admin typed. It throws a refusal that says what is wrong with it. */
  parse(key: string, as: "sessionKey" | "audience"): ConversationKey;
  /**
   * Returns where to post in a chat that the settings name, under that chat's own agent unless you give one. It may call
   * the platform, so it belongs in no transaction.
   */
  locate(destination: Destination, agent?: string): Promise<Place & Pick<Conversation, "kind">>;
  /**
   * As `locate`, with a mandate for work there: it follows that chat's settings, and teaches nothing. Check first that
   * its person belongs to the chat.
   */
  enter(destination: Destination, as: Mandate): Promise<{ place: Place; as: Mandate }>;
  /**
   * Call it before stored work runs, outside any transaction. If the thread that the mandate was given in has been
   * replaced, as when its readers have changed, `onThreadMoved` runs now and not at the next message.
   */
  follow(conversationId: string, as: Mandate): Promise<void>;
  /** Returns why a destination could never be reached, as a path within it and a problem. Use it in `setup`. */
  check(destination: Destination): [path: string[], problem: string][];
  /**
   * Starts work that runs beside its parent, with a history of its own. Its answer is posted, and the parent's
   * later turns know it. Start it in a tool's writes, so that a crash cannot start it twice.
   *
   * @example
   * run: ({ prompt }) => async (tx) => {
   *   await tx.conversations.startChild({ parent: turn.place, as: turn.mandate(), text: prompt });
   *   return "Started.";
   * }
   */
  startChild(request: ChildRequest): Promise<Conversation>;
  /**
   * Puts a note in place of the buttons of what was sent with this source. Where a platform cannot rewrite a message,
   * the note is posted after it, except in the conversation that is `told` in another way.
   */
  amend(source: string, note: string, options?: { told?: string; sources?: string[] }): Promise<void>;
  /** Cancels what runs or waits there, or only one person's share. Returns whether there was any. */
  stop(id: string, person?: string): Promise<boolean>;
  /** Starts a session that knows nothing of what was said up to this message. */
  startSession(id: string, messageId: string): Promise<void>;
  /**
   * Has conversations build their system prompt again, after a change to what `prompt.system` returns. Call it
   * before locking your own rows. A caller that is `holding` a conversation, as a turn or a command is, waits for no
   * other. With `except`, it is taken to hold that one.
   */
  refreshPrompts(filter: ConversationFilter, holding?: boolean): Promise<void>;
  /**
   * Puts a question to an agent, as a caller of the API does. It is stored when this returns.
   *
   * @example
   * const asked = await tenant.conversations.query({ agent: "main", user: "digest", session: day, text: "Sum up." });
   * const answer = await asked.answer(60_000, signal);
   */
  query(question: Question): Promise<Asked>;
  /** Whether a channel or the operator vouches that all who can read the answer to `messages` are of the organisation. */
  isInternal(conversation: ConversationKey, messages?: Message[]): Promise<boolean>;
  /**
   * Returns the arguments of the newest tool calls, in the caller's sight, whose results cited this source.
   * One is `retried` if its turn called the tool again afterwards.
   */
  callsCiting(
    source: string,
    since: Date,
    limit: number,
  ): Promise<{ turnId: string; input: JsonObject; retried: boolean }[]>;
  /**
   * Stores earlier chat, which starts no turn and enters no prompt. A repeat can only add the person that a message
   * lacked. It returns what was new, marked as indexed, so index it in the same transaction.
   */
  import(messages: EarlierMessage[]): Promise<IndexableMessage[]>;
  /**
   * Marks up to `limit` messages as indexed, and returns them. One that changes is handed out again. There is one
   * such mark, so only the plug-in that provides `session_search` may call it.
   */
  takeUnindexed(audience: string | undefined, limit: number): Promise<IndexableMessage[]>;
  /** Returns a turn with the history that its model was shown. It refuses one that the caller may not see whole. */
  recording(turnId: string): Promise<Recording | undefined>;
  /** Starts a conversation that exists only in memory. Nothing of it is stored but its usage, and nothing is sent. */
  rehearse(rehearsal: Rehearsal): RehearsedTurn;
  /** Makes an erasure come wholly before or after this transaction. Call it before you copy people's words. */
  holdOffErasure(): Promise<void>;
  /** Erases conversations, with all that was made from them. */
  erase(ids: string[]): Promise<void>;
  /**
   * Holds a conversation for the rest of a transaction. Take it before your own rows, as a turn does. With no id,
   * it is the lock to take first in a transaction that will hold several, as any that calls `forget` does.
   */
  lock(id?: string): Promise<void>;
}

/** A person, a chat or a department, as a picker shows it. */
export interface Named {
  /** Such as `lark:ou_1`. In a channel's own `directory`, it is without the channel's name. */
  id: string;
  kind: "person" | "chat" | "department";
  name: string;
  /** What tells it from another of the same name, such as a department or an address. */
  detail?: string;
}

export interface People {
  /** Finds people, chats and departments by a part of their name, or else by `ids`. It may ask the platforms. */
  find(wanted: { q?: string; ids?: string[]; kinds?: Named["kind"][]; channel?: string }): Promise<Named[]>;
  /** Returns what readers call these people, session keys and audiences. It falls back on the id. */
  names(keys: (string | null | undefined)[]): Promise<(key: string) => string>;
  /** Returns the names of those of these people whose names are known. */
  namesOf(people: string[]): Promise<Map<string, string>>;
  /** Whether the tenant still serves them. */
  isActive(person: string): Promise<boolean>;
  /** Whether a mandate that was given in this conversation would still be admitted. It may ask the platform. */
  isAdmitted(as: Mandate, conversation: ConversationKey): Promise<boolean>;
  /** Whether any of them has spoken to an audience, which shows that they could read it. */
  haveSpoken(people: string[], audience: string): Promise<boolean>;
  /** Returns those of `ids` that cover a person on their platform, such as their departments and chats. */
  memberships(person: string, ids: string[]): Promise<string[]>;
  /** Whether `person` has the form that a channel gives its senders. */
  isOn(channel: string, person: string): boolean;
  /** Answers a stranger's pairing code on a channel. Returns the person, or nothing for an unknown code. */
  pair(request: { code: string; channel: string; approve: boolean; by: string }): Promise<string | undefined>;
}

/** The sources of text, and the conversations whose prompts may hold it. */
export interface ForgetOptions {
  shownIn?: ConversationFilter[];
}
