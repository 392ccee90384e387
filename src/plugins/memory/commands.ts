import { sql } from "drizzle-orm";
import { isPrivate, recordAudit } from "../../kernel/index.ts";
import type { Command, CommandContext } from "../../sdk/plugin.ts";
import { cut } from "../../text/clean.ts";
import type { Notice } from "../../text/locale.ts";
import { eraseNotes } from "./erase.ts";
import { holding } from "./find.ts";
import { skipReviews } from "./review-queue.ts";
import { belongingTo, commandScope, sourceOf, sourceOfNote } from "./scope.ts";
import { type Note, restoreNote, selectNotes } from "./store.ts";
import type { Target } from "./tables.ts";

const MAX_LISTED = 50;

const HEADINGS: Record<Target, Notice> = {
  memory: { en: "Notes", zh: "笔记" },
  audience: { en: "House rules", zh: "群规" },
  user: { en: "About you", zh: "关于你" },
};
const NOTHING: Notice = { en: "I have no such notes here.", zh: "这里没有相关的笔记。" };
const NOT_YOURS: Notice = {
  en: "Only an admin can change that note here.",
  zh: "这里只有管理员可以修改这条笔记。",
};

function list(notes: Note[], { tenant: { locale }, cite }: CommandContext): string {
  const sections = Object.entries(HEADINGS).flatMap(([target, heading]) => {
    const all = notes.filter((note) => note.target === target).sort((a, b) => b.strength - a.strength);
    const lines = all.slice(0, MAX_LISTED).map(({ id, content, archived }) => {
      cite(sourceOfNote({ id }));
      const mark = archived ? { en: " (archived)", zh: "（已归档）" }[locale] : "";
      return `- ${cut(content.replace(/\s+/g, " "), 400)}${mark}`;
    });
    const more = all.length - lines.length;
    if (more) lines.push({ en: `- and ${more} more`, zh: `- 另有 ${more} 条` }[locale]);
    return lines.length ? [`**${heading[locale]}**\n${lines.join("\n")}`] : [];
  });
  return sections.join("\n\n") || NOTHING[locale];
}

function notesHere(context: CommandContext): Promise<Note[]> {
  const scope = commandScope(context);
  return selectNotes(context.tenant.db, belongingTo(scope), scope.now);
}

function mayChange(context: CommandContext, note: Note): boolean {
  const { conversation, actor } = context;
  if (note.target === "user" || actor.admin) return true;
  // Global notes are everyone's, even when they are read in a DM.
  if (isPrivate(conversation) && note.audience !== null) return true;
  return commandScope(context).mayTeach && note.author === actor.person;
}

export function auditCommand(
  { tenant, actor }: CommandContext,
  action: string,
  target: string,
): Promise<void> {
  return recordAudit(tenant, actor.person ?? "unknown", action, target);
}

const memory: Command = {
  name: "memory",
  help: {
    en: "show what I remember here; add words to search, or `restore WORDS` for an archived note",
    zh: "查看我在这里记住的内容；可加关键词搜索，或用 `restore 关键词` 恢复已归档的笔记",
  },
  immediate: true,
  async run(context) {
    const { agent, args, tenant } = context;
    const notes = await notesHere(context);
    const [, words] = /^restore\s+(.+)$/is.exec(args) ?? [];
    const listed = notes.filter((note) => !note.removed);
    if (!words) return list(holding(listed, args), context);
    const archived = holding(
      notes.filter((note) => note.archived),
      words,
    );
    const allowed = archived.filter((note) => mayChange(context, note));
    if (allowed.length === 0) return (archived.length ? NOT_YOURS : NOTHING)[tenant.locale];
    for (const note of allowed) {
      await restoreNote(tenant.db, agent, note, undefined, sourceOf(commandScope(context)));
      await auditCommand(context, "memory.restore", note.id);
    }
    return { en: `Restored: ${allowed.length}.`, zh: `已恢复 ${allowed.length} 条。` }[tenant.locale];
  },
};

const forget: Command = {
  name: "forget",
  help: {
    en: "erase the note that holds some words, or `all`",
    zh: "删除包含指定文字的笔记，或用 `all` 全部删除",
  },
  run: (given) => async (tenant) => {
    const context = { ...given, tenant };
    const { args, conversation } = context;
    const { locale } = tenant;
    if (!args) {
      return {
        en: "Say `/forget WORDS` to erase the note that holds them, or `/forget all`. `/memory` lists the notes. The chat transcript remains.",
        zh: "发送 `/forget 文字` 删除包含这些文字的笔记，或发送 `/forget all`。`/memory` 可列出笔记。聊天记录仍会保留。",
      }[locale];
    }
    const all = /^(all|全部)$/i.test(args);
    const notes = await notesHere(context);
    const matching = all ? notes : holding(notes, args);
    const allowed = matching.filter((note) => mayChange(context, note));
    if (allowed.length === 0) return (matching.length ? NOT_YOURS : NOTHING)[locale];
    if (!all && new Set(allowed.map(({ content }) => content)).size > 1) {
      const ask = {
        en: "Several notes match, so I erased none. Quote more of one:",
        zh: "有多条笔记匹配，未删除任何一条。请提供更完整的文字：",
      };
      return `${ask[locale]}\n\n${list(allowed, context)}`;
    }
    await skipReviews(tenant.db, tenant.name, sql`id = ${conversation.id}`);
    await eraseNotes(
      tenant,
      allowed.map(({ id }) => id),
    );
    for (const { id } of allowed) await auditCommand(context, "memory.erase", id);
    return {
      en: `Erased ${allowed.length} ${allowed.length === 1 ? "note" : "notes"}, old versions included. The chat transcript remains, and can still be searched.`,
      zh: `已删除 ${allowed.length} 条笔记及其历史版本。聊天记录仍然保留，并且仍可被搜索。`,
    }[locale];
  },
};

export const memoryCommands: Command[] = [memory, forget];
