import { z } from "zod";
import { RUN_STATUSES } from "../../sdk/replay.ts";
import { contentParts } from "./content.ts";

const id = z.string().min(1).max(200);
const textBlocks = z.array(z.object({ text: z.string() }));

export const queryRequest = z.strictObject({
  input: z.union([z.string().regex(/\S/, "must not be blank"), contentParts.min(1)], {
    error: "must be text, or a list of content parts",
  }),
  user_id: id.nullish(),
  session_id: id.nullish(),
  agent: z.string().optional(),
  history: z
    .array(
      z.object({
        role: z.enum(["system", "user", "assistant", "tool"]),
        content: z.union([z.string(), textBlocks]).nullish(),
      }),
    )
    .max(1000)
    .nullish(),
  system_prompt_addition: z.string().nullish(),
});

const transcriptMessage = z.object({
  role: z.enum(["user", "assistant", "tool"]),
  content: z.string(),
  name: z.string().optional(),
  tool_call_id: z.string().optional(),
  tool_calls: z
    .array(z.object({ id: z.string(), name: z.string(), arguments: z.record(z.string(), z.unknown()) }))
    .optional(),
});

export const queryResponse = z.object({
  status: z.enum(RUN_STATUSES),
  output: z.string(),
  iterations: z.number(),
  stop_tool_name: z.string().optional(),
  events: z.array(z.object({ type: z.string(), payload: z.unknown() })),
  messages: z.array(transcriptMessage),
});

export const infoResponse = z.object({
  name: z.string(),
  max_iterations: z.number(),
  max_context_tokens: z.number(),
  tool_call_mode: z.string(),
  tool_count: z.number(),
});

export type QueryRequest = z.infer<typeof queryRequest>;
export type QueryResponse = z.infer<typeof queryResponse>;
export type InfoResponse = z.infer<typeof infoResponse>;
