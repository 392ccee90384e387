// Each occurrence becomes an ordinary message, in the commit that moves its schedule on.

import { and, eq, lte, sql } from "drizzle-orm";
import { type InTransaction, type JobContext, sourceOf, type Tenant } from "../../sdk/index.ts";
import { isDatabaseError, json, readable } from "../../sdk/tables.ts";
import { isRecord, localTime } from "../../sdk/text.ts";
import { mayPostTo, onBehalfOf, type Recipient } from "../messaging/index.ts";
import { isListedIn } from "./membership.ts";
import { prompt } from "./prompts.ts";
import { type Schedule, schedules } from "./tables.ts";
import { nextOccurrence } from "./times.ts";
import { askedFor, markIn } from "./unseen.ts";
import { t } from "./words.ts";

const BATCH = 200;

/** The ids of the schedules that this process is firing. */
const asking = new Set<string>();

export async function fireDue({ db, now, tenants }: JobContext): Promise<void> {
  if (
    (await db.select({ id: schedules.id }).from(schedules).where(lte(schedules.nextAt, now())).limit(1))
      .length === 0
  )
    return;
  // A schedule rests while its agent or channel is not in the settings.
  const known = tenants.map(({ name, agents, channels }) => ({
    name,
    agents: [...agents.keys()],
    channels: ["api", ...channels.keys()],
  }));
  const runnable = sql`${schedules.conversationId} in (
    select c.id from json_to_recordset(${json(known)}) as t(name text, agents text[], channels text[])
    join ${readable.conversations} c on c.tenant = t.name and c.agent = any (t.agents) and c.channel = any (t.channels))`;
  const due = await db
    .select()
    .from(schedules)
    .where(and(lte(schedules.nextAt, now()), runnable))
    // Tenants take turns, so that one with many reminders delays no other.
    .orderBy(sql`row_number() over (partition by ${schedules.tenant} order by ${schedules.nextAt})`)
    .limit(BATCH);
  for (const schedule of due) {
    const tenant = tenants.find(({ name }) => name === schedule.tenant);
    if (!tenant || asking.has(schedule.id)) continue;
    asking.add(schedule.id);
    const firing = tenant.background("a reminder", () =>
      fire(tenant, schedule).finally(() => asking.delete(schedule.id)),
    );
    // One that asks the platform first must hold up no other.
    if (!schedule.recipient && !schedule.detail.wasListed) await firing;
  }
}

async function fire(tenant: Tenant, schedule: Schedule): Promise<void> {
  const { id, cron, timezone, lastRunAt } = schedule;
  const now = tenant.now();
  // It is counted from now, so that any number of missed occurrences fire as one.
  const next = cron ? await nextOccurrence({ id, cron, timezone }, now) : undefined;
  const when = (at: Date): string => `${localTime(at, timezone)} ${timezone}`;
  const history = lastRunAt
    ? prompt("last-run", { at: when(lastRunAt) })
    : prompt("set", { at: when(schedule.createdAt) });
  const { conversationId, person, speaker, detail, recipient } = schedule;
  if (!recipient) await tenant.conversations.follow(conversationId, { person, speaker, detail });
  const values = { prompt: markIn(detail) ? prompt("given-apart") : schedule.prompt, history };
  const act: InTransaction = recipient
    ? await postElsewhere(tenant, schedule, recipient, prompt("reminder-elsewhere", values))
    : await remindHere(tenant, schedule, prompt("reminder", values));
  await tenant.transaction(async (tx) => {
    // A post elsewhere holds a second conversation.
    if (recipient) await tx.conversations.lock();
    await tx.conversations.lock(conversationId);
    // One that has moved since it was read fires in its new conversation, in the next round.
    const unfired = and(
      eq(schedules.id, id),
      eq(schedules.conversationId, conversationId),
      lte(schedules.nextAt, now),
    );
    const taken = next
      ? await tx.db.update(schedules).set({ nextAt: next, lastRunAt: now }).where(unfired).returning()
      : await tx.db.delete(schedules).where(unfired).returning();
    if (taken.length) await act(tx);
  });
}

/**
 * A turn for someone who has left the group could take its news to their profile, their DM or the web. Then only the
 * schedule's words are posted, so that a look-up that failed loses no reminder.
 */
async function remindHere(tenant: Tenant, schedule: Schedule, text: string): Promise<InTransaction> {
  const { id, conversationId, person, speaker, nextAt } = schedule;
  const { wasListed, unseen: _, ...detail } = schedule.detail;
  const unseen = markIn(schedule.detail);
  const extra = { scheduleId: id, ...(unseen && { unseen, prompt: schedule.prompt }) };
  const as = { person, speaker, detail };
  const here = wasListed ? await tenant.conversations.find(conversationId) : undefined;
  if (!here || (await isListedIn(tenant, person, here)))
    return (tx) => tx.ask(conversationId, text, { key: `${id}:${nextAt.toISOString()}`, as, extra });
  if (!(await tenant.people.isAdmitted(as, here))) return async () => undefined;
  const place = { conversationId, address: isRecord(detail.address) ? detail.address : {} };
  const said = unseen
    ? await askedFor(tenant, unseen, here.audience)
    : { text: schedule.prompt, sources: [] };
  const notice = `${t(tenant.locale, "notRun")}\n\n${said.text || "…"}`;
  return (tx) => tx.send(place, notice, { sources: [sourceOf.person(person ?? ""), ...said.sources] });
}

/**
 * In a chat, the work runs with that chat's history, notes and documents, so nothing of the first one leaks into it.
 * A person gets the confirmed words themselves, since a turn in their DM could read what is theirs.
 */
async function postElsewhere(
  tenant: Tenant,
  schedule: Schedule,
  recipient: Recipient,
  text: string,
): Promise<InTransaction> {
  const { id, conversationId, person, speaker, detail } = schedule;
  const { conversations, people, locale } = tenant;
  const mandate = { person, speaker, detail };
  const origin = await conversations.find(conversationId);
  if (!origin || !person) return async () => undefined;
  const sources = [sourceOf.person(person), sourceOf.conversation(conversationId)];
  try {
    if (!(await people.isAdmitted(mandate, origin))) return async () => undefined;
    if (await mayPostTo(tenant, person, recipient)) {
      const { place, as } = await conversations.enter(recipient.destination, mandate);
      const title = onBehalfOf(locale, mandate);
      if (recipient.kind === "person")
        return (tx) => tx.send(place, `**${title}**\n\n${schedule.prompt}`, { sources });
      return (tx) =>
        tx.conversations.startChild({
          parent: place,
          as,
          title,
          text,
          maySkip: true,
          extra: { scheduleId: id },
        });
    }
  } catch (error) {
    if (isDatabaseError(error)) throw error;
    tenant.log.warn({ schedule: id, error }, "a schedule's recipient was not found");
  }
  const notice = t(locale, "notPosted", { to: recipient.label.replaceAll("`", "'") });
  return (tx) => tx.send(conversationId, notice, { sources });
}
