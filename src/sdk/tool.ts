import type { z } from "zod";
import { type CallContext, checkedInput, type ToolOutput, toolTemplate } from "../agent/tool.ts";
import type { Agent } from "./agent.ts";
import { defineExtensionPoint } from "./extension.ts";
import type { Awaitable } from "./plugin.ts";
import type { InTransaction, Tenant } from "./tenant.ts";
import type { Confirmation, Tool } from "./turn.ts";

export interface ToolDefinition<Input, Settings = unknown>
  extends Omit<Tool, "spec" | "run" | "external" | "confirm"> {
  name: string;
  description: string;
  /** Make it once, outside `tools`, so that its JSON Schema is made once too. */
  input: z.ZodType<Input>;
  /** It changes nothing outside Talaria, so it may run again after a crash. */
  repeatable?: boolean;
  /** As a `Tool`'s, but with checked arguments. */
  confirm?(input: Input, signal: AbortSignal): Awaitable<Confirmation | undefined>;
  /** Returns the result, or writes that return it. Those commit together with the result. */
  run(input: Input, context: CallContext): Awaitable<ToolOutput | InTransaction<ToolOutput, Settings>>;
}

/**
 * Makes a tool whose arguments are checked against `input`. What `run` throws is an error result.
 *
 * @example
 * defineTool({
 *   name: "ticket", description: "Looks up a ticket.", input: z.object({ id: z.string() }), repeatable: true,
 *   run: async ({ id }) => (await fetch(`https://tickets.example/${encodeURIComponent(id)}`)).text(),
 * });
 */
export function defineTool<Input, Settings = unknown>(definition: ToolDefinition<Input, Settings>): Tool {
  const { name, description, input, repeatable, confirm, run } = definition as ToolDefinition<Input>;
  const tool = toolTemplate(name, input, description).bind<Tenant>(async (given, context) =>
    run(given, context),
  );
  const checked: Tool["confirm"] = confirm && ((raw, signal) => confirm(checkedInput(input, raw), signal));
  // Every turn makes some thirty tools, and a spread with more keys after it is many times slower.
  return Object.assign({}, definition, tool, { external: !repeatable, confirm: checked });
}

/** A plug-in whose tools follow from an agent's settings names them here, so that rules about them can be checked. */
export const declaredTools = defineExtensionPoint<(agent: Agent) => string[]>("tools.declared");

/** A plug-in that makes calls wait for a person says here which, by the agent and the names of the tool. */
export const attendedTools =
  defineExtensionPoint<(agent: Agent, names: string[]) => boolean>("tools.attended");

/** Whether the agent has this standard tool, and may use it where there is nobody to ask. */
export function mayRunUnattended(tenant: Tenant, agent: Agent, tool: string): boolean {
  const entry = agent.tools?.find(({ builtIn }) => builtIn === tool);
  const names = [tool, entry?.name ?? tool];
  return (!agent.tools || !!entry) && !tenant.extensions(attendedTools).some((waits) => waits(agent, names));
}
