import type { AgentConfig } from "../config/agent.ts";

/** An agent's own system prompt. */
export async function renderPrompt(agent: AgentConfig, builtIn: Record<string, string>): Promise<string> {
  return [agent.plainPrompt, await fillTemplate(agent, builtIn)].filter(Boolean).join("\n\n");
}

/** Only the `jinja` type is a program; in the others, unknown slots stay as text. */
async function fillTemplate(agent: AgentConfig, builtIn: Record<string, string>): Promise<string> {
  const values: Record<string, unknown> = { ...builtIn, ...agent.initial_context, ...agent.context };
  if (agent.system_prompt_type === "jinja") {
    const { Template } = await import("@huggingface/jinja");
    return new Template(agent.system_prompt).render(values).trim();
  }
  return agent.system_prompt.replace(/\{\{\s*([\w.]+)\s*\}\}/g, (slot, path: string) => {
    const value = path
      .split(".")
      .reduce<unknown>((at, key) => (Object.hasOwn(Object(at), key) ? Object(at)[key] : undefined), values);
    if (value === undefined) return slot;
    return typeof value === "object" ? JSON.stringify(value) : String(value);
  });
}
