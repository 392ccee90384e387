import { sql } from "drizzle-orm";
import {
  BadInput,
  defineRoute,
  dependents,
  keyField,
  listOf,
  MAX_DOCUMENT_BYTES,
  notFound,
  pageOf,
  paging,
  type Route,
  type Tenant,
  z,
} from "../../sdk/index.ts";
import { searchKnowledge } from "./answers/find.ts";
import { prompt } from "./prompts.ts";
import { parseReaders } from "./reader-ids.ts";
import { placeOf } from "./search.ts";
import { ownerNamed, sourceOfDocument } from "./sources.ts";
import {
  type DocumentSummary,
  deletable,
  deleteDocuments,
  listDocuments,
  listSources,
  SOURCE_STATES,
  STATUSES,
  upload,
} from "./store.ts";

const agent = z.string().optional();
const status = z.enum(STATUSES);
const documentShape = z.object({
  id: z.string(),
  name: z.string(),
  source: z.string(),
  url: z.string().nullable(),
  version: z.string(),
  status,
  reason: z.string().nullable(),
  readers: z.array(z.string()),
  updated_at: z.string(),
});

function show({ updatedAt, ...document }: DocumentSummary): z.infer<typeof documentShape> {
  return { ...document, updated_at: updatedAt.toISOString() };
}

/** What `knowledge_search` would find for an audience, or without one for anybody. */
export async function searchAs(
  { tenant, caller, signal }: { tenant: Tenant; caller: string; signal: AbortSignal },
  { q, limit, ...names }: { q: string; limit: number; agent?: string; audience?: string },
): ReturnType<typeof searchKnowledge> {
  const conversation =
    names.audience === undefined ? undefined : tenant.conversations.parse(names.audience, "audience");
  const owner = ownerNamed(tenant, names.agent ?? conversation?.agent);
  if (conversation && conversation.agent !== owner.id)
    throw new BadInput(`That audience talks to the agent ${conversation.agent}, and not to ${owner.path}.`);
  const findings = await searchKnowledge(tenant, { owner, conversation, signal }, q, limit);
  await tenant.audit(caller, "document.search", names.audience ?? owner.path);
  return findings;
}

const put = defineRoute({
  method: "put",
  // OpenAPI allows one path only one name for its parameter, whatever the method.
  path: "/documents/{document}",
  role: "editor",
  summary: "Upload a document, or replace the one of that name",
  params: z.object({ document: z.string().meta({ description: "Its name" }) }),
  query: z.object({ agent, readers: z.union([z.string(), z.array(z.string())]).optional() }).strict(),
  takesFile: true,
  bodyLimit: MAX_DOCUMENT_BYTES,
  status: 201,
  reply: documentShape,
  async handle({ tenant, caller, params, query, bytes, setStatus }) {
    const owner = ownerNamed(tenant, query.agent);
    const readers =
      query.readers === undefined ? undefined : await parseReaders(tenant, [query.readers].flat());
    const { id, created } = await upload(tenant, caller, owner, { name: params.document, bytes, readers });
    const [document] = await listDocuments(tenant, owner, { where: sql`d.id = ${id}`, limit: 1 });
    if (!document) throw notFound("document");
    if (!created) setStatus(200);
    return show(document);
  },
});

const list = defineRoute({
  method: "get",
  path: "/documents",
  role: "editor",
  summary: "List an agent's documents, and the state of their sources",
  query: z.object({ agent, status: status.optional(), ...paging, cursor: z.guid().optional() }),
  reply: listOf(documentShape).extend({
    sources: z.array(
      z.object({
        source: z.string(),
        problem: z.string().nullable(),
        state: z.enum(SOURCE_STATES),
        indexed: z.number(),
        pending: z.number(),
        failed: z.number(),
        missing: z.number(),
      }),
    ),
  }),
  async handle({ tenant, query: { agent, status, cursor, limit } }) {
    const owner = ownerNamed(tenant, agent);
    const where = sql`${cursor ? sql`d.id > ${cursor}` : sql`true`} and ${status ? sql`status = ${status}` : sql`status <> 'missing'`}`;
    const found = await listDocuments(tenant, owner, { where, limit: limit + 1 });
    return { ...pageOf(found, limit, ({ id }) => id, show), sources: await listSources(tenant, owner) };
  },
});

const search = defineRoute({
  method: "get",
  path: "/documents/search",
  role: "editor",
  summary: "Search the documents that an audience may read",
  query: z.object({
    agent,
    q: z.string(),
    audience: keyField.optional(),
    limit: z.coerce.number().int().min(1).max(100).default(10),
  }),
  reply: listOf(
    z.object({
      document: z.string(),
      document_id: z.string(),
      location: z.string(),
      url: z.string().nullable(),
      text: z.string(),
      score: z.number(),
      approved: z.literal(true).optional().describe("It is an approved answer, and location is its question"),
    }),
  ).extend({ notice: z.string().nullable() }),
  async handle(call) {
    const { answers, hits, gap, fallback } = await searchAs(call, call.query);
    const items = hits.map((hit) => {
      const { name, documentId, url, text, score } = hit;
      return { document: name, document_id: documentId, location: placeOf(hit), url, text, score };
    });
    const approved = answers.map(({ id, question, answer, score }) => ({
      ...{
        document: "Approved answer",
        document_id: id,
        location: question,
        url: null,
        text: answer,
        approved: true as const,
      },
      score: score + (hits[0]?.score ?? 0),
    }));
    const notice = [gap && prompt(gap), fallback].filter(Boolean).join("\n");
    return { items: [...approved, ...items].slice(0, call.query.limit), next: null, notice: notice || null };
  },
});

const remove = defineRoute({
  method: "delete",
  path: "/documents/{document}",
  role: "editor",
  summary: "Delete an uploaded or missing document, with its text in conversations and saved cases",
  params: z.object({ document: z.guid().meta({ description: "Its id" }) }),
  // A misspelt `dry_run` must not delete.
  query: z.strictObject({
    agent,
    dry_run: z.stringbool().optional().describe("Only says what would be deleted"),
  }),
  reply: z.object({ id: z.string(), deleted: z.boolean(), saved_cases: z.number() }),
  async handle({ tenant, caller, params: { document: id }, query }) {
    await deletable(tenant, id, query.agent ? ownerNamed(tenant, query.agent) : undefined);
    const cases = tenant.extensions(dependents).find(({ name }) => name === "saved_cases");
    const saved_cases = (await cases?.count(tenant, [sourceOfDocument(id)])) ?? 0;
    if (!query.dry_run) await deleteDocuments(tenant, caller, [id]);
    return { id, deleted: !query.dry_run, saved_cases };
  },
});

export const knowledgeRoutes: Route[] = [list, search, put, remove];
