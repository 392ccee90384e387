// Which calls need approval. An entry of `approval.tools` that matches nothing is refused with the settings where
// that can be known. The tools of MCP servers and plug-ins are known only in a turn, and there such an entry holds
// back all that it could have meant.

import {
  type Agent,
  declaredTools,
  type TenantSettings,
  type ToolCall,
  withSubAgents,
} from "../../sdk/index.ts";
import { matchesInAnyCase } from "../../sdk/text.ts";
import { approval, mcpServers, type Rules } from "./rules.ts";

const MCP_NAME = /^(mcp__.+?__)(.*)$/is;

/** The names that are known from the settings alone. */
function fixedNames({ server, extensions }: TenantSettings, agent: Agent): string[] {
  return [
    ...server.tools.builtIn,
    ...extensions(declaredTools).flatMap((namesFor) => withSubAgents([agent]).flatMap(namesFor)),
    ...withSubAgents([agent]).flatMap(({ tools = [], leftOutTools }) => [
      ...tools.map(({ name }) => name),
      ...leftOutTools,
    ]),
  ];
}

/** The entries of the agent and its sub-agents that no tool could ever match. */
function hopelessEntries(tenant: TenantSettings, agent: Agent): string[] {
  const family = withSubAgents([agent]);
  const prefixes = [
    ...family.flatMap((one) => (mcpServers.of(one) ?? []).map(({ name }) => `mcp__${name}__`)),
    ...fixedNames(tenant, agent).flatMap((name) => (name.endsWith("*") ? name.slice(0, -1) : [])),
  ];
  const hasOutsideTools = tenant.server.tools.more;
  const mayMatch = (entry: string): boolean => {
    const [start = ""] = entry.toLowerCase().split(/[*?]/);
    const fits = (prefix: string): boolean =>
      start.startsWith(prefix) || (start.length < entry.length && prefix.startsWith(start));
    if (prefixes.some((prefix) => fits(prefix.toLowerCase()))) return true;
    return (hasOutsideTools && !MCP_NAME.test(entry)) || matchesInAnyCase([entry], fixedNames(tenant, agent));
  };
  return [...new Set(family.flatMap((one) => approval.of(one).tools))].filter((entry) => !mayMatch(entry));
}

function isStricter(sub: Rules, top: Rules): boolean {
  const fewer = sub.approvers && !top.approvers?.every((person) => sub.approvers?.includes(person));
  return !!fewer || (top.allow_self && !sub.allow_self);
}

/** The rules of approval that would have no effect. */
export function guardProblems(tenant: TenantSettings): string[] {
  const { name, agents } = tenant;
  return [...agents].flatMap(([id, agent]) => {
    const problems = hopelessEntries(tenant, agent).map(
      (entry) =>
        `${entry} names no tool of this agent or its sub-agents. An MCP tool is written mcp__SERVER__TOOL.`,
    );
    if (withSubAgents([agent]).some((sub) => isStricter(approval.of(sub), approval.of(agent))))
      problems.push(
        "a sub-agent sets approvers or allow_self, but only the top agent's apply. Set them here.",
      );
    return problems.map((problem) => `agents.${id}.approval of ${name}: ${problem}`);
  });
}

/** A sub-agent needs approval for what its parents do, and for what it lists itself. */
export function isGuarded(call: ToolCall): boolean {
  const { caller, name, aliases, destructive } = call;
  const rules = approval.of(caller);
  if (matchesInAnyCase(rules.tools, [name, ...aliases]) || (rules.destructive && destructive)) return true;
  return strayEntryFor(call) !== undefined;
}

/** Outside a turn the plug-ins' tools are not known, so an entry that is only a slip away counts too. */
export function isAttended(agent: Agent, names: string[]): boolean {
  const { tools } = approval.of(agent);
  const isNear = (entry: string): boolean =>
    names.some((name) => editsBetween(entry.toLowerCase(), name) <= 2);
  return matchesInAnyCase(tools, names) || tools.some(isNear);
}

/** An entry that matches no tool, and could have meant this one. */
export function strayEntryFor({
  turn: { tenant, agent },
  caller,
  name,
  aliases,
  offered,
}: ToolCall): string | undefined {
  const { tools } = approval.of(caller);
  if (tools.length === 0) return undefined;
  const fixed = fixedNames(tenant, agent);
  const known = [
    ...fixed,
    ...offered.flatMap(({ spec, aliases = [] }) => [spec.name, ...aliases]),
    ...[...new Set(offered.map(({ listedWith = [] }) => listedWith))].flat(),
  ];
  const names = [name, ...aliases];
  const isFixed = names.some((one) => fixed.includes(one));
  return tools.find(
    (entry) => !matchesInAnyCase([entry], known) && names.some((one) => couldMean(entry, one, isFixed)),
  );
}

function couldMean(entry: string, name: string, isFixed: boolean): boolean {
  const [, namedServer, wanted = entry] = MCP_NAME.exec(entry) ?? [];
  const [, server, tool = name] = MCP_NAME.exec(name) ?? [];
  if (namedServer) return !!server && (matchesInAnyCase([namedServer], [server]) || resembles(wanted, tool));
  if (server) return /^([*?]|mcp)/i.test(entry) || resembles(entry, tool);
  return !isFixed || resembles(entry, tool);
}

function resembles(entry: string, name: string): boolean {
  const [a = "", b = ""] = [entry, name].map((text) => text.toLowerCase().replace(/[^\p{L}\d]/gu, ""));
  if (!a || !b) return false;
  return a.includes(b) || b.includes(a) || editsBetween(a, b) <= Math.max(2, a.length >> 2);
}

/** The Levenshtein distance. */
function editsBetween(a: string, b: string): number {
  let row = Array.from({ length: b.length + 1 }, (_, index) => index);
  for (let i = 0; i < a.length; i++) {
    const next = [i + 1];
    for (let j = 0; j < b.length; j++)
      next.push(Math.min((next[j] ?? 0) + 1, (row[j + 1] ?? 0) + 1, (row[j] ?? 0) + Number(a[i] !== b[j])));
    row = next;
  }
  return row.at(-1) ?? 0;
}
