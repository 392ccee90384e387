// Picks an agent's tools from what the features offer, and dresses them in its tool files.
import { checkArguments } from "../../agent/arguments.ts";
import type { Tool } from "../../agent/tool.ts";
import { BUILT_INS, type ToolEntry } from "../../config/tools.ts";
import type { Db } from "../../db/database.ts";
import type { Turn } from "../../sdk/plugin.ts";
import { prompt } from "../../text/prompts.ts";
import { asStoreFault } from "../conversations/journal.ts";

export async function toolsFor(turn: Turn): Promise<Tool<Db>[]> {
  const { tools: entries, skills, toolSkills } = turn.agent;
  const offers = (await Promise.all(turn.core.features.map((feature) => feature.tools?.(turn) ?? []))).flat();
  const listed = (entries ?? []).flatMap((entry) => {
    const offer = offers.find(({ tool }) => tool.spec.name === (entry.builtIn ?? moduleToolName(entry)));
    return offer ? applyToolOverrides(offer.tool, entry) : [];
  });
  const needsSkills = skills.length + toolSkills.length > 0;
  const others = offers
    .filter(
      ({ tool, standard, always }) =>
        always || (entries ? needsSkills && tool.spec.name === "LoadSkill" : standard),
    )
    .map(({ tool }) => ({ ...tool, aliases: namesOf(tool) }));
  return [...listed, ...others]
    .filter(({ spec }, index, all) => all.findIndex((other) => other.spec.name === spec.name) === index)
    .map((tool) => ({ ...tool, run: (input, context) => tool.run(input, context).catch(asStoreFault) }));
}

/** What an operator's module is offered as, so that it may take the name of a built-in. */
export function moduleToolName({ name }: ToolEntry): string {
  return `module:${name}`;
}

function namesOf({ spec, aliases = [] }: Tool<Db>): string[] {
  return [
    spec.name,
    ...aliases,
    ...(Object.hasOwn(BUILT_INS, spec.name) ? (BUILT_INS[spec.name] ?? []) : []),
  ];
}

function applyToolOverrides(tool: Tool<Db>, entry: ToolEntry): Tool<Db> {
  const { name, summary, schema, fixed } = entry;
  const description = summary
    ? prompt("loop/tool-as-skill", { name, summary })
    : (entry.description ?? tool.spec.description);
  return {
    ...tool,
    spec: { name, description, inputSchema: schema ?? tool.spec.inputSchema },
    aliases: entry.builtIn ? namesOf(tool) : [],
    parallel: tool.parallel && !entry.disableParallel,
    async run(input, context) {
      if (schema) await checkArguments(schema, input);
      return tool.run({ ...input, ...fixed }, context);
    },
  };
}
