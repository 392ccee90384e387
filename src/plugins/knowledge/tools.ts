// `knowledge_search` and `read_document`. The turn says who is asking, and no argument widens that.

import {
  type CallContext,
  defineTool,
  type LazyContent,
  mayRunUnattended,
  type Tool,
  type Turn,
  z,
} from "../../sdk/index.ts";
import { element, localDay } from "../../sdk/text.ts";
import { type AnswerHit, searchKnowledge } from "./answers/find.ts";
import { sourceOfAnswer } from "./answers/store.ts";
import type { Indexing } from "./jobs.ts";
import { knowledgeKey } from "./key.ts";
import { prompt } from "./prompts.ts";
import { findDocument, PAGE_CHARS } from "./read.ts";
import type { DocumentRequest } from "./search.ts";
import { opensAnyLink, sourceOfDocument } from "./sources.ts";

const HITS = 5;

/** A search that finds nothing in a complete index cites this source. The Quality page lists those searches by it. */
export const NOTHING_FOUND = "knowledge:nothing-found";

const searchInput = z.object({ query: z.string().describe("What to look for.") });
const readInput = z.object({
  document: z.string().trim().min(1).max(2000).describe("A document's name, as a search gave it, or a link."),
  offset: z.coerce.number().min(0).default(0).describe("Where to start, in characters."),
});

export async function knowledgeTools(turn: Turn, hasUploads: Indexing["hasUploads"]): Promise<Tool[]> {
  const { tenant, agent, conversation } = turn;
  const hasDocuments =
    knowledgeKey.of(agent).length > 0 || (agent.path === agent.id && (await hasUploads(tenant, agent.id)));
  const offer = hasDocuments ? "always" : "listed";
  return [
    defineTool({
      name: "knowledge_search",
      description: `${prompt("tools/knowledge_search")} ${tenant.search.matchingNote(agent)}`,
      input: searchInput,
      offer,
      parallel: true,
      repeatable: true,
      run: ({ query }, call) => search(turn, query, call),
    }),
    defineTool({
      name: "read_document",
      description: prompt("tools/read_document"),
      input: readInput,
      offer: !hasDocuments && opensAnyLink(tenant, conversation.channel) ? "standard" : offer,
      parallel: true,
      repeatable: true,
      run: ({ document, offset }, call) => read(turn, document, Math.floor(Math.min(offset, 2 ** 40)), call),
    }),
  ];
}

function questionOf(
  { tenant, agent, conversation, actor, messages }: Turn,
  signal: AbortSignal,
): DocumentRequest {
  // A sub-agent without knowledge of its own reads that of the turn's agent.
  const owner = knowledgeKey.of(agent).length ? agent : (tenant.agents.get(agent.id) ?? agent);
  return { owner, conversation, person: actor.person, messages, payer: { conversation, actor }, signal };
}

async function search(turn: Turn, query: string, { cite, signal }: CallContext): Promise<string> {
  const { answers, hits, gap, fallback } = await searchKnowledge(
    turn.tenant,
    questionOf(turn, signal),
    query,
    HITS,
  );
  cite(...new Set(hits.map(({ documentId }) => sourceOfDocument(documentId))));
  cite(...answers.map(({ id }) => sourceOfAnswer(id)));
  if (answers.length + hits.length === 0 && !gap && !fallback) cite(NOTHING_FOUND);
  const sections = hits.map(({ name, heading, location, url, start, text }) => {
    const offset = start + text.length > PAGE_CHARS ? String(start) : undefined;
    return element(
      "section",
      { file: name, location, heading: heading.replaceAll(" > ", " / "), url: url ?? undefined, offset },
      text,
    );
  });
  const found = [...(await approvedIn(turn, answers)), ...sections].join("\n") || prompt("nothing-found");
  return [found, gap && prompt(gap), fallback].filter(Boolean).join("\n");
}

async function approvedIn({ tenant }: Turn, answers: AnswerHit[]): Promise<string[]> {
  if (answers.length === 0) return [];
  const names = await tenant.people.namesOf(answers.flatMap(({ author }) => author ?? []));
  const shown = answers.map(({ question, answer, author, approvedAt }) =>
    element(
      "approved-answer",
      { question, by: names.get(author ?? ""), date: localDay(approvedAt, tenant.timezone) },
      answer,
    ),
  );
  return [...shown, prompt("approved")];
}

async function read(
  turn: Turn,
  wanted: string,
  offset: number,
  { cite, signal }: CallContext,
): Promise<string> {
  const { sources, name, url, page } = await findDocument(
    turn.tenant,
    questionOf(turn, signal),
    wanted.normalize(),
  );
  const { omitted, text, next } = await page(offset);
  cite(...sources);
  const isTable = next && /^\| --- /m.test(text) && mayRunUnattended(turn.tenant, turn.agent, "query_table");
  const more = next && [prompt("more", { next }), isTable && prompt("table")].filter(Boolean).join("\n");
  return [element("document", { file: name, url }, text.trim()), omitted && `[${omitted}]`, more]
    .filter(Boolean)
    .join("\n");
}

/** Finds a document by its name or link for another tool, under the same rules as `read_document`. */
export async function documentContent(
  turn: Turn,
  wanted: string,
  signal: AbortSignal,
): Promise<LazyContent & { sources: string[] }> {
  const { sources, version, content } = await findDocument(
    turn.tenant,
    questionOf(turn, signal),
    wanted.trim().normalize(),
  );
  return { version, content, sources };
}
