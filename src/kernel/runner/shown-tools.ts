// Which of a turn's tools the model is told of. One that few conversations need would cost tokens in all of them.

import { callsOf, type Step } from "../../agent/steps.ts";
import { type ToolSpec, textOf } from "../../models/model.ts";
import type { Turn } from "../types.ts";
import type { ToolOutline } from "./toolset.ts";

function textIn(step: Step): string {
  if (step.kind === "reply") return JSON.stringify(callsOf(step));
  return step.kind === "user" || step.kind === "result" ? textOf(step.content) : "";
}

/** Returns a function that gives the list as the turn stands. A tool that has been shown stays, so the cache holds. */
export function shownTools(turn: Turn, tools: readonly ToolOutline[]): () => ToolSpec[] {
  const before = turn.conversation.prefix?.tools ?? [];
  const hidden = new Set(
    tools.filter(({ cue, spec }) => cue && !before.some(({ name }) => name === spec.name)),
  );
  let read = 0;
  return () => {
    for (; hidden.size && read < turn.steps.length; read++) {
      const text = textIn(turn.steps[read] as Step);
      let words: Set<string> | undefined;
      for (const tool of hidden) {
        if (tool.cue === "name") words ??= new Set(text.match(/[\w-]+/g));
        if (tool.cue === "name" ? words?.has(tool.spec.name) : text.search(tool.cue as RegExp) >= 0)
          hidden.delete(tool);
      }
    }
    return tools.filter((tool) => !hidden.has(tool)).map(({ spec }) => spec);
  };
}
