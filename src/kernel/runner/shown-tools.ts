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
  let hidden = tools.filter(({ cue, spec }) => cue && !before.some(({ name }) => name === spec.name));
  let read = 0;
  return () => {
    for (; hidden.length && read < turn.steps.length; read++) {
      const text = textIn(turn.steps[read] as Step);
      hidden = hidden.filter(({ cue }) => text.search(cue as RegExp) < 0);
    }
    return tools.filter((tool) => !hidden.includes(tool)).map(({ spec }) => spec);
  };
}
