// The tools that write notes, for a turn or for the background review.

import { sql } from "drizzle-orm";
import {
  BadInput,
  type CallContext,
  defineTool,
  holdsPersonalData,
  type InTransaction,
  type Payer,
  type Tenant,
  type Tool,
  z,
} from "../../sdk/index.ts";
import { BY_WORDS_ONLY } from "../../sdk/search.ts";
import { rows, uuidArray } from "../../sdk/tables.ts";
import { clean, cut } from "../../sdk/text.ts";
import { findNotes, holding, type NoteSummary } from "./find.ts";
import { prompt } from "./prompts.ts";
import { isTextShown, lineOf, withoutStamp } from "./render.ts";
import {
  confinedTo,
  locationFor,
  type MemoryScope,
  type NoteLocation,
  provenanceOf,
  reachesOthers,
  sourceOfNote,
  visibleIn,
} from "./scope.ts";
import { addNote, atLocation, editNote, type Note, type NoteEdit, selectNotes } from "./store.ts";

const MAX_CANDIDATES = 20;
const MAX_SIMILAR = 3;
/** Two notes resemble each other from this overlap on. */
const SIMILAR_FROM = 0.3;
const SIMILAR_SECONDS = 2;

const memoryInput = z.object({
  action: z.enum(["add", "replace", "remove"]),
  target: z
    .enum(["memory", "audience", "user"])
    .default("memory")
    .describe("memory: this conversation; audience: house rules of the whole group; user: the speaker."),
  content: z.string().optional().describe("The entry's text, for add and replace. It may hold #tags."),
  old_text: z.string().optional().describe("A part of the one entry to replace or remove."),
});
const factInput = z.object({ fact: z.string().describe("One short statement.") });
const searchInput = z.object({ query: z.string().describe("Words that a note would hold.") });

export interface Writer {
  payer: Payer;
  scope(): MemoryScope;
  /** Returns what the model has been shown. It may not change a note whose newest version is not in there. */
  shown(): string;
}

export function memoryTool(writer: Writer): Tool {
  return defineTool({
    name: "memory",
    description: prompt("tools/memory"),
    input: memoryInput,
    offer: "standard",
    repeatable: true,
    run: (input, context) => prepare(writer, input, context),
  });
}

export function saveMemoryTool(writer: Writer): Tool {
  return defineTool({
    name: "save_memory",
    description: prompt("tools/save_memory"),
    input: factInput,
    offer: "listed",
    repeatable: true,
    run: ({ fact }, context) => prepare(writer, { action: "add", target: "memory", content: fact }, context),
  });
}

/** The review is shown only the strongest notes, and finds the others with this. */
export function searchNotesTool({ payer, scope }: Writer): Tool {
  return defineTool({
    name: "search_notes",
    description: prompt("tools/search_notes"),
    input: searchInput,
    repeatable: true,
    async run({ query }, { signal }) {
      const here = scope();
      const found = await findNotes(
        here,
        query,
        MAX_CANDIDATES,
        here.tenant.search.meaning(payer, query, { signal }),
      );
      // One person's profile is not for a review of several people's words.
      const notes = found.filter(({ target }) => target !== "user" || here.alone);
      return byTarget(notes, (note) => lineOf(here, note)) || prompt("none");
    },
  });
}

/** Lists notes under the targets by which the tool takes them. */
function byTarget(notes: NoteSummary[], quote: Quote): string {
  const targets = [...new Set(notes.map(({ target }) => target))];
  return targets
    .flatMap((target) => [`target ${target}:`, ...notes.filter((note) => note.target === target).map(quote)])
    .join("\n");
}

/** Looking for similar notes may call a model, so it comes before the transaction. */
async function prepare(
  writer: Writer,
  input: z.infer<typeof memoryInput>,
  { cite, signal }: CallContext,
): Promise<InTransaction<string>> {
  const scope = writer.scope();
  const text = input.action === "add" ? clean(input.content ?? "").trim() : "";
  const meaning = scope.tenant.search.meaning(writer.payer, text, { signal, seconds: SIMILAR_SECONDS });
  const found = text
    ? await findNotes(scope, text, MAX_SIMILAR + 1, { ...BY_WORDS_ONLY, vector: meaning.vector })
    : [];
  const similar = found.filter(({ content, overlap }) => content !== text && overlap >= SIMILAR_FROM);
  return (tx) => write(tx, writer, input, similar.slice(0, MAX_SIMILAR), cite);
}

async function write(
  tx: Tenant,
  writer: Writer,
  { action, target, content, old_text }: z.infer<typeof memoryInput>,
  similar: NoteSummary[],
  cite: CallContext["cite"],
): Promise<string> {
  const scope = writer.scope();
  const quote: Quote = (note) => {
    cite(sourceOfNote(note));
    return lineOf(scope, note);
  };
  const asked = locationFor(scope, target);
  const confined = reachesOthers(scope, asked) && (await holdsPersonalData(tx, scope.conversation));
  const location = confined ? confinedTo(scope) : asked;
  const provenance = provenanceOf(scope);
  if (action !== "remove" && content === undefined) throw new BadInput(`${action} needs content.`);
  if (action === "add") {
    const { note, added } = await addNote(tx, location, { content: content ?? "" }, provenance);
    const saved = prompt(added ? "saved" : "duplicate", { note: quote(note) });
    const told = confined ? `${saved}\n${prompt("kept-here")}` : saved;
    // They were found before this transaction, and one may have been erased since.
    const ids = uuidArray(similar.map(({ id }) => id));
    const left = similar.length ? await selectNotes(tx, sql`id = any (${ids}) and ${visibleIn(scope)}`) : [];
    return left.length ? `${told}\n${prompt("similar", { notes: byTarget(left, quote) })}` : told;
  }
  if (!old_text?.trim()) throw new BadInput(`${action} needs old_text, a part of the entry.`);
  const [note, ...duplicates] = await pick(tx, scope, asked, withoutStamp(old_text), quote);
  if (confined && action === "replace" && reachesOthers(scope, note))
    throw new BadInput(prompt("read-elsewhere"));
  if (note.version > 1 && !isTextShown(note, writer.shown())) throw drift([note], quote);
  const change = (which: Note, edit: Omit<NoteEdit, "version">): Promise<Note> =>
    editNote(tx, which, { ...edit, version: which.version }, provenance);
  for (const gone of action === "remove" ? [note, ...duplicates] : duplicates)
    await change(gone, { archived: true, removed: true });
  if (action === "remove") return prompt("removed");
  // The new text was said here, so it must not show where the old one was saved.
  return prompt("saved", {
    note: quote(await change(note, { content, audience: location.audience, travels: !!location.travels })),
  });
}

/** Returns a note's line for a result, and cites the note. */
type Quote = (note: NoteSummary) => string;

function drift(notes: Note[], quote: Quote): Error {
  return new BadInput(prompt("drift", { notes: notes.map(quote).join("\n") }));
}

/** The one entry that `oldText` names. A profile may hold it several times, saved in different audiences. */
async function pick(
  tx: Tenant,
  scope: MemoryScope,
  location: NoteLocation,
  oldText: string,
  quote: Quote,
): Promise<[Note, ...Note[]]> {
  const notes = await selectNotes(tx, sql`${visibleIn(scope)} and ${atLocation(location)}`);
  const matching = holding(notes, oldText);
  const [first, ...others] = matching;
  if (first && others.every(({ content }) => content === first.content)) return [first, ...others];
  if (!first) {
    const earlier = await rows<{ id: string }>(
      tx.db,
      sql`select memory_id as id from talaria.memory_versions
        where memory_id in (select id from talaria.memories where ${atLocation(location)}) and strpos(content, ${oldText}) > 0
          and (audience is null or audience = ${scope.conversation.audience})`,
    );
    const changed = notes.filter((note) => earlier.some(({ id }) => id === note.id));
    if (changed.length) throw drift(changed, quote);
  }
  const candidates = (first ? matching : notes).slice(-MAX_CANDIDATES);
  const list = candidates.map((note) => cut(quote(note), 300)).join("\n") || prompt("none");
  throw new BadInput(prompt(first ? "several-match" : "no-match", { notes: list }));
}
