// What a plug-in is. Every name here is released, and docs/reference/plugins.md is its guide.
// A union, such as `Ending.reason`, may gain members.

import type { z } from "zod";
import type { AgentEvent } from "../agent/events.ts";
import type { Sourced } from "../agent/steps.ts";
import type { ToolOutput } from "../agent/tool.ts";
import type { Db } from "../db/database.ts";
import type { ModelError, ModelRequest, Part, Reply } from "../models/model.ts";
import type { Locale, Localized } from "../text/locale.ts";
import type { AgentKey } from "./agent.ts";
import type { ChannelDefinition, Finding } from "./channel.ts";
import type { Connection, Connector } from "./connections.ts";
import type { Extension } from "./extension.ts";
import type { Attention, DraftAction, Endpoint, Page, Route } from "./http.ts";
import type { Operation } from "./operation.ts";
import type { ChatTarget, Move } from "./receiving.ts";
import type { SourceDefinition } from "./source.ts";
import type { InTransaction, Tenant, TenantSettings } from "./tenant.ts";
import type {
  ChatContext,
  Conversation,
  ConversationKey,
  Ending,
  PendingCall,
  Tool,
  ToolCall,
  Turn,
} from "./turn.ts";

export type Awaitable<T> = T | Promise<T>;

export interface Plugin<Settings = unknown> {
  /** Names the plug-in in errors, and files its settings and storage. */
  name: string;
  /** Checks each tenant's `plugins.<name>`, or `{}` where a tenant has none. */
  settings?: z.ZodType<Settings>;
  /** The keys that it adds to an agent's settings, each made with `defineAgentKey`. */
  agentKeys?: readonly AgentKey[];
  /**
   * SQL that makes its own tables, one script for each version. Only ever add to the list. Having it, even
   * empty, gives the plug-in `tenant.db`.
   */
  migrations?: readonly string[];
  /** Returns what is wrong with a tenant's settings, which are then refused. `doctor` calls it too, even offline. */
  validate?(tenant: TenantSettings<Settings>): string[];
  /**
   * Runs before a tenant's settings take effect, and rejects them by throwing. The function that it may
   * return runs when those settings are replaced, or at shutdown.
   */
  setup?(tenant: Tenant<Settings>): Awaitable<Cleanup | undefined> | Awaitable<void>;
  /** Types of channel, each made with `defineChannel`. */
  channels?: readonly ChannelDefinition[];
  /** The tools that an agent's `tools` list may name, each with its other names, as in `{ web_fetch: ["WebFetch"] }`. */
  toolNames?: Record<string, readonly string[]>;
  /** Kinds of knowledge source, each made with `defineSource`. */
  sources?: readonly SourceDefinition[];
  /**
   * The services at which its tools act as the person who asks.
   *
   * @example
   * connectors: () => [{ name: "crm", address: "https://crm.example/api", oauth: { issuer: "https://id.example" } }],
   */
  connectors?(tenant: TenantSettings<Settings>): Connector[];
  /** The tools for a turn. The list must not vary with the speaker, or the provider's cache would miss. */
  tools?(turn: Turn<Settings>): Awaitable<Tool[]>;
  prompt?: Prompt<Settings>;
  /**
   * Wraps every request to a chat or vision model, retries and background work included. It does not see embedding,
   * rerank or transcription calls.
   */
  wrapModel?(call: ModelCall<Settings>, next: (call: ModelCall<Settings>) => Promise<Reply>): Promise<Reply>;
  /** Wraps every tool call, a sub-agent's too. `next` throws if the tool does. */
  wrapTool?(
    call: ToolCall<Settings>,
    next: (call: ToolCall<Settings>) => Promise<ToolOutput>,
  ): Promise<ToolOutput>;
  hooks?: Hooks<Settings>;
  commands?: Command<Settings>[];
  jobs?: Job<Settings>[];
  /** Actions that a route, a form and a command share, each made with `defineOperation`. */
  operations?: Operation<Settings>[];
  /** Routes under `/api/v1`. */
  routes?: Route<Settings>[];
  /** Addresses that anyone may open with no key, such as an OAuth callback. */
  endpoints?: Endpoint<Settings>[];
  /** Pages of a tenant's console. */
  pages?: Page<Settings>[];
  /** Returns what stops its work or waits for someone, for the Overview. It runs every few seconds, so keep it quick. */
  attention?(tenant: Tenant<Settings>, locale: Locale): Awaitable<Attention[]>;
  /** Adds a button beside Save in an agent's settings, to try them before they are saved. */
  draftAction?: DraftAction<Settings>;
  /** What it adds to other plug-ins' extension points. */
  extensions?: Extension[];
  /** Adds lines to `talaria doctor`. `live` is the tenant's handle, if the database could be opened. */
  check?(tenant: TenantSettings<Settings>, live?: Tenant<Settings>): Awaitable<Finding[]>;
}

/**
 * Gives a plug-in its types. The type of `tenant.settings` comes from `settings`. To have it inside `defineRoute`
 * too, name it: `definePlugin<MySettings>(…)`.
 *
 * @example
 * export default definePlugin({
 *   name: "clock",
 *   commands: [{ name: "time", help: "Shows the time", run: ({ tenant }) => tenant.now().toISOString() }],
 * });
 */
export function definePlugin<Settings>(
  plugin: { settings?: z.ZodType<Settings> } & NoInfer<Plugin<Settings>>,
): Plugin<Settings> {
  return plugin;
}

export type Cleanup = () => Awaitable<void>;

export interface Prompt<Settings = unknown> {
  /**
   * Returns sections of the system prompt. They are asked for only when the frozen prefix is rebuilt. Each turn
   * under that prefix counts what `cite` names as used.
   */
  system?(
    turn: Turn<Settings>,
    toolNames: string[],
    cite: (...sources: string[]) => void,
  ): Awaitable<string | string[] | undefined>;
  /** Returns content to put before the user's messages. After an erasure it is asked for again. */
  before?(turn: Turn<Settings>): Awaitable<string | Addition<Settings> | undefined>;
  /** Returns content to append after the user's messages. */
  after?(turn: Turn<Settings>): Awaitable<string | Addition<Settings> | undefined>;
  /** The kinds of source, such as `note`, that a turn records having used. Name none whose ids could identify a person. */
  recorded?: readonly string[];
}

export interface Addition<Settings = unknown> {
  content: (Part & Sourced)[];
  /** Runs in the transaction that stores the content. */
  commit?: InTransaction<unknown, Settings>;
}

/** What a chat may no longer be shown. */
export interface Withheld {
  /** What earlier turns read from these is hidden from the model. */
  sources: string[];
  /** Takes the place of an answer or a call that drew on them. */
  notice: string;
}

export interface Hooks<Settings = unknown> {
  /** Runs as each attempt at a turn starts, and may return a watcher of its progress. */
  onTurnStart?(turn: Turn<Settings>): Watcher | undefined;
  /** Runs just before a tool does, with its final arguments. Returning text refuses the call with that reason. */
  onToolCall?(call: PendingCall<Settings>): Awaitable<string | undefined>;
  /** Runs when a call has thrown or been refused, and may have it wait. What it throws takes the error's place. */
  onToolError?(call: PendingCall<Settings>, error: unknown): Awaitable<void>;
  /** Answers `turn.connection`. Only the plug-in that keeps people's tokens has it. */
  connectionOf?(turn: Turn<Settings>, name: string): Connection;
  /** Says whether `onToolCall` may make this call wait. The later calls of its reply then do not run beside it. */
  mayWait?(call: ToolCall<Settings>): boolean;
  /**
   * Use it for text that only some may read, whose readers can change. It runs before a turn whose history drew on
   * `sources` starts, answers, or makes a call that may change something.
   */
  withhold?(turn: Turn<Settings>, sources: string[]): Awaitable<Withheld | undefined>;
  /** Returns writes to commit, once, with the end of the turn. Returning nothing saves a transaction. */
  onTurnEnd?(turn: Turn<Settings>, ending: Ending): InTransaction<unknown, Settings> | undefined;
  /** Runs after each metered call to a provider, with the error if it failed. It must not wait or throw. */
  onProviderAnswer?(tenant: Tenant<Settings>, provider: Provider, error?: ModelError): void;
  /** Runs in a transaction when a thread moves to another audience. `chat` is its new place. */
  onThreadMoved?(
    tx: Tenant<Settings>,
    from: ConversationKey,
    to: ConversationKey,
    chat: ChatTarget & Move,
  ): Promise<unknown>;
  /** Runs in the transaction in which `by` takes a person's access away. End whatever would go on for them. */
  onDeactivate?(tx: Tenant<Settings>, person: string, by: string): Promise<unknown>;
  /** Runs before a running tenant is deleted, in no transaction. End what it has at other services. Throwing keeps the tenant. */
  onTenantDelete?(tenant: Tenant<Settings>): Promise<unknown>;
  /** Runs in an erasure's transaction, before the messages go. A large erasure calls it more than once. */
  onErase?(tx: Tenant<Settings>, erasure: Erasure): Promise<ErasureResult | undefined> | Promise<void>;
}

/** A model at one address, under one key. */
export interface Provider {
  model: string;
  /** It changes with the address or the key, and reveals neither. Models that share a key share it. */
  account: string;
}

export interface ModelCall<Settings = unknown, Handle = Tenant<Settings>> {
  tenant: Handle;
  /** Such as `turn`, `sub_agent`, `summary` or `review`. */
  purpose: string;
  model: string;
  request: ModelRequest;
  signal: AbortSignal;
  /** Receives the reply's text as it streams, for live previews. */
  onText?(delta: string): void;
}

export interface Watcher {
  event?(event: AgentEvent): void;
  /** Runs before the end is committed. There is no ending if the turn pauses or this worker gives it up. */
  end?(ending: Ending | undefined, paused: boolean): Awaitable<void>;
}

export interface Command<Settings = unknown> {
  /** Lower-case letters, typed after a slash. */
  name: string;
  /** Its line in `/help`. */
  help: Localized;
  /**
   * It runs in the transaction that accepts its message, so it must be quick and make no network call.
   * Otherwise it waits for its turn in the conversation.
   */
  immediate?: boolean;
  /** It only answers or ends the sender's own work, so someone who is admitted only in a group may send it in their DM too. */
  followsUp?: boolean;
  /** Returns the reply, or writes that return it. Those commit together with the reply. */
  run(context: CommandContext<Settings>): Awaitable<string | InTransaction<string, Settings>>;
}

export interface CommandContext<Settings = unknown> extends ChatContext<Settings> {
  /** What follows the command's name. */
  args: string;
  /** A command that is not `immediate` has a turn of its own. */
  turnId?: string;
  /** Records where the reply's text came from, so that erasure finds it. */
  cite(...sources: string[]): void;
}

export interface Job<Settings = unknown> {
  name: string;
  everyMs: number;
  /** One worker runs it in each period. Otherwise all of them do. */
  exclusive?: boolean;
  run(context: JobContext<Settings>): Awaitable<unknown>;
}

export interface JobContext<Settings = unknown> {
  tenants: Tenant<Settings>[];
  signal: AbortSignal;
  now(): Date;
  /** For one statement over all tenants, where a job polls too often to ask each. It needs `migrations`. */
  db: Db;
  /** Returns what is wrong with these tenants' channels, in one statement and with no call to a platform. */
  channelProblems(
    tenants: Tenant<Settings>[],
  ): Promise<{ tenant: string; channel: string; problem: string }[]>;
}

export type Erasure =
  | { kind: "conversation"; conversation: Conversation }
  | { kind: "person"; person: string }
  | { kind: "age"; before: Date }
  /** The text from these sources goes. Only a plug-in with `migrations` is told, since Talaria clears `storage` itself. */
  | { kind: "sources"; sources: string[] };

export interface ErasureResult {
  /** The plug-in held something of the person, so the name was no typo. */
  found?: boolean;
  /** The ids of conversations that it still needs. Retention keeps these, however empty. */
  keep?: string[];
}
