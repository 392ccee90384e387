// An agent's `mcp_servers`.

import { resolve } from "node:path";
import {
  type Agent,
  defineAgentKey,
  flag,
  httpUrl,
  nonNegative,
  type OwnField,
  prose,
  type TenantSettings,
  toolPermissions,
  trimmedString,
  z,
} from "../../sdk/index.ts";
import { isRecord } from "../../sdk/text.ts";
import {
  type Access,
  checkSignIn,
  isPermitted,
  ownHeaders,
  ownPatterns,
  serviceName,
  signInKeys,
} from "./access.ts";
import { t } from "./words.ts";

function mcpServerSchema(dir: string) {
  const texts = z.record(z.string(), z.preprocess(String, z.string())).default({});
  const common = {
    name: trimmedString,
    timeout: nonNegative.default(30),
    disable_parallel: flag.default(false),
    source_id: trimmedString.nullish(),
    include: z.array(trimmedString).optional(),
    exclude: z.array(trimmedString).default([]),
    identity: flag.default(false),
    permissions: toolPermissions,
    tool_permissions: z.record(z.string(), toolPermissions).nullish(),
  };
  const withType = (value: unknown): unknown =>
    isRecord(value) ? { type: value.url ? "http" : "stdio", ...value } : value;
  return z.preprocess(
    withType,
    z.discriminatedUnion("type", [
      z.strictObject({
        ...common,
        type: z.literal("stdio"),
        command: trimmedString,
        args: z.array(prose).default([]),
        env: texts,
        cwd: trimmedString.prefault(".").transform((path) => resolve(dir, path)),
      }),
      z
        .strictObject({ ...common, ...signInKeys, type: z.literal("http"), url: httpUrl, headers: texts })
        .superRefine(checkSignIn),
    ]),
  );
}

export type McpServer = z.infer<ReturnType<typeof mcpServerSchema>> & Access;
export type HttpServer = Extract<McpServer, { type: "http" }>;

const ownServer = z
  .strictObject({
    name: serviceName,
    url: httpUrl,
    headers: ownHeaders,
    include: ownPatterns.optional(),
    ...signInKeys,
  })
  .superRefine(checkSignIn);

const own: OwnField = {
  schema: z.array(ownServer).max(20),
  label: t.inEveryLocale("label"),
  services: { urls: ["url"] },
  tighten: (operators, added) => [
    ...(operators as McpServer[]),
    ...(added as unknown[]).map((entry) => ({ ...mcpServerSchema("").parse(entry), own: true })),
  ],
};

export const mcpServers = defineAgentKey<McpServer[]>({
  name: "mcp_servers",
  schema: (dir) => z.array(mcpServerSchema(dir)).default([]),
  own: [own],
});

/** Returns the agent's servers that the tenant may use. */
export function serversIn(tenant: TenantSettings, agent: Agent): McpServer[] {
  return mcpServers
    .of(agent)
    .filter((server) => server.type !== "http" || isPermitted(tenant, server, server.url));
}
