// The chat never sees a prompt as the model writes it, and it may quote any document that the model had in sight. So
// such a prompt is shown as looked-up text is. While it is withheld, what its person had said stands in for it.

import { sql } from "drizzle-orm";
import { type Addition, type JsonObject, sourceOf, type Tenant, type Turn, z } from "../../sdk/index.ts";
import { readable, rows, uuidArray } from "../../sdk/tables.ts";
import { cut } from "../../sdk/text.ts";
import { prompt } from "./prompts.ts";

const MESSAGES_BACK = 3;
const CHARS_EACH = 2000;

const mark = z.object({ drawsOn: z.array(z.string()), askedIn: z.array(z.string()) });
type Mark = z.infer<typeof mark>;

interface Words {
  text: string;
  sources: string[];
}

/** Returns what a new schedule keeps as `detail.unseen`, if its prompt may quote a document. */
export async function markFor(turn: Turn, conversationId: string): Promise<Mark | undefined> {
  const drawsOn = await turn.drawsOn();
  return drawsOn.length ? { drawsOn, askedIn: await askedIn(turn, conversationId) } : undefined;
}

/** The request may have come before a "yes", an approval or a task, so the person's last few messages count. */
async function askedIn({ tenant, actor, messages }: Turn, conversationId: string): Promise<string[]> {
  const reminder = messages.find(({ extra }) => extra.scheduleId);
  if (reminder) return markIn(reminder.extra)?.askedIn ?? [reminder.id];
  const said = await rows<{ id: string }>(
    tenant.db,
    sql`select id from ${readable.messages} m where conversation_id = ${conversationId}
        and person is not distinct from ${actor.person ?? null} and kind in ('chat', 'request')
        and detail->'resume' is null and detail->'extra'->>'scheduleId' is null
        and created_at <= (select created_at from ${readable.messages} m where id = ${messages.at(-1)?.id})
      order by seq desc limit ${MESSAGES_BACK}::int`,
  );
  return said.map(({ id }) => id);
}

export const markIn = ({ unseen }: JsonObject): Mark | undefined => mark.optional().parse(unseen);

/** The messages are read in place, so that erasing one leaves no copy. A task's request is a model's words too. */
export async function askedFor({ db, name }: Tenant, { askedIn }: Mark, audience: string): Promise<Words> {
  const said = await rows<{ id: string; text: string }>(
    db,
    sql`select m.id, m.text from ${readable.messages} m join ${readable.conversations} c on c.id = m.conversation_id
      where m.tenant = ${name} and m.id = any (${uuidArray(askedIn)}) and c.audience = ${audience}
        and m.detail->>'writtenIn' is null order by m.seq`,
  );
  return {
    text: said.map(({ text }) => cut(text, CHARS_EACH)).join("\n"),
    sources: said.map(({ id }) => sourceOf.message(id)),
  };
}

/** Returns a prompt as the turn's model may be shown it. */
export async function shownPrompt(turn: Turn, text: string, unseen: Mark | undefined): Promise<Words> {
  if (!unseen) return { text, sources: [] };
  if ((await turn.closedAmong(unseen.drawsOn)).length === 0) return { text, sources: unseen.drawsOn };
  const asked = await askedFor(turn.tenant, unseen, turn.conversation.audience);
  return { ...asked, text: prompt("withheld", { asked: asked.text }) };
}

/** Gives a turn the prompts that its reminders' messages leave out. */
export function unseenPrompts(turn: Turn): Promise<Addition> | undefined {
  const due = turn.messages.filter(({ extra }) => extra.scheduleId && extra.unseen);
  if (due.length === 0) return undefined;
  const parts = due.map(async ({ extra }) => {
    const { text, sources } = await shownPrompt(turn, String(extra.prompt), markIn(extra));
    return { type: "text" as const, text: prompt("apart", { prompt: text }), sources };
  });
  return Promise.all(parts).then((content) => ({ content }));
}
