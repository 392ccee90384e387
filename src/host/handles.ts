// Makes the handles that one plug-in gets. Each is a new object with only the API's members, so that the kernel's
// own, which reach every tenant, stay inside closures.

import { Deferred } from "../agent/calls.ts";
import { accountOf, definitionOf, sharedApp } from "../config/channels.ts";
import { everyProvider } from "../config/prices.ts";
import { findAgent } from "../config/schema.ts";
import { toolNamesOf } from "../config/tools.ts";
import { erasureQuestion } from "../console/erasure.ts";
import { describeVersions } from "../console/settings/names.ts";
import { keptWith } from "../kernel/chat.ts";
import { forget } from "../kernel/conversations/forget.ts";
import { commandsOf } from "../kernel/ingress/commands.ts";
import { recordAudit } from "../kernel/tenants/audit.ts";
import { meteredModel } from "../kernel/tenants/metering.ts";
import { usageOf } from "../kernel/tenants/usage.ts";
import type {
  ChatContext,
  Cite,
  Configured,
  InTransaction,
  Tenant,
  ToolCall,
  Turn,
} from "../kernel/types.ts";
import { beginWait, waitOf } from "../kernel/waits/begin.ts";
import { listWaits, settleWait } from "../kernel/waits/settle.ts";
import { through } from "../sdk/chat/http.ts";
import { extensionsOf } from "../sdk/extension.ts";
import type * as api from "../sdk/index.ts";
import { prompt } from "../text/prompts.ts";
import { agentsOf, agentView, providerView } from "./agents.ts";
import { connectorsOf } from "./connectors.ts";
import type { Container } from "./container.ts";
import { ask, conversationsOf, peopleOf, send, sendUploaded, targetOf } from "./conversations.ts";
import { documentsOf, searchOf } from "./models.ts";
import { sharedOf } from "./shared.ts";
import { sourcesOf } from "./sources.ts";
import { pluginStorage, secretsOf } from "./storage.ts";
import { chatHandle, turnHandle } from "./turn-handles.ts";

export interface Handles {
  settings(config: Configured, live?: Tenant): api.TenantSettings;
  tenant(tenant: Tenant): api.Tenant;
  chat(context: ChatContext): api.ChatContext;
  turn(turn: Turn): api.Turn;
  call(call: ToolCall): api.ToolCall;
  pendingCall(call: ToolCall, cite: Cite): api.PendingCall;
  /** Lets the plug-in's writes join one of the kernel's transactions. `member` names them in an error. */
  writes<T>(member: string, work: api.InTransaction<T>): InTransaction<T>;
  /** Runs a transaction that the plug-in opens itself. It may catch what its work throws, so that comes back as it is. */
  opened<T>(open: (work: InTransaction<T>) => Promise<T>, work: api.InTransaction<T>): Promise<T>;
}

/** A plug-in may keep things by a handle's identity, and a turn asks for its tenant's many times. */
function memoised<From extends object, To>(make: (from: From) => To): (from: From) => To {
  const made = new WeakMap<From, To>();
  return (from) => {
    const known = made.get(from) ?? make(from);
    made.set(from, known);
    return known;
  };
}

export function handlesFor(plugin: api.Plugin, container: Container): Handles {
  const handles: Handles = {
    settings: (config, live) => settingsView(config, plugin.name, live),
    tenant: memoised((tenant) => tenantHandle(tenant, plugin, handles)),
    chat: (context) => chatHandle(context, handles),
    turn: (turn) => keptWith(turn, handles, () => turnHandle(turn, plugin, handles)),
    call: ({ turn, caller, repeats: _, ...facts }) => ({
      ...facts,
      tool: { confirm: facts.tool.confirm, connector: facts.tool.connector },
      offered: facts.offered.map(({ spec, aliases, listedWith }) => ({ spec, aliases, listedWith })),
      turn: handles.turn(turn),
      caller: agentView(turn.tenant, caller),
    }),
    pendingCall: (call, cite) => ({
      ...handles.call(call),
      cite,
      waited: (kind) => waitOf(call, kind),
      leave(note, work) {
        throw new Deferred<Tenant>(note, handles.writes("leaving a call", work));
      },
      wait({ kind, seconds, note = prompt("loop/waiting"), announce }) {
        throw new Deferred<Tenant>(note, (tx) =>
          beginWait(tx, call, { kind, seconds, targetOf }, (wait) =>
            handles.writes("a wait", (own) => announce(own, wait))(tx),
          ),
        );
      },
    }),
    writes: (member, work) => (tx) => container.inTransaction(member, () => work(handles.tenant(tx))),
    opened(open, work) {
      let thrown: unknown;
      const watched = handles.writes("a transaction", async (tx) => {
        try {
          return await work(tx);
        } catch (error) {
          thrown = error;
          throw error;
        }
      });
      return open(watched).catch((error: unknown) => Promise.reject(thrown ?? error));
    },
  };
  return handles;
}

function settingsView(config: Configured, plugin: string, live?: Tenant): api.TenantSettings {
  const { name, locale, timezone, settingsVersion } = config;
  let connectors: api.TenantSettings["connectors"] | undefined;
  let channels: api.TenantSettings["channels"] | undefined;
  let sources: api.TenantSettings["sources"] | undefined;
  return {
    ...{ name, locale, timezone, settingsVersion },
    settings: config.pluginSettings[plugin],
    agents: agentsOf(config),
    limits: { ...config.limits },
    server: serverView(config),
    get sources() {
      sources ??= sourcesOf(config, live);
      return sources;
    },
    get connectors() {
      connectors ??= connectorsOf(config);
      return connectors;
    },
    toolHosts: config.tool_hosts,
    extensions: (point) => extensionsOf(config.plugins, point),
    alerts: config.alerts,
    selfService: config.self_service,
    get providers() {
      return everyProvider(config).map(({ provider }) => providerView(provider));
    },
    get channels() {
      if (channels) return channels;
      const facts = [...config.channels].map(([name, channel]): [string, api.ChannelFacts] => {
        const { type, admins, teach } = channel;
        const { ids, forPrograms } = definitionOf(channel);
        const { chat, api, confinement } = config.open?.get(name) ?? {};
        const app = sharedApp(channel);
        const shared = app && {
          app: accountOf(app) ?? name,
          routes: confinement?.routes ?? (async () => false),
        };
        return [name, { type, admins, teach, ids, forPrograms, chat, api, shared }];
      });
      channels = new Map(facts);
      return channels;
    },
  };
}

/** A turn reads `workDir`, so the lists are made only when they are asked for. */
function serverView(config: Configured): api.ServerFacts {
  const { workDir, server, worker, network, local = false } = config.deployment;
  return {
    ...{ workDir, local, publicUrl: server.public_url, leaseSeconds: worker.lease_seconds },
    publicDispatcher: async () =>
      (await import("../network/guard.ts")).guardedDispatcher(network.allow_private),
    async publicFetch(url, init) {
      const { addressGuard } = await import("../network/guard.ts");
      return fetch(url, { ...init, ...through(addressGuard(network.allow_private)) });
    },
    keepsSecrets: !!server.secret_key,
    get commands() {
      return commandsOf(config).map(({ name, help }) => ({ name, help }));
    },
    get tools() {
      const more = config.plugins.some(({ tools, listedBy }) => tools && listedBy);
      return { more, builtIn: ["Agent", ...[...toolNamesOf(config.plugins)].flat(2)] };
    },
  };
}

/** Most members are made when they are asked for, since a server may have a thousand tenants. */
function tenantHandle(tenant: Tenant, plugin: api.Plugin, handles: Handles): api.Tenant {
  const { name } = plugin;
  const { services } = tenant;
  let search: api.Tenant["search"] | undefined;
  const members: Omit<api.Tenant, keyof api.TenantSettings | "db" | "sight"> = {
    get log() {
      return tenant.log.child({ plugin: name });
    },
    get storage() {
      return pluginStorage(tenant, name);
    },
    get secrets() {
      return secretsOf(tenant, name);
    },
    get shared() {
      return sharedOf(services, name);
    },
    get conversations() {
      return conversationsOf(tenant);
    },
    get search() {
      search ??= searchOf(tenant, plugin.migrations !== undefined);
      return search;
    },
    get documents() {
      return documentsOf(tenant);
    },
    get signals(): api.Signals {
      const own = (topic: string): string => JSON.stringify([tenant.name, name, topic]);
      return {
        publish: (topic) => services.signals.publish(own(topic)),
        subscribe: (topic, listener) =>
          services.signals.subscribe(
            own(topic),
            () => void services.tasks.run(topic, async () => listener()),
          ),
      };
    },
    get usage() {
      return usageOf(tenant);
    },
    get people() {
      return peopleOf(tenant);
    },
    get waits(): api.Waits {
      return {
        list: (filter) => listWaits(tenant, filter),
        settle: (id, decision) => tenant.transaction((tx) => settleWait(tx, id, decision)),
      };
    },
    now: () => tenant.now(),
    audit: (actor, action, target) => recordAudit(tenant, actor, action, target),
    transaction: (work) => handles.opened((writes) => tenant.transaction(writes), work),
    afterCommit: (action) => tenant.afterCommit(action),
    background: (what, work) => services.tasks.run(what, work),
    send: (...given) => send(tenant, ...given),
    sendUploaded: (...given) => sendUploaded(tenant, ...given),
    ask: (...given) => ask(tenant, name, ...given),
    model(purpose, agentName, { conversation, person, turnId } = {}) {
      const agent = findAgent(tenant, agentName);
      if (!agent)
        throw new Error(`Name one of the agents of ${tenant.name}: ${[...tenant.agents.keys()].join(", ")}.`);
      const { channel, id: conversationId } = conversation ?? {};
      return meteredModel({ tenant, agent, purpose, channel, conversationId, person, turnId });
    },
    forget: (sources, { shownIn } = {}) => tenant.transaction((tx) => forget(tx, sources, shownIn)),
    erasureWarning: (sources, locale) => erasureQuestion({ tenant, locale }, "", sources),
    describeVersions: (locale) => describeVersions(tenant, locale),
    withDraft: (settings, work) => tenant.withDraft(settings, (draft) => work(handles.tenant(draft))),
    latest: () => handles.tenant(tenant.latest()),
  };
  const tables = plugin.migrations && { db: tenant.db, sight: tenant.sight };
  return joined(members, handles.settings(tenant, tenant), tables) as api.Tenant;
}

/** As a spread, but a getter stays one. */
function joined<A extends object, B extends object>(first: A, second: B, more?: object): A & B {
  return Object.defineProperties(Object.assign(first, more), Object.getOwnPropertyDescriptors(second)) as A &
    B;
}
