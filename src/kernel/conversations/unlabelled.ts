// Steps that were stored under the schema `0000_initial` record no sources. An erasure therefore takes
// every such step that could hold the erased kind of text.

import type { Step } from "../../agent/steps.ts";
import type { Part } from "../../models/model.ts";
import { textOf } from "../../models/model.ts";
import { prompt } from "../../text/prompts.ts";

/** The tools of that release whose results could quote each kind of source. */
const QUOTING: Record<string, RegExp> = {
  note: /^(memory|save_memory|session_search)$/,
  skill: /^LoadSkill$/,
  message: /^session_search$/,
  file: /^(read_file|read_many_files|read_visual_file|search_file_content|run_shell_command)$/,
};
/** The plug-ins of that release that put each kind of source before the user's messages. */
const ORIGINS: Record<string, string[]> = {
  note: ["memory", "skills"],
  skill: ["skills"],
  person: ["memory"],
};

export function erasedContent(): Part[] {
  return [{ type: "text", text: prompt("erased") }];
}

/** Returns the function that gives a step without the erased text, or nothing for a step that must go. */
export function unlabelledEraser(sources: string[]): (step: Step) => Step | undefined {
  const kinds = [...new Set(sources.map((source) => source.slice(0, source.indexOf(":"))))];
  const speakers = sources
    .filter((source) => source.startsWith("person:"))
    .map((source) => ` id=${JSON.stringify(source.split(":").slice(2).join(":"))}`);
  const header = (part: Part): string => /^<message.*/.exec(textOf([part]))?.[0] ?? "";
  const isTheirs = (part: Part): boolean => speakers.some((id) => header(part).includes(id));
  return (step) => {
    // The steps that it was made from may have been pruned, so nothing else would show what it holds.
    if (step.kind === "summary") return speakers.length ? undefined : step;
    if (step.kind === "result")
      return kinds.some((kind) => QUOTING[kind]?.test(step.name))
        ? { ...step, content: erasedContent() }
        : step;
    if (step.kind !== "user") return step;
    if (kinds.some((kind) => ORIGINS[kind]?.includes(step.origin ?? ""))) return { ...step, content: [] };
    // Attachments name no speaker, so those of a turn that overheard the person go too.
    return step.content.some(isTheirs)
      ? { ...step, content: step.content.filter((part) => header(part) && !isTheirs(part)) }
      : step;
  };
}
