// Indexes messages off the turn's path. A row that changes is marked unindexed again, and is then replaced.
import { type SQL, sql } from "drizzle-orm";
import { uuidArray } from "../../db/arrays.ts";
import { type Db, rows, timestamp } from "../../db/database.ts";
import type { Core } from "../../kernel/services.ts";
import type { Erasure } from "../../sdk/plugin.ts";
import { addEntries, lockIndex, removeEntries, type Searchable } from "../../search/entries.ts";

const BATCH = 500;

export const SEARCHABLE = sql.raw("('chat', 'request', 'observed', 'reply', 'imported')");

function unindexed(tenant: string, audience: string | undefined): SQL {
  return sql`from talaria.messages m left join talaria.conversations c on c.id = m.conversation_id
    where m.tenant = ${tenant} and not m.indexed ${audience === undefined ? sql`` : sql`and c.audience = ${audience}`}`;
}

/** Returns whether more may be waiting. */
function indexBatch(db: Db, tenant: string, audience?: string): Promise<boolean> {
  return db.transaction(async (tx) => {
    await lockIndex(tx, tenant);
    const taken = await rows<Searchable & { wanted: boolean; known: boolean }>(
      tx,
      sql`with batch as (
          select m.id, c.audience ${unindexed(tenant, audience)} limit ${sql.raw(String(BATCH))} for no key update of m skip locked)
        update talaria.messages m set indexed = true from batch where m.id = batch.id
        returning m.id, batch.audience as scope, m.text, m.speaker, m.created_at::text as at,
          m.kind in ${SEARCHABLE} and batch.audience is not null as wanted,
          (select true from talaria.search_entries e where e.id = m.id) as known`,
    );
    const stale = taken.filter(({ known }) => known).map(({ id }) => id);
    if (stale.length) await removeEntries(tx, sql`select unnest(${uuidArray(stale)})`);
    await addEntries(
      tx,
      tenant,
      taken.filter(({ wanted }) => wanted),
    );
    return taken.length === BATCH;
  });
}

/** Makes all that has been said in an audience searchable. */
export async function catchUp(db: Db, tenant: string, audience: string): Promise<void> {
  let more = (await rows(db, sql`select ${unindexed(tenant, audience)} limit 1`)).length > 0;
  while (more) more = await indexBatch(db, tenant, audience);
}

/** Tenants take turns, a batch each. */
export async function indexMessages({ db }: Core, signal: AbortSignal): Promise<void> {
  const waiting = await rows<{ tenant: string }>(
    db,
    sql`select distinct tenant from talaria.messages where not indexed`,
  );
  for (let next = waiting.shift(); next && !signal.aborted; next = waiting.shift()) {
    if (await indexBatch(db, next.tenant)) waiting.push(next);
  }
}

/** A query for the ids of the messages that go. A reply has the id of its turn, and goes with it. */
function erased(erasure: Erasure): SQL {
  const ours = sql`select id from talaria.messages where tenant = ${erasure.tenant}`;
  if (erasure.kind === "conversation") return sql`${ours} and conversation_id = ${erasure.conversation.id}`;
  if (erasure.kind === "age") {
    const old = sql`created_at < ${timestamp(erasure.before)}`;
    return sql`${ours} and ${old} union all select id from talaria.turns where tenant = ${erasure.tenant} and ${old}`;
  }
  return sql`${ours} and person = ${erasure.person} union all
    select t.id from talaria.messages m join talaria.turns t on t.conversation_id = m.conversation_id and seq between from_seq and to_seq
    where m.tenant = ${erasure.tenant} and person = ${erasure.person} and kind <> 'observed'`;
}

export async function eraseEntries(tx: Db, erasure: Erasure): Promise<void> {
  await lockIndex(tx, erasure.tenant);
  await removeEntries(tx, erased(erasure));
  // An audience's name may hold a person's id.
  await rows(tx, sql`delete from talaria.search_scopes where tenant = ${erasure.tenant} and entries = 0`);
}

/** Removes the entries of messages that were deleted or dropped by any other way. */
export function pruneEntries(db: Db, tenant: string): Promise<void> {
  return db.transaction(async (tx) => {
    await lockIndex(tx, tenant);
    await removeEntries(
      tx,
      sql`select e.id from talaria.search_entries e join talaria.search_scopes s on s.id = e.scope_id
        where s.tenant = ${tenant} and e.at is not null and not exists (
          select from talaria.messages m where m.id = e.id and m.kind in ${SEARCHABLE} and m.conversation_id is not null)`,
    );
  });
}
