import { sql } from "drizzle-orm";
import {
  defineAgentKey,
  defineTool,
  integer,
  type Tenant,
  type Tool,
  type Turn,
  z,
} from "../../sdk/index.ts";
import { rows } from "../../sdk/tables.ts";
import { clean, cut, isBlank, newCode } from "../../sdk/text.ts";
import { prompt } from "./prompts.ts";
import { selectTasks, UNFINISHED } from "./store.ts";
import { tasks } from "./tables.ts";

const TITLE_CHARS = 80;
const PROMPT_CHARS = 20_000;

export const tasksKey = defineAgentKey({
  name: "tasks",
  schema: z.strictObject({ per_person: integer(0, 100).default(3) }).prefault({}),
});

const words = z.string().refine((text) => !isBlank(clean(text)), "must not be blank");
const input = z.object({
  title: words.describe("A few words that head its card."),
  prompt: words.max(PROMPT_CHARS).describe("All that it needs to know, and what to report."),
});

/** Words that ask for long work, or for the chat to stay free. */
const CUE =
  /task|background|meanwhile|meantime|take your time|(let me know|tell me|ping me|report back) (when|once)|research|investigat|audit|analy[sz]|in depth|thorough|go through|one by one|(all|each|every one) of|all (the|our)|任务|后台|调研|调查|研究|排查|分析|审计|整理|汇总|逐[个一条]|批量|所有|全部|慢慢|(完|好)了?(之?后|再)?(告诉|通知|叫)我/i;

export function startTool(turn: Turn): Tool {
  return defineTool({
    name: "start_task",
    description: prompt("tools/start_task"),
    input,
    offer: "standard",
    cue: CUE,
    repeatable: true,
    run: (given) => (tx) => start(tx, turn, given),
  });
}

async function start(tx: Tenant, turn: Turn, given: z.infer<typeof input>): Promise<string> {
  const title = cut(clean(given.title).replace(/\s+/g, " ").trim(), TITLE_CHARS);
  const as = turn.mandate();
  // Two chats may start tasks at once, and each must count the other's.
  await rows(tx.db, sql`select pg_advisory_xact_lock(hashtext('talaria tasks'), hashtext(${tx.name}))`);
  const here = sql`c.audience = ${turn.conversation.audience}`;
  const whose = as.person ? sql`k.person = ${as.person}` : sql`k.person is null and ${here}`;
  const [same] = await selectTasks(tx, sql`${UNFINISHED} and ${whose} and ${here} and k.title = ${title}`, 1);
  if (same) throw new Error(prompt("already-running", { id: same.id }));
  const limit = tasksKey.of(turn.agent).per_person;
  if ((await selectTasks(tx, sql`${UNFINISHED} and ${whose}`, limit)).length >= limit)
    throw new Error(prompt("person-full", { limit }));
  // Each takes one of the tenant's turns, and half of those stay for people who are waiting.
  const room = Math.ceil(Math.min(tx.limits.concurrent_turns, 1000) / 2);
  if ((await selectTasks(tx, sql`c.pending > 0`, room)).length >= room)
    throw new Error(prompt("tenant-full"));

  const id = newCode();
  const child = await tx.conversations.startChild({
    parent: turn.place,
    as,
    title,
    text: given.prompt,
    writtenIn: turn.id,
    // A reminder's limits hold for its task too, or the two could start each other without a pause.
    extra: { taskId: id, scheduleId: turn.messages.at(-1)?.extra.scheduleId ?? null },
  });
  await tx.db
    .insert(tasks)
    .values({ tenant: tx.name, id, conversationId: child.id, turnId: turn.id, person: as.person, title });
  await tx.audit(as.person ?? "unknown", "task.start", id);
  return prompt("started", { id });
}
