// Notes and their versions. Whatever changes one takes a transaction.

import { and, desc, eq, getTableColumns, type SQL, sql } from "drizzle-orm";
import { type Agent, agentOf, BadInput, conflict, notFound, type Tenant } from "../../sdk/index.ts";
import { otherStems, termsOf } from "../../sdk/search.ts";
import { type Db, rows } from "../../sdk/tables.ts";
import { clean, codePoints, cut } from "../../sdk/text.ts";
import { limitOf, type NoteLocation, type Provenance, readersOf } from "./scope.ts";
import { expectHarmless } from "./screen.ts";
import { PINNED, strengthAt } from "./strength.ts";
import {
  type Memory,
  type MemoryVersion,
  memories,
  memoryUses,
  memoryVersions,
  WRITTEN_MS,
} from "./tables.ts";

export type Note = Memory & { strength: number; writtenMs: number };

export type NoteSettings = Partial<Pick<Memory, "quality" | "tier" | "archived">>;

export interface NoteEdit extends NoteSettings {
  /** The edit is based on this version. */
  version: number;
  content?: string;
  removed?: true;
  supersededBy?: string;
  supersededAs?: Memory["supersededAs"];
  /** Binds a profile entry to another audience. */
  audience?: string | null;
  travels?: boolean | null;
}

/** Pinned notes may fill this many times the limit of one note. */
const PINNED_TIMES = 5;
const WRITER_CHARS = 60;

function tagsIn(content: string): string[] {
  const tags = content.matchAll(/(?<![\w&#/+])[#＃]([\p{L}\p{N}_][\p{L}\p{M}\p{N}_-]*)/gu);
  return [...new Set([...tags].map(([, tag = ""]) => tag.toLowerCase()))];
}

/** The text as it is stored. Throws `BadInput` if it cannot be. */
function checkContent(agent: Agent, { target }: Pick<NoteLocation, "target">, given: string): string {
  const content = clean(given).replaceAll("\r\n", "\n").trim();
  const [length, limit] = [codePoints(content), limitOf(agent, target)];
  if (length === 0) throw new BadInput("content must not be empty.");
  if (length > limit)
    throw new BadInput(
      `One entry may hold ${limit} characters, and this has ${length}. Shorten or split it.`,
    );
  expectHarmless(content);
  return content;
}

/** A new text has no vector until it is embedded. */
function derived(
  content: string,
  writtenAt: Date,
  { author, names = author ? [author] : [] }: Provenance,
): Pick<Memory, "content" | "tags" | "terms"> & Partial<Memory> {
  const writer = cut(clean(names.join(", ")), WRITER_CHARS) || null;
  const terms = [...new Set([...termsOf(content), ...otherStems(content)])];
  const unembedded = { model: "", signs: null, packed: null, embeddingUntil: null };
  return { content, terms, tags: tagsIn(content), writtenAt, writer, tidied: false, ...unembedded };
}

/** Returns the tenant's notes that match, oldest first. */
export function selectNotes(
  { db, name, now }: Tenant,
  where: SQL | undefined,
  limit: number = 1_000_000,
): Promise<Note[]> {
  return db
    .select({ ...getTableColumns(memories), strength: strengthAt(now()), writtenMs: WRITTEN_MS })
    .from(memories)
    .where(and(eq(memories.tenant, name), where))
    .orderBy(memories.createdAt, memories.id)
    .limit(limit);
}

export async function getNote(tenant: Tenant, id: string): Promise<Note> {
  const [note] = await selectNotes(tenant, eq(memories.id, id));
  if (!note) throw notFound("memory");
  return note;
}

export function atLocation({ tenant, agent, target, owner }: Omit<NoteLocation, "audience">): SQL {
  return sql`tenant = ${tenant} and agent = ${agent} and target = ${target} and owner = ${owner}`;
}

/**
 * Has the conversations that read this location rebuild their prefixes, except the writer's own. A profile is
 * only in the prefixes of private conversations.
 */
export function announceChange(tx: Tenant, location: NoteLocation, except?: string): Promise<void> {
  return tx.conversations.refreshPrompts({
    ...readersOf(location),
    private: location.target === "user",
    except,
  });
}

/** Writers of one location take turns, so that what they check still holds when they write. */
async function lockLocation(tx: Db, { tenant, agent, owner }: NoteLocation): Promise<void> {
  await rows(
    tx,
    sql`select pg_advisory_xact_lock(hashtext('talaria memory'), hashtext(${`${tenant} ${agent} ${owner}`}))`,
  );
}

/** Pinned notes are never left out of the prompt, so a write that takes them past their bound is refused. */
async function expectRoom(tx: Db, agent: Agent, note: Memory): Promise<void> {
  const limit = PINNED_TIMES * limitOf(agent, note.target);
  const [pinned] = await rows<{ length: number }>(
    tx,
    sql`select sum(length(content))::int as length from talaria.memories
      where ${atLocation(note)} and ${PINNED} and not archived having bool_or(id = ${note.id})`,
  );
  if (pinned && pinned.length > limit)
    throw new BadInput(
      `${note.target === "audience" ? "House rules" : "Core notes"} are always in the prompt, so together they may hold ${limit} characters. This would make ${pinned.length}. Shorten or remove one first.`,
    );
}

async function keepVersion(
  tx: Db,
  { id, version, content, audience, travels }: Memory,
  provenance: Provenance,
): Promise<void> {
  await tx
    .insert(memoryVersions)
    .values({ memoryId: id, version, content, audience, travels, ...provenance });
  if (provenance.turnId)
    await tx.insert(memoryUses).values({ turnId: provenance.turnId, memoryId: id }).onConflictDoNothing();
}

/** What is said again after other notes were written is current again, so it takes today's date. */
async function saidAgain(tx: Tenant, note: Note, { conversationId }: Provenance): Promise<Note> {
  const later = sql`${atLocation(note)} and not removed and ${WRITTEN_MS} > ${note.writtenMs}::float8`;
  if ((await selectNotes(tx, later, 1)).length === 0) return note;
  await announceChange(tx, note, conversationId);
  await tx.db.update(memories).set({ writtenAt: tx.now(), tidied: false }).where(eq(memories.id, note.id));
  return getNote(tx, note.id);
}

/** An exact duplicate makes no new note, and brings back one that was archived. */
export async function addNote(
  tx: Tenant,
  location: NoteLocation,
  given: NoteSettings & { content: string },
  provenance: Provenance,
): Promise<{ note: Note; added: boolean }> {
  const agent = agentOf(tx, location.agent);
  const content = checkContent(agent, location, given.content);
  const same = sql`${atLocation(location)} and content = ${content} and (audience is null or audience = ${location.audience})`;
  const [known] = await selectNotes(tx, same);
  const travels = !!location.travels;
  if (known && (known.archived || (travels && known.travels === false)))
    return {
      note: await editNote(tx, known, { version: known.version, content, travels }, provenance),
      added: known.removed,
    };
  if (known) return { note: await saidAgain(tx, known, provenance), added: false };
  await announceChange(tx, location, provenance.conversationId);
  await lockLocation(tx.db, location);
  const [raced] = await selectNotes(tx, same);
  if (raced) return { note: raced, added: false };
  const { quality, tier } = given;
  const now = tx.now();
  const [row] = await tx.db
    .insert(memories)
    .values({
      ...location,
      travels,
      ...derived(content, now, provenance),
      quality,
      tier,
      author: provenance.author,
      touchedAt: now,
    })
    .returning();
  if (!row) throw new Error("The note was not stored.");
  await expectRoom(tx.db, agent, row);
  await keepVersion(tx.db, row, provenance);
  return { note: { ...row, strength: row.quality, writtenMs: now.getTime() }, added: true };
}

/** Every edit makes a version. One that is based on an older version is refused with the current text. */
export async function editNote(
  tx: Tenant,
  note: Memory,
  edit: NoteEdit,
  provenance: Provenance,
): Promise<Note> {
  const agent = agentOf(tx, note.agent);
  const { version, content: given, ...settings } = edit;
  const content = given === undefined ? undefined : checkContent(agent, note, given);
  const revived = content !== undefined || edit.archived === false || edit.tier === "core";
  await announceChange(tx, note, provenance.conversationId);
  const [row] = await tx.db
    .update(memories)
    .set({
      ...settings,
      ...(content === undefined || (content === note.content && !note.archived)
        ? {}
        : derived(content, tx.now(), provenance)),
      ...(revived && note.removed ? { restoredAt: tx.now(), supersededBy: null, supersededAs: null } : {}),
      ...(revived ? { archived: edit.archived ?? false, removed: false, touchedAt: tx.now() } : {}),
      version: version + 1,
    })
    .where(and(eq(memories.id, note.id), eq(memories.version, version)))
    .returning();
  const current = await getNote(tx, note.id);
  if (!row) throw conflict(`The entry has changed. Version ${current.version} reads: ${current.content}`);
  const grew = note.archived || row.tier !== note.tier || row.content.length > note.content.length;
  if (grew) await expectRoom(tx.db, agent, row);
  await keepVersion(tx.db, row, provenance);
  return current;
}

/** Returns the versions, newest first. */
export function noteHistory(db: Db, { id }: Pick<Memory, "id">): Promise<MemoryVersion[]> {
  return db
    .select()
    .from(memoryVersions)
    .where(eq(memoryVersions.memoryId, id))
    .orderBy(desc(memoryVersions.version));
}

/** Takes a note out of the archive and, given `version`, makes that text its newest. */
export async function restoreNote(
  tx: Tenant,
  note: Memory,
  version: number | undefined,
  provenance: Provenance,
): Promise<Note> {
  const old = (await noteHistory(tx.db, note)).find((kept) => kept.version === version);
  if (version !== undefined && !old) throw notFound("version");
  const text = old &&
    old.version !== note.version && { content: old.content, audience: old.audience, travels: old.travels };
  return editNote(tx, note, { version: note.version, archived: false, ...text }, provenance);
}
