// Settings that load, but do not do what their writer expects.
import { type AgentSettings, IMPORT_KEYS, UNUSED_KEYS } from "./agent-schema.ts";
import type { KeyPath } from "./source.ts";
import { builtInNamed, type ToolEntry } from "./tools.ts";

export type Warn = (path: KeyPath, problem: string) => void;

export function warnOfUnused(settings: AgentSettings, warn: Warn): void {
  for (const key of UNUSED_KEYS) if (settings[key] !== undefined) warn([key], "is ignored");
  const type = settings.sandbox_config?.type ?? "local";
  if (type !== "local")
    warn(["sandbox_config", "type"], `${type} is ignored. Use shell: sandbox to confine commands`);
  for (const key of IMPORT_KEYS) {
    for (const [index, entry] of settings[key].entries()) {
      if (entry.kind === "unknown") warn([key, index], `${entry.import} is not known here and does nothing`);
    }
  }
}

/** A misspelt name would leave its tool running with no approval. */
export function warnOfUnknownApprovals(
  { approval }: AgentSettings,
  lists: (ToolEntry[] | undefined)[],
  warn: Warn,
): void {
  const listed = ["Agent", ...lists.flatMap((tools) => tools ?? []).map(({ name }) => name)];
  for (const [index, name] of approval.tools.entries()) {
    if (!builtInNamed(name) && !listed.includes(name) && !/^mcp__.+__[^*]+$/.test(name))
      warn(["approval", "tools", index], `${name} names no tool of this agent, so it guards nothing`);
  }
}
