// Erasure removes notes with all their versions, and whatever was derived from them for a prompt.
import { type SQL, sql } from "drizzle-orm";
import { uuidArray } from "../../db/arrays.ts";
import { type Db, json, rows, timestamp } from "../../db/database.ts";
import { discardDerived, lockAcrossConversations } from "../../kernel/conversations/forget.ts";
import type { Erasure } from "../../sdk/plugin.ts";
import { prompt } from "../../text/prompts.ts";
import { readersOf } from "./readers.ts";
import { skipReviews } from "./review-queue.ts";
import type { NoteLocation } from "./scope.ts";

export async function eraseNotes(tx: Db, tenant: string, ids: string[]): Promise<void> {
  await lockAcrossConversations(tx, tenant);
  await eraseWhere(tx, tenant, sql`id = any (${uuidArray(ids)})`);
}

/** Replaces the tool results that match, which stay paired with their calls. `where` is a condition on `steps`. */
export async function blankResults(tx: Db, where: SQL): Promise<void> {
  const content = json([{ type: "text", text: prompt("erased") }]);
  await rows(
    tx,
    sql`update talaria.steps set body = jsonb_set(body::jsonb, '{content}', ${content}::jsonb)::json
      where body->>'kind' = 'result' and ${where}`,
  );
}

/** Tool results that quote a note, in any of its versions, are the server's words and not the transcript. */
function blankQuotes(tx: Db, tenant: string, readers: SQL, ids: SQL): Promise<void> {
  // The start of the note's line, up to where `lineOf` may have indented or escaped it.
  const start = sql`'- ' || left(split_part(split_part(v.content, chr(10), 1), '<', 1), 100)`;
  return blankResults(
    tx,
    sql`conversation_id in (select id from talaria.conversations where tenant = ${tenant} and ${readers})
      and body->>'name' in ('memory', 'save_memory', 'session_search')
      and exists (select from talaria.memory_versions v
        where v.memory_id in (${ids}) and strpos(body->'content'->0->>'text', ${start}) > 0)`,
  );
}

/** Conversations are locked first, then reviews, then notes: turns and reviews take them in that order. */
async function eraseWhere(tx: Db, tenant: string, where: SQL): Promise<void> {
  const ids = sql`select id from talaria.memories where tenant = ${tenant} and ${where}`;
  const shelves = await rows<NoteLocation>(
    tx,
    sql`select distinct tenant, agent, target, owner from talaria.memories where id in (${ids})`,
  );
  if (shelves.length === 0) return;
  // A skill's execution is given notes from outside its own conversation.
  const borrowers = sql`id in (select t.conversation_id from talaria.turns t
    join talaria.memory_uses u on u.turn_id = t.id where u.memory_id in (${ids}))`;
  for (const readers of [...shelves.map(readersOf), borrowers]) {
    await discardDerived(tx, tenant, readers);
    await blankQuotes(tx, tenant, readers, ids);
  }
  await skipReviews(
    tx,
    tenant,
    sql`id in (select conversation_id from talaria.memory_versions where memory_id in (${ids}))`,
  );
  await rows(tx, sql`delete from talaria.memories where id in (${ids} order by id for update)`);
}

/** A condition on a table of versions: those that the erasure covers. */
export function versionsErased(erasure: Erasure): SQL {
  if (erasure.kind === "conversation") return sql`v.conversation_id = ${erasure.conversation.id}`;
  if (erasure.kind === "person") return sql`v.author = ${erasure.person}`;
  return sql`v.created_at < ${timestamp(erasure.before)}`;
}

export async function eraseMemory(tx: Db, erasure: Erasure): Promise<void> {
  const { tenant } = erasure;
  const covered = versionsErased(erasure);
  const written = (how: SQL): SQL =>
    sql`exists (select from talaria.memory_versions v where v.memory_id = memories.id and (${how}))`;
  if (erasure.kind === "person") {
    const { person } = erasure;
    await skipReviews(
      tx,
      tenant,
      sql`id in (select conversation_id from talaria.messages where tenant = ${tenant} and person = ${person})`,
    );
    const theirs = written(sql`${covered} or ${person} = any (v.people)`);
    return eraseWhere(tx, tenant, sql`(target = 'user' and owner = ${person} or ${theirs})`);
  }
  if (erasure.kind === "conversation")
    return eraseWhere(
      tx,
      tenant,
      sql`(target = 'memory' and owner = ${erasure.conversation.sessionKey} or ${written(covered)})`,
    );
  // By age, a note that is still being written or recalled stays, and loses its old versions.
  await eraseWhere(tx, tenant, sql`tier <> 'core' and touched_at < ${timestamp(erasure.before)}`);
  await rows(
    tx,
    sql`delete from talaria.memory_versions v using talaria.memories m
      where m.id = v.memory_id and m.tenant = ${tenant} and v.version < m.version and ${covered}`,
  );
}
