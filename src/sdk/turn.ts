// A conversation, and the work that goes on in it for one person.

import type { SQL } from "drizzle-orm";
import type { Step } from "../agent/steps.ts";
import type { Tool as AgentTool } from "../agent/tool.ts";
import type { Model, ModelFault } from "../models/model.ts";
import type { JsonObject } from "../text/json.ts";
import type { Agent } from "./agent.ts";
import type { Attachment } from "./channel.ts";
import type { Connection } from "./connections.ts";
import type { Awaitable } from "./plugin.ts";
import type { InTransaction, Tenant } from "./tenant.ts";
import type { Wait, WaitRequest } from "./waits.ts";

/** All that names a conversation within its tenant. */
export interface ConversationKey {
  agent: string;
  channel: string;
  /** `dm` is one person and the bot; a group DM is a `group`. */
  kind: "dm" | "group" | "webhook" | "api";
  sessionKey: string;
  /** Names those who can read it. What is kept for one audience must never be shown to another. */
  audience: string;
}

export interface Conversation extends ConversationKey {
  id: string;
}

/** Whether people read the conversation, and not a program. */
export function isChat({ kind }: Pick<ConversationKey, "kind">): boolean {
  return kind === "dm" || kind === "group";
}

/** Whether the conversation is one person and the bot. */
export function isPrivate({ kind }: Pick<ConversationKey, "kind">): boolean {
  return kind === "dm" || kind === "api";
}

/** A request that names no session gets a conversation of its own, under a session id that starts like this. */
export const ONE_OFF = "request-";

/** Whether the conversation ends with its one request, so that what it keeps must belong to its user. */
export function isOneOff({ kind, audience, sessionKey }: ConversationKey): boolean {
  return kind === "api" && sessionKey.startsWith(`${audience}:thread:${ONE_OFF}`);
}

/** A child's session key ends in this, and then in the thread that it runs in, if there is one. */
const CHILD = /:thread:child-[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}(?:-(.+))?$/;

/** Whether `startChild` made the conversation. */
export function isChild({ sessionKey }: Pick<ConversationKey, "sessionKey">): boolean {
  return CHILD.test(sessionKey);
}

/** Returns the session key under which to keep things: for a child, that of the conversation where it answers. */
export function homeOf({ sessionKey }: Pick<ConversationKey, "sessionKey">): string {
  return sessionKey.replace(CHILD, (_, thread) => (thread ? `:thread:${thread}` : ""));
}

/** A person is `<channel>:<user id>`, and the id may have colons of its own. */
export function splitPerson(person: string): { channel: string; id: string } {
  const at = person.indexOf(":");
  return { channel: person.slice(0, at), id: person.slice(at + 1) };
}

/** The sources that Talaria erases by itself. Give one to whatever you store or show of that person, message or chat. */
export const sourceOf = {
  person: (person: string): string => `person:${person}`,
  message: (id: string): string => `message:${id}`,
  /** What a turn learned goes when the platform deletes a message that it answered. */
  turn: (id: string): string => `turn:${id}`,
  /** A quoted message, which Talaria may never have stored. */
  platformId: (channel: string, id: string): string => `platform:${channel}:${id}`,
  conversation: (id: string): string => `conversation:${id}`,
};

export interface Message {
  id: string;
  text: string;
  /** Who sent it. Take who is asking from the actor, since a webhook's payload may name anyone. */
  person: string | null;
  /** Their name. */
  speaker: string | null;
  /** Its place in the conversation, as in `readable.messages`. */
  seq: number;
  /** A webhook brought it into this chat, so `person` is only what the payload claimed. */
  relayed: boolean;
  /** What its channel, or the plug-in that asked, stored with it. */
  extra: JsonObject;
}

/** The one person whom a turn or a command is for. */
export interface Actor {
  /** `<channel>:<user id>`. A webhook call that names no user has none. */
  person: string | undefined;
  name: string | undefined;
  /** Whether the channel lists them under `admins`. */
  admin: boolean;
  /** Their other ids on the platform, by which the settings may name them. */
  aliases: string[];
  /** Whether they may change what others in this chat get, such as its notes. */
  mayTeach: boolean;
  /** Whether they may cancel other people's work here. */
  mayControl: boolean;
}

/** A spot to post in. It is plain data, so it can be stored. */
export interface Place {
  conversationId: string;
  /** In the channel's own terms. */
  address: JsonObject;
}

/** The right to go on for an actor later. Store it as it is, and give it to `tenant.ask`. */
export interface Mandate {
  person: string | null;
  speaker: string | null;
  /** Talaria's own record of their rights, which it checks again when they are used. */
  detail: JsonObject;
}

/** Who is asking, and where. The server sets it, and no argument from a model widens it. */
export interface ChatContext<Settings = unknown> {
  tenant: Tenant<Settings>;
  agent: Agent;
  conversation: Conversation;
  actor: Actor;
  /** The actor's messages that are being answered, in order. Those that join a running turn are added. */
  messages: Message[];
  /** Whether the chat's settings let the agent see what does not address it. */
  overhears: boolean;
  /** Where a reply to the actor goes. */
  place: Place;
  /** Lets work that runs later, such as a schedule, act for the actor with no more rights than they have now. */
  mandate(): Mandate;
}

export interface Turn<Settings = unknown> extends ChatContext<Settings> {
  id: string;
  /** Aborts on `/stop`, at shutdown, and when another worker takes over. */
  signal: AbortSignal;
  /** The session's steps, and those of this turn among them. Both grow as the turn runs. */
  history: readonly Step[];
  steps: readonly Step[];
  /** An earlier attempt began this turn, so `steps` may start with a summary of what it did. */
  resumed: boolean;
  /** The id of the turn whose waiting call this one takes up. */
  continues: string | undefined;
  /** The `seq` of the last message that an earlier turn saw. Commands that came after it have reached no model. */
  seenSeq: number;
  /** Returns what `make` gave the first time that it was passed in this attempt. Use it for state that your hooks share. */
  once<T>(make: () => T): T;
  /** The system prompt of the conversation's last turn. Use it to avoid telling the model a thing twice. */
  lastSystemPrompt: string;
  /** The agent's model, metered to the actor under `purpose`. */
  model(purpose: string): Model;
  /** The actor's own account at a connector. It gives a token only in their own DM. */
  connection(name: string): Connection;
  /** Runs a transaction that commits only while this worker holds the turn. */
  commit<T>(work: InTransaction<T, Settings>): Promise<T>;
  /** The messages that the turn is given as context, which did not address the bot. */
  overheard(): Promise<Message[]>;
  /** Returns the sources of the documents that the model may be quoting. Store them with words of its that the chat has not seen. */
  drawsOn(): Promise<string[]>;
  /** Returns those of the sources that the chat may not be shown. Ask before you show such words again. */
  closedAmong(sources: string[]): Promise<string[]>;
  /** Fetches the quotes, forwards and files of its messages and of the last few overheard, a message at a time, newest first. */
  attached(): AsyncIterable<Attached[]>;
  /** Set where the caller is a program that takes files, as on `/v1`. It adds one to the answer, in place of any of that name. */
  attach?(name: string, content: Buffer): Promise<void>;
  /** Runs a query. All those that start at the same moment are one round trip. It needs `migrations`. */
  query<Row>(query: SQL): Promise<Row[]>;
}

/** Returns all that the actor said in the messages that are being answered. */
export function incomingText({ messages }: Pick<ChatContext, "messages">): string {
  return messages.map(({ text }) => text).join("\n");
}

/** Lets several hooks share one look-up. It is repeated once the turn has stored a step, which may have changed it. */
export function perStep<T>(read: (turn: Turn) => T): (turn: Turn) => T {
  const cell = (): { last?: { steps: number; value: T } } => ({});
  return (turn) => {
    const known = turn.once(cell);
    if (known.last?.steps !== turn.steps.length) known.last = { steps: turn.steps.length, value: read(turn) };
    return known.last.value;
  };
}

/** Something that one of a turn's messages brought with it. */
export interface Attached extends Pick<Message, "speaker"> {
  item: Attachment;
  /** Whose it is. A quoted or forwarded file stays its first sender's, so that erasing them takes any copy too. */
  person: string | null;
  /** Give these to whatever you make of it. */
  sources: string[];
}

/** What a tool says of itself, besides how it runs. */
export interface ToolTraits {
  /**
   * Which agents get it: `always` all of them (the default), `standard` those without a `tools` list and
   * those that list it, and `listed` only the latter.
   */
  offer?: "always" | "standard" | "listed";
  /**
   * Use it for a tool that few conversations need. The model is told of it only once a message, a call or a result has
   * matched this, unless the agent lists it. `"name"` waits for the tool's own name, and is quick for thousands.
   */
  cue?: RegExp | "name";
  /** It reads and changes nothing but the turn itself, so an evaluation may run it. */
  inert?: boolean;
  /** The names of all the tools that its server has, so that a rule for one that is not offered is no typo. */
  listedWith?: readonly string[];
  /**
   * Use it for a change that is made in the asker's name. The call waits until they have confirmed what this returns,
   * and then runs once. Return nothing for a call that needs no asking, or throw to refuse it.
   *
   * @example
   * confirm: ({ to, text }) => ({ action: "Send an e-mail", details: [["To", to], ["Text", text]] }),
   */
  confirm?(input: JsonObject, signal: AbortSignal): Awaitable<Confirmation | undefined>;
  /** Names the connector whose account it uses. A call then moves to the asker's DM, and waits until they have signed in. */
  connector?: string;
}

/** What a call will do, in the tenant's language. */
export interface Confirmation {
  /** Your own Markdown, such as "Book a meeting". */
  action: string;
  /** Each value is shown as text, so a model's words belong here. A row with no value is left out. */
  details?: [label: string, value: string | undefined][];
}

export interface Tool extends AgentTool<Tenant>, ToolTraits {}

/** What is known of a call, whoever handles it. */
export interface CallFacts {
  /** Unique within the turn. */
  id: string;
  name: string;
  input: JsonObject;
  /** The tool's other names. */
  aliases: string[];
  destructive: boolean;
  /** What its tool asks for before it runs. */
  tool: Pick<Tool, "confirm" | "connector">;
  /** What the model wrote beside the call. */
  remark: string;
  /** It takes up a call that waited in an earlier turn. */
  resumed: boolean;
  /** The tools that the calling agent has. */
  offered: readonly Pick<Tool, "spec" | "aliases" | "listedWith">[];
}

export interface ToolCall<Settings = unknown> extends CallFacts {
  turn: Turn<Settings>;
  /** The agent that makes the call, which may be a sub-agent of the turn's. */
  caller: Agent;
}

/** A call that is about to run, as `onToolCall` gets it. */
export interface PendingCall<Settings = unknown> extends ToolCall<Settings> {
  /** Records where the text of a refusal came from. */
  cite(...sources: string[]): void;
  /** Returns the wait of this kind that this very call made, in this turn or an earlier one. */
  waited(kind: string): Promise<Wait | undefined>;
  /**
   * Ends the turn, and has the call wait for someone. The conversation carries on. Once the wait is settled, a new
   * turn makes the same call again, and `waited` gives the answer.
   *
   * @example
   * async onToolCall(call) {
   *   if (call.name !== "pay") return;
   *   const wait = await call.waited("confirm");
   *   if (wait) return wait.status === "approved" ? undefined : "They did not confirm it.";
   *   call.wait({ kind: "confirm", seconds: 600, announce: (tx, { code, post }) => post(call.turn.place, `Send /confirm ${code}`) });
   * }
   */
  wait(request: WaitRequest<Settings>): never;
  /** Ends the turn without the call, for work that goes on elsewhere. `note` is its result, and `work` commits with that. */
  leave(note: string, work: InTransaction<unknown, Settings>): never;
}

export interface Ending {
  status: "completed" | "failed" | "cancelled";
  reason:
    | "answered"
    | "command"
    | "stop_tool"
    /** A call waits for someone. Their answer starts another turn. */
    | "deferred"
    | "cut_off"
    | "refused"
    | "step_limit"
    | "repeat_limit"
    | "stopped"
    | "budget"
    | "unconfigured"
    | "model_error"
    | "crashed";
  /** What the user is told. */
  text: string;
  iterations: number;
  stopTool?: string;
  /** For the operator only. */
  error?: string;
  /** Why the model failed, if it did. */
  fault?: ModelFault;
}

/** Returns the ids among `sources` that are of one kind, such as `message`. */
export function idsOf(kind: string, sources: string[]): string[] {
  return sources.flatMap((source) => (source.startsWith(`${kind}:`) ? source.slice(kind.length + 1) : []));
}

/** Returns an audience's last two segments, as its channel gave them, such as `["group", "oc_1"]`. */
export function audiencePair(audience: string): [sort: string, id: string] {
  const [sort = "", id = ""] = audience.split(":").slice(-2).map(decodeURIComponent);
  return [sort, id];
}

/** A group whose newcomers cannot read its past has one audience after another, numbered after a tilde. */
export const withoutEra = (audience: string): string => audience.replace(/~\d+$/, "");
