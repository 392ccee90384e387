// Middleware and tracers are named by a Python import. The name after the colon picks ours.
import { resolve } from "node:path";
import { z } from "zod";
import { isRecord } from "../text/json.ts";
import { baseUrl, flag, httpUrl, integer, nonNegative, trimmedString } from "./fields.ts";
import type { Environment } from "./interpolate.ts";
import { llmSchema } from "./llm.ts";
import { readTextFile } from "./source.ts";

const longOutput = z.object({
  max_output_chars: integer(1).default(10_000),
  head_lines: integer(0).default(50),
  tail_lines: integer(0).default(30),
  head_chars: integer(0).optional(),
  tail_chars: integer(0).optional(),
  bypass_tool_names: z.array(trimmedString).default([]),
});

function compaction(dir: string) {
  return z.object({
    max_context_tokens: integer(1).optional(),
    auto_compact: flag.default(true),
    threshold: nonNegative.pipe(z.number().gt(0).max(1)).default(0.75),
    compaction_strategy: z.enum(["llm_summary", "sliding_window", "tool_result_compaction"]).optional(),
    keep_iterations: integer(0).optional(),
    window_size: integer(0).optional(),
    summary_model: trimmedString.optional(),
    summary_base_url: baseUrl.optional(),
    summary_api_key: trimmedString.optional(),
    summary_api_type: llmSchema.shape.api_type,
    compact_prompt_path: trimmedString.transform((path) => resolve(dir, path)).optional(),
  });
}

const DEFAULT_COMPACTION = compaction(".").parse({});

const logging = z.object({
  model_logger: trimmedString.optional(),
  tool_logger: trimmedString.optional(),
  log_model_calls: flag.optional(),
});

const failover = z.object({
  fallback_providers: z
    .array(z.object({ name: trimmedString.optional(), llm_config: llmSchema }))
    .default([]),
  trigger: z
    .object({
      status_codes: z.array(integer(100, 599)).default([]),
      exception_types: z.array(trimmedString).default([]),
    })
    .prefault({}),
});

const otlp = z.object({
  endpoint: httpUrl,
  headers: z.record(z.string(), trimmedString).default({}),
  record_content: flag.default(false),
});

const langfuse = z.object({
  public_key: trimmedString.optional(),
  secret_key: trimmedString.optional(),
  host: baseUrl.optional(),
  record_content: flag.default(true),
});

const KINDS: [RegExp, string][] = [
  [/(^|:)LongToolOutputMiddleware$/, "long_output"],
  [/(^|:)ContextCompactionMiddleware$/, "compaction"],
  [/(^|:)LoggingMiddleware$/, "logging"],
  [/llm_failover|(^|:)LLMFailoverMiddleware$/, "failover"],
  [/(^|:)InMemoryTracer$/, "memory"],
  [/(^|:)LangfuseTracer$/, "langfuse"],
  [/(^|:)OtlpTracer$/i, "otlp"],
];

/** An import string, or `{import, params}`. */
export function importSchema(dir: string) {
  const withKind = (value: unknown): unknown => {
    const entry = isRecord(value) ? value : { import: value };
    const kind = KINDS.find(([pattern]) => pattern.test(String(entry.import).trim()))?.[1] ?? "unknown";
    return { params: {}, ...entry, kind };
  };
  const of = <Kind extends string, Params extends z.ZodType>(kind: Kind, params: Params) =>
    z.object({ kind: z.literal(kind), import: trimmedString, params });
  return z.preprocess(
    withKind,
    z.discriminatedUnion("kind", [
      of("long_output", longOutput),
      of("compaction", compaction(dir)),
      of("logging", logging),
      of("failover", failover),
      of("memory", z.unknown()),
      of("langfuse", langfuse),
      of("otlp", otlp),
      of("unknown", z.unknown()),
    ]),
  );
}

export type Import = z.infer<ReturnType<typeof importSchema>>;
export type OutputLimit = z.infer<typeof longOutput>;
export type LoggingSettings = z.infer<typeof logging>;

export interface CompactionSettings {
  auto: boolean;
  /** The tokens that the model is taken to hold. */
  window: number;
  /** The prompt size, in tokens, at which it starts. */
  limit: number;
  keepIterations: number;
  /** Replaces the built-in instructions for a summary. */
  instructions?: string;
}

export function compactionFrom(imports: Import[], maxContextTokens: number): CompactionSettings {
  const given = imports.find((entry) => entry.kind === "compaction")?.params ?? DEFAULT_COMPACTION;
  const window = given.max_context_tokens ?? maxContextTokens;
  return {
    auto: given.auto_compact,
    window,
    limit: Math.floor(window * given.threshold),
    keepIterations: given.keep_iterations ?? given.window_size ?? 3,
    instructions: given.compact_prompt_path && readTextFile(given.compact_prompt_path).trim(),
  };
}

/** Where spans go. Without a URL they are kept in memory. */
export interface TracerSettings {
  url?: string;
  headers: Record<string, string>;
  /** Spans carry messages, arguments and results, and not only names, times and counts. */
  content: boolean;
}

export function tracersFrom(
  imports: Import[],
  env: Environment,
  warn: (problem: string) => void,
): TracerSettings[] {
  const tracers = imports.flatMap((entry): TracerSettings | [] => {
    if (entry.kind === "memory") return { headers: {}, content: true };
    if (entry.kind === "otlp") {
      const { endpoint, headers, record_content: content } = entry.params;
      return { url: new URL(endpoint).pathname === "/" ? tracesAt(endpoint) : endpoint, headers, content };
    }
    if (entry.kind !== "langfuse") return [];
    const { public_key = env.LANGFUSE_PUBLIC_KEY, secret_key = env.LANGFUSE_SECRET_KEY } = entry.params;
    const host = entry.params.host ?? (env.LANGFUSE_HOST || "https://cloud.langfuse.com");
    if (!public_key || !secret_key) {
      warn("LangfuseTracer is left out, because it has no public_key and secret_key");
      return [];
    }
    return {
      url: tracesAt(`${host.replace(/\/+$/, "")}/api/public/otel`),
      headers: { authorization: `Basic ${Buffer.from(`${public_key}:${secret_key}`).toString("base64")}` },
      content: entry.params.record_content,
    };
  });
  const base = env.OTEL_EXPORTER_OTLP_ENDPOINT?.trim();
  const url = env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT?.trim() || (base && tracesAt(base));
  return url ? [...tracers, { url, headers: {}, content: false }] : tracers;
}

function tracesAt(base: string): string {
  return `${base.replace(/\/+$/, "")}/v1/traces`;
}
