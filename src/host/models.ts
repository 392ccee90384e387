// The nouns that call an agent's other models: `search` and `documents`.

import { readSections } from "../documents/content.ts";
import { mediaFor, wordsFor, wordsOrMedia } from "../documents/for-model.ts";
import { openTables } from "../documents/tables/open.ts";
import type { Spender } from "../kernel/tenants/metering.ts";
import type { Tenant } from "../kernel/types.ts";
import type { Documents, Payer } from "../sdk/index.ts";
import { filterRows } from "../search/browse.ts";
import { coveredQueries } from "../search/coverage.ts";
import { embedTexts } from "../search/embedding.ts";
import { addEntries, lockIndex, removeEntries } from "../search/entries.ts";
import { matchingNote, meaningOf } from "../search/meaning.ts";
import { planSearch, withStems } from "../search/rank.ts";
import { searchScope } from "../search/search.ts";
import { possibleStems, queryTerms } from "../search/terms.ts";
import type { Search, SearchIndex } from "../search/types.ts";
import { modelKey, nearest, pack, signsOf } from "../search/vectors.ts";
import { agentConfig } from "./agents.ts";

function spenderOf(tenant: Tenant, { agent, conversation, actor }: Payer): Spender {
  return {
    tenant,
    agent: agentConfig(tenant, agent),
    channel: conversation?.channel,
    conversationId: conversation?.id,
    person: actor?.person,
  };
}

export function documentsOf(tenant: Tenant): Documents {
  return {
    sections: (payer, ...file) => readSections(spenderOf(tenant, payer), ...file),
    tables: (...file) => openTables(tenant.name, ...file),
    words: (payer, ...file) => wordsFor(spenderOf(tenant, payer), ...file),
    media: (payer, ...file) => mediaFor(spenderOf(tenant, payer), ...file),
    wordsOrMedia: (payer, ...file) => wordsOrMedia(spenderOf(tenant, payer), ...file),
  };
}

export function searchOf(tenant: Tenant, hasTables: boolean): Search {
  return {
    embeddings(agent) {
      const { embeddings } = agentConfig(tenant, agent);
      return embeddings && { model: modelKey(embeddings), batchSize: embeddings.batch_size };
    },
    filter: (...given) => filterRows(tenant, ...given),
    matchingNote: (agent) => matchingNote(agentConfig(tenant, agent)),
    meaning: (payer, query, { signal = new AbortController().signal, seconds } = {}) =>
      meaningOf(spenderOf(tenant, payer), query, signal, seconds),
    async embed(payer, texts, signal) {
      const spender = spenderOf(tenant, payer);
      const { embeddings } = spender.agent;
      if (!embeddings) throw new Error(`${payer.agent.path} has no embeddings.`);
      const vectors: number[][] = [];
      for (let at = 0; at < texts.length; at += embeddings.batch_size)
        vectors.push(
          ...(await embedTexts(spender, embeddings, texts.slice(at, at + embeddings.batch_size), signal)),
        );
      return vectors.map((vector) => ({ signs: signsOf(vector), packed: pack(vector) }));
    },
    get index() {
      if (!hasTables) throw new Error("Only a plug-in with migrations may use the index.");
      return indexOf(tenant);
    },
  };
}

function indexOf(tenant: Tenant): SearchIndex {
  const { db, name } = tenant;
  const locked = async <Item>(
    items: Item[],
    write: (db: Tenant["db"], tenant: string, items: Item[]) => Promise<void>,
  ): Promise<void> => {
    if (items.length === 0) return;
    await tenant.transaction(async (tx) => {
      await lockIndex(tx.db, name);
      await write(tx.db, name, items);
    });
  };
  return {
    add: (entries) => locked(entries, addEntries),
    remove: (ids) => locked(ids, removeEntries),
    lock: () => lockIndex(db, name),
    covered: (coverage) => coveredQueries(db, name, coverage),
    find: (payer, search) => searchScope(spenderOf(tenant, payer), search),
    async plan(scope, query) {
      const stems = possibleStems(query);
      return withStems(await planSearch(db, name, scope, [...queryTerms(query), ...stems.keys()]), stems);
    },
    nearest: (...given) => nearest(db, name, ...given),
  };
}
