import { bigint, customType, index, integer, primaryKey, text, uniqueIndex, uuid } from "drizzle-orm/pg-core";
import { instant, talaria } from "../db/columns.ts";

const tsvector = customType<{ data: string }>({ dataType: () => "tsvector" });

/** What one search covers: an audience's messages, or an agent's knowledge. */
export const searchScopes = talaria.table(
  "search_scopes",
  {
    id: uuid().primaryKey().defaultRandom(),
    tenant: text().notNull(),
    /** An audience, or `knowledge:<agent>`. */
    name: text().notNull(),
    entries: integer().notNull(),
    /** The sum of its entries' lengths. */
    length: bigint({ mode: "number" }).notNull(),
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
    /** In terms. */
    length: integer().notNull(),
    at: instant(),
    vector: tsvector().notNull(),
  },
  // With a pending list, one audience's writes would slow another's searches.
  (t) => [index("search_entries_terms").using("gin", t.scopeId, t.vector).with({ fastupdate: "off" })],
);

/** How many of a scope's entries hold each term. */
export const searchTerms = talaria.table(
  "search_terms",
  { scopeId: scopeId(), term: text().notNull(), entries: integer().notNull() },
  (t) => [primaryKey({ columns: [t.scopeId, t.term] })],
);
