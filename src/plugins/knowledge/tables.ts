import { sql } from "drizzle-orm";
import { boolean, index, integer, json, primaryKey, text, uniqueIndex, uuid } from "drizzle-orm/pg-core";
import { bytea, createdAt, instant, talaria } from "../../sdk/tables.ts";

/** A folder, a place on a platform, or an agent's uploads. */
export const knowledgeSources = talaria.table(
  "knowledge_sources",
  {
    id: uuid().primaryKey().defaultRandom(),
    tenant: text().notNull(),
    agent: text().notNull(),
    key: text().notNull(),
    /** The `rules` of the settings under which it was last listed. Under any others its documents are not shown. */
    listedFor: text(),
    /** The `rules` of the last attempt to list it. Null asks for a listing now. */
    triedFor: text(),
    /** A digest of the last listing, so that an unchanged one is not compared. Null if that was not taken whole. */
    listing: text(),
    problem: text(),
    /** A folder's readers at its last listing. They still guard its files once it has left the settings. */
    readers: text().array(),
    /** What the file system has known the folder by, the newest first. A rename does not change that. */
    identities: text().array().notNull().default(sql`'{}'`),
    /** Every document of its first listing has been tried. */
    ready: boolean().notNull().default(false),
    nextAt: createdAt(),
    /** These five ration a platform's calls. See polling.ts. */
    paidUntil: instant(),
    idleSeconds: integer().notNull().default(0),
    /** From this time on a question brings the next poll forward, and it is then `wanted`. */
    pollAt: instant(),
    wanted: boolean().notNull().default(false),
    /** Until this time a poll only looks for edits. */
    listAt: instant(),
    leaseUntil: instant(),
    createdAt: createdAt(),
  },
  (t) => [uniqueIndex("knowledge_sources_key").on(t.tenant, t.agent, t.key)],
);

const sourceId = () =>
  uuid()
    .notNull()
    .references(() => knowledgeSources.id, { onDelete: "cascade" });

export const knowledgeDocuments = talaria.table(
  "knowledge_documents",
  {
    id: uuid().primaryKey().defaultRandom(),
    sourceId: sourceId(),
    key: text().notNull(),
    name: text().notNull(),
    url: text(),
    version: text().notNull(),
    /** The version before, by which a file is known if it was moved away and another took its place. */
    earlierVersion: text(),
    /** Its source no longer lists it. It is hidden, and kept until it returns or is known to be deleted. */
    missing: boolean().notNull().default(false),
    status: text().$type<"pending" | "indexed" | "failed">().notNull().default("pending"),
    /** Why it failed, or what of it was left out. */
    reason: text(),
    /** It is empty where the settings give the readers. */
    readers: text().array().notNull().default(sql`'{}'`),
    /** When a platform last gave all its readers, and last confirmed that none has gone. */
    readersAt: instant(),
    confirmedAt: instant(),
    /** The revisions that hold an upload's bytes, the sections that are searched, and those being written. */
    file: uuid(),
    shown: uuid(),
    building: uuid(),
    /** A digest of the content behind `shown`. */
    digest: text(),
    /** The vision model that it was last read with. */
    vision: text(),
    /** When to read it. While it is being read, the end of that lease. Null if there is nothing to do. */
    dueAt: instant(),
    attempts: integer().notNull().default(0),
    updatedAt: createdAt(),
  },
  (t) => [
    uniqueIndex("knowledge_documents_key").on(t.sourceId, t.key),
    index("knowledge_documents_due").on(t.sourceId, t.dueAt).where(sql`due_at is not null`),
    index("knowledge_documents_shown").on(t.shown),
  ],
);

/** A document's bytes or sections. They are written and removed in slices, and a document takes them on in one step. */
export const knowledgeRevisions = talaria.table(
  "knowledge_revisions",
  {
    id: uuid().primaryKey().defaultRandom(),
    sourceId: sourceId(),
    /** It is null while a document uses it. */
    discardAt: instant(),
  },
  (t) => [index("knowledge_revisions_discarded").on(t.sourceId, t.discardAt)],
);

const revision = () =>
  uuid()
    .notNull()
    .references(() => knowledgeRevisions.id, { onDelete: "cascade" });

export const knowledgeDocumentSections = talaria.table(
  "knowledge_document_sections",
  {
    id: uuid().primaryKey(),
    revision: revision(),
    /** The offset of `lead` in the document's text, which is each section's `lead` and `text` in turn. */
    start: integer().notNull(),
    lead: text().notNull(),
    text: text().notNull(),
    location: text().notNull(),
    heading: text().notNull(),
  },
  (t) => [index("knowledge_document_sections_order").on(t.revision, t.start)],
);

/** An upload's bytes, in pieces that are quick to store. */
export const uploadedFiles = talaria.table(
  "uploaded_files",
  { revision: revision(), position: integer().notNull(), bytes: bytea().notNull() },
  (t) => [primaryKey({ columns: [t.revision, t.position] })],
);

/** What a person has vouched for. It comes before the documents. */
export const approvedAnswers = talaria.table(
  "approved_answers",
  {
    id: uuid().primaryKey().defaultRandom(),
    tenant: text().notNull(),
    agent: text().notNull(),
    /** It is empty once the person who asked it has been erased. */
    question: text().notNull(),
    answer: text().notNull(),
    readers: text().array().notNull(),
    /** Whoever last wrote or confirmed it, until they are erased. */
    author: text(),
    asker: text(),
    /** What it was made from, such as `turn:<id>`, so that a second click makes no second answer. */
    origin: text(),
    /** The digests of the documents that its question found when it was approved, by their ids. */
    documents: json().$type<Record<string, string | null>>().notNull(),
    approvedAt: instant().notNull(),
  },
  (t) => [uniqueIndex("approved_answers_origin").on(t.tenant, t.agent, t.origin)],
);

/** The gaps that were answered or dismissed. One comes back if it is asked again after that. */
export const closedGaps = talaria.table(
  "closed_gaps",
  {
    tenant: text().notNull(),
    /** A digest of the agent and the question. */
    key: text().notNull(),
    closedAt: createdAt(),
  },
  (t) => [primaryKey({ columns: [t.tenant, t.key] })],
);
