// A channel verifies, parses and sends. It knows no agent and no database.
// This file says how one is defined. What it receives is in receiving.ts, and what it sends in sending.ts.

import type { Agent } from "node:http";
import type { Dispatcher } from "undici";
import type { Log } from "../telemetry/log.ts";
import type { Json, JsonObject } from "../text/json.ts";
import type { Locale, Localized } from "../text/locale.ts";
import type { Named } from "./conversations.ts";
import type { PlatformApi } from "./platform.ts";
import type { ChatScope, ChatTarget, ConnectionLease, HookIntake, HookRequest, Intake } from "./receiving.ts";
import type { Delivery, Outgoing } from "./sending.ts";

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
  /** The schema of this type's own keys, without `ChatSettings`. A function is given the folder of `talaria.yaml`. */
  settings: Schema<Settings> | ((dir: string) => Schema<Settings>);
  /** Runs in every process for each configured channel, so it should make no call. */
  open(settings: Settings & ChatSettings, context: ChannelContext): Channel | Promise<Channel>;
  /** Its callers are programs that it authenticates itself. It takes `agent` and `deliver_to`, and no other `ChatSettings`. */
  forPrograms?: boolean;
  /**
   * The operator may list it under `shared_channels`. It must then set `Incoming.replyTo`, keep its state and its rates
   * in `store`, and let an address have keys that it does not know.
   */
  shareable?: boolean;
  /** Reads the audience in a session key that an admin typed. By default, `dm` and `group` are the kinds so named. */
  kindOf?(audience: ChatScope["audience"]): ChatScope["kind"] | undefined;
  /** Names the platform account. Two channels may not share one, since both would answer. */
  account?(settings: Settings): string;
  /** Returns warnings about settings that work but are unwise. Each completes a sentence that starts with the channel's name. */
  warnings?(settings: Settings): string[];
  /** What the platform's ids look like. Any other is refused in `chats`, and fails `doctor` in `allow` or `admins`, with `hint`. */
  ids?: {
    person: RegExp;
    /** The form of `sender.id`, if `person` also takes aliases. */
    own?: RegExp;
    chat: RegExp;
    /** Other ids that may be among a document's readers, such as a department's. */
    group?: RegExp;
    hint: string;
    /** Turns a key under `chats` into one of a message's `chatIds`, or refuses it at start-up. */
    chatKey?: Schema<string>;
  };
  /** Checks a `deliver_to` that names a channel of this type. `deliver_to` needs both this and `chat.locate`. */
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
  title: Localized;
  /** What to do on the platform first. */
  steps?: Localized[];
  /** By key. A nested key has dots, as in `auth.secret`. */
  fields: Record<string, ChannelField>;
  /**
   * Makes the platform's account when someone scans a QR code, so that nobody copies a secret. `settings` are those
   * that the channel has so far, if any. It throws an error that the admin can read.
   */
  scan?(settings: JsonObject, scanning: Scanning): Promise<Scanned>;
}

export interface Scanning {
  /** Shows the link as a QR code. It lasts for `seconds`. */
  show(url: string, seconds: number): void;
  signal?: AbortSignal;
  guard?: AddressGuard;
  /** What the tools that act as a person ask of this channel's people. */
  userScopes?: string[];
}

export interface Scanned {
  /** The channel's keys that the scan has set. */
  settings: Record<string, string>;
  /** The id of the person who scanned, if the platform says. */
  admin?: string;
}

export interface ChannelField {
  /** Without a label it is not in the form, and is set only through the API. */
  label?: Localized;
  hint?: Localized;
  /** A `secret` is encrypted and never shown again. A `url` must be public. The default is `text`. */
  kind?: "text" | "secret" | "url" | "flag" | "number";
  /** The values to choose from, with their labels, the default first. A `url` takes these besides any address. */
  options?: Record<string, Localized>;
  /** What a new form starts with. For a `flag`, it must be the default of `settings`. */
  initial?: string | boolean;
  /** The form hides the field until its reader asks for more. */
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
  /** Returns the payloads of the messages that carry a reply, each within the platform's limits. `send` gets each. */
  render(outgoing: Outgoing): JsonObject[];
  /** Returns the platform's id for the message, if it made one. Anything thrown but a final `SendError` is retried. */
  send(delivery: Delivery): Promise<string | null>;
  /** Returns the ids of all messages that look like this delivery. It is for platforms with no idempotency key. */
  copies?(delivery: Delivery): Promise<string[]>;
  /** Deletes one of those copies. */
  retract?(receipt: string): Promise<void>;
  /** Tries the credentials and whatever else the first reply needs, for `doctor`. It posts nothing. */
  check?(): AsyncIterable<Finding>;
  /** Whether only the organisation's own people can read this chat. Documents that are open only to them need `true`. */
  isInternal?(audience: ChatScope["audience"]): Promise<boolean>;
  /** Returns those of `ids` that cover this person, such as their departments and chats. One that is unresolved is left out. */
  memberships?(userId: string, ids: string[]): Promise<string[]>;
  /** Returns how many calls the account has made this month, on a platform that rations them. Overview shows it. */
  calls?(): Promise<MonthlyCalls>;
  /** Lets the tenant's plug-ins call the platform's other APIs. */
  api?: PlatformApi;
  /** What people can see and share in a chat. A channel for programs has none. */
  chat?: ChatCapabilities;
}

export interface MonthlyCalls {
  used: number;
  quota?: number;
  /** The channel is leaving out what replies can do without. */
  saving: boolean;
}

export interface ChatCapabilities {
  /** Shows the sender that their message was accepted, as with a reaction. */
  acknowledge?(address: JsonObject): Promise<void>;
  /** Shows a turn's progress. */
  preview?(turn: PreviewContext): Preview;
  /** Fetches what `Incoming.extra.refs` points to. `first` marks the first message of a session, and `address` is the message's. */
  read?(refs: Json, first: boolean, address: JsonObject): Promise<Attachment[]>;
  /** Names the bot and the place, for the model. It runs for every turn, so it caches, and it never throws. */
  describe?(address: JsonObject): Promise<{ bot?: string; chat?: string; topic?: string }>;
  /** Returns a person's name, on a platform whose messages carry none. It never throws. */
  nameOf?(userId: string): Promise<string | undefined>;
  /**
   * Lists the people, chats and departments that the bot may see, for the console's picker. It caches.
   * Without `fresh` it only names known ids, for which a list of any age will do.
   */
  directory?(fresh: boolean): Promise<Named[]>;
  /** Returns the `sender.aliases` that a person has today, for work that runs long after their message. */
  aliasesOf?(userId: string): Promise<string[]>;
  /** Whether the platform says that nobody has this id, for one that could be a name. If it cannot say, the answer is no. */
  isUnknown?(id: string): Promise<boolean>;
  /** Set if `render` applies `Outgoing.mentions`. The model is then told how to mention people. */
  mentions?: boolean;
  /** Lists a group's members, so that the model can mention one who has not spoken. It is asked only then. */
  members?(address: JsonObject): Promise<Member[]>;
  /**
   * Returns what others said in a group or thread before the message at `address`, oldest first. It is asked at a
   * conversation's first turn, so that the bot knows what came before it joined.
   */
  earlier?(address: JsonObject, options: { limit: number; threadRootId?: string }): Promise<PastMessage[]>;
  /** Returns the payload that rewrites a sent one, with `note` in place of its buttons. See `Delivery.amends`. */
  amend?(payload: JsonObject, note: string): JsonObject;
  /** Uploads a file, which nobody sees yet, and returns the payload that posts it. */
  upload?(name: string, content: Buffer): Promise<JsonObject>;
  /** Calls `carry` if another thread has taken the place of this address's, though nobody has spoken there yet. */
  follow?(address: JsonObject, intake: Pick<Intake, "store" | "carry">): Promise<void>;
  /** Returns the chat that a destination names. If its id does not tell a DM from a group, it returns both. */
  locate?(
    destination: Destination,
    intake: Pick<Intake, "store" | "carry">,
  ): Promise<[ChatTarget, ...ChatTarget[]]>;
}

export interface Member {
  id: string;
  name?: string;
  aliases?: string[];
}

export interface PastMessage {
  sourceId: string;
  sender: Member;
  text: string;
  /** In milliseconds since 1970. */
  sentAt: number;
}

export interface PreviewContext {
  turnId: string;
  address: JsonObject;
  /** An earlier attempt at this turn may have shown something. */
  resumed: boolean;
  /** Whether the conversation's earlier replies have been sent. Until then, a preview must post nothing. */
  mayPost(): Promise<boolean>;
  /** Call it with the id of a message that the preview has posted, so that a reply to it finds its tenant. */
  posted?(id: string): Promise<void>;
  /** Its `set` and `delete` throw once this worker has lost the turn. */
  store: ChannelStore;
}

/** Shows a turn while it runs. It never throws, and the stored answer does not depend on it. */
export interface Preview {
  show?(text: string, tool: string | undefined): void;
  /** After `ended` the answer is sent. A `paused` turn goes on later, and an `interrupted` one on another worker. */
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
  /** Adds to the number under a key, whichever process asks, and returns the sum. */
  add(key: string, amount: number, keepSeconds?: number): Promise<number>;
  /** Books the next call at this rate and returns the wait for it. If that is over `patienceMs`, it books nothing. */
  reserve(key: string, rate: Rate, patienceMs: number): Promise<number | undefined>;
  /** Returns one of the bot's own messages, by the id that `send` returned. */
  sent(receipt: string): Promise<SentMessage | undefined>;
}

export interface Rate {
  everyMs: number;
  /** How many calls may go ahead of their time. */
  burst: number;
}

export interface SentMessage {
  address: JsonObject;
  payload: JsonObject;
  turnId: string | null;
  /** The payload that `amend` last made of it. */
  amendment: JsonObject | null;
}
