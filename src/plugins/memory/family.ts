import type { AgentConfig } from "../../config/agent.ts";
import type { TenantConfig } from "../../config/schema.ts";

/** A tenant's agents and all their sub-agents, which are named like `main/reader`. */
export function everyAgent({ agents }: TenantConfig): { name: string; agent: AgentConfig }[] {
  const family = (name: string, agent: AgentConfig): { name: string; agent: AgentConfig }[] => [
    { name, agent },
    ...agent.sub_agents.flatMap((sub) => family(`${name}/${sub.name}`, sub.agent)),
  ];
  return [...agents.values()].flatMap((agent) => family(agent.id, agent));
}
