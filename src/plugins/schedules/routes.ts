import { and, eq } from "drizzle-orm";
import { byId, defineOperation, defineRoute, listOf, notFound, pageOf, paging, z } from "../../sdk/index.ts";
import { listSchedules } from "./store.ts";
import { schedules } from "./tables.ts";
import { t } from "./words.ts";

const schedule = z.object({
  id: z.string(),
  session_key: z.string(),
  prompt: z.string(),
  next_at: z.string(),
  cron: z.string().nullable(),
  timezone: z.string(),
  person: z.string().nullable(),
  to: z.string().nullable().describe("The other chat or the person that it posts to."),
});

export const listRoute = defineRoute({
  method: "get",
  path: "/schedules",
  role: "editor",
  summary: "List the schedules, soonest first",
  query: z.object({
    ...paging,
    cursor: z
      .string()
      .regex(/^\d{1,15}_[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/)
      .optional(),
  }),
  reply: listOf(schedule),
  async handle({ tenant, caller, query: { limit, cursor } }) {
    const [at, id] = cursor?.split("_") ?? [];
    const found = await listSchedules(
      tenant,
      limit + 1,
      id ? { nextAt: new Date(Math.min(Number(at), 2e14)), id } : undefined,
    );
    if (found.length) await tenant.audit(caller, "schedule.list", "all");
    return pageOf(
      found,
      limit,
      ({ nextAt, id }) => `${nextAt.getTime()}_${id}`,
      ({ id, sessionKey, prompt, nextAt, cron, timezone, person, recipient }) => ({
        id,
        session_key: sessionKey,
        prompt,
        next_at: nextAt.toISOString(),
        cron,
        timezone,
        person,
        to: recipient && `${recipient.destination.channel}:${recipient.id}`,
      }),
    );
  },
});

export const cancelOperation = defineOperation({
  name: "schedule.cancel",
  summary: "Cancel a schedule",
  role: "editor",
  input: byId,
  reply: z.object({ id: z.string(), deleted: z.literal(true) }),
  async run({ tenant: { db, name, sight }, input: { id } }) {
    const theirs = and(
      eq(schedules.tenant, name),
      eq(schedules.id, id),
      sight.conversation(schedules.conversationId),
    );
    if ((await db.delete(schedules).where(theirs).returning()).length === 0) throw notFound("schedule");
    return { id, deleted: true as const };
  },
  route: { method: "delete", path: "/schedules/{id}" },
  form: {
    path: "/schedules/:id/cancel",
    done: (_, { locale }) => ({ to: "/pending", notice: t(locale, "cancelled") }),
  },
});
