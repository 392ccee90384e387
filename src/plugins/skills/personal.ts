// A skill that someone taught in their DM is theirs. It reaches a group only when they share it there.

import { type SQL, sql } from "drizzle-orm";
import {
  type Addition,
  type ChatContext,
  type CommandContext,
  incomingText,
  sourceOf,
  type Turn,
} from "../../sdk/index.ts";
import { phraseFinder } from "../../sdk/search.ts";
import { readable } from "../../sdk/tables.ts";
import { head, sha256 } from "../../sdk/text.ts";
import { provenanceOf, scopeOf } from "../memory/index.ts";
import { beginChange, saveDraft } from "./edit.ts";
import { SEARCHED_CHARS, type SkillSummary } from "./listing.ts";
import { STATUS } from "./score.ts";
import { IN_USE, locationOf, type Skill, selectSkills, sourceOfSkill } from "./store.ts";
import { t } from "./words.ts";

const DM = sql`select id from ${readable.conversations} c
  where c.tenant = skills.tenant and c.session_key = skills.audience and c.kind = 'dm'`;

/** A condition on `skills` and the version in use: those that the actor taught in a DM with this agent. */
function ownedBy({ tenant, agent, actor }: ChatContext): SQL {
  return sql`skills.id in (select skill_id from talaria.skill_versions where author = ${actor.person})
    and skills.tenant = ${tenant.name} and skills.agent = ${agent.id} and ${STATUS} <> 'retired' and exists (${DM})`;
}

export interface OwnSkill extends Pick<SkillSummary, "name" | "keywords"> {
  versionId: string;
  dm: string;
}

/** Selects the actor's own skills, if the turn is one in which they could be offered. */
export function ownSkillsQuery(turn: Turn): SQL | undefined {
  if (turn.conversation.kind !== "group" || !turn.actor.person || !turn.actor.mayTeach) return undefined;
  return sql`select name, keywords, skill_versions.id as "versionId", (${DM}) as dm
    from talaria.skills join talaria.skill_versions on ${IN_USE} where ${ownedBy(turn)}`;
}

/** Tells the actor, once and in their DM, of a skill of theirs that fits what they asked. The group learns nothing. */
export function offerToShare(turn: Turn, own: OwnSkill[], here: SkillSummary[]): Addition["commit"] {
  const missing = own.filter(({ name }) => !here.some((known) => known.name === name));
  const holds = missing.length ? phraseFinder(head(incomingText(turn), SEARCHED_CHARS)) : () => false;
  const skill = missing.find(({ name, keywords }) => [name, ...keywords].some(holds));
  if (!skill) return undefined;
  const key = `offered:${sha256(JSON.stringify([turn.conversation.audience, skill.dm, skill.name]))}`;
  const sources = [sourceOfSkill(skill.versionId), sourceOf.person(turn.actor.person ?? "")];
  return async (tx) => {
    if (await tx.storage.get(key)) return;
    await tx.storage.set(key, true, { sources });
    await tx.send(skill.dm, t(tx.locale, "skills.offer", { name: skill.name }), { sources });
  };
}

/**
 * Copies the actor's own skill of that name into the group, as its own and with a new score. Returns nothing if they
 * have none, or if the group's is someone else's.
 */
export async function shareHere(
  context: CommandContext,
  name: string,
  here: Skill | undefined,
): Promise<string | undefined> {
  const { tenant, conversation, actor } = context;
  if (conversation.kind !== "group" || !actor.person) return undefined;
  const [own] = await selectSkills(tenant.db, sql`skills.name = ${name} and ${ownedBy(context)}`);
  const ours = here?.audience === conversation.audience ? here : undefined;
  if (!own || (ours && ours.current.author !== actor.person)) return undefined;
  if (!actor.mayTeach) return t(tenant.locale, "skills.admins_only");
  const { markdown, description, keywords, body, entities } = own.current;
  if (ours?.current.markdown === markdown) return t(tenant.locale, "skills.already_here", { name });
  const [key, by] = [{ ...locationOf(context), name }, provenanceOf(scopeOf(context))];
  await beginChange(tenant, key, by);
  const copy = await saveDraft(tenant, key, { name, markdown, description, keywords, body, entities }, by);
  await tenant.audit(actor.person, "skill.share", copy.id);
  context.cite(sourceOfSkill(copy.current.id));
  return t(tenant.locale, "skills.shared_here", { name });
}
