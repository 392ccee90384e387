// Reads stored skills, each as its version in use.

import { and, desc, eq, getTableColumns, inArray, type SQL } from "drizzle-orm";
import type { ChatContext } from "../../sdk/index.ts";
import { type ConversationFilter, notFound } from "../../sdk/index.ts";
import { type Db, rows, sql } from "../../sdk/tables.ts";
import { STATUS, type Status } from "./score.ts";
import { type SkillVersion, skills, skillVersions } from "./tables.ts";

/** The audience of a skill that all of the agent's audiences have. */
export const SHARED = "";

type SkillRow = typeof skills.$inferSelect;
export type SkillLocation = Pick<SkillRow, "tenant" | "agent" | "audience">;
export type SkillKey = SkillLocation & { name: string };

export type Skill = SkillRow & {
  current: SkillVersion;
  status: Status;
  /** It is in the shared location, or its version in use is. */
  shared: boolean;
  memoryIds: string[];
};

/** Joins `skills` to the version in use. */
export const IN_USE = sql.raw(
  "skill_versions.skill_id = skills.id and skill_versions.version = skills.version",
);

export function locationOf({
  tenant,
  agent,
  conversation,
}: Pick<ChatContext, "tenant" | "agent" | "conversation">): SkillLocation {
  return { tenant: tenant.name, agent: agent.id, audience: conversation.audience };
}

export function atLocation({ tenant, agent, audience }: SkillLocation): SQL {
  return sql`skills.tenant = ${tenant} and skills.agent = ${agent} and skills.audience = ${audience}`;
}

/** An audience has its own skills and the shared ones. */
export function visibleFrom({ tenant, agent, audience }: SkillLocation): SQL {
  return sql`skills.tenant = ${tenant} and skills.agent = ${agent} and skills.audience in (${audience}, '')`;
}

/** Sorts by name, and puts an audience's own before the shared one. */
export function selectSkills(
  db: Db,
  where: SQL | undefined,
  limit: number = 1_000_000,
  offset: number = 0,
): Promise<Skill[]> {
  return db
    .select({
      ...getTableColumns(skills),
      current: skillVersions,
      status: STATUS,
      shared: sql<boolean>`skills.audience = '' or exists (select from talaria.skill_versions copy
        join talaria.skills holder on holder.id = copy.skill_id and holder.version = copy.version where copy.copy_of = skill_versions.id)`,
      memoryIds: sql<
        string[]
      >`to_json(array(select memory_id from talaria.skill_links where skill_id = skills.id order by 1))`,
    })
    .from(skills)
    .innerJoin(skillVersions, IN_USE)
    .where(where)
    .orderBy(skills.name, desc(skills.audience), skills.agent)
    .limit(limit)
    .offset(offset);
}

export async function findSkill(db: Db, key: SkillKey): Promise<Skill | undefined> {
  return (await selectSkills(db, and(atLocation(key), eq(skills.name, key.name))))[0];
}

export function expectSkill(skill: Skill | undefined): Skill {
  if (!skill) throw notFound("skill");
  return skill;
}

export async function getSkill(db: Db, key: SkillKey): Promise<Skill> {
  return expectSkill(await findSkill(db, key));
}

/** Returns what the name may mean in an audience: its own skill first. */
export function skillsNamed(db: Db, location: SkillLocation, name: string): Promise<Skill[]> {
  return selectSkills(db, and(visibleFrom(location), eq(skills.name, name)));
}

/** This is the whole rule: a chat runs its own skill unless that is retired, and otherwise the shared one. */
export function chosenFrom(named: Skill[]): Skill | undefined {
  return named.find(({ status }) => status !== "retired");
}

/** The skills that hold these versions, in use or not. */
export function skillsHolding(db: Db, versions: SQL): Promise<Skill[]> {
  return selectSkills(
    db,
    inArray(skills.id, sql`(select skill_id from talaria.skill_versions v where ${versions})`),
  );
}

/** How a skill stands to the shared location. At most one is set. */
export interface Sharing {
  /** The shared skill, if it runs one of this skill's versions. */
  copy?: Skill;
  /** A shared skill of the same name that came from elsewhere. */
  rival?: Skill;
  /** For a shared skill, the audience's skill that it runs a version of. */
  origin?: Skill;
}

export async function findSharing(db: Db, skill: Skill): Promise<Sharing> {
  const shared = await findSkill(db, { ...skill, audience: SHARED });
  if (!shared) return {};
  const [origin] = await skillsHolding(db, sql`v.id = ${shared.current.copyOf}::uuid`);
  if (skill.audience === SHARED) return { origin };
  return origin?.id === skill.id ? { copy: shared } : { rival: shared };
}

/** Returns the versions, newest first. */
export function skillHistory(
  db: Db,
  { id }: Pick<Skill, "id">,
): Promise<(SkillVersion & { status: Status })[]> {
  return db
    .select({ ...getTableColumns(skillVersions), status: STATUS })
    .from(skillVersions)
    .where(eq(skillVersions.skillId, id))
    .orderBy(desc(skillVersions.version));
}

/**
 * Writers of one name take turns, whatever the audience, since a version and its shared copy change together.
 * Locks are taken in this order: conversations, names (sorted, as here), memories.
 */
export async function lockNames(tx: Db, keys: Omit<SkillKey, "audience">[]): Promise<void> {
  for (const name of [...new Set(keys.map(({ tenant, agent, name }) => `${tenant} ${agent} ${name}`))].sort())
    await rows(tx, sql`select pg_advisory_xact_lock(hashtext('talaria skill'), hashtext(${name}))`);
}

/** The conversations whose prompts may list the location's skills. */
export function readersOf({ agent, audience }: SkillLocation): ConversationFilter {
  return audience === SHARED ? { agent } : { audience };
}

export const sourceOfSkill = (versionId: string): string => `skill:${versionId}`;
