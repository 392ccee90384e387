// Picks an agent's tools from what the plug-ins offer, and applies its tool files to them.

import { checkArguments } from "../../agent/arguments.ts";
import type { ToolEntry } from "../../sdk/agent.ts";
import { prompt } from "../../text/prompts.ts";
import { asStoreFault } from "../conversations/journal.ts";
import { withoutReplaced } from "../plugins/precedence.ts";
import type { Tenant, Tool, Turn } from "../types.ts";

/** A tenant's list of plug-ins lasts as long as its settings. */
const namesByList = new WeakMap<Tenant["plugins"], Map<string, readonly string[]>>();

function otherNamesIn(plugins: Tenant["plugins"]): Map<string, readonly string[]> {
  const names =
    namesByList.get(plugins) ?? new Map(plugins.flatMap(({ toolNames = {} }) => Object.entries(toolNames)));
  namesByList.set(plugins, names);
  return names;
}

export async function toolsFor(turn: Turn): Promise<Tool[]> {
  const { tools: entries } = turn.agent;
  const { plugins, services } = turn.tenant;
  const gathered = await Promise.all(plugins.map((plugin) => plugin.tools?.(turn) ?? []));
  const offered = withoutReplaced(gathered.flat(), ({ spec }) => `tool ${spec.name}`, services.log);
  const otherNames = otherNamesIn(plugins);
  const namesOf = ({ spec: { name }, aliases = [] }: Tool): string[] => [
    name,
    ...aliases,
    ...(otherNames.get(name) ?? []),
  ];
  const listed = (entries ?? []).flatMap((entry) => {
    const tool = offered.find(({ spec }) => spec.name === (entry.builtIn ?? `module:${entry.name}`));
    return tool ? applyToolOverrides(tool, entry, entry.builtIn ? namesOf(tool) : []) : [];
  });
  const tools = listed.map((tool) => reportingStoreFaults(tool, tool.aliases));
  for (const tool of offered) {
    const { offer = "always" } = tool;
    if (offer === "always" || (offer === "standard" && !entries))
      tools.push(reportingStoreFaults(tool, namesOf(tool)));
  }
  const taken = new Set<string>();
  return tools.filter(({ spec: { name } }) => !taken.has(name) && taken.add(name));
}

function reportingStoreFaults(tool: Tool, aliases: Tool["aliases"]): Tool {
  const run: Tool["run"] = (input, context) => tool.run(input, context).catch(asStoreFault);
  return Object.assign({}, tool, { aliases, run });
}

function applyToolOverrides(tool: Tool, entry: ToolEntry, aliases: string[]): Tool {
  const { name, summary, schema, fixed } = entry;
  const description = summary
    ? prompt("loop/tool-as-skill", { name, summary })
    : (entry.description ?? tool.spec.description);
  return {
    ...tool,
    spec: { name, description, inputSchema: schema ?? tool.spec.inputSchema },
    aliases,
    cue: undefined,
    confirm: tool.confirm && ((input, signal) => tool.confirm?.({ ...input, ...fixed }, signal)),
    parallel: tool.parallel && !entry.disableParallel,
    async run(input, context) {
      if (schema) await checkArguments(schema, input);
      return tool.run({ ...input, ...fixed }, context);
    },
  };
}
