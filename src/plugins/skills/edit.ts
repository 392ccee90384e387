// Changes to skills. Each takes a transaction.

import { and, eq, inArray, type SQL, sql } from "drizzle-orm";
import { type Agent, conflict, holdsPersonalData, notFound, Refusal, type Tenant } from "../../sdk/index.ts";
import { termsOf } from "../../sdk/search.ts";
import { type Db, rows } from "../../sdk/tables.ts";
import type { Provenance } from "../memory/index.ts";
import type { SkillDraft } from "./draft.ts";
import { fixedNames } from "./folders.ts";
import { followStatus, linkNotes } from "./links.ts";
import {
  findSharing,
  findSkill,
  getSkill,
  lockNames,
  readersOf,
  SHARED,
  type Skill,
  type SkillKey,
  type SkillLocation,
  skillHistory,
  skillsHolding,
} from "./store.ts";
import { type SkillVersion, skills, skillVersions } from "./tables.ts";

type SkillProvenance = Provenance & Partial<Pick<SkillVersion, "fromMemory">>;

type NewVersion = Omit<typeof skillVersions.$inferInsert, "id" | "skillId" | "version">;

/**
 * Starts a change: has the readers rebuild their prefixes, and locks the name. Returns the skill as it then stands.
 * A turn's own conversation keeps its frozen prefix. Call it once in a transaction, or locks go out of order.
 */
export async function beginChange(
  tx: Tenant,
  key: SkillKey,
  provenance: Provenance,
): Promise<Skill | undefined> {
  const frozen = provenance.turnId ? provenance.conversationId : undefined;
  await tx.conversations.refreshPrompts({ ...readersOf(key), except: frozen }, !!provenance.conversationId);
  await lockNames(tx.db, [key]);
  return findSkill(tx.db, key);
}

export function expectWritable(agent: Agent, name: string): void {
  if (fixedNames(agent).includes(name))
    throw conflict(`${name} is one of the agent's read-only skills. Choose another name.`);
}

/** Adds a version and puts it in use. Its number is above every earlier one, and at least `least`. */
async function addVersion(
  tx: Db,
  key: SkillKey,
  values: NewVersion,
  now: Date,
  least: number = 1,
): Promise<Skill> {
  const { tenant, agent, audience, name } = key;
  const next = sql`greatest(${least}::int, (select max(version) + 1 from talaria.skill_versions where skill_id = skills.id))`;
  const [row] = await tx
    .insert(skills)
    .values({ tenant, agent, audience, name, version: least, createdAt: now, updatedAt: now })
    .onConflictDoUpdate({
      target: [skills.tenant, skills.agent, skills.audience, skills.name],
      set: { version: next, updatedAt: now },
    })
    .returning();
  if (!row) throw new Error("The skill was not stored.");
  await tx.insert(skillVersions).values({ ...values, skillId: row.id, version: row.version });
  return settled(tx, key);
}

async function settled(tx: Db, key: SkillKey): Promise<Skill> {
  const skill = await getSkill(tx, key);
  await followStatus(tx, skill.memoryIds);
  return skill;
}

/** Call it after `beginChange`. The text in use, saved again, keeps its version and so its score. */
export async function saveDraft(
  { db: tx, now }: Tenant,
  location: SkillLocation,
  draft: SkillDraft,
  provenance: SkillProvenance,
): Promise<Skill> {
  const { name, entities: given, ...text } = draft;
  const key = { ...location, name };
  const old = await findSkill(tx, key);
  const entities = given ?? old?.current.entities ?? [];
  if (old?.current.markdown === text.markdown && String(old.current.entities) === String(entities))
    return old;
  const terms = [...new Set(text.keywords.flatMap(termsOf))];
  const audience = location.audience || null;
  return addVersion(tx, key, { ...text, ...provenance, terms, entities, audience, createdAt: now() }, now());
}

async function useVersion(tx: Db, skill: Skill, version: number, now: Date): Promise<Skill> {
  await tx.update(skills).set({ version, updatedAt: now }).where(eq(skills.id, skill.id));
  return settled(tx, skill);
}

/** Call it after `beginChange`. Puts `version`, or else the one before, back in use with the score that it had. */
export async function putBack(tx: Db, skill: Skill, version: number | undefined, now: Date): Promise<Skill> {
  const wanted = (await skillHistory(tx, skill)).find((kept) =>
    version === undefined ? kept.version < skill.version : kept.version === version,
  );
  if (wanted) return useVersion(tx, skill, wanted.version, now);
  if (version !== undefined) throw notFound("version");
  throw conflict(`${skill.name} has no earlier version.`);
}

/** Call it after `beginChange` in the shared location. Retires a skill and the one that it is paired with by sharing, or undoes that. */
export async function setRetired(tx: Db, skill: Skill, retired: boolean): Promise<Skill> {
  const { copy, origin } = await findSharing(tx, skill);
  const reached = [skill, copy ?? origin].flatMap((one) => one ?? []);
  const versions = reached.map(({ current }) => current.id);
  await tx.update(skillVersions).set({ retired }).where(inArray(skillVersions.id, versions));
  await followStatus(
    tx,
    reached.flatMap(({ memoryIds }) => memoryIds),
  );
  return getSkill(tx, skill);
}

/** Call it after `beginChange` in the shared location. Pins the version in use there, with only the global ones of its notes. */
export async function addSharedCopy(tenant: Tenant, key: SkillKey, by: Provenance): Promise<Skill> {
  const [tx, now] = [tenant.db, tenant.now()];
  const there = { ...key, audience: SHARED };
  const old = await findSkill(tx, there);
  const own = await getSkill(tx, key);
  if (own.audience === SHARED) return own;
  if (own.status === "retired")
    throw new Refusal(409, "retired", `${own.name} is retired, and cannot be shared.`);
  // A change that names a conversation was typed there, and so by the DM's own person.
  if (!by.conversationId && (await holdsPersonalData(tenant, { kind: "dm", audience: own.audience })))
    throw conflict("This skill may hold what a person's own account fetched, so only they can share it.");
  const { id: copyOf, version, ...values } = own.current;
  const earlier = old && (await skillHistory(tx, old)).find((kept) => kept.copyOf === copyOf);
  if (earlier) await tx.update(skillVersions).set({ retired: false }).where(eq(skillVersions.id, earlier.id));
  const copy =
    old && earlier
      ? await useVersion(tx, old, earlier.version, now)
      : await addVersion(tx, there, { ...values, copyOf }, now, version);
  await linkNotes(
    tx,
    copy,
    sql`owner = '' and audience is null and id in (select memory_id from talaria.skill_links where skill_id = ${own.id})`,
  );
  return getSkill(tx, there);
}

/** Call it after `beginChange` in the shared location. `key` is an audience's skill, or its shared copy. Returns the former. */
export async function removeSharedCopies(tx: Db, key: SkillKey): Promise<Skill> {
  const named = await getSkill(tx, key);
  const [own] =
    key.audience === SHARED ? await skillsHolding(tx, sql`v.id = ${named.current.copyOf}::uuid`) : [named];
  if (!own) throw conflict(`No audience has ${key.name} as its own. Delete it instead.`);
  const there = { ...key, audience: SHARED };
  const before = await findSkill(tx, there);
  await removeVersions(
    tx,
    sql`v.copy_of in (select id from talaria.skill_versions where skill_id = ${own.id})`,
  );
  // A skill that sharing had replaced stays in the history, but must not start running again unasked.
  const after = await findSkill(tx, there);
  if (after && after.current.id !== before?.current.id) {
    await tx.update(skillVersions).set({ retired: true }).where(eq(skillVersions.id, after.current.id));
    await followStatus(tx, after.memoryIds);
  }
  return getSkill(tx, own);
}

/** A skill that loses its version in use takes its newest other one, or goes. The caller has locked the names. */
export async function removeVersions(tx: Db, versions: SQL): Promise<void> {
  const holders = await skillsHolding(tx, versions);
  const theirs = inArray(
    skills.id,
    holders.map(({ id }) => id),
  );
  const kept = sql`from talaria.skill_versions where skill_id = skills.id`;
  await rows(tx, sql`delete from talaria.skill_versions v where ${versions}`);
  await tx.delete(skills).where(and(theirs, sql`not exists (select ${kept})`));
  await tx
    .update(skills)
    .set({ version: sql`(select max(version) ${kept})` })
    .where(and(theirs, sql`not exists (select ${kept} and version = skills.version)`));
  await followStatus(
    tx,
    holders.flatMap(({ memoryIds }) => memoryIds),
  );
}
