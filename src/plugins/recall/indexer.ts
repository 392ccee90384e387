// Indexes messages off the turn's path. A row that changes is marked unindexed again, and is then replaced.

import { sql } from "drizzle-orm";
import type { EarlierMessage, IndexableMessage, Job, JobContext, Tenant } from "../../sdk/index.ts";
import { embeddingJob } from "../../sdk/search.ts";
import { readable, rows, uuidArray } from "../../sdk/tables.ts";

const BATCH = 500;

const KINDS = ["chat", "request", "observed", "reply", "imported"];
export const SEARCHABLE = sql.raw(`('${KINDS.join("', '")}')`);

function index({ search }: Tenant, messages: IndexableMessage[]): Promise<void> {
  const entries = messages.flatMap(({ audience, kind, ...message }) =>
    audience !== null && KINDS.includes(kind) ? { scope: audience, ...message } : [],
  );
  return search.index.add(entries);
}

/** Returns whether more may be waiting. */
function indexBatch(tenant: Tenant, audience?: string): Promise<boolean> {
  return tenant.transaction(async (tx) => {
    await tx.search.index.lock();
    const taken = await tx.conversations.takeUnindexed(audience, BATCH);
    await tx.search.index.remove(taken.map(({ id }) => id));
    await index(tx, taken);
    return taken.length === BATCH;
  });
}

/** Makes all that has been said in an audience searchable. */
export async function catchUp(tenant: Tenant, audience: string): Promise<void> {
  const waiting = sql`select from ${readable.messages} m join ${readable.conversations} c on c.id = m.conversation_id
    where m.tenant = ${tenant.name} and not m.indexed and c.audience = ${audience} limit 1`;
  let more = (await rows(tenant.db, waiting)).length > 0;
  while (more) more = await indexBatch(tenant, audience);
}

/** Tenants take turns, a batch each. */
export async function indexMessages({ db, tenants, signal }: JobContext): Promise<void> {
  const found = await rows<{ tenant: string }>(
    db,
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
    const stored = await tx.conversations.import(earlier);
    await index(tx, stored);
    return stored.length;
  });
}

export async function eraseEntries({ db: tx, name: tenant, search }: Tenant, ids: string[]): Promise<void> {
  await search.index.remove(ids);
  // An audience's name may hold a person's id.
  await rows(tx, sql`delete from talaria.search_scopes where tenant = ${tenant} and entries = 0`);
}
