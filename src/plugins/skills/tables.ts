import { boolean, index, integer, primaryKey, text, uniqueIndex, uuid } from "drizzle-orm/pg-core";
import { conversationId, createdAt, instant, talaria } from "../../sdk/tables.ts";
import { memoryId, provenance } from "../memory/index.ts";

export const skills = talaria.table(
  "skills",
  {
    id: uuid().primaryKey().defaultRandom(),
    tenant: text().notNull(),
    agent: text().notNull(),
    /** It is empty for a skill that all of the agent's audiences share. */
    audience: text().notNull(),
    name: text().notNull(),
    /** The version in use. */
    version: integer().notNull(),
    useCount: integer().notNull().default(0),
    createdAt: createdAt(),
    /** When it was last changed, used or scored. */
    updatedAt: instant().notNull(),
  },
  (t) => [uniqueIndex("skills_name").on(t.tenant, t.agent, t.audience, t.name)],
);

const skillId = () =>
  uuid()
    .notNull()
    .references(() => skills.id, { onDelete: "cascade" });

export const skillVersions = talaria.table(
  "skill_versions",
  {
    id: uuid().primaryKey().defaultRandom(),
    skillId: skillId(),
    version: integer().notNull(),
    /** The whole `SKILL.md`. The next four are read from it. */
    markdown: text().notNull(),
    description: text().notNull(),
    keywords: text().array().notNull(),
    /** The distinct search terms of `keywords`. */
    terms: text().array().notNull(),
    body: text().notNull(),
    entities: text().array().notNull(),
    successes: integer().notNull().default(0),
    failures: integer().notNull().default(0),
    /** An admin retired it, whatever its score. */
    retired: boolean().notNull().default(false),
    /** For a shared copy, the version that was shared. The two keep one score, and either may outlive the other. */
    copyOf: uuid(),
    /** The note that it was crystallised from. */
    fromMemory: uuid(),
    /** Everyone whose words it may come from. Erasing any of them erases it. */
    people: text().array().notNull().default([]),
    ...provenance(),
  },
  (t) => [
    uniqueIndex("skill_versions_order").on(t.skillId, t.version),
    index("skill_versions_copies").on(t.copyOf),
    index("skill_versions_author").on(t.author),
  ],
);

export const skillLinks = talaria.table("skill_links", { skillId: skillId(), memoryId: memoryId() }, (t) => [
  primaryKey({ columns: [t.skillId, t.memoryId] }),
  index("skill_links_memory").on(t.memoryId),
]);

export const EVIDENCE = ["turn", "review", "rating"] as const;
export type Evidence = (typeof EVIDENCE)[number];

/** One row for each turn that used a version, so that the turn counts once. */
export const skillTrials = talaria.table(
  "skill_trials",
  {
    turnId: uuid().notNull(),
    conversationId: conversationId(),
    versionId: uuid()
      .notNull()
      .references(() => skillVersions.id, { onDelete: "cascade" }),
    /** It is null until the turn ends, and for a turn that does not count. */
    success: boolean(),
    /** Where `success` came from. A later kind of evidence overrules an earlier one, and never the other way. */
    evidence: text().$type<Evidence>().notNull().default("turn"),
    createdAt: createdAt(),
  },
  (t) => [
    primaryKey({ columns: [t.turnId, t.versionId] }),
    index("skill_trials_version").on(t.versionId),
    index("skill_trials_conversation").on(t.conversationId),
    index("skill_trials_time").on(t.createdAt),
  ],
);

export type SkillVersion = typeof skillVersions.$inferSelect;
