// Erasure removes notes with all their versions, and whatever was derived from them for a prompt.
import { type SQL, sql } from "drizzle-orm";
import { defineExtensionPoint, type Erasure, type ErasureResult, type Tenant } from "../../sdk/index.ts";
import { readable, rows, timestamp, uuidArray } from "../../sdk/tables.ts";
import { skipReviews } from "./review-queue.ts";
import { readersOf, sourceOfNote } from "./scope.ts";
import { selectNotes } from "./store.ts";
import { PINNED } from "./strength.ts";

export type WholeErasure = Exclude<Erasure, { kind: "sources" }>;

/**
 * Runs while the notes of a person or a conversation can still be read, for a plug-in that finds its own text through
 * them. Its `onErase` may come before memory's or after it.
 */
export const beforeNotesErased =
  defineExtensionPoint<(tx: Tenant, erasure: WholeErasure) => Promise<ErasureResult>>("memory.before-erase");

/** A note that is erased for what it says leaves its repeats removed. With `forSource`, they come back. */
export function eraseNotes(tx: Tenant, ids: string[], forSource: boolean = false): Promise<boolean> {
  return eraseWhere(tx, sql`id = any (${uuidArray(ids)})`, forSource);
}

/** Returns whether there were any. Conversations are locked first, then reviews, then notes, as turns and reviews lock them. */
async function eraseWhere(tx: Tenant, where: SQL, forSource: boolean = true): Promise<boolean> {
  const { db } = tx;
  await tx.conversations.lock();
  const notes = await selectNotes(tx, where, Number.MAX_SAFE_INTEGER);
  if (notes.length === 0) return false;
  const ids = uuidArray(notes.map(({ id }) => id));
  // A skill's execution is given notes from outside its own conversation.
  const borrowers = await rows<{ id: string }>(
    db,
    sql`select distinct t.conversation_id as id from ${readable.turns} t
      join talaria.memory_uses u on u.turn_id = t.id where u.memory_id = any (${ids})`,
  );
  const readers = new Map(notes.map(readersOf).map((found) => [JSON.stringify(found), found]));
  const shownIn = [...readers.values(), { ids: borrowers.map(({ id }) => id) }];
  await tx.forget(notes.map(sourceOfNote), { shownIn });
  await skipReviews(
    tx,
    sql`id in (select conversation_id from talaria.memory_versions where memory_id = any (${ids}))`,
  );
  // Others said the same, and their words are not being erased.
  if (forSource)
    await rows(
      db,
      sql`update talaria.memories set removed = false, archived = false, tidied = false, superseded_by = null, superseded_as = null
        where superseded_as = 'repeat' and superseded_by in (select id from talaria.memories where id = any (${ids}) and not removed)`,
    );
  await rows(db, sql`update talaria.memories set superseded_by = null where superseded_by = any (${ids})`);
  await rows(
    db,
    sql`delete from talaria.memories where id in (select id from talaria.memories where id = any (${ids}) order by id for update)`,
  );
  return true;
}

/** A condition on a table of versions: those that the erasure covers. */
export function versionsErased(erasure: WholeErasure): SQL {
  if (erasure.kind === "conversation") return sql`v.conversation_id = ${erasure.conversation.id}`;
  if (erasure.kind === "person") return sql`v.author = ${erasure.person}`;
  return sql`v.created_at < ${timestamp(erasure.before)}`;
}

export async function eraseMemory(tx: Tenant, erasure: WholeErasure): Promise<ErasureResult> {
  const { db, name: tenant } = tx;
  const covered = versionsErased(erasure);
  const written = (how: SQL): SQL =>
    sql`exists (select from talaria.memory_versions v where v.memory_id = memories.id and (${how}))`;
  let found = false;
  if (erasure.kind !== "age")
    for (const erase of tx.extensions(beforeNotesErased)) if ((await erase(tx, erasure)).found) found = true;
  if (erasure.kind === "person") {
    const { person } = erasure;
    await skipReviews(
      tx,
      sql`id in (select conversation_id from ${readable.messages} m where tenant = ${tenant} and person = ${person})`,
    );
    const theirs = written(sql`${covered} or ${person} = any (v.people)`);
    return {
      found: (await eraseWhere(tx, sql`(target = 'user' and owner = ${person} or ${theirs})`)) || found,
    };
  }
  if (erasure.kind === "conversation") {
    const { sessionKey } = erasure.conversation;
    return {
      found:
        (await eraseWhere(tx, sql`(target = 'memory' and owner = ${sessionKey} or ${written(covered)})`)) ||
        found,
    };
  }
  // By age, a note that is still being written or recalled stays, and loses its old versions.
  await eraseWhere(tx, sql`not ${PINNED} and touched_at < ${timestamp(erasure.before)}`);
  const ours = sql`m.id = v.memory_id and m.tenant = ${tenant}`;
  await rows(
    db,
    sql`delete from talaria.memory_versions v using talaria.memories m where ${ours} and v.version < m.version and ${covered}`,
  );
  const origins = await rows<{ id: string }>(
    db,
    sql`select distinct v.conversation_id as id from talaria.memory_versions v join talaria.memories m on ${ours} where v.conversation_id is not null`,
  );
  return { keep: origins.map(({ id }) => id) };
}
