// `/skills`: list, show, share, roll back and delete, from inside a chat.

import { sql } from "drizzle-orm";
import type { Command, CommandContext } from "../../sdk/plugin.ts";
import { cut } from "../../text/clean.ts";
import type { Locale, Notice } from "../../text/locale.ts";
import { Refusal } from "../../text/refusal.ts";
import type { Source } from "../memory/index.ts";
import { auditCommand, commandScope, skipReviews, sourceOf } from "../memory/index.ts";
import { removeSkill, rollBack, share, unshare } from "./edit.ts";
import { type Status, scoreOf } from "./score.ts";
import {
  locationOf,
  SHARED,
  type Skill,
  selectSkills,
  skillHistory,
  skillsNamed,
  sourceOfSkill,
  visibleFrom,
} from "./store.ts";

const MAX_LISTED = 50;

const STATUS_WORDS: Record<Status, Notice> = {
  probation: { en: "on probation", zh: "试用中" },
  active: { en: "active", zh: "已启用" },
  retired: { en: "retired", zh: "已停用" },
};
const READ_ONLY: Notice = { en: "read-only", zh: "只读" };
const NONE: Notice = {
  en: "I have no skills here yet. Show me a task, then tell me to keep it as a skill.",
  zh: "这里还没有技能。先让我完成一项任务，再让我把它保存为技能。",
};
const UNKNOWN: Notice = {
  en: "I have no such skill here. `/skills` lists them.",
  zh: "这里没有这个技能。`/skills` 可列出技能。",
};
const USAGE: Notice = {
  en: "Say `/skills`, or add `show NAME`, `rollback NAME [VERSION]`, `delete NAME`, `share NAME` or `unshare NAME`.",
  zh: "请发送 `/skills`，或在其后加 `show 名称`、`rollback 名称 [版本]`、`delete 名称`、`share 名称`、`unshare 名称`。",
};
export const ADMINS_ONLY: Notice = {
  en: "Only an admin can do that here.",
  zh: "这里只有管理员可以执行此操作。",
};

/** Such as `version 2, active, 4 of 4 trials succeeded, score 0.83`. */
export function standing(skill: Skill, locale: Locale): string {
  const { eta, trials, successes } = scoreOf(skill.current);
  const [status, score] = [STATUS_WORDS[skill.status], eta.toFixed(2)];
  return {
    en: `version ${skill.version}, ${status.en}, ${successes} of ${trials} trials succeeded, score ${score}${skill.shared ? ", shared" : ""}`,
    zh: `版本 ${skill.version}，${status.zh}，${trials} 次使用中成功 ${successes} 次，评分 ${score}${skill.shared ? "，已共享" : ""}`,
  }[locale];
}

async function list(context: CommandContext): Promise<string> {
  const { locale } = context.tenant;
  const stored = await selectSkills(context.tenant.db, visibleFrom(locationOf(commandScope(context))));
  context.cite(...stored.map(({ current }) => sourceOfSkill(current.id)));
  const line = (name: string, state: string, description: string): string =>
    `- \`${name}\` (${state}): ${cut(description, 200)}`;
  const lines = [
    ...stored
      .filter(({ current }) => !stored.some((own) => own.current.id === current.copyOf))
      .sort((a, b) => scoreOf(b.current).eta - scoreOf(a.current).eta)
      .map((skill) => line(skill.name, standing(skill, locale), skill.current.description)),
    ...context.agent.folderSkills.map(({ name, description }) => line(name, READ_ONLY[locale], description)),
  ];
  const more = lines.splice(MAX_LISTED).length;
  if (more) lines.push({ en: `- and ${more} more`, zh: `- 另有 ${more} 个` }[locale]);
  return lines.join("\n") || NONE[locale];
}

function fenced(markdown: string): string {
  const longest = (markdown.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}\n${markdown}\n${fence}`;
}

function shown(name: string, state: string, markdown: string): string {
  return `\`${name}\` (${state})\n\n${fenced(markdown)}`;
}

type Change = (
  context: CommandContext,
  skill: Skill,
  source: Source,
  version: number | undefined,
) => Promise<Notice>;

/** Otherwise the background review would learn the same again from what was said here. */
function stopRelearning({ tenant, conversation }: CommandContext): Promise<void> {
  return skipReviews(tenant.db, conversation.tenant, sql`id = ${conversation.id}`);
}

const remove: Change = async (context, skill, source) => {
  await stopRelearning(context);
  await removeSkill(context.tenant.db, skill, source);
  await auditCommand(context, "skill.delete", skill.id);
  return { en: `Deleted \`${skill.name}\`.`, zh: `已删除 \`${skill.name}\`。` };
};

const CHANGES: Record<string, Change> = {
  delete: remove,
  async rollback(context, skill, source, version) {
    const versions = (await skillHistory(context.tenant.db, skill)).map((kept) => kept.version).reverse();
    // Before its only version, there was no skill. The reply keeps the text for whoever did not mean that.
    if (version === undefined && versions.length === 1) {
      const { en, zh } = await remove(context, skill, source, version);
      const text = fenced(skill.current.markdown);
      return {
        en: `${en} It had no earlier version, and read:\n\n${text}`,
        zh: `${zh}它没有更早的版本，原文如下：\n\n${text}`,
      };
    }
    const wanted = version ?? versions.findLast((kept) => kept < skill.version);
    if (wanted === undefined || !versions.includes(wanted))
      return {
        en: `There is no such version. It has ${versions.join(", ")}.`,
        zh: `没有这个版本。现有版本：${versions.join("、")}。`,
      };
    await stopRelearning(context);
    const back = await rollBack(context.tenant.db, skill, wanted, source);
    await auditCommand(context, "skill.rollback", skill.id);
    return {
      en: `\`${skill.name}\` is back at ${standing(back, "en")}.`,
      zh: `\`${skill.name}\` 已回滚到${standing(back, "zh")}。`,
    };
  },
  async share(context, skill, source) {
    const { name, version } = skill;
    if (skill.status === "retired")
      return { en: "A retired skill cannot be shared.", zh: "已停用的技能不能共享。" };
    await share(context.tenant.db, skill, source);
    await auditCommand(context, "skill.share", skill.id);
    return {
      en: `Shared version ${version} of \`${name}\` with every chat of this agent.`,
      zh: `已将 \`${name}\` 的版本 ${version} 共享给该智能体的所有会话。`,
    };
  },
  async unshare(context, skill, source) {
    if (skill.audience === SHARED)
      return {
        en: "That skill was not taught here. `/skills delete NAME` removes it everywhere.",
        zh: "该技能不是在这里学到的。`/skills delete 名称` 可在所有会话中删除它。",
      };
    await unshare(context.tenant.db, skill, source);
    await auditCommand(context, "skill.unshare", skill.id);
    return { en: `\`${skill.name}\` is no longer shared.`, zh: `\`${skill.name}\` 已不再共享。` };
  },
};

export const skillsCommand: Command = {
  name: "skills",
  help: {
    en: "list my skills here; add `show`, `rollback`, `delete`, `share` or `unshare`, and a name",
    zh: "列出我在这里的技能；可加 `show`、`rollback`、`delete`、`share` 或 `unshare` 及技能名称",
  },
  immediate: true,
  async run(context) {
    const { agent, args, actor, tenant } = context;
    const { locale } = tenant;
    if (/^(list)?$/i.test(args)) return list(context);
    const [, word = "show", name = "", version] =
      /^(?:(show|rollback|delete|share|unshare)\s+)?`?([^\s`]+)`?(?:\s+v?(\d{1,9}))?$/i.exec(args) ?? [];
    const change = CHANGES[word.toLowerCase()];
    const inFolder = agent.folderSkills.find((skill) => skill.name === name);
    if (inFolder)
      return change
        ? { en: "That skill is read-only.", zh: "该技能是只读的。" }[locale]
        : shown(name, READ_ONLY[locale], inFolder.markdown);
    const scope = commandScope(context);
    const [skill] = await skillsNamed(tenant.db, locationOf(scope), name.toLowerCase());
    if (!skill) return (name && name !== args ? UNKNOWN : USAGE)[locale];
    context.cite(sourceOfSkill(skill.current.id));
    if (version && change !== CHANGES.rollback) return USAGE[locale];
    if (!change) return shown(skill.name, standing(skill, locale), skill.current.markdown);
    const everyones = skill.audience === SHARED || /share/i.test(word);
    if (!(everyones ? actor.admin : scope.mayTeach)) return ADMINS_ONLY[locale];
    try {
      return (await change(context, skill, sourceOf(scope), version ? Number(version) : undefined))[locale];
    } catch (error) {
      // Someone else changed it since it was read.
      if (error instanceof Refusal) return error.message;
      throw error;
    }
  },
};
