import { and, eq, gt } from "drizzle-orm";
import {
  agentOf,
  byId,
  defineRoute,
  listOf,
  pageOf,
  paging,
  type Route,
  type Tenant,
  z,
} from "../../../sdk/index.ts";
import { parseReaders } from "../reader-ids.ts";
import { approvedAnswers } from "../tables.ts";
import {
  type ApprovedAnswer,
  answerFields,
  deleteAnswer,
  editAnswer,
  listAnswers,
  saveAnswer,
} from "./store.ts";

const agent = z.string().optional();
const written = answerFields
  .extend({ readers: z.union([z.string(), z.array(z.string())]).optional() })
  .strict();
const answerShape = z.object({
  id: z.string(),
  agent: z.string(),
  question: z.string(),
  answer: z.string(),
  readers: z.array(z.string()),
  author: z.string().nullable(),
  approved_at: z.string(),
  stale: z.boolean().describe("A document that its question found has changed since"),
});

function show({
  id,
  agent,
  question,
  answer,
  readers,
  author,
  approvedAt,
  stale = false,
}: ApprovedAnswer & { stale?: boolean }): z.infer<typeof answerShape> {
  return { id, agent, question, answer, readers, author, stale, approved_at: approvedAt.toISOString() };
}

const readersIn = async (
  tenant: Tenant,
  { readers }: { readers?: string | string[] },
): Promise<string[] | undefined> =>
  readers === undefined ? undefined : parseReaders(tenant, [readers].flat());

export const answerRoutes: Route[] = [
  defineRoute({
    method: "get",
    path: "/answers",
    role: "editor",
    summary: "List an agent's approved answers",
    query: z.object({ agent, ...paging, cursor: z.guid().optional() }),
    reply: listOf(answerShape),
    async handle({ tenant, query: { agent, cursor, limit } }) {
      const where = and(
        eq(approvedAnswers.agent, agentOf(tenant, agent).id),
        cursor ? gt(approvedAnswers.id, cursor) : undefined,
      );
      return pageOf(await listAnswers(tenant, { where, limit: limit + 1 }), limit, ({ id }) => id, show);
    },
  }),
  defineRoute({
    method: "post",
    path: "/answers",
    role: "editor",
    summary: "Add an approved answer, which comes before the documents",
    query: z.strictObject({ agent }),
    body: written,
    status: 201,
    reply: answerShape,
    async handle({ tenant, caller, query, body }) {
      const [owner, readers] = [agentOf(tenant, query.agent), await readersIn(tenant, body)];
      return show(await tenant.transaction((tx) => saveAnswer(tx, caller, owner, { ...body, readers })));
    },
  }),
  defineRoute({
    method: "patch",
    path: "/answers/{id}",
    role: "editor",
    summary: "Change an approved answer, or with no fields confirm it",
    params: byId,
    query: z.strictObject({ agent }),
    body: written.partial(),
    reply: answerShape,
    async handle({ tenant, caller, params, body }) {
      const readers = await readersIn(tenant, body);
      return show(await editAnswer(tenant, caller, params.id, () => ({ ...body, readers })));
    },
  }),
  defineRoute({
    method: "delete",
    path: "/answers/{id}",
    role: "editor",
    summary: "Delete an approved answer, with its text in conversations and saved cases",
    params: byId,
    query: z.strictObject({ agent }),
    reply: z.object({ id: z.string(), deleted: z.literal(true) }),
    async handle({ tenant, caller, params: { id } }) {
      await deleteAnswer(tenant, caller, id);
      return { id, deleted: true as const };
    },
  }),
];
