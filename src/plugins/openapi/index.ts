// Any HTTP API as tools, from its OpenAPI file, with a shared key or as each person.

import {
  type Connector,
  declaredTools,
  definePlugin,
  type TenantSettings,
  type Tool,
  type Turn,
  withSubAgents,
} from "../../sdk/index.ts";
import { definePrompts } from "../../sdk/text.ts";
import { confirmationOf, fetchFor, namesTakenTwice } from "../mcp/index.ts";
import { callOperation, requestOf } from "./call.ts";
import { checkFiles } from "./check.ts";
import { type Api, apisIn, openapiKey } from "./key.ts";
import type { Operation } from "./operations.ts";
import { fetchSpec, keyOf, problemWith, specOf } from "./remote.ts";
import { type Catalogue, searchTool } from "./search.ts";
import type { Spec } from "./spec.ts";
import { t } from "./words.ts";

export { openapiKey } from "./key.ts";
export { fetchSpec, specOf } from "./remote.ts";

const MOST_SHOWN = 30;

const prompt = definePrompts({
  unread: "[The tools of {{ name }} are missing just now. If the request needs them, say so.]",
});

const allApis = (tenant: TenantSettings): Api[] =>
  withSubAgents(tenant.agents.values()).flatMap((agent) => apisIn(tenant, agent));

export default definePlugin({
  name: "openapi",
  agentKeys: [openapiKey],
  extensions: [
    declaredTools.add((agent) =>
      openapiKey
        .of(agent)
        .flatMap(({ name, spec }) => (typeof spec === "string" ? `api__${name}__*` : spec.names)),
    ),
  ],
  validate: ({ agents }) =>
    [...agents].flatMap(([id, agent]) =>
      namesTakenTwice(openapiKey.of(agent)).map(
        (name) => `agents.${id}.openapi: the name ${name} is used twice`,
      ),
    ),
  setup: (tenant) =>
    tenant.shared.retain(
      allApis(tenant).flatMap((api) => (typeof api.spec === "string" ? keyOf(tenant, api) : [])),
    ),
  connectors: (tenant) => allApis(tenant).flatMap((api) => (api.auth ? connectorOf(tenant, api) : [])),
  tools: (turn) => (openapiKey.of(turn.agent).length ? toolsOf(turn) : []),
  prompt: { after: (turn) => (openapiKey.of(turn.agent).length ? unreadIn(turn) : undefined) },
  check: (tenant) => checkFiles(tenant, allApis(tenant)),
  async attention(tenant, locale) {
    const problems = allApis(tenant).flatMap((api) => {
      // Fetching may take longer than a page should, so it shows what an earlier visit or turn found.
      void specOf(tenant, api);
      const problem = typeof api.spec === "string" && problemWith(tenant, api);
      return problem ? { name: api.name, problem } : [];
    });
    return problems.map(({ name, problem }) => ({
      kind: "stop",
      text: t(locale, "unread", { name }),
      detail: problem,
      path: "/tools",
    }));
  },
});

async function unreadIn({ tenant, agent }: Turn): Promise<string | undefined> {
  const notes: string[] = [];
  for (const api of apisIn(tenant, agent))
    if (!(await specOf(tenant, api)).spec) notes.push(prompt("unread", { name: api.name }));
  return notes.join("\n") || undefined;
}

function connectorOf(tenant: TenantSettings, api: Api): Connector {
  const { name, base_url, oauth, own } = api;
  return {
    ...{ name, oauth, address: base_url, publicOnly: own },
    async discover(signal) {
      const { scopes, ...urls } = (await fetchSpec(tenant, api, signal)).signIn;
      if (oauth?.issuer || oauth?.token_url) return { scopes };
      const absolute = Object.entries(urls).flatMap(([key, url]) =>
        url ? [[key, URL.canParse(url) ? url : new URL(url, `${base_url}/`).href]] : [],
      );
      return { scopes, ...Object.fromEntries(absolute) };
    },
  };
}

/** A large file's operations are parsed once, and not for each turn. */
const parsed = new WeakMap<Spec, Catalogue>();

async function toolsOf(turn: Turn): Promise<Tool[]> {
  const apis = apisIn(turn.tenant, turn.agent);
  const found = await Promise.all(
    apis.map(async (api) => {
      const { spec } = await specOf(turn.tenant, api);
      if (!spec) return [];
      const catalogue = parsed.get(spec) ?? { operations: JSON.parse(spec.operations) as Operation[] };
      parsed.set(spec, catalogue);
      return {
        catalogue,
        tools: catalogue.operations.map((operation) => toolOf(turn, api, spec, operation)),
      };
    }),
  ).then((all) => all.flat());
  const tools = found.flatMap(({ tools }) => tools);
  // Those that are found by searching stay ordinary tools, so approval and the other guards see each by its own name.
  return tools.length > MOST_SHOWN
    ? [
        searchTool(
          apis,
          found.map(({ catalogue }) => catalogue),
        ),
        ...tools,
      ]
    : tools.map((tool) => Object.assign(tool, { cue: undefined }));
}

function toolOf(turn: Turn, api: Api, { names }: Spec, operation: Operation): Tool {
  const { name, auth } = api;
  const { id, method, spec } = operation;
  const reads = method === "get" || method === "head";
  const confirm: Tool["confirm"] = (input) => {
    // Nobody is asked about a call that could not be made.
    requestOf(api, operation, input);
    return confirmationOf(turn.tenant, name, spec.description.split("\n", 2).reverse().join(" · "), input);
  };
  return {
    spec,
    cue: "name",
    aliases: [`api__${name}__${id}`],
    listedWith: names,
    external: !reads,
    destructive: !reads,
    parallel: reads && !auth,
    connector: auth && name,
    confirm: auth && !reads ? confirm : undefined,
    run(input, { signal }) {
      const call = (token?: string): Promise<string> =>
        callOperation(api, operation, input, { signal, token, fetch: fetchFor(turn.tenant, api) });
      return auth ? turn.connection(name).use(call) : call();
    },
  };
}
