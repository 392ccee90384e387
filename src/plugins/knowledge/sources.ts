// Where an agent's documents come from, as its settings say.

import { type SQL, sql } from "drizzle-orm";
import {
  type Agent,
  agentOf,
  type SourceCall,
  type SourceKind,
  type TenantSettings,
  withSubAgents,
} from "../../sdk/index.ts";
import { stringArray } from "../../sdk/tables.ts";
import { sha256 } from "../../sdk/text.ts";
import { knowledgeKey } from "./key.ts";

export const UPLOADS = "upload";

export interface DocumentSource {
  agent: Agent;
  key: string;
  /** Changes with any setting that may take a document away from the source. */
  rules: string;
  /** The readers of all its documents, where the settings give them. */
  readers?: string[];
  /** Uploads have none. */
  origin?: Origin;
}

/** A kind of source, with one entry of the settings. */
export interface Origin {
  kind: SourceKind;
  label: string;
  pollSeconds: number;
  /** Its share of its platform's calls, if it is not polled by the clock. */
  monthlyCalls?: number;
  /** Counts the calls of background work until they are charged. */
  meter: { calls: number };
  call(signal: AbortSignal, background?: "background"): Omit<SourceCall, "tenant" | "live">;
}

export const scopeOf = (agent: string): string => `documents:${agent}`;
export const sourceOfDocument = (id: string): string => `document:${id}`;
export const digestOfRules = (rules: unknown): string => sha256(JSON.stringify(rules));
export const isRemote = ({ origin }: DocumentSource): boolean => !!origin && !origin.kind.local;

/** Every agent has a source for uploads, which has no row until the first. */
export function sourcesOf(tenant: TenantSettings, agent: Agent): DocumentSource[] {
  const sources = new Map<string, DocumentSource>([[UPLOADS, { agent, key: UPLOADS, rules: "" }]]);
  const settings = knowledgeKey.of(agent);
  for (const { type, entry, channel, pollSeconds, monthlyCalls } of settings) {
    const kind = tenant.sources.get(type);
    if (!kind) continue;
    const siblings = settings.flatMap((other) => (other.type === type ? other.entry : []));
    const { key, label = key, rules = entry } = kind.identify({ entry, siblings });
    const sharers = (): number =>
      ownersIn(tenant)
        .flatMap(knowledgeKey.of)
        .filter((other) => other.channel === channel && other.monthlyCalls === "shared").length;
    const meter = { calls: 0 };
    sources.set(key, {
      ...{ agent, key, rules: digestOfRules(rules) },
      readers: kind.readers ? undefined : entry.readers,
      origin: {
        ...{ kind, label, pollSeconds, meter },
        monthlyCalls:
          monthlyCalls === "shared" ? (kind.monthlyCalls ?? 0) / Math.max(1, sharers()) : monthlyCalls,
        call: (signal, background) => ({ entry, siblings, agent, signal, meter: background && meter }),
      },
    });
  }
  return [...sources.values()];
}

export function everySource(tenant: TenantSettings): DocumentSource[] {
  return ownersIn(tenant).flatMap((agent) => sourcesOf(tenant, agent));
}

/** Returns the agents and sub-agents that may have documents of their own. */
export function ownersIn({ agents }: TenantSettings): Agent[] {
  return withSubAgents(agents.values()).filter(
    (agent) => agent.path === agent.id || knowledgeKey.of(agent).length,
  );
}

/** A sub-agent with knowledge of its own is named as `main/cook`. */
export function ownerNamed(tenant: TenantSettings, name: string | undefined): Agent {
  return ownersIn(tenant).find(({ path }) => path === name) ?? agentOf(tenant, name);
}

/** Makes a condition on `knowledge_sources s`: the rows of the sources that the agent's settings have. */
export function configured(tenant: TenantSettings, owner: Agent): SQL {
  const keys = sourcesOf(tenant, owner).map(({ key }) => key);
  return sql`s.tenant = ${tenant.name} and s.agent = ${owner.path} and s.key = any (${stringArray(keys)})`;
}

/** This also takes the sources that have left the settings. Those of an agent that has left count as anyone's. */
export function everConfigured(tenant: TenantSettings, owner: Agent): SQL {
  const others = ownersIn(tenant).flatMap(({ path }) => (path === owner.path ? [] : path));
  return sql`s.tenant = ${tenant.name} and s.agent <> all (${stringArray(others)})`;
}

/** Returns the kind of source that opens links to this channel's platform, if there is one. */
export function linkKindOn(
  { channels, sources }: Pick<TenantSettings, "channels" | "sources">,
  channel: string,
): SourceKind | undefined {
  const kind = sources.get(channels.get(channel)?.type ?? "");
  return kind?.onChannel && kind.find ? kind : undefined;
}

/** Whether an agent with no documents can open links to this channel's platform. */
export function opensAnyLink({ channels, sources }: TenantSettings, channel: string): boolean {
  return !!linkKindOn({ channels, sources }, channel) && !channels.get(channel)?.shared;
}
