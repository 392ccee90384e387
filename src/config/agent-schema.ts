// The keys of an agent, as they are written inline or in an agent file.

import { resolve } from "node:path";
import { z } from "zod";
import type { AgentKey } from "../sdk/agent.ts";
import { embeddingsSchema, rerankerSchema, transcriptionSchema } from "./agent-services.ts";
import { integer, nonNegative, prose, trimmedString } from "./fields.ts";
import { llmSchema } from "./llm.ts";
import { importSchema } from "./middleware.ts";
import { toolEntrySchema } from "./tools.ts";

/** An agent file may have these keys, but Talaria has nothing that they could apply to. */
export const UNUSED_KEYS = [
  "initial_state",
  "initial_config",
  "token_counter",
  "global_storage",
  "plugins",
] as const;
export const IMPORT_KEYS = [
  "middlewares",
  "tracers",
  "before_model_hooks",
  "after_model_hooks",
  "before_tool_hooks",
  "after_tool_hooks",
] as const;

function each<Key extends string, Value>(keys: readonly Key[], value: Value): Record<Key, Value> {
  return Object.fromEntries(keys.map((key) => [key, value])) as Record<Key, Value>;
}

function schemaFor(dir: string) {
  const path = trimmedString.transform((value) => resolve(dir, value));
  const values = z.record(z.string(), z.unknown()).default({});
  const block = z.union([prose, z.object({ content: prose }).transform(({ content }) => content)]);
  return z.strictObject({
    type: z.literal("agent").optional(),
    name: trimmedString.optional(),
    description: prose.optional(),
    variables: z.unknown().optional(),
    system_prompt: z.union([z.array(block), block.transform((text) => [text])]).default([]),
    system_prompt_type: z.enum(["string", "file", "jinja"]).default("string"),
    system_prompt_suffix: prose.optional(),
    context: values,
    initial_context: values,
    llm_config: llmSchema.prefault({}),
    tool_call_mode: z.enum(["structured", "openai", "anthropic", "xml"]).default("structured"),
    max_context_tokens: integer(1).default(128_000),
    history: z
      .strictObject({
        idle_seconds: integer(0, 31_622_400).default(3600),
        keep_tokens: integer(0, 10_000_000).default(4000),
      })
      .prefault({}),
    max_iterations: integer(1).default(100),
    max_running_subagents: integer(1).default(5),
    retry_attempts: integer(0).optional(),
    outage_seconds: nonNegative.default(900),
    timeout: nonNegative.default(300),
    tools: z.array(toolEntrySchema(dir)).optional(),
    stop_tools: z.array(trimmedString).default([]),
    sub_agents: z.array(z.strictObject({ name: trimmedString, config_path: path })).default([]),
    ...each(IMPORT_KEYS, z.array(importSchema(dir)).default([])),
    ...each(UNUSED_KEYS, z.unknown().optional()),
    vision: llmSchema.refine(({ model }) => model, { path: ["model"], error: "is required" }).optional(),
    transcription: transcriptionSchema.optional(),
    embeddings: embeddingsSchema.optional(),
    reranker: rerankerSchema.optional(),
  });
}

type AgentSchema = ReturnType<typeof schemaFor>;
export type AgentSettings = z.infer<AgentSchema>;

/** Building a schema takes far longer than using it, and a reload reads every tenant's agents while turns wait. */
const schemas = new Map<string, AgentSchema>();

function coreSchema(dir: string): AgentSchema {
  const schema = schemas.get(dir) ?? schemaFor(dir);
  schemas.set(dir, schema);
  return schema;
}

/** Says whether Talaria itself reads this key, so that no plug-in can have it. */
export function isCoreKey(name: string): boolean {
  return name === "file" || Object.hasOwn(coreSchema(".").shape, name);
}

/** Returns the schema of an agent whose paths start from `dir`, with the keys that plug-ins declare. */
export function agentSchema(dir: string, keys: readonly AgentKey[]): z.ZodType<AgentSettings> {
  const shapes = keys.flatMap(({ name, schema }) =>
    schema ? [[name, typeof schema === "function" ? schema(dir) : schema]] : [],
  );
  return z.strictObject({ ...coreSchema(dir).shape, ...(Object.fromEntries(shapes) as object) });
}
