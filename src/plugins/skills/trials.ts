// The evidence. A turn has one row for each version that it used, and the score follows those rows.

import { type SQL, sql } from "drizzle-orm";
import type { Ending, Step, Tenant, Turn } from "../../sdk/index.ts";
import { type Db, rows, stringArray, timestamp, uuidArray } from "../../sdk/tables.ts";
import type { MemoryScope } from "../memory/index.ts";
import { gaveUp } from "./gave-up.ts";
import { followStatus } from "./links.ts";
import { getSkill, lockNames, readersOf, type Skill, type SkillKey, skillsHolding } from "./store.ts";
import { EVIDENCE, type Evidence } from "./tables.ts";

/** Whether each ending is an answer. Those left out say nothing about a skill. */
export const ANSWERS: Partial<Record<Ending["reason"], boolean>> = {
  answered: true,
  stop_tool: true,
  cut_off: false,
  refused: false,
  step_limit: false,
  repeat_limit: false,
};

/** Returns whether the trial succeeded, or nothing if the turn does not count as one. */
export function outcomeOf({ reason, text }: Ending, steps: readonly Step[]): boolean | undefined {
  return ANSWERS[reason] && !steps.findLast((step) => step.kind === "result")?.isError && !gaveUp(text);
}

/** Notes that the turn uses this version, however often it loads it or its shared copy. */
export async function beginTrial(tx: Db, turn: Turn, versionId: string): Promise<void> {
  const counted = sql`select from talaria.skill_trials t join talaria.skill_versions v on v.id = t.version_id
    where t.turn_id = ${turn.id} and ${withCopies(versionId)}`;
  await rows(
    tx,
    sql`with used as (
        select s.id from talaria.skills s join talaria.skill_versions v on v.skill_id = s.id
        where v.id = ${versionId} and s.tenant = ${turn.tenant.name} and not exists (${counted}) for key share of v),
      begun as (
        insert into talaria.skill_trials (turn_id, conversation_id, version_id)
        select ${turn.id}::uuid, ${turn.conversation.id}::uuid, ${versionId}::uuid from used on conflict do nothing returning 1)
      update talaria.skills set use_count = use_count + 1, updated_at = ${timestamp(turn.tenant.now())}
      where id in (select id from used) and exists (select from begun)`,
  );
}

/** Work that waited for an approval is one trial, which the turn that ends it decides. */
export async function carryTrials(tx: Db, from: string, to: string): Promise<void> {
  await rows(
    tx,
    sql`update talaria.skill_trials set turn_id = ${to} where turn_id = ${from} and success is null
      and version_id not in (select version_id from talaria.skill_trials where turn_id = ${to})`,
  );
}

/** A version, the one that it is a copy of, and their copies. */
function withCopies(versionId: string): SQL {
  const first = sql`(select coalesce(copy_of, id) from talaria.skill_versions where id = ${versionId})`;
  return sql`(v.id = ${first} or v.copy_of = ${first})`;
}

/** Counts `success` in place of `earlier`. Returns the skills that thereby left the prompt or came back to it. */
async function count(
  tx: Db,
  versionId: string,
  success: boolean,
  earlier: boolean | null,
  now: Date,
): Promise<Skill[]> {
  const versions = withCopies(versionId);
  const change = (outcome: boolean): number => Number(success === outcome) - Number(earlier === outcome);
  const before = await skillsHolding(tx, versions);
  await rows(
    tx,
    sql`with scored as (
        update talaria.skill_versions v set successes = successes + ${change(true)}, failures = failures + ${change(false)} where ${versions})
      update talaria.skills set updated_at = ${timestamp(now)} where id = any (${uuidArray(before.map(({ id }) => id))})`,
  );
  const was = new Map(before.map(({ id, status }) => [id, status]));
  const changed = (await skillsHolding(tx, versions)).filter(({ id, status }) => was.get(id) !== status);
  await followStatus(
    tx,
    changed.flatMap(({ memoryIds }) => memoryIds),
  );
  return changed.filter(({ id, status }) => status === "retired" || was.get(id) === "retired");
}

/** Sets or replaces a turn's outcome, from inside its conversation. Returns the skills whose trial it is. */
export async function judgeTurn(
  { db: tx, now, conversations }: Tenant,
  turnId: string,
  success: boolean,
  evidence: Evidence,
  scope: MemoryScope,
): Promise<Skill[]> {
  const used = sql`v.id in (select version_id from talaria.skill_trials where turn_id = ${turnId})
    and (${scope.mayTeachAll} or not exists (select from talaria.skill_versions copy join talaria.skills s on s.id = copy.skill_id
      where v.id in (copy.id, copy.copy_of) and s.audience = ''))`;
  await lockNames(tx, await skillsHolding(tx, used));
  const trials = await rows<{ version_id: string; earlier: boolean | null }>(
    tx,
    sql`update talaria.skill_trials t set success = ${success}, evidence = ${evidence} from talaria.skill_trials was
      where t.turn_id = ${turnId} and (was.turn_id, was.version_id) = (t.turn_id, t.version_id)
        and was.evidence = any (${stringArray(EVIDENCE.slice(0, EVIDENCE.indexOf(evidence) + 1))})
        and t.version_id in (select id from talaria.skill_versions v where ${used})
      returning t.version_id, was.success as earlier`,
  );
  for (const { version_id, earlier } of trials.filter(({ earlier }) => earlier !== success)) {
    const changed = await count(tx, version_id, success, earlier, now());
    for (const skill of changed) await conversations.refreshPrompts(readersOf(skill), true);
  }
  return skillsHolding(tx, used);
}

/** Records a trial that took place outside any turn. */
export async function recordTrial(
  tenant: Tenant,
  key: SkillKey,
  success: boolean,
  caller: string,
): Promise<Skill> {
  const { skill, changed } = await tenant.transaction(async ({ db, audit, now }) => {
    await lockNames(db, [key]);
    const tried = await getSkill(db, key);
    await audit(caller, "skill.trial", tried.id);
    const changed = await count(db, tried.current.id, success, null, now());
    return { changed, skill: await getSkill(db, key) };
  });
  // This follows the commit, because the lock order forbids waiting for a conversation while a name is locked.
  for (const each of changed)
    await tenant.transaction((tx) => tx.conversations.refreshPrompts(readersOf(each)));
  return skill;
}
