// How tools, memory, skills and the rest join the pipeline, which imports none of them.
import type { AgentEvent } from "../agent/events.ts";
import type { Step } from "../agent/steps.ts";
import type { Tool } from "../agent/tool.ts";
import type { AgentConfig, LlmConfig } from "../config/agent.ts";
import type { Db } from "../db/database.ts";
import type { Conversation, Message } from "../kernel/conversations/tables.ts";
import type { Core, Tenant } from "../kernel/services.ts";
import type { Call, Model, ModelFault, Part } from "../models/model.ts";
import type { Notice } from "../text/locale.ts";

/** Writes that join one of the pipeline's own transactions. They must make no network call. */
export type InTransaction = (tx: Db) => Promise<unknown>;

export interface Feature {
  name: string;
  /** The tools on offer. The list must not vary with the speaker, or the prefix would. */
  tools?(turn: Turn): Offer[] | Promise<Offer[]>;
  /** Sections of the system prompt. Called only when the prefix is built; `commit` is stored with it. */
  prefix?(turn: Turn, toolNames: string[]): Promise<{ sections: string[]; commit?: InTransaction }>;
  /** A step before the messages, with the feature's name as its origin. After an erasure it is asked for again. */
  notes?(turn: Turn): Promise<Opening | undefined>;
  /** Follow the messages, in their step. */
  attachments?(turn: Turn): Promise<Opening | undefined>;
  /** Runs before each call, a sub-agent's too. A plain error refuses the call; `Paused` parks the turn. */
  permit?(turn: Turn, call: Call, tool: Tool<Db>): Promise<void>;
  /** Called as each attempt at a turn starts. */
  watch?(turn: Turn): Watcher | undefined;
  /** Commits with the end of a turn, once. Return nothing where possible: a transaction costs time. */
  closing?(turn: Turn, ending: Ending): InTransaction | undefined;
  commands?: Command[];
  jobs?: Job[];
  /** Called after the settings are loaded or reloaded, in every role. */
  configure?(): Promise<void>;
  /** Removes what the feature holds, before the messages themselves go. */
  erase?(tx: Db, erasure: Erasure): Promise<void>;
  close?(): Promise<void>;
}

/** The scope of a turn, set by the server. No argument from a model widens it. */
export interface Turn {
  core: Core;
  id: string;
  tenant: Tenant;
  agent: AgentConfig;
  conversation: Conversation;
  /** The messages being answered, in order. Never empty. */
  messages: Message[];
  /** The distinct people behind them. */
  people: string[];
  /** The session's steps, and those of this turn among them. Both grow as the turn runs. */
  history: readonly Step[];
  steps: readonly Step[];
  /** An earlier attempt committed the opening. */
  resumed: boolean;
  signal: AbortSignal;
  /** The agent's model, or another one: metered, within the budget and retried. */
  model(purpose: string, config?: LlmConfig): Model;
  /** A transaction that commits only while this worker holds the lease. */
  commit<T>(work: (tx: Db) => Promise<T>): Promise<T>;
}

export interface Offer {
  tool: Tool<Db>;
  /** Part of the set that an agent without a `tools` list gets. */
  standard: boolean;
  /** Given even to an agent whose `tools` list leaves it out. */
  always?: boolean;
}

export interface Opening {
  content: Part[];
  commit?: InTransaction;
}

export interface Watcher {
  event?(event: AgentEvent): void;
  /** Awaited before the end is committed. There is no ending if the turn pauses or this worker gives it up. */
  end?(ending: Ending | undefined, paused: boolean): void | Promise<void>;
}

export interface Ending {
  status: "completed" | "failed" | "cancelled";
  reason:
    | "answered"
    | "command"
    | "stop_tool"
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

export interface Command {
  name: string;
  help: Notice;
  /** It waits for its turn, and does not act at once. */
  queued?: boolean;
  /** A queued command that erases. It runs under `lockAcrossConversations`. */
  erases?: boolean;
  /** Returns the reply, which commits together with the command's effect. */
  run(context: CommandContext): Promise<string>;
}

export interface CommandContext {
  core: Core;
  tx: Db;
  tenant: Tenant;
  agent: AgentConfig;
  conversation: Conversation;
  message: Message;
  /** What follows the command's name. */
  args: string;
  afterCommit(action: () => void): void;
}

export interface Job {
  name: string;
  everyMs: number;
  /** One worker runs it in each period. Otherwise all of them do. */
  exclusive?: boolean;
  run(signal: AbortSignal): Promise<void>;
}

export type Erasure = { tenant: string } & (
  | { kind: "conversation"; conversation: Conversation }
  | { kind: "person"; person: string }
  | { kind: "age"; before: Date }
);
