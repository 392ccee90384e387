// Indexes messages off the turn's path. A row that changes is marked unindexed again, and is then replaced.

import { type SQL, sql } from "drizzle-orm";
import { uuidArray } from "../../db/arrays.ts";
import { type Db, rows, timestamp } from "../../db/database.ts";
import type { EarlierMessage, IndexableMessage } from "../../kernel/index.ts";
import { hasUnindexed, importMessages, readable, takeUnindexed } from "../../kernel/index.ts";
import type { Erasure, Job, JobContext, Tenant } from "../../sdk/plugin.ts";
import { embeddingJob } from "../../search/embedding.ts";
import { addEntries, lockIndex, removeEntries } from "../../search/entries.ts";

const BATCH = 500;

const KINDS = ["chat", "request", "observed", "reply", "imported"];
export const SEARCHABLE = sql.raw(`('${KINDS.join("', '")}')`);

/** Needs `lockIndex`. */
function index({ db, name }: Tenant, messages: IndexableMessage[]): Promise<void> {
  const entries = messages.flatMap(({ audience, kind, ...message }) =>
    audience !== null && KINDS.includes(kind) ? { ...message, scope: audience } : [],
  );
  return addEntries(db, name, entries);
}

/** Returns whether more may be waiting. */
function indexBatch(tenant: Tenant, audience?: string): Promise<boolean> {
  return tenant.transaction(async (tx) => {
    await lockIndex(tx.db, tx.name);
    const taken = await takeUnindexed(tx, audience, BATCH);
    await removeEntries(tx.db, sql`select unnest(${uuidArray(taken.map(({ id }) => id))})`);
    await index(tx, taken);
    return taken.length === BATCH;
  });
}

/** Makes all that has been said in an audience searchable. */
export async function catchUp(tenant: Tenant, audience: string): Promise<void> {
  let more = await hasUnindexed(tenant, audience);
  while (more) more = await indexBatch(tenant, audience);
}

/** Tenants take turns, a batch each. */
export async function indexMessages({ services, tenants, signal }: JobContext): Promise<void> {
  const found = await rows<{ tenant: string }>(
    services.db,
    sql`select distinct tenant from ${readable.messages} m where not indexed`,
  );
  const names = new Set(found.map(({ tenant }) => tenant));
  const waiting = tenants.filter(({ name }) => names.has(name));
  for (let next = waiting.shift(); next && !signal.aborted; next = waiting.shift()) {
    if (await indexBatch(next)) waiting.push(next);
  }
}

/** A message as the embedding model and the reranker read it. */
export function spoken({ speaker, text }: { speaker: string | null; text: string }): string {
  return speaker ? `${speaker}: ${text}` : text;
}

/** A vector is made from one message alone, so erasing a message leaves nothing of it in its neighbours'. */
export const embedMessages: Job = embeddingJob({
  scopes: (agent) => ({ prefix: `agent:${agent}:` }),
  async texts({ db }, ids) {
    const messages = await rows<{ id: string; speaker: string | null; text: string }>(
      db,
      sql`select id, speaker, text from ${readable.messages} m where id = any (${uuidArray(ids)}) and kind in ${SEARCHABLE}`,
    );
    return messages.map((message) => ({ id: message.id, text: spoken(message) }));
  },
});

/** Makes earlier chat searchable. Returns how many messages were new. */
export function importHistory(tenant: Tenant, earlier: EarlierMessage[]): Promise<number> {
  return tenant.transaction(async (tx) => {
    const stored = await importMessages(tx, earlier);
    await lockIndex(tx.db, tx.name);
    await index(tx, stored);
    return stored.length;
  });
}

/** A query for the ids of the messages that go. A reply has the id of its turn, and goes with it. */
function erased(tenant: string, erasure: Erasure): SQL {
  const ours = sql`select id from ${readable.messages} r where tenant = ${tenant}`;
  if (erasure.kind === "conversation") return sql`${ours} and conversation_id = ${erasure.conversation.id}`;
  if (erasure.kind === "age") {
    const old = sql`created_at < ${timestamp(erasure.before)}`;
    return sql`${ours} and ${old} union all select id from ${readable.turns} r where tenant = ${tenant} and ${old}`;
  }
  return sql`${ours} and person = ${erasure.person} union all
    select t.id from ${readable.messages} m join ${readable.turns} t on t.conversation_id = m.conversation_id and seq between from_seq and to_seq
    where m.tenant = ${tenant} and person = ${erasure.person} and kind <> 'observed'`;
}

export async function eraseEntries({ db: tx, name: tenant }: Tenant, erasure: Erasure): Promise<void> {
  await lockIndex(tx, tenant);
  await removeEntries(tx, erased(tenant, erasure));
  // An audience's name may hold a person's id.
  await rows(tx, sql`delete from talaria.search_scopes where tenant = ${tenant} and entries = 0`);
}

export async function eraseEntriesOf({ db: tx, name: tenant }: Tenant, ids: string[]): Promise<void> {
  await lockIndex(tx, tenant);
  await removeEntries(tx, sql`select unnest(${uuidArray(ids)})`);
}

/** Removes the entries of messages that were deleted or dropped by any other way. */
export function pruneEntries(db: Db, tenant: string): Promise<void> {
  return db.transaction(async (tx) => {
    await lockIndex(tx, tenant);
    await removeEntries(
      tx,
      sql`select e.id from talaria.search_entries e join talaria.search_scopes s on s.id = e.scope_id
        where s.tenant = ${tenant} and e.at is not null and not exists (
          select from ${readable.messages} m where m.id = e.id and m.kind in ${SEARCHABLE} and m.conversation_id is not null)`,
    );
  });
}
