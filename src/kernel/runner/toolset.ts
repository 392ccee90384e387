// Picks an agent's tools from what the plug-ins offer, and applies its tool files to them.

import { checkArguments } from "../../agent/arguments.ts";
import type { ToolSpec } from "../../models/model.ts";
import type { ToolEntry } from "../../sdk/agent.ts";
import type * as api from "../../sdk/turn.ts";
import { prompt } from "../../text/prompts.ts";
import { asStoreFault } from "../conversations/journal.ts";
import { withoutReplaced } from "../plugins/precedence.ts";
import type { Listed, Tool, ToolSource, Turn } from "../types.ts";

export interface Toolset {
  /** What the model may be told of each. */
  outlines: ToolOutline[];
  /** Most turns call no tool, so these are made when they are first asked for. */
  callable(): Tool[];
}

export type ToolOutline = Pick<Tool, "spec" | "cue">;

interface Offer extends Listed {
  given: api.Tool;
  from: ToolSource;
}

interface Choice extends ToolOutline {
  offer: Offer;
  /** It is set if the agent lists the tool. */
  entry?: ToolEntry;
}

export async function toolsFor(turn: Turn): Promise<Toolset> {
  const { tools: entries } = turn.agent;
  const offers = await gather(turn);
  const chosen = new Map<string, Choice>();
  const choose = (choice: Choice): unknown =>
    chosen.has(choice.spec.name) || chosen.set(choice.spec.name, choice);
  for (const entry of entries ?? []) {
    const offer = offers.find(({ given }) => given.spec.name === (entry.builtIn ?? `module:${entry.name}`));
    if (offer) choose({ spec: specOf(entry, offer.given.spec), cue: undefined, offer, entry });
  }
  for (const offer of offers) {
    const { spec, cue, offer: to = "always" } = offer.given;
    if (to === "always" || (to === "standard" && !entries)) choose({ spec, cue, offer, entry: undefined });
  }
  const outlines = [...chosen.values()];
  let tools: Tool[] | undefined;
  return { outlines, callable: () => (tools ??= outlines.map((choice) => callable(turn, choice))) };
}

async function gather(turn: Turn): Promise<Offer[]> {
  const { plugins, services } = turn.tenant;
  const offers: Offer[] = [];
  const gathered = await Promise.all(plugins.map(({ tools }) => tools?.offer(turn)));
  plugins.forEach(({ tools: from, listedBy }, at) => {
    if (from) for (const given of gathered[at] ?? []) offers.push({ given, from, listedBy });
  });
  return withoutReplaced(offers, ({ given }) => `tool ${given.spec.name}`, services.log);
}

function callable(turn: Turn, { spec, offer, entry }: Choice): Tool {
  const hosted = offer.from.host(turn, offer.given);
  const { name } = hosted.spec;
  const others = turn.tenant.plugins.findLast(({ toolNames = {} }) => Object.hasOwn(toolNames, name));
  const aliases =
    entry && !entry.builtIn ? [] : [name, ...(hosted.aliases ?? []), ...(others?.toolNames?.[name] ?? [])];
  const tool = entry ? applyToolOverrides(hosted, entry) : hosted;
  return { ...tool, spec, aliases, run: (input, context) => tool.run(input, context).catch(asStoreFault) };
}

function specOf({ name, summary, description, schema }: ToolEntry, own: ToolSpec): ToolSpec {
  return {
    name,
    description: summary ? prompt("loop/tool-as-skill", { name, summary }) : (description ?? own.description),
    inputSchema: schema ?? own.inputSchema,
  };
}

function applyToolOverrides(tool: Tool, entry: ToolEntry): Tool {
  const { schema, fixed } = entry;
  return {
    ...tool,
    confirm: tool.confirm && ((input, signal) => tool.confirm?.({ ...input, ...fixed }, signal)),
    parallel: tool.parallel && !entry.disableParallel,
    async run(input, context) {
      if (schema) await checkArguments(schema, input);
      return tool.run({ ...input, ...fixed }, context);
    },
  };
}
