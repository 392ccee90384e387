import { and, eq, gt } from "drizzle-orm";
import { byId, defineOperation, defineRoute, listOf, notFound, pageOf, paging, z } from "../../sdk/index.ts";
import { listConnections, remove } from "./store.ts";
import { connections } from "./tables.ts";
import { t } from "./words.ts";

const connection = z.object({
  id: z.string(),
  person: z.string(),
  name: z.string(),
  scopes: z.array(z.string()),
  connected_at: z.string(),
  lapsed: z.boolean().describe("The person must sign in again before it can be used."),
});

export const listRoute = defineRoute({
  method: "get",
  path: "/connections",
  role: "editor",
  summary: "List the accounts that people have connected",
  query: z.object({ ...paging, cursor: z.guid().optional() }),
  reply: listOf(connection),
  handle: async ({ tenant, query: { limit, cursor } }) =>
    pageOf(
      await listConnections(tenant, cursor ? gt(connections.id, cursor) : undefined, limit + 1),
      limit,
      ({ id }) => id,
      ({ createdAt, ...rest }) => ({ ...rest, connected_at: createdAt.toISOString() }),
    ),
});

export const deleteOperation = defineOperation({
  name: "connection.delete",
  summary: "End a connection, at its provider too",
  role: "editor",
  input: byId,
  reply: z.object({ id: z.string(), deleted: z.literal(true) }),
  async run({ tenant, input: { id } }) {
    const [found] = await tenant.db
      .select()
      .from(connections)
      .where(and(eq(connections.tenant, tenant.name), eq(connections.id, id)));
    if (!found) throw notFound("connection");
    await remove(tenant, found.person, found.name);
    return { id, deleted: true as const };
  },
  route: { method: "delete", path: "/connections/{id}" },
  form: {
    path: "/connections/:id/delete",
    done: (_, { locale }) => ({ to: "/tools", notice: t(locale, "console.ended") }),
  },
});
