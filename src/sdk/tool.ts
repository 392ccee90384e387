import type { z } from "zod";
import { type CallContext, type ToolOutput, toolTemplate } from "../agent/tool.ts";
import type { Awaitable, InTransaction, Tool } from "./plugin.ts";

export interface ToolDefinition<Input, Settings = unknown> extends Pick<Tool, "parallel" | "destructive"> {
  name: string;
  description: string;
  input: z.ZodType<Input>;
  /** It changes nothing outside Talaria, so it may run again after a crash. */
  repeatable?: boolean;
  /** Returns the result, or writes that return it. Those commit together with the result. */
  run(input: Input, context: CallContext): Awaitable<ToolOutput | InTransaction<ToolOutput, Settings>>;
}

/** Makes a tool whose arguments are checked against `input`. What `run` throws is an error result. */
export function defineTool<Input, Settings = unknown>(definition: ToolDefinition<Input, Settings>): Tool {
  const { name, description, input, repeatable, run, ...options } = definition as ToolDefinition<Input>;
  return {
    ...toolTemplate(name, input, description).bind(async (given, context) => run(given, context)),
    ...options,
    external: !repeatable,
  };
}
