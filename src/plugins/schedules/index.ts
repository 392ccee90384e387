// Each occurrence of a schedule becomes an ordinary inbox row, in the commit that moves the schedule on.
import { and, eq, getTableColumns, inArray, lte, sql } from "drizzle-orm";
import { z } from "zod";
import { announce, storeMessage } from "../../kernel/conversations/inbox.ts";
import { conversations } from "../../kernel/conversations/tables.ts";
import { write } from "../../kernel/ingress/context.ts";
import type { Core } from "../../kernel/services.ts";
import { type Actor, recordAudit } from "../../kernel/tenants/audit.ts";
import { prompt } from "../../text/prompts.ts";
import { type Schedule, schedules } from "../approvals/tables.ts";
import { nextOccurrence } from "./times.ts";

const BATCH = 200;

/** Soonest first. */
export function listSchedules(core: Core, tenant: string): Promise<(Schedule & { sessionKey: string })[]> {
  return core.db
    .select({ ...getTableColumns(schedules), sessionKey: conversations.sessionKey })
    .from(schedules)
    .innerJoin(conversations, eq(conversations.id, schedules.conversationId))
    .where(eq(schedules.tenant, tenant))
    .orderBy(schedules.nextAt);
}

/** Returns whether the tenant had such a schedule. */
export async function cancelSchedule(core: Core, actor: Actor, id: string): Promise<boolean> {
  if (!z.guid().safeParse(id).success) return false;
  return core.db.transaction(async (tx) => {
    const gone = await tx
      .delete(schedules)
      .where(and(eq(schedules.tenant, actor.tenant), eq(schedules.id, id)))
      .returning({ id: schedules.id });
    if (gone.length) await recordAudit(tx, actor, "schedule.cancel", id);
    return gone.length > 0;
  });
}

export async function fireDue(core: Core): Promise<void> {
  const now = core.now();
  const due = await core.db
    .select()
    .from(schedules)
    .where(and(lte(schedules.nextAt, now), inArray(schedules.tenant, [...core.tenants.keys()])))
    // Tenants take turns, so that one with many reminders delays no other.
    .orderBy(sql`row_number() over (partition by ${schedules.tenant} order by ${schedules.nextAt})`)
    .limit(BATCH);
  for (const schedule of due) await core.tasks.run("a reminder", () => fire(core, schedule, now));
}

async function fire(core: Core, schedule: Schedule, now: Date): Promise<void> {
  const { id, tenant, cron, timezone, nextAt } = schedule;
  // Counted from now, so that any number of missed occurrences fire as one.
  const next = cron ? await nextOccurrence({ id, cron, timezone }, now) : undefined;
  await write(core, async ({ db: tx, afterCommit }) => {
    const [home] = await tx
      .select()
      .from(conversations)
      .where(eq(conversations.id, schedule.conversationId))
      .for("no key update");
    const unfired = and(eq(schedules.id, id), lte(schedules.nextAt, now));
    const taken = next
      ? await tx.update(schedules).set({ nextAt: next }).where(unfired).returning()
      : await tx.delete(schedules).where(unfired).returning();
    if (!home || taken.length === 0) return;
    const stored = await storeMessage(tx, {
      tenant,
      home,
      sourceId: `schedule:${id}:${nextAt.toISOString()}`,
      kind: "request",
      person: schedule.person ?? undefined,
      speaker: schedule.speaker ?? undefined,
      text: prompt("rooms/reminder", { prompt: schedule.prompt }),
      detail: schedule.detail,
    });
    afterCommit(() => announce(core, stored, tenant));
  });
}
