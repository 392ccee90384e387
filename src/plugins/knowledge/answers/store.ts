// Approved answers: saving, listing and erasing them. Each is one entry of the search index.

import { and, eq, type SQL, sql } from "drizzle-orm";
import {
  type Agent,
  type Erasure,
  type ErasureResult,
  notFound,
  prose,
  type Tenant,
  z,
} from "../../../sdk/index.ts";
import { embeddingJob } from "../../../sdk/search.ts";
import { rows, uuidArray } from "../../../sdk/tables.ts";
import { cleanDeep } from "../../../sdk/text.ts";
import { EVERYONE } from "../reader-ids.ts";
import { documentsAbout } from "../search.ts";
import { CHANGED } from "../store.ts";
import { approvedAnswers } from "../tables.ts";

export const MAX_QUESTION_CHARS = 2000;
export const MAX_ANSWER_CHARS = 8000;

const filled = (most: number): z.ZodType<string> => prose.pipe(z.string().trim().min(1).max(most));
export const answerFields = z.object({
  question: filled(MAX_QUESTION_CHARS),
  answer: filled(MAX_ANSWER_CHARS),
});

export type ApprovedAnswer = typeof approvedAnswers.$inferSelect;

export interface NewAnswer
  extends Pick<ApprovedAnswer, "question" | "answer">,
    Partial<Pick<ApprovedAnswer, "readers" | "asker" | "origin">> {}

export const answerScope = (agent: string): string => `answers:${agent}`;
export const sourceOfAnswer = (id: string): string => `answer:${id}`;
export const textOfAnswer = ({ question, answer }: Pick<ApprovedAnswer, "question" | "answer">): string =>
  `${question}\n${answer}`;

const named = (tenant: Tenant, id: string): SQL | undefined =>
  and(eq(approvedAnswers.tenant, tenant.name), eq(approvedAnswers.id, id));

async function index(tx: Tenant, saved: ApprovedAnswer): Promise<void> {
  const { id, agent } = saved;
  await tx.search.index.remove([id]);
  await tx.search.index.add([{ id, parent: id, scope: answerScope(agent), text: textOfAnswer(saved) }]);
}

/** The documents that an answer overrides are those that its question finds now. */
async function digestsFor(
  tx: Tenant,
  agent: Agent | undefined,
  question: string,
): Promise<ApprovedAnswer["documents"]> {
  const found = agent ? await documentsAbout(tx, agent, question) : [];
  return Object.fromEntries(found.map(({ documentId, digest }) => [documentId, digest]));
}

/** `tx` must be a transaction. An answer from the same origin is replaced. */
export async function saveAnswer(
  tx: Tenant,
  author: string,
  agent: Agent,
  given: NewAnswer,
): Promise<ApprovedAnswer> {
  const { readers = [EVERYONE], ...rest } = cleanDeep(given);
  const set = {
    ...rest,
    readers,
    author,
    approvedAt: tx.now(),
    documents: await digestsFor(tx, agent, rest.question),
  };
  await tx.search.index.lock();
  const [saved] = await tx.db
    .insert(approvedAnswers)
    .values({ ...set, tenant: tx.name, agent: agent.id })
    .onConflictDoUpdate({
      target: [approvedAnswers.tenant, approvedAnswers.agent, approvedAnswers.origin],
      set,
    })
    .returning();
  if (!saved) throw notFound("answer");
  await index(tx, saved);
  await tx.audit(author, "answer.approve", saved.id);
  tx.afterCommit(() => tx.signals.publish(CHANGED));
  return saved;
}

export type AnswerChange = Partial<Pick<ApprovedAnswer, "question" | "answer" | "readers">>;

/** Whoever changes an answer vouches for it anew, so a change of nothing confirms it. */
export function editAnswer(
  tenant: Tenant,
  author: string,
  id: string,
  change: (old: ApprovedAnswer) => AnswerChange,
): Promise<ApprovedAnswer> {
  return tenant.transaction(async (tx) => {
    await tx.search.index.lock();
    const [old] = await tx.db.select().from(approvedAnswers).where(named(tx, id));
    if (!old) throw notFound("answer");
    const { question = old.question, answer = old.answer, readers = old.readers } = cleanDeep(change(old));
    const set = {
      ...{ question, answer, readers, author, approvedAt: tx.now() },
      asker: question === old.question ? old.asker : null,
      documents: await digestsFor(tx, tx.agents.get(old.agent), question || answer),
    };
    await tx.db.update(approvedAnswers).set(set).where(named(tx, id));
    await index(tx, { ...old, ...set });
    await tx.audit(author, "answer.edit", id);
    return { ...old, ...set };
  });
}

/** Conversations lose what they read of it, as they do of a document. */
export function deleteAnswer(tenant: Tenant, caller: string, id: string): Promise<void> {
  return tenant.transaction(async (tx) => {
    await tx.conversations.lock();
    await tx.forget([sourceOfAnswer(id)]);
    await tx.search.index.lock();
    if ((await tx.db.delete(approvedAnswers).where(named(tx, id)).returning()).length === 0)
      throw notFound("answer");
    await tx.search.index.remove([id]);
    await tx.audit(caller, "answer.delete", id);
  });
}

export interface ListedAnswer extends ApprovedAnswer {
  /** One of its documents has been edited or has gone since it was approved. */
  stale: boolean;
}

export const STALE = sql<boolean>`exists (select from json_each_text(approved_answers.documents) was
  left join talaria.knowledge_documents d on d.id = was.key::uuid where d.id is null or d.missing or d.digest is distinct from was.value)`;

export async function listAnswers(
  tenant: Tenant,
  { where, order = sql`id`, limit, offset = 0 }: { where?: SQL; order?: SQL; limit: number; offset?: number },
): Promise<ListedAnswer[]> {
  const found = await tenant.db
    .select({ row: approvedAnswers, stale: STALE })
    .from(approvedAnswers)
    .where(and(eq(approvedAnswers.tenant, tenant.name), where))
    .orderBy(order)
    .limit(limit)
    .offset(offset);
  return found.map(({ row, stale }) => ({ ...row, stale }));
}

/** An answer is the organisation's, so it stays. It loses an erased person's name, their question and their right to it. */
export async function eraseFromAnswers(tx: Tenant, erasure: Erasure): Promise<ErasureResult | undefined> {
  if (erasure.kind !== "person") return undefined;
  const person = sql`${erasure.person}::text`;
  const theirs = and(
    eq(approvedAnswers.tenant, tx.name),
    sql`(${person} in (author, asker) or ${person} = any (readers))`,
  );
  const found = await tx.db.select().from(approvedAnswers).where(theirs);
  if (found.length === 0) return undefined;
  // What conversations have read of one names its author and quotes its question.
  await tx.forget(
    found.flatMap(({ id, author, asker }) =>
      [author, asker].includes(erasure.person) ? sourceOfAnswer(id) : [],
    ),
  );
  await tx.search.index.lock();
  const changed = await tx.db
    .update(approvedAnswers)
    .set({
      author: sql`nullif(author, ${person})`,
      asker: sql`nullif(asker, ${person})`,
      question: sql`case when asker = ${person} then '' else question end`,
      readers: sql`array_remove(readers, ${person})`,
    })
    .where(theirs)
    .returning();
  for (const saved of changed) await index(tx, saved);
  return { found: true };
}

export const embedAnswers = {
  ...embeddingJob({
    scopes: (agent) => ({ name: answerScope(agent) }),
    texts: ({ db }, ids) =>
      rows(
        db,
        sql`select id, question || E'\\n' || answer as text from talaria.approved_answers where id = any (${uuidArray(ids)})`,
      ),
  }),
  name: "embedding answers",
};
