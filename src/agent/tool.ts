import { z } from "zod";
import type { Part, ToolSpec } from "../models/model.ts";
import type { JsonObject } from "../text/json.ts";
import { prompt } from "../text/prompts.ts";
import { expectShape } from "../text/shape.ts";

export type ToolOutput = string | Part[];

/** A change to the store. It commits together with the result that it returns. */
export type Effect<Tx> = (tx: Tx) => Promise<ToolOutput>;

export interface CallContext {
  callId: string;
  signal: AbortSignal;
  /** Of the reply that made the call. */
  iteration?: number;
  /** Records where the result's text came from, so that erasure finds it. */
  cite(...sources: string[]): void;
}

export interface Tool<Tx> {
  spec: ToolSpec;
  /** Its other names: the built-in behind it and that one's aliases. */
  aliases?: string[];
  /** It also takes the calls of unknown tools whose names start like this, as for a server whose list is not known yet. */
  standsFor?: string;
  /** It acts outside the store, so a call whose outcome is unknown never runs again. */
  external?: boolean;
  /** It may destroy something, so `approval.destructive` covers it. */
  destructive?: boolean;
  /** It may run at the same time as its neighbours in a reply. Any other call runs alone, in order. */
  parallel?: boolean;
  /** Its success ends the run. With `asks`, the user is always shown its result. */
  ends?: "stops" | "asks";
  /** Anything thrown becomes an error result for the model. */
  run(input: JsonObject, context: CallContext): Promise<ToolOutput | Effect<Tx>>;
}

export interface ToolTemplate<Input> {
  spec: ToolSpec;
  /** Gives the tool its scope for one turn. */
  bind<Tx>(run: (input: Input, context: CallContext) => Promise<ToolOutput | Effect<Tx>>): Tool<Tx>;
}

/** A built-in tool is described by `prompts/tools/<name>.md`. */
export function toolTemplate<Input>(
  name: string,
  input: z.ZodType<Input>,
  description: string = prompt(`tools/${name}`),
): ToolTemplate<Input> {
  const spec = { name, description, inputSchema: jsonSchemaOf(input) };
  return {
    spec,
    bind: (run) => ({ spec, run: (raw, context) => run(checkedInput(input, raw), context) }),
  };
}

/** Plug-ins make their tools anew for each turn, from the same schemas. */
const converted = new WeakMap<z.ZodType, JsonObject>();

function jsonSchemaOf(input: z.ZodType): JsonObject {
  const known = converted.get(input);
  if (known) return known;
  const { $schema: _, ...schema } = z.toJSONSchema(input, { io: "input" });
  converted.set(input, schema as JsonObject);
  return schema as JsonObject;
}

/** Many models write null for an argument that they mean to leave out. */
export function checkedInput<Input>(schema: z.ZodType<Input>, raw: JsonObject): Input {
  return expectShape(schema, Object.fromEntries(Object.entries(raw).filter(([, value]) => value !== null)));
}
