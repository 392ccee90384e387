// How notes are shown to the model.
import { type Conversation, isPrivate, type Step, type Tenant, textOf } from "../../sdk/index.ts";
import { codePoints, element, localTime, withoutTags } from "../../sdk/text.ts";
import type { NoteSummary, RankedNote } from "./find.ts";
import { prompt } from "./prompts.ts";
import { limitOf, type MemoryScope, threadOwner } from "./scope.ts";
import { withheld } from "./screen.ts";
import type { NoteTarget } from "./tables.ts";

type NoteText = Pick<NoteSummary, "content" | "target" | "writer" | "writtenMs">;

/** Where notes are shown. With no conversation, they have no authors. */
export interface NoteReader {
  tenant: Pick<Tenant, "timezone">;
  conversation?: Pick<Conversation, "kind">;
}

/** A note's text cannot pose as a heading or a message. One that holds an injection gets a placeholder. */
function itemOf({ content }: NoteText): string {
  return `- ${withheld(content) ?? withoutTags(content, ["message", "notes"]).replaceAll("\n", "\n  ")}`;
}

/** Writes a note as a list item, with its date and, where several people may have written it, its author. */
export function lineOf({ tenant, conversation }: NoteReader, note: NoteText): string {
  const shared = conversation && !isPrivate(conversation) && note.target !== "user";
  // Anyone may choose their name.
  const name =
    shared && note.writer && !withheld(note.writer) && note.writer.replace(/[\p{C}\s<>()]+/gu, " ").trim();
  return `${itemOf(note)} (${localTime(new Date(note.writtenMs), tenant.timezone)}${name ? `, ${name}` : ""})`;
}

/** A model may quote a note's whole line. */
export function withoutStamp(quoted: string): string {
  const text = quoted.trim();
  return text.replace(/ \(\d{4}-\d\d-\d\d \d\d:\d\d(, [^()]{1,100})?\)$/, "") || text;
}

export function linesOf(reader: NoteReader, notes: NoteText[]): string {
  return notes.map((note) => lineOf(reader, note)).join("\n");
}

export function notesElement(
  reader: NoteReader,
  attributes: Record<string, string | undefined>,
  notes: NoteText[],
): string {
  return element("notes", attributes, linesOf(reader, notes));
}

/** All that the server has put before the model: the prefix, injected notes and tool results. */
export function shownText(system: string, history: readonly Step[]): string {
  const told = history.flatMap((step) =>
    step.kind === "result" || (step.kind === "user" && step.origin)
      ? step.content.map((part) => textOf([part]))
      : [],
  );
  return ["", system, ...told, ""].join("\n");
}

/** The blocks in which a shared conversation was given one person's profile. */
export function profileShown(history: readonly Step[], id: string): string {
  const [start = ""] = element("notes", { kind: "profile", id }, "").split(">");
  return history
    .flatMap((step) => (step.kind === "user" && step.origin === "memory" ? step.content : []))
    .map((part) => textOf([part]))
    .filter((text) => text.startsWith(start))
    .join("\n");
}

/** Most notes are not shown, and are ruled out before their date is worded. */
export function isShown(reader: NoteReader, note: NoteText, shown: string): boolean {
  return shown.includes(`\n${itemOf(note)} (`) && shown.includes(`\n${lineOf(reader, note)}\n`);
}

/** Whether the model has seen this text, under any date. */
export function isTextShown(note: NoteText, shown: string): boolean {
  return shown.split(`\n${itemOf(note)}`).some((after, index) => index > 0 && /^( \(\d{4}-|\n)/.test(after));
}

/** One location's pinned notes, and the strongest of the others that fit its limit. */
export function fitting(
  { agent }: MemoryScope,
  strongest: RankedNote[],
  target: NoteTarget,
  person?: string,
): NoteSummary[] {
  let room = limitOf(agent, target);
  const taken = new Set<string>();
  return strongest.filter((note) => {
    if (note.target !== target || (person && note.owner !== person) || taken.has(note.content)) return false;
    const length = codePoints(note.content);
    if (length > room && !note.pinned) return false;
    room -= length;
    taken.add(note.content);
    return true;
  });
}

/** `empty` keeps the first heading even with no notes under it. */
export function snapshot(
  scope: MemoryScope,
  strongest: RankedNote[],
  { empty, profile }: { empty: boolean; profile: boolean },
): string[] {
  const key = threadOwner(scope);
  const own = linesOf(scope, fitting(scope, strongest, "memory"));
  const house = linesOf(scope, fitting(scope, strongest, "audience"));
  const person = profile && linesOf(scope, fitting(scope, strongest, "user"));
  return [
    (own || empty) && prompt(key ? "thread" : "global", { key, notes: own || prompt("none") }),
    house && prompt("audience", { notes: house }),
    person && prompt("profile", { notes: person }),
  ].flatMap((section) => section || []);
}
