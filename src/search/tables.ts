import { sql } from "drizzle-orm";
import { bigint, customType, index, integer, primaryKey, text, uniqueIndex, uuid } from "drizzle-orm/pg-core";
import { bytea, instant, talaria, varbit } from "../db/columns.ts";

const tsvector = customType<{ data: string }>({ dataType: () => "tsvector" });

/** What one search covers: an audience's messages, or an agent's knowledge. */
export const searchScopes = talaria.table(
  "search_scopes",
  {
    id: uuid().primaryKey().defaultRandom(),
    tenant: text().notNull(),
    /** It is an audience, or a plug-in's name for it, such as `documents:<agent>`. */
    name: text().notNull(),
    entries: integer().notNull(),
    /** The sum of its entries' lengths. */
    length: bigint({ mode: "number" }).notNull(),
    /** The model that has embedded all of its entries. Null while some wait. */
    embedded: text(),
    /** The end of the lease of the worker that embeds them. */
    embeddingUntil: instant(),
  },
  (t) => [uniqueIndex("search_scopes_name").on(t.tenant, t.name)],
);

const scopeId = () =>
  uuid()
    .notNull()
    .references(() => searchScopes.id, { onDelete: "cascade" });

export const searchEntries = talaria.table(
  "search_entries",
  {
    /** The id of a message or of a knowledge section. */
    id: uuid().primaryKey(),
    scopeId: scopeId(),
    /** What it is a part of, such as a document, for filters. */
    parent: uuid(),
    /** It is counted in terms. */
    length: integer().notNull(),
    at: instant(),
    vector: tsvector().notNull(),
  },
  (t) => [
    // The pending list saves most of the index's WAL. Every search reads it, so it is as short as it can be.
    index("search_entries_terms")
      .using("gin", t.scopeId, t.vector)
      .with({ fastupdate: "on", gin_pending_list_limit: 64 }),
    index("search_entries_time").on(t.at).where(sql`at is not null`),
  ],
);

/** Each entry's embedding, where its agent has `embeddings`. */
export const searchVectors = talaria.table(
  "search_vectors",
  {
    id: uuid()
      .primaryKey()
      .references(() => searchEntries.id, { onDelete: "cascade" }),
    /** These two are the entry's, repeated so that a search reads only the index below. */
    scopeId: uuid().notNull(),
    parent: uuid(),
    model: text().notNull(),
    /** One bit, and one byte, for each dimension. Both are empty if the service refused the text. */
    signs: varbit().notNull(),
    packed: bytea().notNull(),
  },
  (t) => [index("search_vectors_signs").on(t.scopeId, t.model, t.parent, t.id, t.signs)],
);

/** How many of a scope's entries hold each term, other than those that are `UNCOUNTED`. See counts.ts. */
export const searchTerms = talaria.table(
  "search_terms",
  { scopeId: scopeId(), term: text().notNull(), entries: integer().notNull() },
  (t) => [primaryKey({ columns: [t.scopeId, t.term] })],
);
