// A channel verifies, parses and sends. It knows no agent and no database.
import type { Log } from "../telemetry/log.ts";
import type { Json, JsonObject } from "../text/json.ts";
import type { Locale } from "../text/locale.ts";

export interface Channel {
  /** Answers a request to this channel's hook. */
  handle?(request: HookRequest, intake: HookIntake): Promise<Response>;
  /** Holds a long-lived connection until `owner.signal` aborts. If it throws, it is started again. */
  listen?(owner: Owner): Promise<void>;
  /** The messages that carry this text, each within the platform's limits. They are stored as they are. */
  render(outgoing: Outgoing): JsonObject[];
  /** Returns the platform's id for the message. Anything thrown but a final `SendError` is retried. */
  send(delivery: Delivery): Promise<string>;
  /** Deletes a message that turned out to be a twin. */
  retract?(receipt: string): Promise<void>;
  /** Tries the credentials and says whose they are, or throws an error that names the fix. */
  check?(): Promise<string>;
}

export interface ChannelContext {
  log: Log;
  store: ChannelStore;
  locale: Locale;
  now(): Date;
}

/** Durable values of one channel, shared by all processes. */
export interface ChannelStore {
  get(key: string): Promise<Json | undefined>;
  set(key: string, value: Json): Promise<void>;
  /** Stores `value` unless the key has one, and returns what the key then holds. */
  claim(key: string, value: Json): Promise<Json>;
  delete(key: string): Promise<void>;
}

/** Where a message was said, in typed parts. Session keys and audiences are made from it. */
export interface Place {
  kind: "dm" | "group" | "webhook";
  /** The audience's pair, such as `["group", "oc_1"]`. */
  audience: [string, string];
  thread?: string;
}

export interface Incoming {
  /** The platform's id, the same on every redelivery. Without one a message is always new. */
  sourceId?: string;
  place: Place;
  /** The names that `allow` and `chats` may use for this chat. */
  chatIds: string[];
  sender: { id: string; name?: string; aliases?: string[]; human: boolean };
  /** Without the bot's own leading mention. */
  text: string;
  /** It mentions this very bot, or needs no mention. */
  addressed: boolean;
  /** Where the answer goes. */
  address: JsonObject;
  extra?: JsonObject;
}

export interface Accepted {
  id: string;
  sessionKey: string;
  duplicate: boolean;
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
export interface Owner {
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
}

export interface Delivery {
  /** The same on every attempt. */
  key: string;
  address: JsonObject;
  payload: JsonObject;
  createdAt: Date;
  /** Set when an earlier attempt may have landed. `after` is the conversation's previous receipt. */
  retry?: { after: string | undefined };
}

export class SendError extends Error {
  constructor(
    message: string,
    readonly advice: { final?: boolean; waitMs?: number } = {},
  ) {
    super(message);
  }
}

/** Refuses a request with this status. The message is shown to the caller. */
export class Refusal extends Error {
  constructor(
    readonly status: 400 | 401 | 403 | 404 | 405 | 409 | 413 | 415 | 503,
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}
