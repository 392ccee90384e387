// What the routes for memory, search and skills have in common.
import { z } from "zod";
import type { AgentConfig } from "../../config/agent.ts";
import { type ApiCall, agentOf } from "../../http/api/endpoint.ts";
import { agentOfAudience } from "../../kernel/ingress/parse-keys.ts";
import type { Tenant } from "../../kernel/services.ts";
import { BadInput } from "../../text/refusal.ts";
import type { Source } from "./scope.ts";

/** Short enough for an index entry, whatever the script. */
export const key = z.string().min(1).max(600);

export const versionNumber = z
  .int()
  .min(1)
  .max(2 ** 31 - 2);
export const byAgent = { agent: z.string().optional() };

export const provenanceShape = {
  version: z.number(),
  author: z.string().nullable(),
  audience: z.string().nullable(),
  turn_id: z.string().nullable(),
  created_at: z.string(),
};

export function sourceOfCall({ core, by }: Pick<ApiCall<unknown, unknown, unknown>, "core" | "by">): Source {
  return { author: by.actor, now: core.now() };
}

/** The agent that an audience names, which `agent` must not contradict. */
export function agentFor(
  tenant: Tenant,
  agent: string | undefined,
  audience: string | undefined,
): AgentConfig {
  const named = audience && agentOfAudience(tenant, audience);
  if (named && agent && named !== agent)
    throw new BadInput(`That belongs to the agent ${named}, not ${agent}.`);
  return agentOf(tenant, named || agent);
}
