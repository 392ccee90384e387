// How a channel hands the platform's messages to Talaria.

import type { JsonObject } from "../text/json.ts";
import type { ChannelStore } from "./channel.ts";

/** Where a message was said, in typed parts. Session keys and audiences are made from it. */
export interface ChatScope {
  kind: "dm" | "group" | "webhook";
  /** Names those who can read the chat, as a sort and an id, such as `["group", "oc_1"]`. */
  audience: [string, string];
  thread?: string;
}

export interface ChatTarget {
  scope: ChatScope;
  /** The names that `allow` and `chats` may use for this chat. */
  chatIds: string[];
  /** Where the answer goes. With `detached: true` added, it follows the conversation and not one message. */
  address: JsonObject;
}

export interface Incoming extends ChatTarget {
  /** The platform's id, the same on every redelivery. Without one a message is always new. */
  sourceId?: string;
  sender: { id: string; name?: string; aliases?: string[]; human: boolean };
  /** Without the bot's own leading mention. */
  text: string;
  /** It mentions this very bot, or needs no mention. */
  addressed: boolean;
  /** It mentions somebody else, so it is no follow-up. */
  mentionsOthers?: boolean;
  /** The people whom it mentions, other than the bot. */
  mentions?: { id: string; name: string }[];
  /** The id of the message that its thread starts under. */
  threadRootId?: string;
  /** The id of the message that it quotes, or whose button or reaction it is. A shared channel routes by it. */
  replyTo?: string;
  /** A new thread under this very message, for `reply_in_thread`. */
  newThread?: ChatTarget;
  /** The name of its thread in the chat that `deliver_to` names. */
  deliverToThread?: string;
  /** The `sourceId` of the message that this one edits. The edit is ignored if the bot has taken up the original. */
  editOf?: string;
  /** A caller is waiting for the answer on an open request, so the message is not held through an outage. */
  callerWaits?: boolean;
  /** It is an attachment with no words, so the turn waits a moment for words to follow. */
  attachmentOnly?: boolean;
  /** A click or a reaction, with the command that it stands for as `text`. A reaction gets no reply. */
  gesture?: "click" | "reaction";
  /** Stored with the message. `chat.read` is later given its `refs`. */
  extra?: JsonObject;
}

export interface Accepted {
  id: string;
  sessionKey: string;
  duplicate: boolean;
  /** It was stored in the conversation of its `newThread`. */
  inNewThread?: boolean;
  /** Set for a command that acted at once. */
  command?: { reply: string };
}

export interface Answer {
  id: string;
  sessionKey: string;
  status: "queued" | "running" | "completed" | "failed" | "cancelled";
  reply: string | null;
}

export interface KeptMessage {
  id: string;
  address: JsonObject;
}

export interface Move {
  /** Some of the new audience may not read what was said before, so nothing that was learned from it goes along. */
  unseen?: boolean;
}

export interface Intake {
  /** Resolves once the message is stored, or with nothing if it is ignored. */
  accept(incoming: Incoming): Promise<Accepted | undefined>;
  /**
   * Erases messages that the platform has deleted, or moved to another audience, with their answers, notes and files.
   * Each id is a `sourceId`, or one that `send` returned.
   */
  withdraw(ids: string | string[]): Promise<void>;
  /** Replaces the text of an edited message, by any of its `sourceId`s, wherever Talaria quotes it. */
  revise(ids: string | string[], text: string): Promise<void>;
  /** Erases the conversation of a thread that is gone as a whole. */
  withdrawThread(thread: ChatTarget): Promise<void>;
  /** Lists the messages that Talaria holds, a page at a time, for finding those that were removed unnoticed. A chat includes its threads. */
  kept(which: { chat?: ChatTarget; after?: string }): Promise<KeptMessage[]>;
  /** Tells Talaria that a thread has moved to another audience, so that its notes and schedules go there. */
  carry(from: ChatTarget, to: ChatTarget, how?: Move): Promise<void>;
  /** Call it when the platform says that a person has left. They get no answers, and their work ends. */
  deactivate(userId: string): Promise<void>;
  /** Undoes `deactivate`. It does not undo an admin's deactivation. */
  activate(userId: string): Promise<void>;
  /** A shared app has this. It says whether a group is any tenant's. If it is not, store nothing of it. */
  serves?(chatId: string): Promise<boolean>;
  store: ChannelStore;
}

export interface HookIntake extends Intake {
  /** Returns the state of one of this channel's messages, after waiting up to `waitMs` for its turn to end. */
  answer(id: string, waitMs: number): Promise<Answer | undefined>;
}

export interface HookRequest {
  method: string;
  /** The path segment after the channel's name. */
  id?: string;
  headers: Pick<Headers, "get">;
  /** As received, since signatures cover the raw bytes. */
  body: Buffer;
}

/** The right to hold a channel's connection. */
export interface ConnectionLease {
  signal: AbortSignal;
  /** One transaction, refused once the lease is lost. `work` must not call the platform. */
  commit(work: (intake: Intake) => Promise<void>): Promise<void>;
  /** Shows a problem in the channel's health, or with `null` clears it. */
  report(problem: string | null): void;
}
