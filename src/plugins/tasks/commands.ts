// `/tasks` and `/stop TASK`. Each reaches only the tasks of the audience in which it is sent.

import { type SQL, sql } from "drizzle-orm";
import { type Command, type CommandContext, sourceOf } from "../../sdk/index.ts";
import { stringArray } from "../../sdk/tables.ts";
import { isCode, readCode } from "../../sdk/text.ts";
import { duration } from "../../sdk/ui.ts";
import { isUnfinished, selectTasks, type Task, UNFINISHED } from "./store.ts";
import { t } from "./words.ts";

const MOST_UNFINISHED = 50;
const MOST_FINISHED = 5;

function tasksHere({ tenant, conversation }: CommandContext, which: SQL, limit: number): Promise<Task[]> {
  return selectTasks(tenant, sql`c.audience = ${conversation.audience} and ${which}`, limit);
}

function named({ cite }: CommandContext, { id, title, conversationId }: Task): string {
  cite(sourceOf.conversation(conversationId));
  return `\`${id}\` ${title}`;
}

export const tasksCommand: Command = {
  name: "tasks",
  help: t.inEveryLocale("help"),
  immediate: true,
  async run(context) {
    const { locale, people } = context.tenant;
    const found = [
      ...(await tasksHere(context, UNFINISHED, MOST_UNFINISHED)),
      ...(await tasksHere(context, sql`not ${UNFINISHED}`, MOST_FINISHED)),
    ];
    const names = await people.namesOf(found.flatMap(({ person }) => person ?? []));
    const lines = found.map((task) => {
      const name = task.person && names.get(task.person);
      const facts = [
        t(locale, `status.${task.status}`),
        t(locale, "ago", { span: duration(Math.max(1, (Date.now() - task.createdMs) / 1000), locale) }),
        ...(name ? [`\`${name.replaceAll("`", "'")}\``] : []),
      ];
      return `- ${named(context, task)} (${facts.join(", ")})`;
    });
    return lines.join("\n") || t(locale, "noneHere");
  },
};

/** Takes a task's id or its title. Where no task could be meant, the words are left to the plain `/stop`. */
export async function stopNamed(context: CommandContext): Promise<string | undefined> {
  const { tenant, actor, args } = context;
  const { locale } = tenant;
  const code = readCode(args);
  const unfinished = await tasksHere(context, UNFINISHED, MOST_UNFINISHED);
  const byId = await tasksHere(context, sql`k.id = ${code}`, 1);
  const title = args.replace(/\s+/g, " ").trim();
  const titles = [title, title.replace(/^["'`“‘「]|["'`”’」]$/g, "")].map((one) => one.toLowerCase());
  const titled = unfinished.filter((one) => titles.includes(one.title.toLowerCase()));
  // Naming a task that has ended must not stop the chat's own work.
  const ended = await tasksHere(
    context,
    sql`not ${UNFINISHED} and lower(k.title) = any (${stringArray(titles)})`,
    1,
  );
  const own = titled.filter(({ person }) => person === actor.person);
  const [task, another] = [byId, own, titled, ended].find(({ length }) => length) ?? [];
  if (!task || another) return unfinished.length || isCode(args.trim()) ? t(locale, "unknown") : undefined;
  if (task.person !== actor.person && !actor.mayControl) return t(locale, "notYours");
  if (!isUnfinished(task) || !(await tenant.conversations.stop(task.conversationId)))
    return t(locale, "ended", { task: named(context, task) });
  await tenant.audit(actor.person ?? "unknown", "task.stop", task.id);
  return t(locale, "stopped", { task: named(context, task) });
}

export async function leftRunning(context: CommandContext): Promise<string | undefined> {
  return (await tasksHere(context, UNFINISHED, 1)).length
    ? t(context.tenant.locale, "leftRunning")
    : undefined;
}
