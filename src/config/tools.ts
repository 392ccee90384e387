// An agent's `tools`, and the tool files that it names.
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { z } from "zod";
import type { Plugin } from "../kernel/types.ts";
import type { ToolEntry } from "../sdk/agent.ts";
import type { JsonObject } from "../text/json.ts";
import { SetupError } from "./error.ts";
import { flag, prose, toolPermissions, trimmedString } from "./fields.ts";
import type { Environment } from "./interpolate.ts";
import { parseSource, readSource } from "./source.ts";

/** The tools that a `tools` list may name, each with its other names. */
export type ToolNames = ReadonlyMap<string, readonly string[]>;

export function toolNamesOf(plugins: readonly Plugin[]): ToolNames {
  return new Map(plugins.flatMap(({ toolNames = {} }) => Object.entries(toolNames)));
}

export const toolName = trimmedString.pipe(
  z.string().regex(/^[\w-]{1,64}$/, "takes up to 64 letters, digits, _ and -"),
);
const object = z.record(z.string(), z.unknown()).transform((value) => value as JsonObject);

export function toolEntrySchema(dir: string) {
  const entry = z.strictObject({
    name: toolName,
    yaml_path: trimmedString.transform((path) => resolve(dir, path)).optional(),
    binding: trimmedString.optional(),
    as_skill: flag.default(false),
    /** This is ignored, because modules load at start-up, so that a broken one is found then. */
    lazy: flag.optional(),
    /** This is ignored, because every tool is in the prefix from the start. */
    defer_loading: flag.optional(),
    source_id: trimmedString.nullish(),
    permissions: toolPermissions,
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

export function loadTool(
  entry: z.infer<ReturnType<typeof toolEntrySchema>>,
  known: ToolNames,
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
    restricted: !!entry.permissions,
  };
  const [, relative, exported = "default"] = /^(.+\.[cm]?js)(?::(\w+))?$/.exec(binding) ?? [];
  if (relative) {
    const path = resolve(entry.binding || !source ? entry.dir : source.dir, relative);
    if (!existsSync(path)) throw new SetupError(describe(`the module ${path} does not exist`));
    return { ...tool, module: { path, export: exported } };
  }
  const builtIn = [binding.split(":").at(-1), entry.name, file?.name]
    .map((name = "") => [...known].find(([key, others]) => key === name || others.includes(name))?.[0])
    .find(Boolean);
  if (builtIn) return { ...tool, builtIn };
  const fix = "Bind it to a JavaScript module, as in ./tool.js:run, or use one of";
  throw new SetupError(
    describe(`${binding || entry.name} is not a built-in tool. ${fix} ${[...known.keys()].join(", ")}`),
  );
}
