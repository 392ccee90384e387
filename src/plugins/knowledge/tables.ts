import { text, uniqueIndex, uuid } from "drizzle-orm/pg-core";
import { talaria } from "../../db/columns.ts";

export const knowledgeSections = talaria.table(
  "knowledge_sections",
  {
    id: uuid().primaryKey().defaultRandom(),
    tenant: text().notNull(),
    agent: text().notNull(),
    file: text().notNull(),
    heading: text().notNull(),
    text: text().notNull(),
    /** Of the three above, so that a refresh touches only what changed. */
    digest: text().notNull(),
  },
  (t) => [uniqueIndex("knowledge_sections_digest").on(t.tenant, t.agent, t.digest)],
);
