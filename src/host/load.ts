// Imports the modules that `plugins` lists, and checks that each is a plug-in.

import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { z } from "zod";
import { SetupError } from "../config/error.ts";
import { name } from "../config/fields.ts";
import { pluginList } from "../config/schema.ts";
import { parseSource, type Source } from "../config/source.ts";
import { expectFreeNames, withListed } from "../kernel/plugins/precedence.ts";
import { withinSeconds } from "../kernel/tasks.ts";
import type { Plugin } from "../kernel/types.ts";
import type * as api from "../sdk/index.ts";
import { messageOf } from "../text/clean.ts";
import { isRecord } from "../text/json.ts";
import { expectShape } from "../text/shape.ts";
import { hostPlugin } from "./host.ts";

const IMPORT_SECONDS = 30;

const callback = z.custom((value) => typeof value === "function", "must be a function");
const schema = z.custom((value) => isRecord(value) && "safeParse" in value, "must be a zod schema");
const callbacks = (...names: string[]): z.ZodObject =>
  z.strictObject(Object.fromEntries(names.map((member) => [member, callback.optional()])));
const path = z.string().regex(/^\/./, "must start with /");

/** Strict, so that a misspelt member is named and not ignored. */
const pluginShape = z
  .strictObject({
    name,
    settings: schema,
    channels: z.array(z.looseObject({ type: name, open: callback })),
    sources: z.array(z.looseObject({ type: z.string(), identify: callback, list: callback, read: callback })),
    agentKeys: z.array(z.looseObject({ name: z.string(), of: callback })),
    toolNames: z.record(z.string(), z.array(z.string())),
    migrations: z.array(z.string()),
    extensions: z.array(z.looseObject({ point: z.string() })),
    operations: z.array(z.looseObject({ name: z.string(), input: schema, reply: schema, run: callback })),
    validate: callback,
    setup: callback,
    connectors: callback,
    tools: callback,
    prompt: callbacks("system", "before", "after").extend({ recorded: z.array(z.string()).optional() }),
    wrapModel: callback,
    wrapTool: callback,
    hooks: callbacks(
      "onTurnStart",
      "onToolCall",
      "onToolError",
      "connectionOf",
      "mayWait",
      "withhold",
      "onTurnEnd",
      "onProviderAnswer",
      "onDeactivate",
      "onThreadMoved",
      "onTenantDelete",
      "onErase",
    ),
    commands: z.array(
      z.looseObject({
        name: z.string().regex(/^[a-z]+$/),
        help: z.union([z.string(), z.object({ en: z.string(), zh: z.string().optional() })]),
        run: callback,
      }),
    ),
    jobs: z.array(z.looseObject({ name: z.string(), everyMs: z.number().min(100), run: callback })),
    routes: z.array(
      z.looseObject({
        method: z.enum(["get", "post", "put", "patch", "delete"]),
        path,
        summary: z.string(),
        reply: schema,
        handle: callback,
      }),
    ),
    endpoints: z.array(z.looseObject({ path, get: callback })),
    pages: z.array(z.looseObject({ path, get: callback.optional(), post: callback.optional() })),
    attention: callback,
    draftAction: z.looseObject({ run: callback }),
    check: callback,
  } satisfies Record<keyof api.Plugin, z.ZodType>)
  .partial()
  .required({ name: true });

/** Returns `builtIn` followed by the plug-ins that the file lists. A bad one is named, with its line. */
export async function loadPlugins(source: Source, builtIn: readonly Plugin[]): Promise<Plugin[]> {
  const listed = parseSource(pluginList, source, isRecord(source.value) ? source.value.plugins : undefined, [
    "plugins",
  ]);
  const plugins: Plugin[] = [];
  for (const [index, entry] of listed.entries()) {
    const { module: specifier, replaces } = typeof entry === "string" ? { module: entry } : entry;
    try {
      const plugin = hostPlugin(await importPlugin(specifier, source.dir), "listed");
      expectFreeNames(plugin, plugins);
      if (replaces && !builtIn.some(({ name }) => name === replaces))
        throw new Error(
          `no built-in is named ${replaces}; it may be ${builtIn.map(({ name }) => name).join(", ")}`,
        );
      if (replaces && plugin.name !== replaces)
        throw new Error(`it is named ${plugin.name}, and must be named ${replaces} to replace that built-in`);
      plugins.push({ ...plugin, replacesBuiltIn: !!replaces });
    } catch (error) {
      throw new SetupError(source.describe(["plugins", index], `${specifier}: ${messageOf(error)}`));
    }
  }
  return withListed(builtIn, plugins);
}

/** A path or package is found as if the settings file had imported it. */
async function importPlugin(specifier: string, dir: string): Promise<api.Plugin> {
  const { resolve } = await import("import-meta-resolve");
  const url = /^\.\.?[\\/]/.test(specifier)
    ? pathToFileURL(join(dir, specifier)).href
    : resolve(specifier, pathToFileURL(join(dir, "talaria.yaml")).href);
  const tooSlow = `it did not load within ${IMPORT_SECONDS} s`;
  const { default: plugin } = await withinSeconds<{ default?: unknown }>(
    IMPORT_SECONDS,
    tooSlow,
    () => import(url),
  );
  if (!isRecord(plugin)) throw new Error("its default export must be a plug-in, as definePlugin returns");
  expectShape(pluginShape, plugin);
  return plugin as object as api.Plugin;
}
