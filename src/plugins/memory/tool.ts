// The tools that write notes, for a turn or for the background review.
import { sql } from "drizzle-orm";
import { z } from "zod";
import { defineTool, type Tool } from "../../agent/tool.ts";
import { type Db, rows } from "../../db/database.ts";
import { cut } from "../../text/clean.ts";
import { prompt } from "../../text/prompts.ts";
import { holding } from "./find.ts";
import { isShown, lineOf, linesOf } from "./render.ts";
import { type NoteLocation, type Scope, shelfFor, sourceOf, visibleIn } from "./scope.ts";
import { addNote, type Edit, editNote, type Note, onShelf, selectNotes } from "./store.ts";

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
  const [note, ...twins] = await pick(tx, scope, shelf, old_text.trim());
  if (note.version > 1 && !isShown(note, writer.shown())) throw drift([note]);
  const change = (which: Note, edit: Omit<Edit, "version">): Promise<Note> =>
    editNote(tx, scope.agent, which, { ...edit, version: which.version }, source);
  for (const gone of action === "remove" ? [note, ...twins] : twins)
    await change(gone, { archived: true, removed: true });
  if (action === "remove") return prompt("memory/removed");
  // The new text was said here, so it must not show where the old one was saved.
  return prompt("memory/saved", { note: lineOf(await change(note, { content, audience: shelf.audience })) });
}

function drift(notes: Note[]): Error {
  return new Error(prompt("memory/drift", { notes: linesOf(notes) }));
}

/** The one entry that `oldText` names. A profile may hold it several times, saved in different audiences. */
async function pick(tx: Db, scope: Scope, shelf: NoteLocation, oldText: string): Promise<[Note, ...Note[]]> {
  const notes = await selectNotes(tx, sql`${visibleIn(scope)} and ${onShelf(shelf)}`, scope.now);
  const matching = holding(notes, oldText);
  const [first, ...others] = matching;
  if (first && others.every(({ content }) => content === first.content)) return [first, ...others];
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
