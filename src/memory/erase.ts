// Erasure removes notes with all their versions, and whatever was derived from them for a prompt.
import { type SQL, sql } from "drizzle-orm";
import { type Db, rows } from "../db/database.ts";
import { discardDerived } from "../turns/discard.ts";
import type { Erasure } from "../turns/feature.ts";
import { readersOf } from "./readers.ts";
import type { Shelf } from "./scope.ts";
import { uuidArray } from "./search/entries.ts";

export function eraseNotes(tx: Db, tenant: string, ids: string[]): Promise<void> {
  return eraseWhere(tx, tenant, sql`id = any (${uuidArray(ids)})`);
}

async function discardReaders(tx: Db, tenant: string, where: SQL): Promise<void> {
  const shelves = await rows<Shelf>(
    tx,
    sql`select distinct tenant, agent, target, owner from talaria.memories where tenant = ${tenant} and ${where}`,
  );
  for (const shelf of shelves) await discardDerived(tx, tenant, readersOf(shelf));
}

async function eraseWhere(tx: Db, tenant: string, where: SQL): Promise<void> {
  await discardReaders(tx, tenant, where);
  // A skill's execution is given notes from outside its own conversation.
  await discardDerived(
    tx,
    tenant,
    sql`id in (select t.conversation_id from talaria.turns t join talaria.memory_uses u on u.turn_id = t.id
      where u.memory_id in (select id from talaria.memories where tenant = ${tenant} and ${where}))`,
  );
  await rows(tx, sql`delete from talaria.memories where tenant = ${tenant} and ${where}`);
}

/** A condition on a table of versions: those that the erasure covers. */
export function versionsErased(erasure: Erasure): SQL {
  if (erasure.kind === "conversation") return sql`v.conversation_id = ${erasure.conversation.id}`;
  if (erasure.kind === "person") return sql`v.author = ${erasure.person}`;
  return sql`v.created_at < ${erasure.before.toISOString()}::timestamptz`;
}

export async function eraseMemory(tx: Db, erasure: Erasure): Promise<void> {
  const { tenant } = erasure;
  const covered = versionsErased(erasure);
  const written = sql`exists (select from talaria.memory_versions v where v.memory_id = memories.id and ${covered})`;
  if (erasure.kind === "person")
    return eraseWhere(tx, tenant, sql`(target = 'user' and owner = ${erasure.person} or ${written})`);
  if (erasure.kind === "conversation")
    return eraseWhere(
      tx,
      tenant,
      sql`(target = 'memory' and owner = ${erasure.conversation.sessionKey} or ${written})`,
    );
  // By age, a note that is still being written or recalled stays, and loses its old versions.
  await eraseWhere(
    tx,
    tenant,
    sql`tier <> 'core' and touched_at < ${erasure.before.toISOString()}::timestamptz`,
  );
  await rows(
    tx,
    sql`delete from talaria.memory_versions v using talaria.memories m
      where m.id = v.memory_id and m.tenant = ${tenant} and v.version < m.version and ${covered}`,
  );
}
