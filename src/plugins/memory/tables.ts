import { sql } from "drizzle-orm";
import {
  boolean,
  doublePrecision,
  index,
  integer,
  primaryKey,
  text,
  timestamp,
  uuid,
} from "drizzle-orm/pg-core";
import { bytea, conversationId, createdAt, instant, talaria, varbit } from "../../sdk/tables.ts";

export const DECAY_RATE = 0.01;

export type NoteTarget = "memory" | "audience" | "user";

export const memories = talaria.table(
  "memories",
  {
    id: uuid().primaryKey().defaultRandom(),
    tenant: text().notNull(),
    agent: text().notNull(),
    target: text().$type<NoteTarget>().notNull(),
    /** By the target, this is a session key (empty for global memory), an audience or a person. */
    owner: text().notNull(),
    /** The note is bound to this audience. It is null for what every chat shares, and for profile entries made through the API. */
    audience: text(),
    /** It is a profile entry that was said under `profile: everywhere`. An earlier release's are null until a job marks them. */
    travels: boolean(),
    content: text().notNull(),
    tags: text().array().notNull(),
    /** The distinct search terms of `content`. */
    terms: text().array().notNull(),
    /** The model that embedded `content`, or empty while none has. The next two are as in `search_vectors`. */
    model: text().notNull().default(""),
    signs: varbit(),
    packed: bytea(),
    /** The end of the lease of the worker that embeds it. */
    embeddingUntil: instant(),
    version: integer().notNull().default(1),
    /** Who wrote the first version. */
    author: text(),
    quality: doublePrecision().notNull().default(0.7),
    tier: text().$type<"normal" | "core">().notNull().default("normal"),
    recallCount: integer().notNull().default(0),
    /** These two follow the status of the linked skills. */
    degree: integer().notNull().default(0),
    decayRate: doublePrecision().notNull().default(DECAY_RATE),
    archived: boolean().notNull().default(false),
    /** The agent took it out. It is archived too, and is found only to be restored or erased. */
    removed: boolean().notNull().default(false),
    /**
     * The note that took its place when it was removed. A search that matches this one gives that one. It is no
     * foreign key, since an import may store the two in either order.
     */
    supersededBy: uuid(),
    supersededAs: text().$type<"repeat" | "outdated">(),
    /** Tidying has compared its text with the other notes of its location. */
    tidied: boolean().notNull().default(false),
    /** When its text was last said, and the names of those who wrote it. A note from an old export has neither. */
    writtenAt: instant(),
    writer: text(),
    /** When someone last brought it back. Only what is written after that may supersede it. */
    restoredAt: instant(),
    /** The version that failed to become a skill. */
    triedVersion: integer(),
    /** When it was last written or recalled. */
    touchedAt: instant().notNull(),
    /** It is kept in milliseconds, as a page's cursor holds it. */
    createdAt: timestamp({ withTimezone: true, precision: 3 }).notNull().defaultNow(),
  },
  (t) => [
    index("memories_owner").on(t.tenant, t.agent, t.owner),
    index("memories_model").on(t.tenant, t.agent, t.model),
    index("memories_superseded").on(t.supersededBy).where(sql`superseded_by is not null`),
  ],
);

/** When a row of `memories` was written, in milliseconds since 1970. */
export const WRITTEN_MS = sql<number>`round(extract(epoch from coalesce(written_at, created_at)) * 1000)::float8`;

export const memoryId = () =>
  uuid()
    .notNull()
    .references(() => memories.id, { onDelete: "cascade" });

/** Where a version of something learned came from. It outlives the conversation, so there is no foreign key. */
export const provenance = () => ({
  /** A person, or the name of an API key. It is null when a turn answered several people. */
  author: text(),
  audience: text(),
  conversationId: uuid(),
  turnId: uuid(),
  createdAt: createdAt(),
});

export const memoryVersions = talaria.table(
  "memory_versions",
  {
    memoryId: memoryId(),
    version: integer().notNull(),
    content: text().notNull(),
    /** Everyone whose words it may come from. Erasing any of them erases it. */
    people: text().array().notNull().default([]),
    travels: boolean(),
    ...provenance(),
  },
  (t) => [primaryKey({ columns: [t.memoryId, t.version] })],
);

/** What recent turns recalled or wrote, for the skills that they propose. */
export const memoryUses = talaria.table(
  "memory_uses",
  { turnId: uuid().notNull(), memoryId: memoryId(), createdAt: createdAt() },
  (t) => [primaryKey({ columns: [t.turnId, t.memoryId] }), index("memory_uses_memory").on(t.memoryId)],
);

/** Each conversation's background review. The messages after `done_seq`, up to `due_seq`, wait for it. */
export const reviews = talaria.table(
  "reviews",
  {
    conversationId: conversationId().primaryKey(),
    tenant: text().notNull(),
    doneSeq: integer().notNull().default(0),
    dueSeq: integer().notNull(),
    /** The turn that asked for it. */
    turnId: uuid(),
    /** It is null while nothing waits. A worker that takes the review moves it ahead, as a lease. */
    dueAt: instant(),
    attempts: integer().notNull().default(0),
  },
  (t) => [index("reviews_due").on(t.tenant, t.dueAt).where(sql`due_at is not null`)],
);

export type Memory = typeof memories.$inferSelect;
export type Review = typeof reviews.$inferSelect;
export type MemoryVersion = typeof memoryVersions.$inferSelect;
