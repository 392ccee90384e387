// An agent as a plug-in sees it, and the keys that a plug-in adds to an agent's settings.

import type { z } from "zod";
import type { JsonObject } from "../text/json.ts";
import type { Localized } from "../text/locale.ts";
import type { ChannelDefinition } from "./channel.ts";
import type { SourceDefinition } from "./source.ts";

/** One of a tenant's agents, or a sub-agent. It holds no credential of a model. */
export interface Agent {
  /** Names the agent in session keys and stored rows. A sub-agent has its parent's. */
  id: string;
  /** Tells a sub-agent from its parent, as in `main/reader`. */
  path: string;
  name: string | undefined;
  description: string | undefined;
  /** The name of its chat model. */
  model: string | undefined;
  /** The name of the model that reads its pictures and scans, if it has one. */
  visionModel: string | undefined;
  /** How long a tool may run, in seconds. */
  timeout: number;
  /** Its `tools` list, if it has one. */
  tools: readonly ToolEntry[] | undefined;
  /** The size of its model's window, and the most of a tool's result that it is shown. Use them to size a page. */
  contextTokens: number;
  maxOutputChars: number | undefined;
  /** The names in that list which it does not get. */
  leftOutTools: readonly string[];
  subAgents: readonly Agent[];
  /** The values of the keys that plug-ins declare. Read one with its `AgentKey`. */
  keys: Readonly<Record<string, unknown>>;
}

/** Whose models a call uses, and whom it is charged to. A turn is one, and so is `{ agent }`. */
export interface Payer {
  agent: Agent;
  conversation?: { id: string; channel: string };
  actor?: { person: string | undefined };
}

/** An entry of an agent's `tools` list, with what its tool file says. */
export interface ToolEntry {
  name: string;
  /** The plug-in's tool that it stands for. An entry has either this or a module. */
  builtIn?: string;
  /** The operator's function, for which a plug-in offers a tool named `module:<name>`. */
  module?: { path: string; export: string };
  description?: string;
  /** With `as_skill`, the tool list shows this line in place of the description. */
  summary?: string;
  schema?: JsonObject;
  disableParallel: boolean;
  /** Arguments that the operator fixed. */
  fixed?: JsonObject;
  /** It has NexAU's `permissions`. */
  restricted: boolean;
}

/**
 * A key of an agent's settings that belongs to a plug-in. Its value must be plain data. Text under a name that ends
 * in `key`, `secret`, `token` or `password`, or within `env` or `headers`, is hidden from the log.
 */
export interface AgentKey<Value = unknown, Written = unknown> {
  name: string;
  /**
   * Checks the key, and gives its default. A function is given the folder of the file that has it. Without a schema
   * the key cannot be written, and `load` alone makes its value.
   */
  schema?: z.ZodType<Written> | ((dir: string) => z.ZodType<Written>);
  /** Makes the value from what was written. Use it to read files, to warn, or to look at other keys. */
  load?(written: Written, context: KeyContext): Value;
  /** Runs for a sub-agent, before `load`. Without it, a sub-agent takes nothing from its parent. */
  inherit?(written: Written, parent: Value): Written;
  /** Returns the mistakes that only the tenant's channels show, each with its path within the key. With `selfService`, its admin may yet add some. */
  check?(
    value: Value,
    channels: ReadonlyMap<string, ChannelDefinition>,
    selfService: boolean,
  ): [path: PropertyKey[], problem: string][];
  /** What a tenant's own admin may set. It is laid over the value, in sub-agents too, and never passes `load`. */
  own?: readonly OwnField[];
  /** Returns this key's value for an agent. */
  of(agent: Pick<Agent, "keys">): Value;
}

/** What `load` may use. Each `path` starts at the agent, as in `["folders", 0]`, and gives the file and line. */
export interface KeyContext {
  /** The process's variables, over those of `.env`. */
  env: Readonly<Record<string, string | undefined>>;
  /** The agent is for a command that runs in the user's own directory. */
  local: boolean;
  /** The agent's `tools` list, as it was written. */
  tools: readonly ToolEntry[];
  /** The kinds of knowledge source, of all plug-ins. */
  sources: readonly SourceDefinition[];
  /** Returns the value of another key of this agent, or nothing if no plug-in declares it. */
  other<Value>(key: Pick<AgentKey<Value>, "name" | "of">): Value | undefined;
  /** Returns the `params` of each entry of `middlewares`, `tracers` or the hooks whose `import` matches. */
  imports<Params>(name: RegExp, params: z.ZodType<Params>): Params[];
  /** Reads a text file, or throws `SetupError`. A change to the file reloads the settings. */
  readFile(path: string): string;
  warn(path: readonly PropertyKey[], problem: string): void;
  /** Checks a value whose schema depends on other settings, and refuses it as any other key would be. */
  parse<Value>(schema: z.ZodType<Value>, value: unknown, path: readonly PropertyKey[]): Value;
  /** Stops the tenant's settings from loading. */
  refuse(path: readonly PropertyKey[], problem: string): never;
  /** Takes an entry out of `tools`, with a warning that says why. */
  leaveOut(tool: string, because: string): void;
}

/**
 * A setting that a tenant's own admin may write. It gives the check, the form's field and the way in which it is
 * applied. Offer nothing that names a program, a file or a variable. Offer an address or a secret only under
 * `services`, since any other value is used, stored and shown as it is.
 */
export interface OwnField<Value = unknown> {
  /** Its name within the key's value. Leave it out for the value as a whole. */
  key?: string;
  schema: z.ZodType<Value>;
  /** Joins the operator's value and the tenant's, for a guard that a tenant may only tighten. */
  tighten?(operators: Value, own: Value): Value;
  /**
   * The value is a list of remote services, each with a `name`, and sub-agents do not get it. The members in `urls` must
   * be on the tenant's `tool_hosts`. An entry's `headers` and `oauth.client_secret` are encrypted, and never shown.
   */
  services?: { urls: string[] };
  /** An editor may change it too. */
  editors?: boolean;
  /** It names the field in the audit log too. Without one, or with `services`, the field is not in the form. */
  label?: Localized;
  /** `{operators}` in it stands for the operator's value. */
  hint?: Localized;
  /** `prose` keeps its line ends, and `list` has one entry on each line. A `chat` is a `Destination`. */
  kind?: "text" | "number" | "flag" | "prose" | "list" | "chat";
  /** Makes a `list` one of ids, which are picked by name. */
  pick?: ("person" | "chat" | "department" | "everyone")[];
  /** What the form shows where the operator has set nothing. */
  usual?: Value;
  /** The values to choose from, each with its label. */
  options?: Record<string, Localized>;
}

/**
 * Adds a key to every agent, for a setting that differs between a tenant's agents. List it under `agentKeys`.
 *
 * @example
 * const tone = defineAgentKey({ name: "tone", schema: z.enum(["plain", "formal"]).default("plain") });
 * definePlugin({ name: "tone", agentKeys: [tone], prompt: { system: ({ agent }) => `Be ${tone.of(agent)}.` } });
 */
export function defineAgentKey<Written, Value = Written>(
  key: Omit<AgentKey<Value, Written>, "of">,
): AgentKey<Value, Written> {
  return { ...key, of: (agent) => agent.keys[key.name] as Value };
}

/** Returns the agents, each followed by its sub-agents at any depth. */
export function withSubAgents(agents: Iterable<Agent>): Agent[] {
  return [...agents].flatMap((agent) => [agent, ...withSubAgents(agent.subAgents)]);
}
