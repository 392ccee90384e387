// An agent's `approval` settings.

import {
  defineAgentKey,
  destinationSchema,
  flag,
  integer,
  type KeyContext,
  line,
  type OwnField,
  type Tenant,
  trimmedString,
  z,
} from "../../sdk/index.ts";
import { t } from "./words.ts";

export const KIND = "approval";
export const CONFIRMATION = "confirmation";
export const MAX_REASON_CHARS = 2000;

const words = t.inEveryLocale;
const person = trimmedString.pipe(
  z.string().regex(/^[^:\s]+:[^\s*]+$/, "must be a channel and a user id, such as lark:ou_1"),
);
const pattern = line.pipe(
  z.string().regex(/^[\w.-]*(\*[\w.-]*){0,3}$/, "must be a tool's name, with up to three * in it"),
);

const schema = z
  .strictObject({
    tools: z.array(trimmedString).default([]),
    destructive: flag.default(false),
    approvers: z.array(person).optional(),
    allow_self: flag.default(true),
    notify: destinationSchema.optional(),
    timeout_seconds: integer(1).default(3600),
  })
  .prefault({});

export type Rules = z.infer<typeof schema>;

/**
 * A tenant may ask for more approvals than the operator, never fewer. With `approvers` or `notify`, an editor could
 * bring what is asked for in a DM to someone of their choice.
 */
const own: OwnField[] = [
  {
    ...{ key: "tools", schema: z.array(pattern).max(200), editors: true, kind: "list" },
    ...{ label: words("form.tools"), hint: words("form.tools.hint") },
    tighten: (operators: string[], more: string[]) => [...new Set([...operators, ...more])],
  },
  {
    ...{ key: "approvers", schema: z.array(person).max(500), kind: "list", pick: ["person"], usual: [] },
    ...{ label: words("form.approvers"), hint: words("form.approvers.hint") },
  },
  {
    ...{ key: "allow_self", schema: flag, editors: true, kind: "flag", label: words("form.allowSelf") },
    tighten: (operators, allowed) => operators && allowed,
  },
  {
    ...{ key: "destructive", schema: flag, editors: true, kind: "flag", label: words("form.destructive") },
    tighten: (operators, guarded) => operators || guarded,
  },
  { key: "notify", schema: destinationSchema, kind: "chat", label: words("form.notify") },
  { key: "timeout_seconds", schema: integer(1, 30 * 86_400), editors: true },
];

export const approval = defineAgentKey<Rules>({
  name: "approval",
  schema,
  own,
  inherit: (rules, parent) => ({
    ...rules,
    tools: [...rules.tools, ...parent.tools],
    destructive: rules.destructive || parent.destructive,
  }),
  load: (rules, context) => ({ ...rules, tools: [...rules.tools, ...withPermissions(context)] }),
});

/** This reads the MCP plug-in's key, without importing a plug-in that imports this one. */
export const mcpServers = defineAgentKey({
  name: "mcp_servers",
  schema: z.custom<{ name: string; permissions?: unknown; tool_permissions?: object }[] | undefined>(),
});

/** Returns the tools that have NexAU's `permissions`. They all need approval, since to ignore the key would allow more. */
function withPermissions({ tools, other, warn }: KeyContext): string[] {
  const names: string[] = [];
  const guard = (path: PropertyKey[], name: string): void => {
    names.push(name);
    warn(path, `allow and deny are not applied, so every call of ${name} needs an admin's approval`);
  };
  for (const [index, { name, restricted }] of tools.entries()) {
    if (restricted) guard(["tools", index, "permissions"], name);
  }
  for (const [index, { name, permissions, tool_permissions }] of other(mcpServers)?.entries() ?? []) {
    if (permissions) guard(["mcp_servers", index, "permissions"], `mcp__${name}__*`);
    for (const [tool, rules] of Object.entries(tool_permissions ?? {})) {
      if (rules) guard(["mcp_servers", index, "tool_permissions", tool], `mcp__${name}__${tool}`);
    }
  }
  return names;
}

/** Returns nothing if the agent has left the settings. */
export function rulesOf({ agents }: Tenant, name: string): Rules | undefined {
  const agent = agents.get(name);
  return agent && approval.of(agent);
}
