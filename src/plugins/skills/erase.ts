// Erasure removes versions, and whatever put their text before a model.
import { inArray, type SQL, sql } from "drizzle-orm";
import { uuidArray } from "../../db/arrays.ts";
import { type Db, rows, timestamp } from "../../db/database.ts";
import { discardDerived } from "../../kernel/conversations/forget.ts";
import { conversations } from "../../kernel/conversations/tables.ts";
import type { Core } from "../../kernel/services.ts";
import type { Erasure } from "../../sdk/plugin.ts";
import { blankResults, versionsErased } from "../memory/erase.ts";
import { refreshReaders } from "../memory/readers.ts";
import { removeVersions } from "./edit.ts";
import { STORED_RESULT } from "./load.ts";
import { lockNames, readersOf, skillsHolding } from "./store.ts";

/** Selects the ids of the versions that go. It must run before the notes are erased. */
function erasedVersions(erasure: Erasure): SQL {
  const heard = erasure.kind === "person" ? sql`${erasure.person} = any (v.people)` : sql`false`;
  const covered = sql`(${versionsErased(erasure)} or ${heard})`;
  const ours = sql`select v.* from talaria.skill_versions v join talaria.skills s on s.id = v.skill_id where s.tenant = ${erasure.tenant}`;
  // By age, a skill that is still in use, or that an admin wrote, stays and loses its old versions.
  if (erasure.kind === "age")
    return sql`select id from (${ours} and ${covered} and (v.version <> s.version
      or s.updated_at < ${timestamp(erasure.before)} and coalesce(v.conversation_id, v.from_memory) is not null)) old`;
  const owner = erasure.kind === "conversation" ? erasure.conversation.sessionKey : null;
  // A later version may repeat the words of an earlier one.
  return sql`with said as (${ours} and (${covered} or exists (select from talaria.memories m where m.id = v.from_memory
        and (m.owner = ${owner}::text or exists (select from talaria.memory_versions v where v.memory_id = m.id and ${covered}))))),
      later as (select v.id from talaria.skill_versions v join said on said.skill_id = v.skill_id and v.version >= said.version)
    select id from later union select v.id from talaria.skill_versions v join talaria.skill_versions copy
      on copy.skill_id = v.skill_id and v.version >= copy.version where copy.copy_of in (select id from later)`;
}

/** An execution's conversation holds nothing but the skill and what came of it. */
async function removeExecutions(core: Core, tx: Db, tenant: string, users: SQL): Promise<void> {
  const executions = await tx
    .select()
    .from(conversations)
    .where(
      sql`id in (${users}) and channel = 'api' and exists (select from talaria.messages m
        where m.conversation_id = conversations.id and m.seq = 1 and m.detail->'extra'->'skill' is not null)`,
    );
  for (const conversation of executions) {
    for (const feature of core.features)
      await feature.erase?.(tx, { tenant, kind: "conversation", conversation });
    await rows(tx, sql`delete from talaria.messages where conversation_id = ${conversation.id}`);
    await rows(
      tx,
      sql`delete from talaria.files where tenant = ${tenant} and audience = ${conversation.audience}`,
    );
  }
  await tx.delete(conversations).where(
    inArray(
      conversations.id,
      executions.map(({ id }) => id),
    ),
  );
}

export async function eraseSkills(core: Core, tx: Db, erasure: Erasure): Promise<void> {
  const { tenant } = erasure;
  const found = await rows<{ id: string }>(tx, erasedVersions(erasure));
  if (found.length === 0) return;
  const ids = uuidArray(found.map(({ id }) => id));
  const holders = await skillsHolding(tx, sql`v.id = any (${ids})`);
  const trials = sql`from talaria.skill_trials where version_id = any (${ids})`;
  const users = sql`select conversation_id ${trials}`;

  for (const skill of holders) {
    // Dropping an old version by age is no reason to discard what the skill's users have built up.
    if (erasure.kind === "age" && !found.some(({ id }) => id === skill.current.id)) continue;
    const line = `\n- ${skill.name}: `;
    const hinted = sql`exists (select from talaria.steps where conversation_id = conversations.id
      and body->>'origin' = 'skills' and strpos(body->'content'->0->>'text', ${line}) > 0)`;
    await refreshReaders(tx, tenant, readersOf(skill), {});
    await discardDerived(tx, tenant, sql`${readersOf(skill)} and (id in (${users}) or ${hinted})`);
    // Those that only listed it keep their summaries.
    await rows(
      tx,
      sql`update talaria.conversations set prefix = null
        where tenant = ${tenant} and ${readersOf(skill)} and strpos(prefix->>'system', ${line}) > 0`,
    );
  }
  await blankResults(
    tx,
    sql`(conversation_id, turn_id) in (select conversation_id, turn_id ${trials})
      and starts_with(body->'content'->0->>'text', ${STORED_RESULT})`,
  );
  if (erasure.kind !== "age") await removeExecutions(core, tx, tenant, users);
  await lockNames(tx, holders);
  await removeVersions(tx, sql`v.id = any (${ids})`);
}
