// The kernel's own view of a tenant, a turn and a plug-in. A plug-in never gets these: `host/` gives it the API's.

import type { SQL } from "drizzle-orm";
import type { z } from "zod";
import type { Step } from "../agent/steps.ts";
import type { Tool as AgentTool, ToolOutput } from "../agent/tool.ts";
import type { AgentConfig, LlmConfig } from "../config/agent.ts";
import type { ModelEndpoint } from "../config/prices.ts";
import type { Deployment, TenantConfig } from "../config/schema.ts";
import type { Db } from "../db/database.ts";
import type { Model, ModelError, Reply } from "../models/model.ts";
import type { Channel, Finding } from "../sdk/channel.ts";
import type * as api from "../sdk/index.ts";
import type { Sight } from "../sdk/tables.ts";
import type { Log } from "../telemetry/log.ts";
import type { ConversationRow, DeferredCall, MessageRow } from "./conversations/tables.ts";
import type { Services } from "./services.ts";
import type { Confinement } from "./shared/confine.ts";

export type Conversation = ConversationRow;
export type Message = MessageRow;
export type Actor = Pick<api.Actor, "person" | "name" | "admin">;

/** A shared channel comes with its confinement to what is routed to the tenant. */
export type OpenChannel = Channel & { confinement?: Confinement };

/** A tenant's settings, with those of the server. */
export interface Configured extends TenantConfig {
  deployment: Deployment;
  plugins: readonly Plugin[];
  open?: ReadonlyMap<string, OpenChannel>;
}

/** A tenant's settings and opened channels, and the connection to work on. */
export interface Tenant extends Configured {
  /** The pool, or the transaction that this handle belongs to. */
  db: Db;
  sight: Sight;
  /** Its holder is shown nothing that is read through it, so the audit log gets no entry. */
  unaudited?: boolean;
  log: Log;
  open: ReadonlyMap<string, OpenChannel>;
  services: Services;
  now(): Date;
  transaction<T>(work: InTransaction<T>): Promise<T>;
  /** Runs `action` once that transaction has committed, or at once if there is none. */
  afterCommit(action: () => void): void;
  /** Returns the tenant under its newest settings. */
  latest(): Tenant;
  withDraft<T>(settings: unknown, work: (draft: Tenant) => Promise<T>): Promise<T>;
}

export type InTransaction<T = unknown> = (tx: Tenant) => Promise<T>;

export interface ChatContext {
  tenant: Tenant;
  agent: AgentConfig;
  conversation: Conversation;
  actor: Actor;
  messages: Message[];
}

export interface Turn extends ChatContext {
  id: string;
  signal: AbortSignal;
  history: readonly Step[];
  steps: readonly Step[];
  /** An earlier attempt committed the opening. */
  resumed: boolean;
  model(purpose: string, config?: LlmConfig): Model;
  commit<T>(work: InTransaction<T>): Promise<T>;
  query<Row>(query: SQL): Promise<Row[]>;
  /** For a sub-agent, the turn as its caller sees it. */
  caller?: Turn;
  /** See `keptWith`. */
  kept?: { by: Turn; values: Map<object, unknown> };
}

export interface Listed {
  /** The name of the listed plug-in that added it. A built-in has none. */
  listedBy?: string;
}

export interface Tool extends AgentTool<Tenant>, api.ToolTraits {}

export interface ToolSource {
  offer(turn: Turn): Promise<api.Tool[]>;
  /** Makes one of those tools into one that the kernel can run. */
  host(turn: Turn, tool: api.Tool): Tool;
}

export interface ToolCall extends api.CallFacts {
  turn: Turn;
  caller: AgentConfig;
  /** The call of an earlier turn that this one repeats. */
  repeats: DeferredCall | undefined;
}

export type Cite = (...sources: string[]) => void;
export type ModelCall = api.ModelCall<unknown, Tenant>;
export type Visit = api.Visit<unknown, Tenant>;
export type Page = api.Page<unknown, Tenant> & Listed;
export type Route = api.Route<unknown, z.ZodObject, z.ZodObject, z.ZodType, z.ZodType, Tenant> & Listed;

export interface Addition extends Pick<api.Addition, "content"> {
  commit?: InTransaction;
}

export interface CommandContext extends ChatContext {
  args: string;
  turnId?: string;
  cite: Cite;
}

export interface Command extends Omit<api.Command, "run"> {
  run(context: CommandContext): api.Awaitable<string | InTransaction<string>>;
}

export interface JobContext {
  tenants: Tenant[];
  services: Services;
  signal: AbortSignal;
}

export interface Job extends Omit<api.Job, "run"> {
  run(context: JobContext): api.Awaitable<unknown>;
}

export interface Hooks {
  onTurnStart?(turn: Turn): api.Watcher | undefined;
  onToolCall?(call: ToolCall, cite: Cite): api.Awaitable<string | undefined>;
  onToolError?(call: ToolCall, cite: Cite, error: unknown): api.Awaitable<void>;
  connectionOf?(turn: Turn, name: string): api.Connection;
  mayWait?(call: ToolCall): boolean;
  withhold?(turn: Turn, sources: string[]): api.Awaitable<api.Withheld | undefined>;
  onTurnEnd?(turn: Turn, ending: api.Ending): InTransaction | undefined;
  onProviderAnswer?(tenant: Tenant, provider: ModelEndpoint, error?: ModelError): void;
  onThreadMoved?(
    tx: Tenant,
    from: api.ConversationKey,
    to: api.ConversationKey,
    chat: api.ChatTarget & api.Move,
  ): Promise<unknown>;
  onDeactivate?(tx: Tenant, person: string, by: string): Promise<unknown>;
  onTenantDelete?(tenant: Tenant): Promise<unknown>;
  onErase?(tx: Tenant, erasure: api.Erasure): Promise<api.ErasureResult | undefined> | Promise<void>;
}

export interface Prompt extends Pick<api.Prompt, "recorded"> {
  system?(turn: Turn, toolNames: string[], cite: Cite): api.Awaitable<string | string[] | undefined>;
  before?(turn: Turn): api.Awaitable<string | Addition | undefined>;
  after?(turn: Turn): api.Awaitable<string | Addition | undefined>;
}

export interface Source extends api.SourceDefinition {
  kindIn(config: Configured, live?: Tenant): api.SourceKind;
}

/** A plug-in that has been hosted. The API's `Plugin` says what each member is for. */
export interface Plugin
  extends Pick<
      api.Plugin,
      "name" | "settings" | "agentKeys" | "toolNames" | "migrations" | "channels" | "extensions"
    >,
    Listed {
  /** Names the built-ins whose place it takes. */
  warnings?: string[];
  sources?: Source[];
  /** The operator listed it in place of the whole built-in of its name. */
  replacesBuiltIn?: boolean;
  validate?(config: Configured): string[];
  setup?(tenant: Tenant): api.Awaitable<api.Cleanup | undefined> | api.Awaitable<void>;
  tools?: ToolSource;
  prompt?: Prompt;
  wrapModel?(call: ModelCall, next: (call: ModelCall) => Promise<Reply>): Promise<Reply>;
  wrapTool?(call: ToolCall, next: (call: ToolCall) => Promise<ToolOutput>): Promise<ToolOutput>;
  hooks?: Hooks;
  commands?: Command[];
  jobs?: Job[];
  connectors?(config: Configured): api.Connector[];
  endpoints?: api.Endpoint<unknown, Tenant>[];
  routes?: Route[];
  pages?: Page[];
  check?(config: Configured, live?: Tenant): api.Awaitable<Finding[]>;
  attention?(tenant: Tenant, locale: api.Locale): api.Awaitable<api.Attention[]>;
  draftAction?: api.DraftAction<unknown, Tenant>;
}
