// Gives each key that a plug-in declares its value for one agent.

import type { z } from "zod";
import type { AgentKey, KeyContext, ToolEntry } from "../sdk/agent.ts";
import { messageOf } from "../text/clean.ts";
import type { AgentConfig } from "./agent.ts";
import { type AgentSettings, IMPORT_KEYS } from "./agent-schema.ts";
import { definitionOf } from "./channels.ts";
import { SetupError } from "./error.ts";
import type { TenantConfig } from "./schema.ts";
import { type KeyPath, type Problem, parseSource, readTextFile } from "./source.ts";

export type KeyValues = Record<string, unknown>;

interface Loading extends Pick<KeyContext, "env" | "local" | "warn" | "sources"> {
  keys: readonly AgentKey[];
  parent?: KeyValues;
  describe(path: KeyPath, problem: string): string;
}

/** Returns the keys' values, and the names of the tools that they leave out. */
export function loadKeys(
  settings: AgentSettings,
  tools: ToolEntry[],
  { keys: declared, parent, env, local, warn, sources, describe }: Loading,
): { keys: KeyValues; leftOut: string[] } {
  const leftOut: string[] = [];
  const others = IMPORT_KEYS.flatMap((key) =>
    settings[key].flatMap((entry, index) => (entry.kind === "other" ? { ...entry, at: [key, index] } : [])),
  );
  const unknown = new Set(others);
  const parse: KeyContext["parse"] = (schema, value, path) => parseSource(schema, { describe }, value, path);
  const keys = valuesOf(declared, settings, parent, {
    ...{ env, local, warn, tools, sources, readFile: readTextFile },
    parse,
    imports: <Params>(name: RegExp, schema: z.ZodType<Params>) =>
      others
        .filter((entry) => name.test(entry.import))
        .map((entry) => {
          unknown.delete(entry);
          return parse(schema, entry.params, [...entry.at, "params"]);
        }),
    refuse(path, problem) {
      throw new SetupError(describe(path, problem));
    },
    leaveOut(tool, because) {
      warn(
        ["tools", tools.findIndex(({ name }) => name === tool)],
        `${tool} is left out, because ${because}`,
      );
      leftOut.push(tool);
    },
  });
  for (const entry of unknown) warn(entry.at, `${entry.import} is not known here and does nothing`);
  return { keys, leftOut };
}

/** A key is loaded when another first asks for it, so the order of the plug-ins makes no difference. */
function valuesOf(
  declared: readonly AgentKey[],
  written: KeyValues,
  parent: KeyValues | undefined,
  given: Omit<KeyContext, "other">,
): KeyValues {
  const values = new Map<string, unknown>();
  const begun = new Set<string>();
  const valueFor = (name: string): unknown => {
    const key = declared.find((known) => known.name === name);
    if (!key || values.has(name)) return values.get(name);
    if (begun.has(name)) given.refuse([name], "depends on a key that depends on it");
    begun.add(name);
    try {
      const own = parent && key.inherit ? key.inherit(written[name], parent[name]) : written[name];
      values.set(name, key.load ? key.load(own, context) : own);
    } catch (error) {
      if (error instanceof SetupError) throw error;
      // A plug-in's own fault costs one tenant its new settings, and not the whole reload.
      given.refuse([name], messageOf(error));
    }
    return values.get(name);
  };
  const context: KeyContext = { ...given, other: ({ name, of }) => of({ keys: { [name]: valueFor(name) } }) };
  return Object.fromEntries(declared.map(({ name }) => [name, valueFor(name)]));
}

export function keyProblems({ agents, agentKeys, channels, self_service }: TenantConfig): Problem[] {
  const definitions = new Map([...channels].map(([name, channel]) => [name, definitionOf(channel)]));
  const problemsOf = ({ keys }: AgentConfig): Problem[] =>
    agentKeys.flatMap(({ name, check }) =>
      (check?.(keys[name], definitions, self_service) ?? []).map(
        ([path, problem]): Problem => [[name, ...path], problem],
      ),
    );
  const under = ({ sub_agents }: AgentConfig): string[] =>
    sub_agents.flatMap(({ name, agent }) => [
      ...problemsOf(agent).map(([[key], problem]) => `in the ${String(key)} of ${name}, ${problem}`),
      ...under(agent),
    ]);
  return [...agents].flatMap(([id, agent]) => [
    ...problemsOf(agent).map(([path, problem]): Problem => [["agents", id, ...path], problem]),
    ...under(agent).map((problem): Problem => [["agents", id, "sub_agents"], problem]),
  ]);
}
