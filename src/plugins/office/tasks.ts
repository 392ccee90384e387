// The asker's Feishu tasks.

import { z } from "../../sdk/index.ts";
import { localTime } from "../../sdk/text.ts";
import { defineOfficeTool, type Feishu, instantOf, isDay, text } from "./feishu.ts";
import { namesOf, peopleInput, resolvePeople } from "./people.ts";

const due = z.object({ timestamp: z.coerce.string(), is_all_day: z.boolean().nullish() });
const task = z.object({ summary: text, url: text, due: due.nullish() });
const page = z.object({ items: z.array(task).nullish(), has_more: z.boolean().nullish(), page_token: text });

/** Feishu reads the day of an all-day time in UTC. */
function dueFrom(feishu: Feishu, given: string): z.infer<typeof due> {
  const at = instantOf(isDay(given) ? { ...feishu, timezone: "UTC" } : feishu, "due", given);
  return { timestamp: String(+at), is_all_day: isDay(given) };
}

function dueText({ timezone }: Feishu, { timestamp, is_all_day }: z.infer<typeof due>): string {
  const at = new Date(Number(timestamp));
  return is_all_day ? at.toISOString().slice(0, 10) : `${localTime(at, timezone)} ${timezone}`;
}

export const createTask = defineOfficeTool({
  name: "create_task",
  description: "Creates a Feishu task as the user. They confirm it on a card, so do not ask first.",
  input: z.object({
    summary: z.string().trim().min(1).max(3000).describe("What is to be done."),
    description: z.string().max(3000).optional().describe("More detail."),
    due: z
      .string()
      .optional()
      .describe("A day such as 2026-03-05, or a local time such as 2026-03-05 18:00."),
    assignees: peopleInput.optional().describe("Names or ids. The default is the user."),
  }),
  changes: () => true,
  async plan({ summary, description, due: day, assignees }, feishu) {
    const { say } = feishu;
    const deadline = day ? dueFrom(feishu, day) : undefined;
    const people = await resolvePeople(feishu, assignees?.length ? assignees : ["me"]);
    return {
      confirmation: {
        action: say("task.create"),
        details: [
          [say("title"), summary],
          [say("due"), deadline && dueText(feishu, deadline)],
          [say("assignees"), namesOf(people)],
          [say("description"), description],
        ],
      },
      async carryOut(key) {
        const members = people.map(({ id }) => ({ id, type: "user", role: "assignee" }));
        const body = { summary, description, due: deadline, members, client_token: key("task") };
        const made = await feishu.get(
          { path: "/task/v2/tasks", query: { user_id_type: "open_id" }, body },
          z.object({ task }),
        );
        return `Created the task "${summary}" for ${namesOf(people)}. ${made.task.url ?? ""}`.trim();
      },
    };
  },
});

export const listTasks = defineOfficeTool({
  name: "list_tasks",
  description: "Lists the Feishu tasks that are assigned to the user.",
  input: z.object({
    completed: z.boolean().default(false).describe("List the finished ones in place of the open ones."),
    page: z.string().optional().describe("From an earlier result, for more."),
  }),
  async plan({ completed, page: page_token }, feishu) {
    const query = { completed: String(completed), type: "my_tasks", page_size: "50", page_token };
    const found = await feishu.get({ path: "/task/v2/tasks", query }, page);
    const lines = (found.items ?? []).map(({ summary, due, url }) =>
      [summary, Number(due?.timestamp) && due && `due ${dueText(feishu, due)}`, url]
        .filter(Boolean)
        .join("; "),
    );
    if (found.has_more) lines.push(`For more, give page: ${found.page_token}`);
    return lines.join("\n") || "There are none.";
  },
});
