// How a hand-over ends. Each change first locks its row, so only the first counts.

import { and, arrayOverlaps, eq, lt, lte, type SQL } from "drizzle-orm";
import {
  conflict,
  type Erasure,
  type ErasureResult,
  forbidden,
  type JobContext,
  type Locale,
  Refusal,
  sourceOf,
  type Tenant,
} from "../../sdk/index.ts";
import { clean } from "../../sdk/text.ts";
import { closeGap, gapKey, saveAnswer } from "../knowledge/index.ts";
import { closeRequest, sourceOfHandoff, tellAsker, tellDuty, wordsOf } from "./posts.ts";
import { type Handoff, handoffs } from "./tables.ts";
import { t } from "./words.ts";

const BATCH = 200;
export const PENDING = eq(handoffs.status, "pending");

export const unknownCode = (locale: Locale): Refusal => new Refusal(404, "not_found", t(locale, "unknown"));

export async function findHandoff(tenant: Tenant, code: string, lock?: "lock"): Promise<Handoff | undefined> {
  const query = tenant.db
    .select()
    .from(handoffs)
    .where(and(eq(handoffs.tenant, tenant.name), eq(handoffs.code, code)));
  return (await (lock ? query.for("update") : query))[0];
}

async function change(tx: Tenant, handoff: Handoff, set: Partial<Handoff>): Promise<Handoff> {
  await tx.db.update(handoffs).set(set).where(eq(handoffs.id, handoff.id));
  return { ...handoff, ...set };
}

export interface Answering {
  code: string;
  text: string;
  /** The person, or the name of a key. */
  by: string;
  name: string | null;
  /** The message that it was typed in, and that message's conversation. */
  messageId?: string;
  told?: string;
  /** The language of a refusal. */
  locale: Locale;
}

export function expectPending(tenant: Tenant, handoff: Handoff | undefined, locale: Locale): Handoff {
  if (!handoff) throw unknownCode(locale);
  if (handoff.status === "pending") return handoff;
  throw conflict(t(locale, `late.${handoff.status}`, wordsOf(tenant, handoff)));
}

/** The asker is admitted again before they are sent anything. That may ask the platform, so it belongs in no transaction. */
export async function withdrawIfBarred(tenant: Tenant, handoff: Handoff | undefined): Promise<void> {
  const conversation =
    handoff?.status === "pending" && (await tenant.conversations.find(handoff.conversationId));
  if (!handoff?.person || !conversation || (await tenant.people.isAdmitted(handoff.mandate, conversation)))
    return;
  await tenant.transaction((tx) => withdraw(tx, eq(handoffs.id, handoff.id), "talaria"));
}

export async function answerHandoff(
  tx: Tenant,
  { code, text, by, name, messageId, told, locale }: Answering,
): Promise<Handoff> {
  const answered = await change(tx, expectPending(tx, await findHandoff(tx, code, "lock"), locale), {
    ...{ status: "answered", answer: clean(text).trim(), answeredBy: by, answeredName: name },
    answerSources: [sourceOf.person(by), ...(messageId ? [sourceOf.message(messageId)] : [])],
  });
  await tellAsker(tx, answered, "asker.answered");
  await closeRequest(tx, answered, "duty.answered", told);
  await tx.audit(by, "handoff.answer", answered.id);
  return answered;
}

/** The answer was for one asker, so only its author may open it to everyone. */
export async function keepHandoff(tx: Tenant, code: string, by: string, locale: Locale): Promise<Handoff> {
  const handoff = await findHandoff(tx, code, "lock");
  const agent = handoff && tx.agents.get(handoff.agent);
  if (!handoff || !agent) throw unknownCode(locale);
  const { question, answer, answeredBy, person } = handoff;
  if (!answer) throw conflict(t(locale, "keep.unanswered", wordsOf(tx, handoff)));
  if (answeredBy !== by) throw forbidden(t(locale, "keep.notAuthor", wordsOf(tx, handoff)));
  // It may have been edited or narrowed since, which a second click must not undo.
  if (handoff.kept) throw conflict(t(locale, "keep.already"));
  await saveAnswer(tx, by, agent, { question, answer, asker: person, origin: sourceOfHandoff(handoff) });
  await closeGap(tx, gapKey(agent.id, question));
  return change(tx, handoff, { kept: true });
}

export async function withdraw(tx: Tenant, which: SQL, by: string): Promise<void> {
  const ended = await tx.db
    .update(handoffs)
    .set({ status: "withdrawn", told: true })
    .where(and(eq(handoffs.tenant, tx.name), PENDING, which))
    .returning();
  for (const handoff of ended) {
    await closeRequest(tx, handoff, "duty.withdrawn");
    await tx.audit(by, "handoff.withdraw", handoff.id);
  }
}

async function remindOrExpire(tx: Tenant, code: string): Promise<void> {
  const handoff = await findHandoff(tx, code, "lock");
  if (handoff?.status !== "pending" || handoff.dueAt > tx.now()) return;
  if (handoff.expiresAt > tx.now())
    return void (await tellDuty(
      tx,
      await change(tx, handoff, { dueAt: handoff.expiresAt }),
      "duty.reminder",
    ));
  await tellAsker(tx, await change(tx, handoff, { status: "expired" }), "asker.expired");
  await closeRequest(tx, handoff, "duty.expired");
  await tx.audit("talaria", "handoff.expire", handoff.id);
}

export async function chaseDue({ db, now, tenants }: JobContext): Promise<void> {
  const due = and(PENDING, lte(handoffs.dueAt, now()));
  const late = new Set(
    (await db.selectDistinct({ name: handoffs.tenant }).from(handoffs).where(due)).map(({ name }) => name),
  );
  for (const tenant of late.size ? tenants.filter(({ name }) => late.has(name)) : [])
    for (const handoff of await tenant.db
      .select()
      .from(handoffs)
      .where(and(eq(handoffs.tenant, tenant.name), due))
      .limit(BATCH))
      await tenant.background("a hand-over's deadline", async () => {
        await withdrawIfBarred(tenant, handoff);
        await tenant.transaction((tx) => remindOrExpire(tx, handoff.code));
      });
}

/** A conversation's rows are deleted with it. */
export async function eraseHandoffs({ db, name }: Tenant, erasure: Erasure): Promise<ErasureResult> {
  if (erasure.kind === "conversation") return {};
  const ours = eq(handoffs.tenant, name);
  if (erasure.kind === "age") {
    await db.delete(handoffs).where(and(ours, lt(handoffs.createdAt, erasure.before)));
    return {};
  }
  const sources = erasure.kind === "person" ? [sourceOf.person(erasure.person)] : erasure.sources;
  const gone = await db
    .delete(handoffs)
    .where(and(ours, arrayOverlaps(handoffs.sources, sources)))
    .returning({ id: handoffs.id });
  const blanked = await db
    .update(handoffs)
    .set({ answer: null, answeredBy: null, answeredName: null, answerSources: [], told: true })
    .where(and(ours, arrayOverlaps(handoffs.answerSources, sources)))
    .returning({ id: handoffs.id });
  return { found: gone.length + blanked.length > 0 };
}
