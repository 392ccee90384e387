import type { AgentEvent } from "../agent/events.ts";
import type { Plugin } from "../sdk/plugin.ts";

/** What turns have cost, sub-agents included. */
export interface Tally {
  steps: number;
  input: number;
  output: number;
}

export function tallying(onEvent?: (event: AgentEvent, depth: number) => void): {
  plugin: Plugin;
  take(): Tally;
} {
  const empty = (): Tally => ({ steps: 0, input: 0, output: 0 });
  let tally = empty();
  const count = (event: AgentEvent, depth: number): void => {
    onEvent?.(event, depth);
    if (event.type === "subagent.event") count(event.event, depth + 1);
    if (event.type !== "llm.responded") return;
    const { input, cacheRead, cacheWrite, output } = event.reply.usage;
    tally.steps++;
    tally.input += input + cacheRead + cacheWrite;
    tally.output += output;
  };
  return {
    plugin: { name: "tally", hooks: { onTurnStart: () => ({ event: (event) => count(event, 0) }) } },
    take() {
      const taken = tally;
      tally = empty();
      return taken;
    },
  };
}
