// A channel verifies, parses and sends. It knows no agent and no database.
import type { Agent } from "node:http";
import type { Dispatcher } from "undici";
import type { Log } from "../telemetry/log.ts";
import type { Json, JsonObject } from "../text/json.ts";
import type { Locale, Notice } from "../text/locale.ts";

/** Describes a type of channel. A plug-in lists it under `channels`. */
export function defineChannel<Settings extends object>(
  definition: ChannelDefinition<Settings>,
): ChannelDefinition<Settings> {
  // The type is a segment of every session key, where `api` is taken.
  if (!/^[a-z][a-z0-9_-]*$/.test(definition.type ?? "") || definition.type === "api")
    throw new Error(
      `A channel's type takes lower-case letters, digits, _ and -, and is not api: ${definition.type}`,
    );
  if (!definition.settings || typeof definition.open !== "function")
    throw new Error(`The channel type ${definition.type} needs settings and open.`);
  return definition;
}

export interface ChannelDefinition<Settings extends object = object> {
  /** The `type` in `talaria.yaml`. */
  type: string;
  /** The keys of its own, without `ChatSettings`. A function is given the folder of `talaria.yaml`. */
  settings: Schema<Settings> | ((dir: string) => Schema<Settings>);
  /** Runs in every process for each configured channel, so it should make no call. */
  open(settings: Settings & ChatSettings, context: ChannelContext): Channel | Promise<Channel>;
  /** Its callers are programs that it authenticates itself. It takes `agent` and `deliver_to`, and no other `ChatSettings`. */
  forPrograms?: boolean;
  /** Reads the audience in a session key that an admin typed. By default, `dm` and `group` are the kinds so named. */
  kindOf?(audience: ChatScope["audience"]): ChatScope["kind"] | undefined;
  /** Names the platform account. Two channels may not share one, since both would answer. */
  account?(settings: Settings): string;
  /** Settings that work but are unwise. Each completes a sentence that starts with the channel's name. */
  warnings?(settings: Settings): string[];
  /** What the platform's ids look like. `doctor` fails any other in `allow`, `admins` or `chats`, and shows `hint`. */
  ids?: {
    person: RegExp;
    chat: RegExp;
    hint: string;
    /** Turns a key under `chats` into one of a message's `chatIds`, or refuses it at start-up. */
    chatKey?: Schema<string>;
  };
  /** Checks a `deliver_to` that names a channel of this type. Without it and `locate`, none may. */
  destination?: Schema<unknown>;
  /** What `doctor` advises while no message has arrived. */
  whySilent?(settings: Settings, hookPath: string): string;
  /** Lets a tenant's own admin set one up. Without it, only the operator can. */
  form?: ChannelForm;
}

/**
 * The console's form for a type of channel. Its fields are all the keys of `settings` that a tenant's admin may
 * write, so list none that names a file, a program or a template. Make every connection through `context.guard`.
 */
export interface ChannelForm {
  title: string | Notice;
  /** What to do on the platform first. */
  steps?: (string | Notice)[];
  /** By key. A nested key has dots, as in `auth.secret`. */
  fields: Record<string, ChannelField>;
}

export interface ChannelField {
  label: string | Notice;
  hint?: string | Notice;
  /** A `secret` is encrypted and never shown again. A `url` must be public. The default is `text`. */
  kind?: "text" | "secret" | "url" | "flag" | "number";
  /** The values to choose from, with their labels, the default first. A `url` takes these besides any address. */
  options?: Record<string, string | Notice>;
  /** What a new form starts with. For a `flag`, it must be the default of `settings`. */
  initial?: string | boolean;
  /** The form folds it away. */
  advanced?: boolean;
}

/** Refuses private addresses as each connection is made. */
export interface AddressGuard {
  /** For `fetch` and undici. */
  dispatcher: Dispatcher;
  /** For `node:http` and `ws`. It throws if the URL itself names a private address. */
  agentFor(url: string): Agent;
}

/** A zod 4 schema, from any copy of zod. */
export interface Schema<T> {
  safeParse(
    value: unknown,
    options?: { error(issue: { code?: string; input?: unknown }): string | undefined },
  ): { data?: T; error?: { issues: readonly { path: readonly PropertyKey[]; message: string }[] } };
}

/** The keys that every chat channel has. Talaria reads and applies them. */
export interface ChatSettings extends ChatRules {
  allow: string[];
  admins: string[];
  chats: Record<string, Partial<ChatRules>>;
}

/** The settings that each chat may override. */
export interface ChatRules {
  agent?: string;
  respond: "mention" | "always" | "auto";
  observe: number;
  teach: "everyone" | "admins";
  control: "everyone" | "asker";
  reply_in_thread: boolean;
}

/** A chat that the settings name, as a webhook's `deliver_to` does. */
export interface Destination {
  channel: string;
  chat?: string;
  stream?: number;
  topic?: string;
  /** The name of a thread in that chat. Each name has a thread of its own. */
  thread?: string;
  /** A user's id in place of a chat, for the DM with them. */
  person?: string;
}

/** One line of `doctor`'s report. */
export interface Finding {
  level: "ok" | "skip" | "warn" | "fail";
  /** What was checked. The default names the channel or plug-in. */
  subject?: string;
  text: string;
  fix?: string;
}

export interface Channel {
  /** Answers a request to this channel's hook. */
  handle?(request: HookRequest, intake: HookIntake): Promise<Response>;
  /** Holds a long-lived connection until `lease.signal` aborts. If it throws, it is started again. */
  listen?(lease: ConnectionLease): Promise<void>;
  /** The messages that carry this text, each within the platform's limits. They are stored as they are. */
  render(outgoing: Outgoing): JsonObject[];
  /** Returns the platform's id for the message, if it made one. Anything thrown but a final `SendError` is retried. */
  send(delivery: Delivery): Promise<string | null>;
  /** The ids of all messages that look like this delivery, where the platform honours no key. */
  copies?(delivery: Delivery): Promise<string[]>;
  /** Deletes one of those copies. */
  retract?(receipt: string): Promise<void>;
  /** Tries the credentials and whatever else the first reply needs, for `doctor`. It posts nothing. */
  check?(): AsyncIterable<Finding>;
  /** What people can see and share in a chat. A channel for programs has none. */
  chat?: ChatCapabilities;
}

export interface ChatCapabilities {
  /** Shows that a message was taken. */
  acknowledge?(address: JsonObject): Promise<void>;
  /** Shows a turn's progress. */
  preview?(turn: Previewed): Preview;
  /** Fetches what `Incoming.extra.refs` points to. `first` marks the first message of a session. */
  read?(refs: Json, first: boolean): Promise<Attachment[]>;
  /** Names the bot and the place, for the model. It runs for every turn, so it caches, and it never throws. */
  describe?(address: JsonObject): Promise<{ bot?: string; chat?: string; topic?: string }>;
  /** For platforms whose messages carry no name. It never throws. */
  nameOf?(userId: string): Promise<string | undefined>;
  /** Set if `render` applies `Outgoing.mentions`. The model is then told how to mention people. */
  mentions?: boolean;
  /** Returns the payload that rewrites a sent one, with `note` in place of its buttons. See `Delivery.amends`. */
  amend?(payload: JsonObject, note: string): JsonObject;
  /** Uploads a file, which nobody sees yet, and returns the payload that posts it. */
  upload?(name: string, content: Buffer): Promise<JsonObject>;
  /** The chat that a destination names. Where its id does not tell its kind, each kind that it may be. */
  locate?(
    destination: Destination,
    intake: Pick<Intake, "store" | "carry">,
  ): Promise<[ChatTarget, ...ChatTarget[]]>;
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
  /** `sourceId` is the platform's id of the message that the text or file is from, so that erasure can follow it. */
  | { kind: "quoted" | "forwarded"; from?: string; text: string; sourceId?: string }
  | { kind: "file"; name: string; sourceId?: string; download(maxBytes: number): Promise<Buffer> };

export interface ChannelContext {
  log: Log;
  store: ChannelStore;
  locale: Locale;
  /** Set when a tenant's own admin, and not the operator, chose this channel's addresses. */
  guard?: AddressGuard;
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
  /** The payload that `amend` last made of it. */
  amendment: JsonObject | null;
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
  /** The people whom it mentions, other than the bot. */
  mentions?: { id: string; name: string }[];
  /** The id of the message that its thread starts under. */
  under?: string;
  /** A new thread under this very message, for `reply_in_thread`. */
  newThread?: ChatTarget;
  /** The name of its thread in the chat that `deliver_to` names. */
  deliverToThread?: string;
  /** It is an edit of the message with this source id. It is ignored if the bot took that one up already. */
  editOf?: string;
  /** A caller is waiting for the answer on an open request, so the message is not held through an outage. */
  callerWaits?: boolean;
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
  /** The ids that a `[Name](mention:ID)` in the text may notify. Any other shows as its name alone. */
  mentions?: string[];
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
  /** For a payload made by `amend`, the receipt of the message to rewrite. */
  amends?: string;
  /** Set when an earlier attempt may have landed. `after` is the conversation's previous receipt. */
  retry?: { after: string | undefined; attempt: number };
  /** Whether this is still the newest attempt. Ask before undoing anything, since a later one may have used it. */
  isCurrent(): Promise<boolean>;
}

export class SendError extends Error {
  override readonly name = "SendError";

  /** A plug-in may have its own copy of this package, and so of this class. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    return value instanceof Error && value.name === "SendError" && "advice" in value;
  }

  constructor(
    message: string,
    readonly advice: {
      /** Trying again cannot help. */
      final?: boolean;
      /** What the chat is told after a final error, in place of the general notice. */
      notice?: Notice;
      /** How long the platform asks to wait. */
      waitMs?: number;
      /** Nothing was tried, because the platform's rate is spent. */
      deferred?: boolean;
    } = {},
  ) {
    super(message);
  }
}
