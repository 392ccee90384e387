// The handle through which a plug-in works on one tenant.

import type { Sourced } from "../agent/steps.ts";
import type { TenantConfig } from "../config/schema.ts";
import type { Db } from "../db/database.ts";
import type { Model } from "../models/model.ts";
import type { Search } from "../search/types.ts";
import type { Log } from "../telemetry/log.ts";
import type { Json, JsonObject } from "../text/json.ts";
import type { Locale, Localized } from "../text/locale.ts";
import type { Agent } from "./agent.ts";
import type { ChannelDefinition, ChatCapabilities, ChatSettings, Destination } from "./channel.ts";
import type { Connector } from "./connections.ts";
import type { Conversations, ForgetOptions, People } from "./conversations.ts";
import type { Documents } from "./documents.ts";
import type { ExtensionPoint } from "./extension.ts";
import type { Awaitable, Cleanup, Provider } from "./plugin.ts";
import type { Button } from "./sending.ts";
import type { Sight } from "./tables.ts";
import type { Conversation, Mandate, Place } from "./turn.ts";
import type { UsageReports } from "./usage.ts";
import type { Waits } from "./waits.ts";

/** Where a model is told that its files are, unless `server.workDir` is set. */
export const WORKSPACE_ROOT = "/workspace";

import type { Dispatcher } from "undici";
import type { PlatformApi } from "./platform.ts";
import type { SourceKind } from "./source.ts";

/** What is known of a tenant without the database. */
export interface TenantSettings<Settings = unknown> {
  name: string;
  locale: Locale;
  timezone: string;
  /** The plug-in's own settings. */
  settings: Settings;
  /** Changes with any setting but a credential. Store it to tell later which settings made a result. */
  settingsVersion: string;
  agents: ReadonlyMap<string, Agent>;
  channels: ReadonlyMap<string, ChannelFacts>;
  /** The operator's `limits` for it, by their names in the settings. */
  limits: Readonly<TenantConfig["limits"]>;
  /** The kinds of knowledge source, of all plug-ins, by type. */
  sources: ReadonlyMap<string, SourceKind>;
  /** The services at which people connect their own accounts, of all plug-ins, by name. */
  connectors: ReadonlyMap<string, Connector>;
  /** The hosts on which its own admin may add tools. Check an address with `isToolHost`. */
  toolHosts: readonly string[];
  /** The chat in which its admins want to hear of trouble. */
  alerts: Destination | undefined;
  /** Every model that its agents may call. */
  providers: readonly Provider[];
  /** Its own admins may change its settings. */
  selfService: boolean;
  server: ServerFacts;
  /** Returns what the plug-ins added to an extension point, in their order. */
  extensions<Value>(point: ExtensionPoint<Value>): Value[];
}

/** One of a tenant's channels, without its credentials. */
export interface ChannelFacts
  extends Pick<ChatSettings, "admins" | "teach">,
    Pick<ChannelDefinition, "type" | "ids" | "forPrograms"> {
  /** What its platform can show and share. A channel for programs has none. */
  chat?: ChatCapabilities;
  /** Calls its platform as the bot. Feishu's channels have it. */
  api?: PlatformApi;
  /** Set if the operator's one app serves many tenants. `api` then reaches what is not this tenant's too. */
  shared?: SharedFacts;
}

export interface SharedFacts {
  /** Names the app, and is the same for each of its tenants. */
  app: string;
  /** Whether this chat, person or department, such as `oc_1`, is routed to the tenant. It may ask the platform. */
  routes(id: string): Promise<boolean>;
}

/** What the operator set for the whole server, as far as a plug-in needs it. */
export interface ServerFacts {
  /** The address at which people reach the server. */
  publicUrl: string | undefined;
  /** Set by the local commands: agents work in this directory and not in the database. */
  workDir: string | undefined;
  /** A command such as `talaria chat` runs this process for one person, who can wait. */
  local: boolean;
  /** Returns a dispatcher for `fetch` that refuses private addresses. Use it for a URL that a model chose, and then destroy it. */
  publicDispatcher(): Promise<Dispatcher>;
  /** A `fetch` that refuses private addresses. Use it for a URL that a tenant's admin chose. */
  publicFetch: typeof fetch;
  /** The operator has set `server.secret_key`, so `tenant.secrets` works. */
  keepsSecrets: boolean;
  /** How long a lease on work should last, so that another process takes it over as soon as it does a turn. */
  leaseSeconds: number;
  /** The names of Talaria's own tools, and whether a listed plug-in may add others. */
  tools: { builtIn: readonly string[]; more: boolean };
  /** The chat commands, of all plug-ins. */
  commands: readonly { name: string; help: Localized }[];
}

/** A handle on one tenant. Nothing that is done through it reaches another, but for SQL of your own. */
export interface Tenant<Settings = unknown> extends TenantSettings<Settings> {
  log: Log;
  now(): Date;
  /** The plug-in's own values. */
  storage: PluginStorage;
  conversations: Conversations;
  people: People;
  waits: Waits;
  usage: UsageReports;
  /** Finds text by its words and its meaning. See `talaria/plugin/search`. */
  search: Search;
  documents: Documents;
  secrets: Secrets;
  shared: Shared;
  signals: Signals;
  /** Adds to the audit log, which holds ids and never content. For a change, call it in that change's transaction. */
  audit(actor: string, action: string, target: string): Promise<void>;
  /** Runs `work` in a transaction. Inside it, use only the handle that it is given. */
  transaction<T>(work: InTransaction<T, Settings>): Promise<T>;
  /** Runs `action` once this handle's transaction has committed, or at once if it is in none. */
  afterCommit(action: () => void): void;
  /** Runs work that no caller waits for, but that shutdown does. A failure is logged. */
  background(name: string, work: () => Promise<unknown>): Promise<void>;
  /**
   * Posts Markdown in a conversation, by its id or at a place in it, or to a platform's chat or person, as in `oc_1`
   * or `lark:ou_1`. Returns false if there is no such chat.
   */
  send(to: string | Place, markdown: string, options?: Sourced & { buttons?: Button[] }): Promise<boolean>;
  /** Posts what a channel's `chat.upload` returned. Post it in a tool's writes, so that a crash cannot post it twice. */
  sendUploaded(to: Place, payload: JsonObject, options?: Sourced): Promise<boolean>;
  /** Has the agent answer `text` in a conversation. Returns false if there is none, or its person has left. */
  ask(conversationId: string, text: string, options?: AskOptions): Promise<boolean>;
  /** An agent's model: metered under `purpose`, within the budget and retried. `payer` says whom it is charged to. */
  model(
    purpose: string,
    agent?: string,
    payer?: { conversation?: Conversation; person?: string; turnId?: string },
  ): Model;
  /** Removes all text that was stored with one of these sources. */
  forget(sources: string[], options?: ForgetOptions): Promise<void>;
  /** Returns sentences that say what else would go with these sources, if anything. Append them to your question. */
  erasureWarning(sources: string[], locale: Locale): Promise<string>;
  /** Returns a function that words a stored `settingsVersion` for a reader. */
  describeVersions(locale: Locale): Promise<(version: string | null) => SettingsChange>;
  /**
   * Runs `work` on the tenant as it would be with `settings` as its own, in the shape of `PUT /settings`. They are
   * checked as for a save, but nothing is saved.
   */
  withDraft<T>(settings: unknown, work: (draft: Tenant<Settings>) => Promise<T>): Promise<T>;
  /** Returns the tenant under its newest settings, outside any transaction. Use it in work that runs for long. */
  latest(): Tenant<Settings>;
  /** The pool, or this handle's transaction. Only a plug-in with `migrations` has it. See `talaria/plugin/tables`. */
  db: Db;
  /** What the caller of a route or page may see, as conditions for your SQL. It comes with `db`. */
  sight: Sight;
}

export interface SettingsChange {
  /** Such as "Version 3". */
  name: string;
  /** When it was saved, or when the file was first run with it. */
  at?: Date;
  changed: string;
}

/** Hints from a plug-in to itself in every process, within one tenant. One may be lost, so poll as well. */
export interface Signals {
  publish(topic: string): void;
  /** Returns the function that unsubscribes, so `setup` can return it. */
  subscribe(topic: string, listener: () => void): () => void;
}

export interface AskOptions {
  /** A key that was used in this conversation before adds nothing. */
  key?: string;
  /** Whom the turn acts for. Without it, it acts for nobody. */
  as?: Mandate;
  /** Stored as the message's `extra`. */
  extra?: JsonObject;
}

/** Writes that join a transaction. They must be quick, and make no network call. */
export type InTransaction<T = unknown, Settings = unknown> = (tx: Tenant<Settings>) => Promise<T>;

export interface PluginStorage {
  /** In a transaction it locks the key until the end, so that two which read and then write it lose no change. */
  get(key: string): Promise<Json | undefined>;
  /** Erasing any of the value's `sources` deletes it. */
  set(key: string, value: Json, options?: Sourced): Promise<void>;
  delete(key: string): Promise<void>;
  /** Returns entries in the order of their keys, 100 unless `limit` says otherwise. */
  list(range?: { prefix?: string; after?: string; limit?: number }): Promise<{ key: string; value: Json }[]>;
}

/** Encrypts what must not be readable in the database or a backup, such as a token, under `server.secret_key`. */
export interface Secrets {
  /**
   * The result opens only for this plug-in and `owner`, and unless it is `forAllTenants` only for this tenant. It throws
   * if the operator has set no key.
   */
  seal(text: string, owner: string, forAllTenants?: boolean): string;
  /** Returns nothing if it was sealed under a key that the operator no longer lists, or for another owner. */
  open(sealed: string, owner: string, forAllTenants?: boolean): string | undefined;
}

/**
 * Holds what should outlive a reload for as long as some settings need it, such as a connection. A key belongs to the
 * plug-in and to this process, so put the tenant's name in it unless tenants may share the thing.
 *
 * @example
 * setup: (tenant) => tenant.shared.retain([keyOf(tenant)]),
 * async tools({ tenant }) { return toolsOf(await tenant.shared.get(keyOf(tenant), () => connect(tenant.settings))); }
 */
export interface Shared {
  /** Marks keys as needed until the returned function is called. What is then needed by nobody is closed. */
  retain(keys: string[]): Cleanup;
  /** Returns what is under a key, and opens it on first use. */
  get<T extends Awaitable<Closable>>(key: string, open: () => T): T;
  /** Returns what is under a key, if it has been opened. */
  find<T extends Awaitable<Closable>>(key: string): T | undefined;
}

export interface Closable {
  close(): Promise<unknown>;
}
