// The changes to a skill that a route, a button and `/skills` share, each with its lock and its audit entry.

import { sql } from "drizzle-orm";
import type { Tenant } from "../../sdk/index.ts";
import type { Provenance } from "../memory/index.ts";
import {
  addSharedCopy,
  beginChange,
  putBack,
  removeSharedCopies,
  removeVersions,
  setRetired,
} from "./edit.ts";
import { findSharing, getSkill, SHARED, type Skill, type SkillKey } from "./store.ts";

export const VERBS = ["share", "unshare", "retire", "reinstate", "rollback", "delete"] as const;
export type Verb = (typeof VERBS)[number];

export interface Change {
  verb: Verb;
  by: Provenance;
  /** A rollback goes to this version, or else to the one before. */
  version?: number;
  /** A rollback or a deletion reaches the skill's shared copy too, and a shared copy's deletion its original. */
  everywhere?: boolean;
  /** Runs once the skill is locked, and refuses the change by throwing. */
  check?(skill: Skill): Promise<void>;
}

const APPLY: Record<Verb, (tx: Tenant, skill: Skill, change: Change) => Promise<Skill>> = {
  share: (tx, skill, { by }) => addSharedCopy(tx, skill, by),
  unshare: ({ db }, skill) => removeSharedCopies(db, skill),
  retire: ({ db }, skill) => setRetired(db, skill, true),
  reinstate: ({ db }, skill) => setRetired(db, skill, false),
  async rollback(tx, skill, { everywhere, version, by }) {
    const { db, now } = tx;
    const restored = await putBack(db, skill, version, now());
    if (everywhere)
      await (restored.status === "retired" ? removeSharedCopies(db, skill) : addSharedCopy(tx, skill, by));
    return restored;
  },
  async delete({ db }, skill, { everywhere }) {
    const { origin } = everywhere ? await findSharing(db, skill) : {};
    if (everywhere && skill.audience !== SHARED) await removeSharedCopies(db, skill);
    await removeVersions(db, sql`v.skill_id in (${skill.id}, ${origin?.id ?? skill.id})`);
    return skill;
  },
};

/** Returns the skill that results, or the one that was deleted. `tx` must be a transaction. */
export async function changeSkill(tx: Tenant, key: SkillKey, change: Change): Promise<Skill> {
  const { verb, by, everywhere } = change;
  const onlyHere = !everywhere && (verb === "rollback" || verb === "delete");
  // The shared location's readers include the audience's.
  await beginChange(tx, onlyHere ? key : { ...key, audience: SHARED }, by);
  const skill = await getSkill(tx.db, key);
  await change.check?.(skill);
  const changed = await APPLY[verb](tx, skill, change);
  await tx.audit(by.author ?? "unknown", `skill.${verb}`, skill.id);
  return changed;
}
