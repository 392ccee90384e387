// Steps that were stored under the schema `0000_initial` record no sources. An erasure therefore takes
// every such step that could hold the erased kind of text.

import { type SQL, sql } from "drizzle-orm";
import type { Step } from "../../agent/steps.ts";
import type { Part } from "../../models/model.ts";
import { textOf } from "../../models/model.ts";
import { prompt } from "../../text/prompts.ts";
import { UNLABELLED_QUOTE } from "./tables.ts";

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

/** The attribute that names each erased person in a step's messages. */
function speakersIn(sources: string[]): string[] {
  return sources
    .filter((source) => source.startsWith("person:"))
    .map((source) => ` id=${JSON.stringify(source.split(":").slice(2).join(":"))}`);
}

/** A condition on `steps`, which holds for all that `unlabelledEraser` would change. Only for a person does it read each step. */
export function unlabelledSteps(sources: string[]): SQL {
  const marks = speakersIn(sources).map((id) => JSON.stringify(id).slice(1, -1));
  if (marks.length === 0) return UNLABELLED_QUOTE;
  const held = [...marks, '"summary"'].map((mark) => sql`strpos(body::text, ${mark}) > 0`);
  return sql`sources is null and (${UNLABELLED_QUOTE} or ${sql.join(held, sql` or `)})`;
}

/** Returns the function that gives a step without the erased text, or nothing for a step that must go. */
export function unlabelledEraser(sources: string[]): (step: Step) => Step | undefined {
  const kinds = [...new Set(sources.map((source) => source.slice(0, source.indexOf(":"))))];
  const speakers = speakersIn(sources);
  const header = (part: Part): string => /^<message.*/.exec(textOf([part]))?.[0] ?? "";
  const isTheirs = (part: Part): boolean => speakers.some((id) => header(part).includes(id));
  return (step) => {
    // The steps that it was made from may have been pruned, so nothing else would show what it holds.
    if (step.kind === "summary") return speakers.length ? undefined : step;
    if (step.kind === "result")
      return kinds.some((kind) => QUOTING[kind]?.test(step.name)) && textOf(step.content) !== prompt("erased")
        ? { ...step, content: erasedContent() }
        : step;
    if (step.kind !== "user") return step;
    if (kinds.some((kind) => ORIGINS[kind]?.includes(step.origin ?? "")))
      return step.content.length ? { ...step, content: [] } : step;
    // Attachments name no speaker, so those of a turn that overheard the person go too.
    return step.content.some(isTheirs)
      ? { ...step, content: step.content.filter((part) => header(part) && !isTheirs(part)) }
      : step;
  };
}
