// Turns a server's list of tools into what the model is offered. One odd tool costs only itself.

import { z } from "zod";
import type { JsonObject, ToolSpec } from "../../sdk/index.ts";
import { cleanDeep, cut, matchesAny, matchesInAnyCase, messageOf, sha256 } from "../../sdk/text.ts";
import type { McpServer } from "./key.ts";
import { portableSchema } from "./schema.ts";

const MAX_INSTRUCTION_CHARS = 10_000;
/** This is about 25,000 tokens, which every request would carry. */
const MAX_TOOL_CHARS = 100_000;

export interface McpTool {
  /** The server knows the tool by this name. */
  name: string;
  spec: ToolSpec;
  /** The server does not say that it is harmless. */
  destructive: boolean;
  /** The server says that it changes nothing. */
  readOnly: boolean;
  /** What it does, in a line for people. */
  title: string;
  /** The tool as the server lists it, if it wants some arguments in HTTP headers too. */
  withHeaders?: object;
  /** Gives arguments that had to be renamed their own names back. */
  restoreNames(input: JsonObject): JsonObject;
}

export interface Catalogue {
  tools: McpTool[];
  leftOut: { name: string; reason: string }[];
  /** The full names of all that the server lists, whether or not they are offered. */
  listed: string[];
  /** Why none of its tools is offered. */
  refusal?: string;
  instructions?: string;
}

const listedTool = z.object({
  name: z.string().min(1),
  title: z.string().catch(""),
  description: z.string().catch(""),
  inputSchema: z.unknown().optional(),
  annotations: z.looseObject({}).catch({}),
  execution: z.object({ taskSupport: z.string() }).catch({ taskSupport: "forbidden" }),
});

/** Providers take 64 plain characters. A name that had to change gets a digest, to stay unique. */
function plainName(name: string, allowed: RegExp): string {
  return allowed.test(name)
    ? name
    : `${name.replace(/[^\w-]/g, "_").slice(0, 57)}_${sha256(name).slice(0, 6)}`;
}

export const plainToolName = (name: string): string => plainName(name, /^[\w-]{1,64}$/);
export const mcpToolName = (server: string, tool: string): string => plainToolName(`mcp__${server}__${tool}`);
export const argumentName = (name: string): string => plainName(name, /^[\w.-]{1,64}$/);

function renameKeys(object: JsonObject, rename: (key: string) => string): JsonObject {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [rename(key), value]));
}

/** Throws the reason why the tool cannot be offered. */
function adapt(server: string, listed: z.infer<typeof listedTool>): McpTool {
  const { name, title, execution } = listed;
  if (execution.taskSupport === "required")
    throw new Error("it runs only as a task, which Talaria cannot start");
  // Some providers show the model no description at the top of a schema.
  const { description: aboutInput, ...schema } = portableSchema(listed.inputSchema);
  const properties = schema.properties as JsonObject;
  const inputSchema = {
    ...schema,
    properties: renameKeys(properties, argumentName),
    ...(schema.required ? { required: (schema.required as string[]).map(argumentName) } : {}),
  };
  const texts = new Set([listed.description.trim() || title || name, aboutInput]);
  const description = [...texts].filter(Boolean).join("\n\n");
  const spec = cleanDeep({ name: mcpToolName(server, name), description, inputSchema });
  if (JSON.stringify(spec).length > MAX_TOOL_CHARS)
    throw new Error(`its description and schema are over ${MAX_TOOL_CHARS} characters`);
  const originals = new Map(Object.keys(properties).map((key) => [argumentName(key), key]));
  // By the protocol, a tool that does not say otherwise is destructive.
  const destructive =
    listed.annotations.destructiveHint !== false && listed.annotations.readOnlyHint !== true;
  return {
    name,
    spec,
    destructive,
    readOnly: listed.annotations.readOnlyHint === true,
    title: cut(`${name}: ${(title || listed.description).trim().split("\n", 1)[0]}`.replace(/: $/, ""), 120),
    withHeaders: JSON.stringify(listed.inputSchema ?? {}).includes('"x-mcp-header"')
      ? { name, inputSchema: listed.inputSchema }
      : undefined,
    restoreNames: (input) => renameKeys(input, (key) => originals.get(key) ?? key),
  };
}

export function catalogueOf(
  { name: server, include = ["*"], exclude }: Pick<McpServer, "name" | "include" | "exclude">,
  listed: unknown[],
  instructions?: string,
): Catalogue {
  const tools = new Map<string, McpTool>();
  const leftOut: Catalogue["leftOut"] = [];
  const parsed = listed.map((entry) => listedTool.safeParse(entry).data);
  const ownNames = parsed.flatMap((tool) => tool?.name ?? []);
  const fullNames = ownNames.flatMap((name) => [mcpToolName(server, name), `mcp__${server}__${name}`]);
  const everyName = [...ownNames, ...fullNames];
  const misses = exclude.filter((pattern) => !matchesInAnyCase([pattern], everyName));
  if (misses.length && ownNames.length) {
    const refusal = `exclude has ${misses.join(", ")}, which matches none of its tools, so none is offered. They are ${cut(ownNames.join(", "), 1000)}`;
    return { tools: [], leftOut, listed: fullNames, refusal };
  }
  for (const name of include.filter((pattern) => pattern !== "*" && !matchesAny([pattern], everyName)))
    leftOut.push({ name, reason: "include names it, but the server has no such tool" });
  for (const [index, tool] of parsed.entries()) {
    const names = tool ? [tool.name, mcpToolName(server, tool.name), `mcp__${server}__${tool.name}`] : [""];
    if (!matchesAny(include, names) || matchesInAnyCase(exclude, names)) continue;
    try {
      if (!tool) throw new Error("it has no name");
      if (tools.has(tool.name)) throw new Error("an earlier tool has the same name");
      tools.set(tool.name, adapt(server, tool));
    } catch (error) {
      leftOut.push({ name: tool?.name ?? `number ${index + 1}`, reason: messageOf(error) });
    }
  }
  return {
    tools: [...tools.values()],
    leftOut,
    listed: fullNames,
    instructions: instructions && cut(instructions.trim(), MAX_INSTRUCTION_CHARS),
  };
}
