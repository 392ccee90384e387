// Keeps a tool's output within bounds, by leaving out its middle.
import type { OutputLimit } from "../config/middleware.ts";
import type { Part } from "../models/model.ts";
import { clean, head } from "../text/clean.ts";
import { prompt } from "../text/prompts.ts";

/** No result is longer, whatever the settings say. */
export const MAX_OUTPUT_CHARS = 100_000;

export function withoutMiddle(text: string, headChars: number, tailChars: number, notice?: string): string {
  const count = text.length - headChars - tailChars;
  if (count <= 0) return text;
  const tail = text.slice(text.length - tailChars).replace(/^[\udc00-\udfff]/, "");
  return clean([head(text, headChars), notice ?? prompt("loop/output-cut", { count }), tail].join("\n"));
}

export function limitOutput(content: Part[], toolName: string, given: OutputLimit | undefined): Part[] {
  const limit = given?.bypass_tool_names.includes(toolName) ? undefined : given;
  const max = Math.min(limit?.max_output_chars ?? MAX_OUTPUT_CHARS, MAX_OUTPUT_CHARS);
  const text = content.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
  if (text.length <= max) return content;
  let [first, last] = [Math.ceil(max / 2), Math.floor(max / 2)];
  if (limit) {
    const lines = text.split("\n");
    const lengthOf = (some: string[]): number => some.join("\n").length;
    first = Math.min(limit.head_chars ?? first, max, lengthOf(lines.slice(0, limit.head_lines)));
    const ending = lines.slice(Math.max(0, lines.length - limit.tail_lines));
    last = Math.min(limit.tail_chars ?? last, max - first, lengthOf(ending));
  }
  return [
    { type: "text", text: withoutMiddle(text, first, last) },
    ...content.filter((part) => part.type === "media"),
  ];
}
