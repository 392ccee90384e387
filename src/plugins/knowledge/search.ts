// Searches an agent's documents for one audience. A document that it may not read affects no hit, score or notice.

import { type SQL, sql } from "drizzle-orm";
import { type Agent, type DocumentSection, type Payer, pause, type Tenant } from "../../sdk/index.ts";
import { rows, uuidArray } from "../../sdk/tables.ts";
import { type Access, type Asker, accessFor, CONFIRMABLE, type Confirmable, withdrawn } from "./readers.ts";
import { withContext } from "./revisions.ts";
import { configured, scopeOf } from "./sources.ts";
import { DOCUMENTS } from "./store.ts";

/** A search waits this long for indexing that is about to end, such as a small folder's just after start. */
const PATIENCE_MS = 8000;
const FEW_DOCUMENTS = 50;
/** A local command or an evaluation often starts with an empty store, and should see every document. */
const LOCAL_PATIENCE_MS = 240_000;
/** A search runs again, up to this often, without the documents whose readers have changed, and with new edits. */
const MAX_ROUNDS = 4;

export interface DocumentHit extends Omit<DocumentSection, "lead">, Confirmable {
  id: string;
  name: string;
  url: string | null;
  score: number;
}

export interface DocumentRequest extends Asker {
  /** The agent whose documents they are. Its models are used, and the asker pays. */
  owner: Agent;
  payer?: Omit<Payer, "agent">;
  signal: AbortSignal;
}

/** Why something that the asker may read could be missing. */
export type Gap = "indexing" | "unreachable";

/** The asker's access, once the index has caught up or the wait for it is over. */
export async function settledAccess(
  tenant: Tenant,
  question: DocumentRequest,
): Promise<Access & { gap?: Gap }> {
  const { local } = tenant.server;
  const deadline = performance.now() + (local ? LOCAL_PATIENCE_MS : PATIENCE_MS);
  for (let waitMs = 50; ; waitMs = Math.min(500, waitMs * 1.5)) {
    const access = await accessFor(tenant, question.owner, question);
    const { pending, unembedded } = await backlogOf(tenant, question.owner, access);
    const states = access.sources.map(({ state }) => state);
    const isIndexing = pending > 0 || states.includes("listing") || states.includes("indexing");
    if (!isIndexing && !unembedded)
      return { ...access, gap: states.includes("unreachable") ? "unreachable" : undefined };
    const endsSoon = (local || pending <= FEW_DOCUMENTS) && (isIndexing || unembedded === "new");
    if (!endsSoon || performance.now() > deadline) return { ...access, gap: "indexing" };
    await pause(waitMs, question.signal);
    question.signal.throwIfAborted();
  }
}

/** `unembedded` is `old` if a section has long waited for its vector, as while the service is down. */
async function backlogOf(
  tenant: Tenant,
  agent: Agent,
  { allowed, sources }: Access,
): Promise<{ pending: number; unembedded: "new" | "old" | null }> {
  const model = tenant.search.embeddings(agent)?.model;
  const unembedded = model
    ? sql`select case when d.updated_at > now() - interval '10 seconds' then 'new' else 'old' end
        from (select * from talaria.knowledge_documents d where ${allowed} order by updated_at desc) d, lateral (
          select from talaria.knowledge_document_sections k where k.revision = d.shown
            and (select model from talaria.search_vectors where id = k.id) is distinct from ${model} limit 1) waiting
        where exists (
          select from talaria.search_scopes where tenant = ${tenant.name} and name = ${scopeOf(agent.path)} and embedded is distinct from ${model})
        limit 1`
    : sql`select null`;
  // A platform's documents have no readers until they are read.
  const firstRead = uuidArray(sources.flatMap(({ id, state }) => (state === "indexing" ? id : [])));
  const [backlog] = await rows<{ pending: number; unembedded: "new" | "old" | null }>(
    tenant.db,
    sql`select count(*)::int as pending, (${unembedded}) as unembedded
      from talaria.knowledge_documents d where (${allowed} or source_id = any (${firstRead}) and not missing) and due_at is not null and status = 'pending'`,
  );
  return backlog ?? { pending: 0, unembedded: null };
}

export interface DocumentResults {
  hits: DocumentHit[];
  gap?: Gap;
  /** Says that the search went without `embeddings` or `reranker`. */
  fallback?: string;
}

export async function searchDocuments(
  tenant: Tenant,
  question: DocumentRequest,
  query: string,
  limit: number,
): Promise<DocumentResults> {
  const { owner, payer, signal } = question;
  let access = await settledAccess(tenant, question);
  const hidden: string[] = [];
  for (let round = 1; ; round++) {
    const allowed = sql`${access.allowed} and d.id <> all (${uuidArray(hidden)})`;
    const { hits, notice } = await tenant.search.index.find<Omit<DocumentHit, "score">>(
      { ...payer, agent: owner },
      {
        ...{ query, limit, signal, scope: scopeOf(owner.path), context: withContext },
        parents: sql`select shown from talaria.knowledge_documents d where shown is not null and ${allowed}`,
        load: (ids) =>
          rows(
            tenant.db,
            sql`select k.id, start, text, location, heading, name, url, ${CONFIRMABLE}
              from talaria.knowledge_document_sections k join talaria.knowledge_documents d on d.shown = k.revision
              where k.id = any (${uuidArray(ids)}) and ${allowed}`,
          ),
      },
    );
    const { lost, unanswered, edited } = await withdrawn(tenant, access, hits, signal);
    if (edited) access = await settledAccess(tenant, question);
    if (unanswered) access.gap = "unreachable";
    hidden.push(...lost);
    if ((lost.length === 0 && !edited) || round === MAX_ROUNDS)
      return {
        hits: hits.filter(({ documentId }) => !lost.includes(documentId)),
        gap: access.gap,
        fallback: notice,
      };
  }
}

/** Where in its document a hit is, for people. */
export function placeOf({ location, heading }: DocumentHit): string {
  return [location, heading].filter(Boolean).join(", ");
}

interface Match {
  id: string;
  /** The section, under its document's name and its heading. */
  text: string;
  documentId: string;
  digest: string | null;
}

const shownOf = (tenant: Tenant, owner: Agent): SQL =>
  sql`select shown from ${DOCUMENTS} where ${configured(tenant, owner)} and shown is not null and not missing`;

/** Returns the questions of whose words some section has half, whoever may read it. */
export function documentedAmong(tenant: Tenant, owner: Agent, queries: string[]): Promise<Set<string>> {
  const parents = shownOf(tenant, owner);
  return tenant.search.index.covered({ scope: scopeOf(owner.path), queries, share: 0.5, parents });
}

/** Finds the documents that a question's words match, whoever may read them. It is not for showing to an asker. */
export async function documentsAbout(tenant: Tenant, owner: Agent, query: string): Promise<Match[]> {
  const { hits } = await tenant.search.index.find<Match>(
    { agent: owner },
    {
      ...{
        query,
        limit: 3,
        scope: scopeOf(owner.path),
        wordsOnly: true,
        signal: new AbortController().signal,
      },
      parents: shownOf(tenant, owner),
      load: (ids) =>
        rows(
          tenant.db,
          sql`select k.id, concat_ws(' ', name, heading, text) as text, d.id as "documentId", digest from talaria.knowledge_document_sections k
            join talaria.knowledge_documents d on d.shown = k.revision where k.id = any (${uuidArray(ids)})`,
        ),
    },
  );
  return hits;
}
