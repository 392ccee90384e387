// What was last seen of each MCP server. It is stored, because the console may run in another process than the turns.

import { type Attention, type Locale, type Tenant, withSubAgents, z } from "../../sdk/index.ts";
import { clean, sha256 } from "../../sdk/text.ts";
import type { McpConnection } from "./connection.ts";
import { type McpServer, serversIn } from "./key.ts";
import { t } from "./words.ts";

const health = z.object({ problem: z.string().nullable() });

/** Changed settings have another key, so what was wrong with the old ones is not held against them. */
const healthKey = (server: McpServer): string => `health:${sha256(JSON.stringify(server))}`;

/** Returns what a connection calls with its problem, or with null. Only a change is stored. */
export function healthRecorder(tenant: Tenant, server: McpServer): (problem: string | null) => void {
  let last: string | null | undefined;
  let stored = Promise.resolve();
  return (problem) => {
    if (problem === last) return;
    last = problem;
    const earlier = stored;
    stored = tenant.background("noting an MCP server's health", async () => {
      await earlier;
      await tenant.latest().storage.set(healthKey(server), { problem: problem && clean(problem) });
    });
  };
}

/** Returns the problem that was last seen, null if the server answered, or nothing if it was never tried. */
export async function lastProblem(tenant: Tenant, server: McpServer): Promise<string | null | undefined> {
  return health.safeParse(await tenant.storage.get(healthKey(server))).data?.problem;
}

export async function serversDown(
  tenant: Tenant,
  locale: Locale,
  connectionTo: (tenant: Tenant, server: McpServer) => Promise<McpConnection>,
): Promise<Attention[]> {
  const all = withSubAgents(tenant.agents.values()).flatMap((agent) => serversIn(tenant, agent));
  const found: Attention[] = [];
  for (const server of new Map(all.map((one) => [healthKey(one), one])).values()) {
    const problem = await lastProblem(tenant, server);
    // Only a turn starts a program. An address is tried from here too, and the page shows the result when it comes.
    if (server.type === "http")
      void tenant.background("trying an MCP server", async () =>
        (await connectionTo(tenant, server)).probe(),
      );
    if (problem)
      found.push({
        kind: "stop",
        text: t(locale, "down", { name: server.name }),
        detail: problem,
        path: "/tools",
      });
  }
  return found;
}
