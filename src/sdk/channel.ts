// A channel verifies, parses and sends. It knows no agent and no database.
import type { Destination } from "../config/channels.ts";
import type { Log } from "../telemetry/log.ts";
import type { Json, JsonObject } from "../text/json.ts";
import type { Locale } from "../text/locale.ts";

export interface Channel {
  /** Answers a request to this channel's hook. */
  handle?(request: HookRequest, intake: HookIntake): Promise<Response>;
  /** Holds a long-lived connection until `owner.signal` aborts. If it throws, it is started again. */
  listen?(owner: ConnectionLease): Promise<void>;
  /** The messages that carry this text, each within the platform's limits. They are stored as they are. */
  render(outgoing: Outgoing): JsonObject[];
  /** Returns the platform's id for the message, if it made one. Anything thrown but a final `SendError` is retried. */
  send(delivery: Delivery): Promise<string | null>;
  /** The ids of all messages that look like this delivery, where the platform honours no key. */
  copies?(delivery: Delivery): Promise<string[]>;
  /** Deletes one of those copies. */
  retract?(receipt: string): Promise<void>;
  /** Tries the credentials and says whose they are, or throws an error that names the fix. */
  check?(): Promise<string>;
  /** What people can see and share in a chat. A channel for programs has none. */
  room?: ChatCapabilities;
}

export interface ChatCapabilities {
  /** Shows that a message was taken. */
  acknowledge?(address: JsonObject): Promise<void>;
  /** Shows a turn's progress. */
  preview?(turn: Previewed): Preview;
  /** Fetches what `Incoming.extra.refs` points to. `first` marks the first message of a session. */
  read(refs: Json, first: boolean): Promise<Attachment[]>;
  /** For platforms whose messages carry no name. It never throws. */
  nameOf?(userId: string): Promise<string | undefined>;
  /** Uploads a file, which nobody sees yet, and returns the payload that posts it. */
  upload(name: string, content: Buffer): Promise<JsonObject>;
  /** The chat that a webhook delivers to. Where its id does not tell its kind, each kind that it may be. */
  locate(destination: Destination, intake: Intake): Promise<[ChatTarget, ...ChatTarget[]]>;
}

export interface Previewed {
  turnId: string;
  address: JsonObject;
  /** Whether the conversation's earlier replies are sent. Until then, a preview posts nothing. */
  inLine(): Promise<boolean>;
  /** Its `set` and `delete` throw once this worker has lost the turn. */
  store: ChannelStore;
}

/** Disposable: it never throws, and the stored answer does not depend on it. */
export interface Preview {
  show?(text: string, tool: string | undefined): void;
  /** The answer follows a turn that has `ended`. Another worker takes up one that was `interrupted`. */
  end(turn: "ended" | "paused" | "interrupted"): Promise<void>;
}

/** Something that a message brought with it. */
export type Attachment =
  | { kind: "quoted" | "forwarded"; from?: string; text: string }
  | { kind: "file"; name: string; download(maxBytes: number): Promise<Buffer> };

export interface ChannelContext {
  log: Log;
  store: ChannelStore;
  locale: Locale;
  now(): Date;
}

/** Durable values of one channel, shared by all processes. */
export interface ChannelStore {
  get(key: string): Promise<Json | undefined>;
  /** With `keepSeconds`, the key is removed some time after that. */
  set(key: string, value: Json, keepSeconds?: number): Promise<void>;
  /** Stores `value` unless the key has one, and returns what the key then holds. */
  claim(key: string, value: Json): Promise<Json>;
  delete(key: string): Promise<void>;
  /** Books the next call at this rate and returns the wait for it. If that is over `patienceMs`, it books nothing. */
  reserve(key: string, rate: Rate, patienceMs: number): Promise<number | undefined>;
  /** One of the bot's own messages, by the platform's id. */
  sent(receipt: string): Promise<Sent | undefined>;
}

export interface Rate {
  everyMs: number;
  /** How many calls may go ahead of their time. */
  burst: number;
}

export interface Sent {
  address: JsonObject;
  payload: JsonObject;
  turnId: string | null;
}

/** Where a message was said, in typed parts. Session keys and audiences are made from it. */
export interface ChatScope {
  kind: "dm" | "group" | "webhook";
  /** The audience's pair, such as `["group", "oc_1"]`. */
  audience: [string, string];
  thread?: string;
}

export interface ChatTarget {
  place: ChatScope;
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
  aside?: boolean;
  /** An attachment with no words. */
  bare?: boolean;
  /** A click or a reaction, with the command that it stands for as `text`. A reaction gets no reply. */
  gesture?: "click" | "reaction";
  extra?: JsonObject;
}

export interface Accepted {
  id: string;
  sessionKey: string;
  duplicate: boolean;
  /** Set for a command that acted at once. */
  command?: { reply: string; byAdmin: boolean };
}

export interface Answer {
  id: string;
  sessionKey: string;
  status: "queued" | "running" | "completed" | "failed" | "cancelled";
  reply: string | null;
}

export interface Intake {
  /** Resolves once the message is stored, or with nothing if it is ignored. */
  accept(incoming: Incoming): Promise<Accepted | undefined>;
  /** Drops a message that its sender took back, unless it has been answered. */
  withdraw(sourceId: string): Promise<void>;
  /** Starts a conversation with the thread memory of one in another audience. */
  carry(from: ChatTarget, to: ChatTarget): Promise<void>;
  store: ChannelStore;
}

export interface HookIntake extends Intake {
  /** The state of one of this channel's messages, waiting up to `waitMs` for its turn to end. */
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

export interface Outgoing {
  markdown: string;
  address: JsonObject;
  sessionKey: string;
  /** Set when this text ends a turn. */
  answers?: { turnId: string; messageId: string; status: Answer["status"] };
  buttons?: Button[];
}

/** A click counts as the clicking person's own `command`. */
export interface Button {
  label: string;
  command: string;
}

export interface Delivery {
  /** The same on every attempt. */
  key: string;
  address: JsonObject;
  payload: JsonObject;
  createdAt: Date;
  /** Set when an earlier attempt may have landed. `after` is the conversation's previous receipt. */
  retry?: { after: string | undefined; attempt: number };
  /** Whether this is still the newest attempt. Ask before undoing anything, since a later one may have used it. */
  isCurrent(): Promise<boolean>;
}

export class SendError extends Error {
  constructor(
    message: string,
    /** `deferred` means that nothing was tried, because the platform's rate is spent. */
    readonly advice: { final?: boolean; waitMs?: number; deferred?: boolean } = {},
  ) {
    super(message);
  }
}
