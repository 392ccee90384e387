// An agent's `knowledge` folders, in the same index as messages but under a scope of their own.

import { randomUUID } from "node:crypto";
import { sql } from "drizzle-orm";
import { z } from "zod";
import { toolTemplate } from "../../agent/tool.ts";
import { everyAgent } from "../../config/schema.ts";
import { uuidArray } from "../../db/arrays.ts";
import { type Db, rows } from "../../db/database.ts";
import type { Plugin, Tenant, Turn } from "../../sdk/plugin.ts";
import { addEntries, lockIndex, removeEntries } from "../../search/entries.ts";
import {
  type Counted,
  candidates,
  countedColumns,
  planSearch,
  rarest,
  sum,
  termScores,
} from "../../search/rank.ts";
import { queryTerms } from "../../search/terms.ts";
import { element, prompt } from "../../text/prompts.ts";
import { sha256 } from "../../text/secrets.ts";
import { readSections, type Section } from "./documents.ts";
import { knowledgeSections } from "./tables.ts";

const BATCH = 500;

const searchScope = (agent: string): string => `knowledge:${agent}`;

const knowledgeSearch = toolTemplate(
  "knowledge_search",
  z.object({ query: z.string().describe("Keywords that the document would hold.") }),
);

export const knowledgePlugin: Plugin = {
  name: "knowledge",
  setup: refreshKnowledge,
  tools: (turn) => [
    {
      ...knowledgeSearch.bind<Tenant>(({ query }) => searchDocuments(turn, query)),
      offer: turn.agent.knowledge.length ? "always" : "listed",
    },
  ],
};

async function searchDocuments({ tenant, agent }: Turn, query: string): Promise<string> {
  // A sub-agent without folders of its own reads those of the turn's agent.
  const own = everyAgent(tenant).find((known) => known.agent === agent && agent.knowledge.length);
  const sections = await searchKnowledge(tenant.db, tenant.name, own?.name ?? agent.id, query, 5);
  const found = sections.map(({ file, heading, text }) =>
    element("section", { file, heading: heading.replaceAll(" > ", " / ") }, text),
  );
  return found.join("\n") || prompt("memory/nothing-found");
}

async function refreshKnowledge(tenant: Tenant): Promise<void> {
  const { db, log } = tenant;
  const stored = await rows<{ agent: string }>(
    db,
    sql`select distinct agent from talaria.knowledge_sections where tenant = ${tenant.name}`,
  );
  // An agent that no longer has folders loses its sections.
  const folders = new Map<string, string[]>(stored.map(({ agent }) => [agent, []]));
  for (const { name, agent } of everyAgent(tenant))
    if (agent.knowledge.length) folders.set(name, agent.knowledge);
  for (const [agent, paths] of folders) {
    const sections = readSections(paths, (problem) =>
      log.warn({ agent }, `Left out of knowledge: ${problem}`),
    );
    await db.transaction((tx) => replaceSections(tx, tenant.name, agent, sections));
    log.info({ agent, sections: sections.length }, "indexed knowledge");
  }
}

async function replaceSections(tx: Db, tenant: string, agent: string, sections: Section[]): Promise<void> {
  await lockIndex(tx, tenant);
  const wanted = new Map(sections.map((section) => [sha256(JSON.stringify(section)), section]));
  const stored = await rows<{ id: string; digest: string }>(
    tx,
    sql`select id, digest from talaria.knowledge_sections where tenant = ${tenant} and agent = ${agent}`,
  );
  const stale = uuidArray(stored.filter(({ digest }) => !wanted.has(digest)).map(({ id }) => id));
  await removeEntries(tx, sql`select unnest(${stale})`);
  await rows(tx, sql`delete from talaria.knowledge_sections where id = any (${stale})`);
  for (const { digest } of stored) wanted.delete(digest);
  const fresh = [...wanted].map(([digest, section]) => ({
    ...section,
    id: randomUUID(),
    tenant,
    agent,
    digest,
  }));
  for (let start = 0; start < fresh.length; start += BATCH) {
    const batch = fresh.slice(start, start + BATCH);
    await tx.insert(knowledgeSections).values(batch);
    const entries = batch.map(({ id, file, heading, text }) => {
      const title = file.replace(/^.*\/|\.\w+$/g, "");
      return { id, scope: searchScope(agent), text: `${title}\n${heading}\n${text}` };
    });
    await addEntries(tx, tenant, entries);
  }
}

async function searchKnowledge(
  db: Db,
  tenant: string,
  agent: string,
  query: string,
  limit: number,
): Promise<Section[]> {
  const plan = await planSearch(db, tenant, searchScope(agent), queryTerms(query));
  if (!plan) return [];
  const found = await rows<Section & Counted>(
    db,
    sql`select k.file, k.heading, k.text, ${countedColumns(plan)}
      from (${candidates(plan, rarest(plan), 50)}) best
      join talaria.search_entries e using (id) join talaria.knowledge_sections k using (id)`,
  );
  return found
    .map((section) => ({ ...section, score: sum(termScores(plan, section)) }))
    .sort((a, b) => b.score - a.score)
    .slice(0, limit);
}
