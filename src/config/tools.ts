// An agent's `tools` and `mcp_servers`, and the tool files that they name.
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { z } from "zod";
import { isRecord, type JsonObject } from "../text/json.ts";
import { SetupError } from "./error.ts";
import { flag, httpUrl, nonNegative, prose, trimmedString } from "./fields.ts";
import type { Environment } from "./interpolate.ts";
import { parseSource, readSource } from "./source.ts";

/** Every built-in tool, with its other names. */
export const BUILT_INS: Record<string, string[]> = {
  read_file: [],
  read_visual_file: [],
  write_file: ["Write"],
  replace: [],
  list_directory: [],
  glob: [],
  search_file_content: [],
  read_many_files: [],
  apply_patch: [],
  run_shell_command: ["Bash"],
  background_task_manage_tool: ["BackgroundTaskManage"],
  web_search: ["google_web_search", "WebSearch"],
  web_fetch: ["web_read", "WebRead", "WebFetch"],
  write_todos: ["TodoWrite"],
  ask_user: [],
  complete_task: [],
  memory: [],
  save_memory: [],
  session_search: [],
  read_history: [],
  knowledge_search: [],
  read_document: [],
  LoadSkill: ["load_skill"],
  propose_skill: [],
  schedule: [],
  send_file: [],
};

export function builtInNamed(name: string | undefined): string | undefined {
  return Object.keys(BUILT_INS).find((key) => key === name || BUILT_INS[key]?.includes(name ?? ""));
}

export const toolName = trimmedString.pipe(
  z.string().regex(/^[\w-]{1,64}$/, "takes up to 64 letters, digits, _ and -"),
);
const object = z.record(z.string(), z.unknown()).transform((value) => value as JsonObject);

/** NexAU's rules for when a call needs no asking. Talaria asks for every call of a tool that has any. */
const permissions = z
  .strictObject({ allow: z.array(prose).nullish(), deny: z.array(prose).nullish() })
  .nullish();

export function toolEntrySchema(dir: string) {
  const entry = z.strictObject({
    name: toolName,
    yaml_path: trimmedString.transform((path) => resolve(dir, path)).optional(),
    binding: trimmedString.optional(),
    as_skill: flag.default(false),
    /** Accepted and ignored: modules load at start-up, so that a broken one is found then. */
    lazy: flag.optional(),
    /** Accepted and ignored: every tool is in the prefix from the start. */
    defer_loading: flag.optional(),
    source_id: trimmedString.nullish(),
    permissions,
    extra_kwargs: object.optional(),
  });
  return z
    .preprocess((value) => (typeof value === "string" ? { name: value } : value), entry)
    .transform((value) => ({ ...value, dir }));
}

const toolFile = z.looseObject({
  type: z.literal("tool").optional(),
  name: trimmedString.optional(),
  description: prose.optional(),
  skill_description: prose.optional(),
  input_schema: object.optional(),
  disable_parallel: flag.default(false),
  binding: trimmedString.optional(),
});

export interface ToolEntry {
  name: string;
  /** One of these two runs it. */
  builtIn?: string;
  module?: { path: string; export: string };
  description?: string;
  /** With `as_skill`: the line that the tool list shows in place of the description. */
  summary?: string;
  schema?: JsonObject;
  disableParallel: boolean;
  /** Arguments that the operator fixed. */
  fixed?: JsonObject;
}

export function loadTool(
  entry: z.infer<ReturnType<typeof toolEntrySchema>>,
  env: Environment,
  describe: (problem: string) => string,
): ToolEntry {
  const source = entry.yaml_path ? readSource(entry.yaml_path, env) : undefined;
  const file = source && parseSource(toolFile, source, source.value);
  const binding = entry.binding ?? file?.binding ?? "";
  const { $schema: _, ...schema } = file?.input_schema ?? {};
  const description = file?.description?.trim();
  const tool: ToolEntry = {
    name: entry.name,
    description,
    summary: entry.as_skill ? (file?.skill_description?.trim() ?? description?.split("\n")[0]) : undefined,
    schema: file?.input_schema && { ...schema, type: "object" },
    disableParallel: file?.disable_parallel ?? false,
    fixed: entry.extra_kwargs,
  };
  const [, relative, exported = "default"] = /^(.+\.[cm]?js)(?::(\w+))?$/.exec(binding) ?? [];
  if (relative) {
    const path = resolve(entry.binding || !source ? entry.dir : source.dir, relative);
    if (!existsSync(path)) throw new SetupError(describe(`the module ${path} does not exist`));
    return { ...tool, module: { path, export: exported } };
  }
  const builtIn = [binding.split(":").at(-1), entry.name, file?.name].map(builtInNamed).find(Boolean);
  if (builtIn) return { ...tool, builtIn };
  const fix = "Bind it to a JavaScript module, as in ./tool.js:run, or use one of";
  throw new SetupError(
    describe(`${binding || entry.name} is not a built-in tool. ${fix} ${Object.keys(BUILT_INS).join(", ")}`),
  );
}

export function mcpServerSchema(dir: string) {
  const texts = z.record(z.string(), z.preprocess(String, z.string())).default({});
  const common = {
    name: trimmedString,
    timeout: nonNegative.default(30),
    disable_parallel: flag.default(false),
    source_id: trimmedString.nullish(),
    include: z.array(trimmedString).optional(),
    exclude: z.array(trimmedString).default([]),
    identity: flag.default(false),
    permissions,
    tool_permissions: z.record(z.string(), permissions).nullish(),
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
      z.strictObject({ ...common, type: z.literal("http"), url: httpUrl, headers: texts }),
    ]),
  );
}

export type McpServer = z.infer<ReturnType<typeof mcpServerSchema>>;
