// A Base's cells, between the text that people and models use and the values that Feishu takes.

import { z } from "../../sdk/index.ts";
import { isRecord, localTime } from "../../sdk/text.ts";
import { cellText } from "../feishu-drive/index.ts";
import { type Feishu, instantOf } from "./feishu.ts";
import { namesOf, resolvePeople } from "./people.ts";

export const field = z.object({ field_name: z.string(), type: z.number() });
export type Field = z.infer<typeof field>;

/** The types that can be written, by Feishu's numbers. */
export const KINDS: Record<number, string> = {
  1: "text",
  2: "number",
  3: "choice",
  4: "choices",
  5: "date",
  7: "checkbox",
  11: "people",
  13: "text",
  15: "link",
  18: "record ids",
  21: "record ids",
};
const DATES = [5, 1001, 1002];

export function shown(feishu: Feishu, value: unknown, type: number): string {
  if (isRecord(value) && "link_record_ids" in value) return cellText(value.link_record_ids);
  // A formula or a look-up says which type its result has.
  if (isRecord(value) && typeof value.type === "number") return shown(feishu, value.value, value.type);
  if (!DATES.includes(type)) return cellText(value);
  const day = (ms: unknown): string =>
    typeof ms === "number" ? localTime(new Date(ms), feishu.timezone).replace(" 00:00", "") : cellText(ms);
  return [value ?? []].flat().map(day).join(", ");
}

/** Returns what Feishu takes for a cell, and how it reads on the card. */
export async function written(
  feishu: Feishu,
  { field_name: name, type }: Field,
  given: unknown,
): Promise<{ value: unknown; text: string }> {
  const kind = KINDS[type];
  if (!kind) throw new Error(`${name} cannot be written.`);
  if (given === null || given === "") return { value: null, text: feishu.say("emptied") };
  const items = [given].flat().map(String);
  const text = items.join(", ");
  if (kind === "choices" || kind === "record ids") return { value: items, text };
  if (kind === "people") {
    const people = await resolvePeople(feishu, items);
    return { value: people.map(({ id }) => ({ id })), text: namesOf(people) };
  }
  if (Array.isArray(given)) throw new Error(`${name} takes one value.`);
  if (kind === "date") {
    const value = +instantOf(feishu, name, text);
    return { value, text: shown(feishu, value, type) };
  }
  if (kind === "number" && !/^-?\d+(\.\d+)?(e[+-]?\d+)?$/i.test(text))
    throw new Error(`${name} must be a plain number.`);
  if (kind === "number") return { value: Number(text), text: String(Number(text)) };
  if (kind === "checkbox" && !/^(true|false)$/.test(text)) throw new Error(`${name} must be true or false.`);
  if (kind === "checkbox") return { value: text === "true", text: text === "true" ? "☑" : "☐" };
  return { value: kind === "link" ? { text, link: text } : text, text };
}
