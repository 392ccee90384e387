import { sql } from "drizzle-orm";
import { defineOperation, defineRoute, listOf, notFound, pageOf, paging, z } from "../../sdk/index.ts";
import { timestamp } from "../../sdk/tables.ts";
import { readCode } from "../../sdk/text.ts";
import { isUnfinished, STATUSES, selectTasks } from "./store.ts";
import { t } from "./words.ts";

const task = z.object({
  id: z.string(),
  title: z.string(),
  person: z.string().nullable(),
  session_key: z.string().describe("Where it was started."),
  status: z.enum(STATUSES),
  conversation_id: z.string().describe("The conversation in which it runs."),
  created_at: z.string(),
});

export const listRoute = defineRoute({
  method: "get",
  path: "/tasks",
  role: "editor",
  summary: "List the background tasks, newest first",
  query: z.object({
    ...paging,
    cursor: z
      .string()
      .regex(/^\d{1,14}_[A-Z\d]+$/)
      .optional(),
  }),
  reply: listOf(task),
  async handle({ tenant, caller, query: { limit, cursor } }) {
    const [at, after] = cursor?.split("_") ?? [];
    const older = after
      ? sql`(k.created_at, k.id) < (${timestamp(new Date(Number(at)))}, ${after})`
      : sql`true`;
    const found = await selectTasks(tenant, older, limit + 1);
    if (found.length) await tenant.audit(caller, "task.list", "all");
    return pageOf(
      found,
      limit,
      ({ createdMs, id }) => `${createdMs}_${id}`,
      ({ id, title, person, sessionKey, status, conversationId, createdMs }) => ({
        id,
        title,
        person,
        session_key: sessionKey,
        status,
        conversation_id: conversationId,
        created_at: new Date(createdMs).toISOString(),
      }),
    );
  },
});

export const stopOperation = defineOperation({
  name: "task.stop",
  summary: "Stop a background task; `stopped` is false if it had ended",
  role: "editor",
  input: z.object({ id: z.string().regex(/^\w{1,40}$/) }),
  reply: z.object({ id: z.string(), stopped: z.boolean() }),
  async run({ tenant, input }) {
    const [found] = await selectTasks(tenant, sql`k.id = ${readCode(input.id)}`, 1);
    if (!found) throw notFound("task");
    return {
      id: found.id,
      stopped: isUnfinished(found) && (await tenant.conversations.stop(found.conversationId)),
    };
  },
  route: { method: "post", path: "/tasks/{id}/stop" },
  form: {
    path: "/tasks/:id/stop",
    done: ({ id, stopped }, { locale }) => ({
      to: "/pending",
      notice: t(locale, stopped ? "stopped" : "ended", { task: id }),
    }),
  },
});
