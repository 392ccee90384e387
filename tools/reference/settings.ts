// Makes the editor's JSON Schema and the reference of settings from the schemas that Talaria itself checks with.
import { z } from "zod";
import { BUILT_IN_CHANNELS } from "../../src/channels/registry.ts";
import { agentSchema, IMPORT_KEYS, UNUSED_KEYS } from "../../src/config/agent-schema.ts";
import { chatKeys, programKeys } from "../../src/config/channels.ts";
import { llmSchema } from "../../src/config/llm.ts";
import { configSchema, tenantSchema } from "../../src/config/schema.ts";
import { sharingKeys } from "../../src/config/shared.ts";
import { BUILT_IN_PLUGINS } from "../../src/plugins/index.ts";

/** For each part of the file: its heading, and the page that explains each key, or else `*`. */
const PARTS: Record<string, [string, Record<string, string>]> = {
  root: [
    "The top level",
    {
      "*": "configuration",
      oidc: "sign-in",
      defaults: "tenants",
      templates: "tenants",
      shared_channels: "tenants",
      network: "tenants",
      plugins: "plugins",
      cors_origins: "openai",
    },
  ],
  tenant: [
    "A tenant, a template or `defaults`",
    {
      "*": "configuration",
      self_service: "tenants",
      tool_hosts: "connections",
      models: "tenants",
      plugins: "plugins",
      retention_days: "erasure",
      alerts: "money",
      daily_tokens: "money",
      person_daily_tokens: "money",
      monthly_cost: "money",
    },
  ],
  agent: [
    "An agent",
    {
      ...{
        "*": "agents",
        ...Object.fromEntries([...IMPORT_KEYS, ...UNUSED_KEYS].map((key) => [key, "nexau"])),
        middlewares: "agents",
        tracers: "agents",
        memory: "memory",
        history: "memory",
        tasks: "tools",
        knowledge: "knowledge",
        approval: "approvals",
        handoff: "handoff",
        skills: "skills",
        outage_seconds: "providers",
      },
      ...{
        tools: "tools",
        mcp_servers: "tools",
        openapi: "tools",
        office: "connections",
        shell: "tools",
        shell_timeout: "tools",
        web_search: "tools",
      },
      ...{ vision: "files", transcription: "files", embeddings: "search", reranker: "search" },
    },
  ],
  llm: ["A model", { "*": "agents" }],
  chat: ["Every chat channel", { "*": "chat" }],
  shared: ["A shared channel, beside a Feishu or Zulip channel's keys", { "*": "tenants" }],
  feishu: ["A channel of `type: feishu`", { "*": "feishu" }],
  zulip: ["A channel of `type: zulip`", { "*": "zulip" }],
  webhook: ["A channel of `type: webhook`", { "*": "webhooks" }],
};

const ref = (name: string) => ({ $ref: `#/definitions/${name}` });

function convert(schema: z.ZodType): any {
  const { $schema, ...converted } = z.toJSONSchema(schema, {
    io: "input",
    target: "draft-7",
    unrepresentable: "any",
    override({ zodSchema, jsonSchema }: any) {
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
      // zod leaves out the default of a field that is transformed, as most here are.
      const fields = Object.entries<z.ZodType>(zodSchema.shape ?? {});
      if (fields.length === 0) return;
      jsonSchema.defaults = fields.map(([key, field]) => [key, defaultOf(field)]);
      jsonSchema.required = fields.flatMap(([key, field]) => (field.safeParse(undefined).success ? [] : key));
    },
  });
  const finish = (key: string, node: any) => {
    if (!Array.isArray(node?.defaults)) return node;
    if (key && node.properties?.max_tokens_name) return ref("llm");
    const { defaults, ...rest } = node;
    for (const [name, value] of defaults)
      rest.properties[name] = { ...rest.properties[name], default: value };
    return rest;
  };
  return JSON.parse(JSON.stringify(converted, finish));
}

function defaultOf({ def }: any): unknown {
  return def.defaultValue ?? ((def.innerType ?? def.in) && defaultOf(def.innerType ?? def.in));
}

function parts() {
  const [root, tenant] = [convert(configSchema(".")), convert(tenantSchema(".", BUILT_IN_PLUGINS))];
  Object.assign(root.properties, {
    shared_channels: { type: "object", additionalProperties: ref("shared") },
    defaults: ref("tenant"),
    templates: { type: "object", additionalProperties: ref("tenant") },
    tenants: { type: "object", additionalProperties: ref("tenant") },
  });
  tenant.properties.agents = {
    type: "object",
    additionalProperties: { anyOf: [{ type: "string", title: "a file's path" }, ref("agent")] },
  };
  tenant.properties.plugins = { type: "object", additionalProperties: {} };
  tenant.properties.channels = { type: "object", additionalProperties: ref("channel") };
  const agent = convert(
    agentSchema(
      ".",
      BUILT_IN_PLUGINS.flatMap(({ agentKeys }) => agentKeys ?? []),
    ),
  );
  agent.properties.knowledge.items = {
    title: "a path, `{ path, readers }`, or `{ feishu }` with `wiki`, `folder` or `links`",
  };
  // These entries have short forms, which are expanded before their schemas see them.
  agent.properties.tools.items = {
    anyOf: [{ type: "string", title: "a name" }, agent.properties.tools.items],
  };
  for (const server of optionsOf(agent.properties.mcp_servers.items))
    server.required = server.required.filter((key) => key !== "type");
  // What an entry holds depends on the Python class that it names.
  for (const key of IMPORT_KEYS)
    agent.properties[key] = { type: "array", items: { title: "`{ import, params }`" } };
  const channels = BUILT_IN_CHANNELS.map(({ type, settings, forPrograms }) => {
    const own = convert((typeof settings === "function" ? settings(".") : settings) as z.ZodType);
    return [
      type,
      { ...own, properties: { ...own.properties, ...(forPrograms && convert(programKeys).properties) } },
    ];
  });
  return {
    root,
    tenant,
    agent,
    llm: convert(llmSchema),
    chat: convert(chatKeys),
    shared: convert(sharingKeys),
    ...Object.fromEntries(channels),
  };
}

/** Any value may be a variable or a number where text is meant, and any key may come from `defaults`. */
function lenient({ required, ...node }: any): any {
  for (const key of ["items", "additionalProperties"])
    if (typeof node[key] === "object") node[key] = lenient(node[key]);
  if (node.properties)
    node.properties = Object.fromEntries(
      Object.entries(node.properties).map(([key, value]) => [key, lenient(value)]),
    );
  const { oneOf, anyOf = oneOf, ...rest } = node;
  if (anyOf) return { ...rest, anyOf: anyOf.map(lenient) };
  if (["object", "array", undefined].includes(node.type)) return node;
  const { default: fallback, format, ...value } = node;
  if (value.type === "string" && !value.enum && !value.const) value.type = ["string", "number"];
  return { default: fallback, anyOf: [value, ref("variable")] };
}

export function jsonSchema(): string {
  const { root, chat, ...others } = Object.fromEntries(
    Object.entries(parts()).map(([name, part]) => [name, lenient(part)]),
  );
  for (const { type, forPrograms } of BUILT_IN_CHANNELS)
    Object.assign(others[type].properties, { type: { const: type } }, !forPrograms && chat.properties);
  const types = BUILT_IN_CHANNELS.map(({ type }) => type);
  const channel = {
    type: "object",
    // A plug-in may add a type, so an unknown one is no mistake.
    properties: { type: { type: "string", examples: types } },
    allOf: types.map((type) => ({
      if: { not: { required: ["type"], properties: { type: { const: type } } } },
      else: ref(type),
    })),
  };
  const definitions = { ...others, channel, variable: { type: "string", pattern: "\\$\\{" } };
  return `${JSON.stringify({ $schema: "http://json-schema.org/draft-07/schema#", title: "talaria.yaml", ...root, definitions }, null, 2)}\n`;
}

const optionsOf = (node: any): any[] => (node.anyOf ?? node.oneOf)?.flatMap(optionsOf) ?? [node];
const anchor = (heading: string) =>
  heading
    .toLowerCase()
    .replace(/[^\w ]/g, "")
    .replaceAll(" ", "-");

function kindsOf(node: any): string[] {
  return optionsOf(node).flatMap(
    ({ $ref, type, title, items, additionalProperties, properties, minimum, maximum, ...option }) => {
      const [heading] = PARTS[$ref?.split("/").at(-1)] ?? [];
      if ($ref)
        return heading
          ? `[${heading.split(",")[0]!.toLowerCase()}](#${anchor(heading)})`
          : "[a channel](#every-chat-channel)";
      if (option.enum ?? option.const)
        return [option.enum ?? option.const].flat().map((value) => `\`${value}\``);
      if (type === "array") return `list of ${[...new Set(kindsOf(items ?? {}))].join(" or ")}`;
      if (type === "object")
        return !properties && additionalProperties?.constructor === Object
          ? `map of ${kindsOf(additionalProperties).join(" or ")}`
          : "keys";
      if (type === "integer" || type === "number")
        return `${type === "integer" ? "integer" : "number"}${minimum === undefined ? "" : maximum ? ` ${minimum}–${maximum}` : ` ≥${minimum}`}`;
      return title ?? { string: "text", boolean: "boolean", null: [] }[type as string] ?? "anything";
    },
  );
}

interface Row {
  kinds: string[];
  fallback: unknown;
  required: boolean;
}

function rowsOf(node: any, path: string, rows = new Map<string, Row>()): Map<string, Row> {
  for (const option of optionsOf(node)) {
    if (option.items) rowsOf(option.items, `${path}[]`, rows);
    if (option.additionalProperties) rowsOf(option.additionalProperties, `${path}.NAME`, rows);
    for (const [key, value] of Object.entries<any>(option.properties ?? {})) {
      const name = path ? `${path}.${key}` : key;
      const kinds = [...new Set([...(rows.get(name)?.kinds ?? []), ...kindsOf(value)])];
      if (kinds.join() !== "keys")
        rows.set(name, {
          kinds,
          fallback: value.default,
          required: optionsOf(node).every(({ required }) => required?.includes(key)),
        });
      rowsOf(value, name, rows);
    }
  }
  return rows;
}

export function referencePage(): string {
  const all = parts();
  const sections = Object.entries(PARTS).map(([part, [heading, pages]]) => {
    // Keys of one parent that take the same and have the same default share a row.
    const alike = new Map<string, { links: string[]; rest: string }>();
    for (const [key, { kinds, fallback, required }] of rowsOf(all[part], "")) {
      const page = key
        .split(/\W+/)
        .reduce((found, segment) => (found === pages["*"] && pages[segment]) || found, pages["*"]!);
      const shown =
        fallback === undefined || (typeof fallback === "object" && !Object.keys(fallback ?? {}).length)
          ? ""
          : `\`${JSON.stringify(fallback).replaceAll('"', "")}\``;
      const rest = `${kinds.join(", ")} | ${required ? "required" : shown}`;
      const group = [key.slice(0, key.lastIndexOf(".") + 1), page, rest].join();
      alike.set(group, { rest, links: [...(alike.get(group)?.links ?? []), `[\`${key}\`](${page}.md)`] });
    }
    const lines = [...alike.values()].map(({ links, rest }) => `| ${links.join(", ")} | ${rest} |`);
    return [`## ${heading}`, "", "| Key | Takes | Default |", "| --- | --- | --- |", ...lines].join("\n");
  });
  return `# Every setting

Each key of \`talaria.yaml\` links to the page that explains it. For completion and checks in an editor, start the file with:

\`\`\`yaml
# yaml-language-server: $schema=node_modules/talaria/talaria.schema.json
\`\`\`

\`npm run docs:settings\` makes this page and that schema from the code.

${sections.join("\n\n")}
`;
}
