// The tools that write notes, for a turn or for the background review.
import { and, eq, sql } from "drizzle-orm";
import { z } from "zod";
import { defineTool, type Tool } from "../agent/tool.ts";
import { type Db, rows } from "../db/database.ts";
import { memories } from "../db/schema/memory.ts";
import { cut } from "../text/clean.ts";
import { prompt } from "../text/prompts.ts";
import { announceChange } from "./readers.ts";
import { isShown, lineOf, linesOf } from "./render.ts";
import { type Scope, type Shelf, shelfFor, sourceOf, visibleIn } from "./scope.ts";
import { addNote, editNote, type Note, noteHistory, onShelf, selectNotes } from "./store.ts";

const MAX_CANDIDATES = 20;

const memoryInput = z.object({
  action: z.enum(["add", "replace", "remove"]),
  target: z.enum(["memory", "audience", "user"]).default("memory"),
  content: z.string().optional(),
  old_text: z.string().optional(),
});
const memory = defineTool("memory", memoryInput);
const saveMemory = defineTool("save_memory", z.object({ fact: z.string() }));

export interface Writer {
  scope(): Scope;
  /** What the model has been shown, from which the drift guard knows the version behind a write. */
  shown(): string;
}

export function memoryTool(writer: Writer): Tool<Db> {
  return memory.bind<Db>(async (input) => (tx) => write(tx, writer, input));
}

export function saveMemoryTool(writer: Writer): Tool<Db> {
  return saveMemory.bind<Db>(
    async ({ fact }) =>
      (tx) =>
        write(tx, writer, { action: "add", target: "memory", content: fact }),
  );
}

async function write(
  tx: Db,
  writer: Writer,
  { action, target, content, old_text }: z.infer<typeof memoryInput>,
): Promise<string> {
  const scope = writer.scope();
  const shelf = shelfFor(scope, target);
  const source = sourceOf(scope);
  if (action !== "remove" && content === undefined) throw new Error(`${action} needs content.`);
  if (action === "add") {
    const { note, added } = await addNote(tx, scope.agent, shelf, { content: content ?? "" }, source);
    return prompt(added ? "memory/saved" : "memory/duplicate", { note: lineOf(note) });
  }
  if (!old_text?.trim()) throw new Error(`${action} needs old_text, a part of the entry.`);
  const note = await pick(tx, scope, shelf, old_text.trim());
  const [latest] = await noteHistory(tx, note);
  const changedElsewhere = note.version > 1 && latest?.conversationId !== scope.conversation.id;
  if (changedElsewhere && !isShown(note, writer.shown())) throw drift([note]);
  if (action === "replace") {
    // The new text was said here, so it must not show where the old one was saved.
    const edit = { version: note.version, content, audience: shelf.audience };
    return prompt("memory/saved", { note: lineOf(await editNote(tx, scope.agent, note, edit, source)) });
  }
  await announceChange(tx, shelf, source);
  const removed = await tx
    .delete(memories)
    .where(and(eq(memories.id, note.id), eq(memories.version, note.version)))
    .returning();
  if (removed.length === 0) throw drift(await selectNotes(tx, eq(memories.id, note.id), scope.now));
  return prompt("memory/removed");
}

function drift(notes: Note[]): Error {
  return new Error(prompt("memory/drift", { notes: linesOf(notes) }));
}

/** The notes that are exactly `text`, or else those that hold it. */
export function holding<Held extends { content: string }>(notes: Held[], text: string): Held[] {
  const exact = notes.filter(({ content }) => content === text);
  if (exact.length) return exact;
  return notes.filter(({ content }) => content.toLowerCase().includes(text.toLowerCase()));
}

async function pick(tx: Db, scope: Scope, shelf: Shelf, oldText: string): Promise<Note> {
  const notes = await selectNotes(tx, sql`${visibleIn(scope)} and ${onShelf(shelf)}`, scope.now);
  const matching = holding(notes, oldText);
  const [first] = matching;
  if (first && matching.every(({ content }) => content === first.content)) return first;
  if (!first) {
    const earlier = await rows<{ id: string }>(
      tx,
      sql`select memory_id as id from talaria.memory_versions
        where memory_id in (select id from talaria.memories where ${onShelf(shelf)}) and strpos(content, ${oldText}) > 0
          and (audience is null or audience = ${scope.conversation.audience})`,
    );
    const changed = notes.filter((note) => earlier.some(({ id }) => id === note.id));
    if (changed.length) throw drift(changed);
  }
  const candidates = (first ? matching : notes).slice(-MAX_CANDIDATES);
  const list = candidates.map((note) => cut(lineOf(note), 300)).join("\n") || prompt("memory/none");
  throw new Error(prompt(first ? "memory/several-match" : "memory/no-match", { notes: list }));
}
