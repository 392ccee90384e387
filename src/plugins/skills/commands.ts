// What people do with skills in a chat: `/skills` lists, shows, shares, rolls back and deletes, and ratings score.

import { sql } from "drizzle-orm";
import { type Command, type CommandContext, type Locale, Refusal } from "../../sdk/index.ts";
import { cut, fenced } from "../../sdk/text.ts";
import type { Rated } from "../feedback/index.ts";
import { provenanceOf, scopeOf, skipReviews } from "../memory/index.ts";
import { changeSkill, type Verb } from "./change.ts";
import { folderSkills } from "./folders.ts";
import { shareHere } from "./personal.ts";
import { scoreOf } from "./score.ts";
import {
  chosenFrom,
  locationOf,
  SHARED,
  type Skill,
  selectSkills,
  skillHistory,
  skillsNamed,
  sourceOfSkill,
  visibleFrom,
} from "./store.ts";
import { ANSWERS, judgeTurn } from "./trials.ts";
import { t } from "./words.ts";

const MAX_LISTED = 50;

/** Returns words such as `version 2, active, 4 of 4 trials succeeded, score 0.83`. */
function describeSkill(skill: Skill, locale: Locale): string {
  const { eta, trials, successes } = scoreOf(skill.current);
  const [status, score] = [t(locale, `skills.status.${skill.status}`), eta.toFixed(2)];
  const shared = skill.shared ? t(locale, "skills.is_shared") : "";
  return t(locale, "skills.standing", { version: skill.version, status, successes, trials, score, shared });
}

async function list(context: CommandContext): Promise<string> {
  const { locale } = context.tenant;
  const stored = await selectSkills(context.tenant.db, visibleFrom(locationOf(context)));
  context.cite(...stored.map(({ current }) => sourceOfSkill(current.id)));
  const line = (name: string, state: string, description: string): string =>
    `- \`${name}\` (${state}): ${cut(description, 200)}`;
  const lines = [
    ...stored
      .filter(({ current }) => !stored.some((own) => own.current.id === current.copyOf))
      .sort((a, b) => scoreOf(b.current).eta - scoreOf(a.current).eta)
      .map((skill) => line(skill.name, describeSkill(skill, locale), skill.current.description)),
    ...folderSkills(context.agent).map(({ name, description }) =>
      line(name, t(locale, "skills.read_only"), description),
    ),
  ];
  const more = lines.splice(MAX_LISTED).length;
  if (more) lines.push(t(locale, "list.more", { count: more }));
  return lines.join("\n") || t(locale, "skills.none");
}

function shown(name: string, state: string, markdown: string): string {
  return `\`${name}\` (${state})\n\n${fenced(markdown)}`;
}

/** Makes the change that was typed, and returns the reply. */
async function change(context: CommandContext, skill: Skill, verb: Verb, version?: number): Promise<string> {
  const { tenant, conversation } = context;
  const { locale } = tenant;
  const { name } = skill;
  const apply = async (verb: Verb, version?: number): Promise<Skill> => {
    // Otherwise the background review would learn the same again from what was said here.
    if (verb === "delete" || verb === "rollback") await skipReviews(tenant, sql`id = ${conversation.id}`);
    return changeSkill(tenant, skill, { verb, version, by: provenanceOf(scopeOf(context)) });
  };
  if (verb === "share" && skill.status === "retired") return t(locale, "skills.retired_unshareable");
  if (verb === "unshare" && skill.audience === SHARED) return t(locale, "skills.not_taught_here");
  if (verb !== "rollback") {
    await apply(verb);
    const told = verb === "delete" ? "deleted" : verb === "share" ? "shared" : "unshared";
    const left = verb === "delete" && chosenFrom(await skillsNamed(tenant.db, locationOf(context), name));
    const reply = t(locale, `skills.${told}`, { name, version: skill.version });
    return left ? `${reply} ${t(locale, "skills.shared_left", { version: left.version })}` : reply;
  }
  const versions = (await skillHistory(tenant.db, skill)).map((kept) => kept.version).reverse();
  // Before its only version, there was no skill. The reply keeps the text for whoever did not mean that.
  if (version === undefined && versions.length === 1) {
    const deleted = await change(context, skill, "delete");
    return t(locale, "skills.deleted_only_version", { deleted, text: fenced(skill.current.markdown) });
  }
  const wanted = version ?? versions.findLast((kept) => kept < skill.version);
  if (wanted === undefined || !versions.includes(wanted))
    return t(locale, "skills.no_such_version", { versions: versions.join(", ") });
  return t(locale, "skills.rolled_back", {
    name,
    standing: describeSkill(await apply(verb, wanted), locale),
  });
}

export const skillsCommand: Command = {
  name: "skills",
  help: t.inEveryLocale("help.skills"),
  immediate: true,
  async run(context) {
    const { agent, args, actor, tenant } = context;
    const { locale } = tenant;
    if (/^(list)?$/i.test(args)) return list(context);
    const [, word = "show", name = "", version] =
      /^(?:(show|rollback|delete|share|unshare)\s+)?`?([^\s`]+)`?(?:\s+v?(\d{1,9}))?$/i.exec(args) ?? [];
    const verb = word.toLowerCase() as Verb | "show";
    const inFolder = folderSkills(agent).find((skill) => skill.name === name);
    if (inFolder)
      return verb !== "show"
        ? t(locale, "skills.is_read_only")
        : shown(name, t(locale, "skills.read_only"), inFolder.markdown);
    const [skill] = await skillsNamed(tenant.db, locationOf(context), name.toLowerCase());
    const brought = verb === "share" && !version && (await shareHere(context, name.toLowerCase(), skill));
    if (brought) return brought;
    if (!skill) return t(locale, name && name !== args ? "skills.unknown" : "skills.usage");
    context.cite(sourceOfSkill(skill.current.id));
    if (version && verb !== "rollback") return t(locale, "skills.usage");
    if (verb === "show") return shown(skill.name, describeSkill(skill, locale), skill.current.markdown);
    const everyones = skill.audience === SHARED || /share/i.test(word);
    if (!(everyones ? actor.admin : actor.mayTeach)) {
      const theirs = verb === "share" && context.conversation.kind === "dm" && skill.audience !== SHARED;
      const refusal = t(locale, "skills.admins_only");
      return theirs ? `${refusal} ${t(locale, "skills.share_in_group", { name: skill.name })}` : refusal;
    }
    try {
      return await change(context, skill, verb, version ? Number(version) : undefined);
    } catch (error) {
      // Someone else changed it since it was read.
      if (error instanceof Refusal) return error.message;
      throw error;
    }
  },
};

/** A rating in a chat replaces the outcome of the turn's trials. */
export async function scoreRating(context: CommandContext, { turn, good }: Rated): Promise<string> {
  const { tenant, actor } = context;
  const { locale } = tenant;
  if (!actor.mayTeach) return t(locale, "skills.admins_score");
  const skills =
    turn && turn.reason in ANSWERS ? await judgeTurn(tenant, turn.id, good, "rating", scopeOf(context)) : [];
  for (const { id } of skills)
    await tenant.audit(actor.person ?? "unknown", good ? "skill.good" : "skill.bad", id);
  const lines = skills.map((skill) => `- \`${skill.name}\`: ${describeSkill(skill, locale)}`);
  return lines.join("\n") || t(locale, "skills.no_trial");
}
