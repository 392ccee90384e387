// An agent's `knowledge` folders, in the same index as messages but under a scope of their own.
import { randomUUID } from "node:crypto";
import { sql } from "drizzle-orm";
import { uuidArray } from "../../db/arrays.ts";
import { type Db, rows } from "../../db/database.ts";
import type { Core } from "../../kernel/services.ts";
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
import { knowledgeSections } from "../../search/tables.ts";
import { queryTerms } from "../../search/terms.ts";
import { sha256 } from "../../text/secrets.ts";
import { everyAgent } from "../memory/family.ts";
import { readSections, type Section } from "./documents.ts";

const BATCH = 500;

const searchScope = (agent: string): string => `knowledge:${agent}`;

export async function refreshKnowledge({ db, log, tenants }: Core): Promise<void> {
  const stored = await rows<{ tenant: string; agent: string }>(
    db,
    sql`select distinct tenant, agent from talaria.knowledge_sections`,
  );
  for (const tenant of tenants.values()) {
    // An agent that no longer has folders loses its sections.
    const folders = new Map<string, string[]>();
    for (const row of stored) if (row.tenant === tenant.name) folders.set(row.agent, []);
    for (const { name, agent } of everyAgent(tenant))
      if (agent.knowledge.length) folders.set(name, agent.knowledge);
    for (const [agent, paths] of folders) {
      const fields = { tenant: tenant.name, agent };
      const sections = readSections(paths, (problem) =>
        log.warn(fields, `Left out of knowledge: ${problem}`),
      );
      await db.transaction((tx) => replaceSections(tx, tenant.name, agent, sections));
      log.info({ ...fields, sections: sections.length }, "indexed knowledge");
    }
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

export async function searchKnowledge(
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
