// The rows of documents: listing, uploading and deleting them.

import { randomUUID } from "node:crypto";
import { type SQL, sql } from "drizzle-orm";
import {
  type Agent,
  BadFields,
  conflict,
  type Erasure,
  type ErasureResult,
  notFound,
  type Tenant,
} from "../../sdk/index.ts";
import { rows, stringArray, uuidArray } from "../../sdk/tables.ts";
import { EVERYONE } from "./reader-ids.ts";
import { discard, sweep, writeFile } from "./revisions.ts";
import { PATIENCE_MS, slice } from "./slices.ts";
import { configured, everConfigured, ownersIn, sourceOfDocument, sourcesOf, UPLOADS } from "./sources.ts";
import type { knowledgeDocuments } from "./tables.ts";

/** Tells every process that there is something to index. */
export const CHANGED = "changed";
const MAX_NAME_CHARS = 300;
const DELETED_AT_ONCE = 100;

export const DOCUMENTS = sql.raw(
  "talaria.knowledge_documents d join talaria.knowledge_sources s on s.id = d.source_id",
);

export const STATUSES = ["indexed", "pending", "failed", "missing"] as const;

/** The documents of the agent's sources, past and present, as `d`. Their `status` may be `missing`. */
function documentsOf(tenant: Tenant, owner: Agent): SQL {
  return sql`(select d.id, name, url, version, reason, d.readers, updated_at, source_id, s.key as source,
      case when missing or not (${configured(tenant, owner)}) then 'missing' else status end as status
    from ${DOCUMENTS} where ${everConfigured(tenant, owner)}) d`;
}

export interface DocumentSummary
  extends Pick<
    typeof knowledgeDocuments.$inferSelect,
    "id" | "name" | "url" | "version" | "reason" | "readers"
  > {
  status: (typeof STATUSES)[number];
  source: string;
  updatedAt: Date;
}

export async function listDocuments(
  tenant: Tenant,
  owner: Agent,
  {
    where = sql`true`,
    order = sql`d.id`,
    limit,
    offset = 0,
  }: { where?: SQL; order?: SQL; limit: number; offset?: number },
): Promise<DocumentSummary[]> {
  const found = await rows<DocumentSummary>(
    tenant.db,
    sql`select d.id, name, url, version, status, reason, to_json(readers) as readers, source, to_json(updated_at) as "updatedAt"
      from ${documentsOf(tenant, owner)} where ${where} order by ${order} limit ${limit}::int offset ${offset}::int`,
  );
  const sources = sourcesOf(tenant, owner);
  return found.map((document) => {
    const source = sources.find(({ key }) => key === document.source);
    const readers = source?.readers ?? document.readers;
    return { ...document, readers, updatedAt: new Date(document.updatedAt) };
  });
}

export const SOURCE_STATES = ["current", "partial", "unreachable"] as const;

export interface SourceSummary {
  source: string;
  /** Why its last listing failed, in whole or in part. */
  problem: string | null;
  /** `unreachable` hides all its documents. `partial` leaves some out, as when they may be restricted. */
  state: (typeof SOURCE_STATES)[number];
  indexed: number;
  pending: number;
  failed: number;
  missing: number;
}

export function listSources(tenant: Tenant, owner: Agent): Promise<SourceSummary[]> {
  const counts = STATUSES.map((status) => `(count(*) filter (where status = '${status}'))::int as ${status}`);
  return rows(
    tenant.db,
    sql`select s.key as source, case when ${configured(tenant, owner)} then problem end as problem,
        case when problem is null or not (${configured(tenant, owner)}) then 'current' when listed_for is null then 'unreachable'
          when listing is null then 'partial' else 'current' end as state, ${sql.raw(counts.join())}
      from talaria.knowledge_sources s left join ${documentsOf(tenant, owner)} on d.source_id = s.id
      where ${configured(tenant, owner)} or d.id is not null group by s.id order by s.key`,
  );
}

export interface Upload {
  name: string;
  bytes: Buffer;
  /** Without them a new document is for everyone, and one that is replaced keeps its own. */
  readers?: string[];
}

export async function upload(
  tenant: Tenant,
  caller: string,
  owner: Agent,
  { bytes, readers, ...given }: Upload,
): Promise<{ id: string; created: boolean }> {
  const name = given.name.trim().normalize();
  if (!name || name.length > MAX_NAME_CHARS || /\p{Cc}/u.test(name))
    throw new BadFields({ name: `A document's name is one line of 1 to ${MAX_NAME_CHARS} characters.` });
  if (bytes.length === 0) throw new BadFields({ file: "The file is empty." });
  const [{ id: sourceId } = { id: "" }] = await rows<{ id: string }>(
    tenant.db,
    sql`insert into talaria.knowledge_sources (tenant, agent, key, listed_for, tried_for, ready)
      values (${tenant.name}, ${owner.path}, ${UPLOADS}, '', '', true)
      on conflict (tenant, agent, key) do update set ready = true returning id`,
  );
  const file = await writeFile(tenant.db, sourceId, bytes);
  const fresh = randomUUID();
  const id = await tenant.transaction(async (tx) => {
    const [old = { id: fresh, readers: [] }] = await rows<{ id: string; readers: string[] }>(
      tx.db,
      sql`insert into talaria.knowledge_documents as d (id, source_id, key, name, version, readers)
        values (${fresh}, ${sourceId}, ${name}, ${name}, '0', array[${EVERYONE}::text])
        on conflict (source_id, key) do update set name = d.name returning id, to_json(readers) as readers`,
    );
    // The old text serves until the new is indexed, but not to readers that it never had.
    const hide = readers !== undefined && readers.join() !== old.readers.join();
    const stale = sql`array[file, building, case when ${hide}::boolean then shown end]`;
    await rows(
      tx.db,
      discard(sql`select unnest(${stale}) from talaria.knowledge_documents where id = ${old.id}`),
    );
    await rows(
      tx.db,
      sql`with kept as (update talaria.knowledge_revisions set discard_at = null where id = ${file})
        update talaria.knowledge_documents
        set file = ${file}, version = (version::int + 1)::text, readers = ${stringArray(readers ?? old.readers)}, ${READ_AGAIN},
          shown = case when not ${hide}::boolean then shown end
        where id = ${old.id}`,
    );
    await tx.audit(caller, "document.upload", old.id);
    return old.id;
  });
  tenant.signals.publish(CHANGED);
  return { id, created: id === fresh };
}

/** The assignments that have a document read anew. A worker that is reading it can then no longer finish. */
export const READ_AGAIN = sql.raw(
  "status = 'pending', reason = null, building = null, due_at = now(), attempts = 0, updated_at = now()",
);

/** Deletes documents, and what conversations keep of their text. Returns their revisions, which are yet to be swept. */
export async function removeDocuments(tx: Tenant, ids: string[]): Promise<string[]> {
  await tx.conversations.lock();
  const revisions = await rows<{ id: string }>(
    tx.db,
    sql`with gone as (delete from talaria.knowledge_documents where id = any (${uuidArray(ids)}) returning *)
      ${discard(sql`select unnest(array[file, shown, building]) from gone`)} returning id`,
  );
  await tx.forget(ids.map(sourceOfDocument));
  return revisions.map(({ id }) => id);
}

/** Finds a document that a person may delete: an upload, or one that is missing. */
export async function deletable(tenant: Tenant, id: string, agent?: Agent): Promise<DocumentSummary> {
  for (const owner of agent ? [agent] : ownersIn(tenant)) {
    const [document] = await listDocuments(tenant, owner, { where: sql`d.id = ${id}`, limit: 1 });
    if (!document) continue;
    if (document.source === UPLOADS || document.status === "missing") return document;
    throw conflict(`It comes from ${document.source}, and would come back. Remove it there first.`);
  }
  throw notFound("document");
}

export async function missingIn(tenant: Tenant, owner: Agent, source: string): Promise<string[]> {
  const found = await rows<{ id: string }>(
    tenant.db,
    sql`select id from ${documentsOf(tenant, owner)} where status = 'missing' and source = ${source} order by id`,
  );
  return found.map(({ id }) => id);
}

/**
 * Deletes documents at a person's request. Nothing of them is left when it returns, unless sweeping their sections
 * would outlast the request. The job then sweeps the rest, which nothing can reach meanwhile.
 */
export async function deleteDocuments(tenant: Tenant, caller: string, ids: string[]): Promise<void> {
  const until = performance.now() + PATIENCE_MS;
  for (let start = 0; start < ids.length; start += DELETED_AT_ONCE) {
    const batch = ids.slice(start, start + DELETED_AT_ONCE);
    const sources = await rows<{ id: string }>(
      tenant.db,
      // The same listing must be compared again, in case the source comes back with these documents.
      sql`update talaria.knowledge_sources set listing = case when listing is not null then '' end where id in (
        select source_id from talaria.knowledge_documents where id = any (${uuidArray(batch)})) returning id`,
    );
    const revisions = await slice(() =>
      tenant.transaction(async (tx) => {
        const removed = await removeDocuments(tx, batch);
        for (const id of batch) await tx.audit(caller, "document.delete", id);
        return removed;
      }),
    );
    for (const { id } of sources) while (performance.now() < until && (await sweep(tenant, id, revisions)));
  }
  tenant.signals.publish(CHANGED);
}

/** Documents are the organisation's, so they stay. An erased person leaves their lists of readers. */
export async function eraseReader(
  { db, name }: Tenant,
  erasure: Erasure,
): Promise<ErasureResult | undefined> {
  if (erasure.kind !== "person") return undefined;
  const changed = await rows(
    db,
    sql`update talaria.knowledge_documents set readers = array_remove(readers, ${erasure.person}::text)
      where source_id in (select id from talaria.knowledge_sources where tenant = ${name}) and ${erasure.person} = any (readers)
      returning 1`,
  );
  return { found: changed.length > 0 };
}
