// Finds the approved answers to a question, under the same rules for readers as documents.

import { and, eq, inArray, type SQL, sql } from "drizzle-orm";
import type { Agent, Tenant } from "../../../sdk/index.ts";
import { keyTerms, termsOf } from "../../../sdk/search.ts";
import { rows, stringArray } from "../../../sdk/tables.ts";
import { readersPresent } from "../readers.ts";
import { withContext } from "../revisions.ts";
import { type DocumentHit, type DocumentRequest, type DocumentResults, searchDocuments } from "../search.ts";
import { approvedAnswers } from "../tables.ts";
import { type ApprovedAnswer, answerScope, textOfAnswer } from "./store.ts";

const MOST_ANSWERS = 3;

export type AnswerHit = ApprovedAnswer & { text: string; score: number };

/** The share of a question's words that a text has. */
function shareOf(question: string, text: string): number {
  const [asked, held] = [keyTerms(question), new Set(termsOf(text))];
  return asked.filter((term) => held.has(term)).length / Math.max(1, asked.length);
}

async function search(
  tenant: Tenant,
  { owner, payer, signal }: Pick<DocumentRequest, "owner" | "payer" | "signal">,
  query: string,
  allowed: SQL,
): Promise<AnswerHit[]> {
  const ours = and(eq(approvedAnswers.tenant, tenant.name), eq(approvedAnswers.agent, owner.id), allowed);
  const { hits } = await tenant.search.index.find(
    { ...payer, agent: tenant.agents.get(owner.id) ?? owner },
    {
      ...{ query, signal, scope: answerScope(owner.id), limit: MOST_ANSWERS },
      parents: sql`select id from talaria.approved_answers where ${ours}`,
      async load(ids) {
        const found = await tenant.db
          .select()
          .from(approvedAnswers)
          .where(and(ours, inArray(approvedAnswers.id, ids)));
        return found.map((row) => ({ ...row, text: textOfAnswer(row) }));
      },
    },
  );
  return hits;
}

async function answersFor(tenant: Tenant, request: DocumentRequest, query: string): Promise<AnswerHit[]> {
  const named = await rows<{ reader: string }>(
    tenant.db,
    sql`select distinct unnest(readers) as reader from talaria.approved_answers where tenant = ${tenant.name} and agent = ${request.owner.id}`,
  );
  const present = named.length
    ? await readersPresent(
        tenant,
        request,
        named.map(({ reader }) => reader),
      )
    : [];
  return present.length ? search(tenant, request, query, sql`readers && ${stringArray(present)}`) : [];
}

/** An answer overrides the documents, so one that has fewer of the question's words than they do is left out. */
function isFitting({ text }: AnswerHit, query: string, [best]: DocumentHit[]): boolean {
  const share = shareOf(query, text);
  const isByMeaning = share === 0;
  return isByMeaning || share >= Math.min(0.5, best ? shareOf(query, withContext(best)) : 0);
}

export async function searchKnowledge(
  tenant: Tenant,
  request: DocumentRequest,
  query: string,
  limit: number,
): Promise<DocumentResults & { answers: AnswerHit[] }> {
  const [documents, answers] = await Promise.all([
    searchDocuments(tenant, request, query, limit),
    answersFor(tenant, request, query),
  ]);
  return { ...documents, answers: answers.filter((hit) => isFitting(hit, query, documents.hits)) };
}

/** Returns the questions of whose words an approved answer, for any readers, has most. */
export function answeredAmong(tenant: Tenant, owner: Agent, queries: string[]): Promise<Set<string>> {
  const parents = sql`select id from talaria.approved_answers where tenant = ${tenant.name} and agent = ${owner.id}`;
  return tenant.search.index.covered({ scope: answerScope(owner.id), queries, share: 0.61, parents });
}
