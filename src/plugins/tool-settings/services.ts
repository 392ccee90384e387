// The two kinds of service, and where each is kept in a tenant's own settings.

import {
  type Agent,
  forbidden,
  type JsonObject,
  notFound,
  type Tenant,
  type Visit,
  z,
} from "../../sdk/index.ts";
import { type Access, mcpServers, problemOf, tryServer } from "../mcp/index.ts";
import { fetchSpec, openapiKey, specOf } from "../openapi/index.ts";
import { t } from "./words.ts";

export interface ListedTool {
  /** Its name at the service, as `include` has it. */
  id: string;
  /** Its name for the model, as `approval.tools` has it. */
  name: string;
  about: string;
}

export interface Listing {
  tools: ListedTool[];
  /** What the service has but cannot be made a tool. */
  leftOut: { name: string; reason: string }[];
}

export interface Seen {
  state: "working" | "failed" | "read" | "unseen";
  problem?: string;
}

export interface Kind {
  key: "mcp_servers" | "openapi";
  /** Its tools' names start with this, and then the service's name. */
  prefix: string;
  /** The members that hold addresses. */
  urls: ("url" | "spec" | "base_url")[];
  /** Returns the tenant's and the operator's, each with a way to see how it is doing that calls no tool. */
  of(agent: Agent): (Access & { seen(tenant: Tenant): Promise<Seen> })[];
  /** Asks the service now, for all its tools. */
  list(tenant: Tenant, agent: Agent, name: string, signal: AbortSignal): Promise<Listing>;
}

function listed(id: string, { name, description }: { name: string; description: string }): ListedTool {
  return { id, name, about: description.split("\n", 2).join(" ").trim() };
}

function named<Entry extends Access>(entries: Entry[], name: string): Entry {
  const found = entries.find((entry) => entry.own && entry.name === name);
  if (!found) throw notFound("tool");
  return found;
}

export const KINDS: Kind[] = [
  {
    ...{ key: "mcp_servers", prefix: "mcp", urls: ["url"] },
    of: (agent) =>
      mcpServers.of(agent).map((server) => ({
        ...server,
        async seen(tenant) {
          const problem = await problemOf(tenant, server);
          return problem ? { state: "failed", problem } : { state: problem === null ? "working" : "unseen" };
        },
      })),
    async list(tenant, agent, name) {
      const { tools, leftOut } = await tryServer(tenant, {
        ...named(mcpServers.of(agent), name),
        include: undefined,
        timeout: 10,
      });
      return { tools: tools.map(({ name: id, spec }) => listed(id, spec)), leftOut };
    },
  },
  {
    ...{ key: "openapi", prefix: "api", urls: ["spec", "base_url"] },
    of: (agent) =>
      openapiKey.of(agent).map((api) => ({
        ...api,
        async seen(tenant) {
          const { problem } = await specOf(tenant, api);
          return { state: problem ? "failed" : "read", problem };
        },
      })),
    async list(tenant, agent, name, signal) {
      const { operations, leftOut } = await fetchSpec(
        tenant,
        { ...named(openapiKey.of(agent), name), include: ["*"] },
        signal,
      );
      const found: { id: string; spec: { name: string; description: string } }[] = JSON.parse(operations);
      return {
        tools: found.map(({ id, spec }) => listed(id, spec)),
        leftOut: leftOut.map(({ id, reason }) => ({ name: id, reason })),
      };
    },
  },
];

const texts = z.record(z.string(), z.string());
const entry = z.looseObject({
  name: z.string(),
  url: z.string().optional(),
  spec: z.string().optional(),
  base_url: z.string().optional(),
  auth: z.string().optional(),
  headers: texts.optional(),
  oauth: z.record(z.string(), z.union([z.string(), z.array(z.string())])).optional(),
  include: z.array(z.string()).optional(),
});
const agentSettings = z.looseObject({
  mcp_servers: z.array(entry).optional(),
  openapi: z.array(entry).optional(),
  approval: z.looseObject({ tools: z.array(z.string()).optional() }).optional(),
});
const settings = z.looseObject({ agents: z.record(z.string(), agentSettings).default({}) });

export type Entry = z.infer<typeof entry>;

/** What an agent's own settings say of one kind of service. */
export interface Saved {
  entries: Entry[];
  /** All of its `approval.tools`. */
  guarded: string[];
}

export function savedIn(all: JsonObject, agent: Agent, { key }: Kind): Saved {
  const own = settings.parse(all).agents[agent.id];
  return { entries: own?.[key] ?? [], guarded: own?.approval?.tools ?? [] };
}

export interface Target {
  agent: Agent;
  kind: Kind;
  /** The page that adds one. A service's own page is under it. */
  path: string;
  saved(): Promise<Saved>;
  /** Saves a change to the newest settings. `index` is the entry whose problems go beside the form's fields. */
  save(change: (saved: Saved) => Saved, index?: number): Promise<string>;
}

export function targetOf({ tenant, params, ownSettings: access, locale }: Visit): Target {
  const [agent, kind] = [tenant.agents.get(params.agent ?? ""), KINDS.find(({ key }) => key === params.kind)];
  if (!agent || !kind) throw notFound("page");
  if (!access) throw forbidden(t(locale, "inFile"));
  const orNothing = <T>(list: T[]): T[] | undefined => (list.length ? list : undefined);
  return {
    ...{ agent, kind },
    path: `/tools/${agent.id}/${kind.key}`,
    saved: async () => savedIn(await access.read(), agent, kind),
    save: (change, index) =>
      access.save(
        (all) => {
          const { entries, guarded } = change(savedIn(all, agent, kind));
          const { agents, ...rest } = settings.parse(all);
          const approval = { ...agents[agent.id]?.approval, tools: orNothing(guarded) };
          const hasRules = Object.values(approval).some((value) => value !== undefined);
          const own = {
            ...agents[agent.id],
            [kind.key]: orNothing(entries),
            approval: hasRules ? approval : undefined,
          };
          return JSON.parse(JSON.stringify({ ...rest, agents: { ...agents, [agent.id]: own } }));
        },
        ["agents", agent.id, kind.key, String(index)],
      ),
  };
}

export function entryIn({ entries }: Saved, name: string | undefined): Entry {
  const found = entries.find((one) => one.name === name);
  if (!found) throw notFound("tool");
  return found;
}

export const prefixOf = ({ prefix }: Kind, name: string): string => `${prefix}__${name}__`;
