// Puts a question to the duty chat, for the agent's `ask_human` and for the asker's `/human`.

import { and, eq, sql } from "drizzle-orm";
import {
  type ChatContext,
  type Command,
  defineTool,
  holdsPersonalData,
  type InTransaction,
  isChat,
  sourceOf,
  type Tool,
  type Turn,
  z,
} from "../../sdk/index.ts";
import { readable, rows } from "../../sdk/tables.ts";
import { clean, cut, newCode } from "../../sdk/text.ts";
import { MAX_QUESTION_CHARS } from "../knowledge/index.ts";
import { dutyChatOf, handoffKey } from "./key.ts";
import { nameOf, sourceOfRequest, tellAsker, tellDuty } from "./posts.ts";
import { prompt } from "./prompts.ts";
import { handoffs } from "./tables.ts";
import { t } from "./words.ts";

const MOST_WAITING = 5;
const HOUR_MS = 3600_000;
/** The reminder comes half-way to the deadline, or after this long. */
const REMIND_HOURS = 24;

type Outcome = "asked" | "waiting" | "too-many" | "no-chat" | "unreachable";

interface Asking {
  question: string;
  turnId?: string;
  /** Where the question came from, besides the messages that are being answered. */
  sources: string[];
}

/** Finds the duty chat, and returns the writes that post the question there. */
async function ask(
  context: ChatContext,
  { question, turnId, sources }: Asking,
): Promise<InTransaction<Outcome>> {
  const { tenant, agent, conversation, actor, messages, place } = context;
  const settings = handoffKey.of(agent);
  if (!settings || !isChat(conversation)) return async () => "no-chat";
  const { timeout_hours: hours, ...destination } = settings;
  const duty = await tenant.conversations.locate(destination).catch((error: unknown) => {
    tenant.log.warn({ agent: agent.id, error }, "the duty chat was not found");
  });
  if (!duty) return async () => "unreachable";
  const mandate = { ...context.mandate(), speaker: await nameOf(context) };
  return async (tx) => {
    const pending = and(eq(handoffs.tenant, tx.name), eq(handoffs.status, "pending"));
    const theirs = actor.person
      ? eq(handoffs.person, actor.person)
      : eq(handoffs.conversationId, conversation.id);
    const waiting = await tx.db.select().from(handoffs).where(and(pending, theirs));
    if (waiting.some((one) => one.question === question && one.conversationId === conversation.id))
      return "waiting";
    if (waiting.length >= MOST_WAITING) return "too-many";
    const after = (span: number): Date => new Date(tx.now().getTime() + span * HOUR_MS);
    const [handoff] = await tx.db
      .insert(handoffs)
      .values({
        ...{
          question,
          turnId,
          mandate,
          tenant: tx.name,
          agent: agent.id,
          code: newCode(),
          person: actor.person,
        },
        ...{ conversationId: conversation.id, address: { ...place.address, detached: true } },
        ...{
          dutyChat: dutyChatOf(settings),
          dutyPlace: { conversationId: duty.conversationId, address: duty.address },
        },
        ...{ createdAt: tx.now(), dueAt: after(Math.min(hours / 2, REMIND_HOURS)), expiresAt: after(hours) },
        sources: [
          ...sources,
          ...messages.map(({ id }) => sourceOf.message(id)),
          ...(actor.person ? [sourceOf.person(actor.person)] : []),
        ],
      })
      .returning();
    if (!handoff) return "unreachable";
    const button = {
      label: t(tx.locale, "send"),
      command: `/answer ${handoff.code}`,
      field: t(tx.locale, "yourAnswer"),
    };
    await tellDuty(tx, handoff, "duty.request", { buttons: [button], also: [sourceOfRequest(handoff)] });
    await tellAsker(tx, { ...handoff, address: place.address }, "asker.passedOn");
    await tx.audit(actor.person ?? conversation.channel, "handoff.ask", handoff.id);
    return "asked";
  };
}

const input = z.object({
  question: z.string().trim().min(1).max(MAX_QUESTION_CHARS).describe(prompt("question")),
});

export function askHumanTool(turn: Turn): Tool {
  return defineTool({
    name: "ask_human",
    description: prompt("tool"),
    input,
    repeatable: true,
    // The model's words may hold what the asker's own account fetched.
    confirm: async ({ question }) =>
      (await holdsPersonalData(turn.tenant, turn.conversation))
        ? {
            action: t(turn.tenant.locale, "confirm.action"),
            details: [[t(turn.tenant.locale, "confirm.question"), question]],
          }
        : undefined,
    async run({ question }) {
      const post = await ask(turn, {
        question: clean(question),
        turnId: turn.id,
        sources: [sourceOf.turn(turn.id)],
      });
      return async (tx) => prompt(await post(tx), { most: MOST_WAITING });
    },
  });
}

/** It needs no model, so it works when the agent misunderstands or is down. With no words, it takes their last question. */
export const humanCommand: Command = {
  name: "human",
  help: t.inEveryLocale("help.human"),
  async run(context) {
    const { tenant, agent, conversation, actor, args } = context;
    if (!handoffKey.of(agent)) return t(tenant.locale, "human.nobody");
    const [last] = args
      ? []
      : await rows<{ id: string; text: string; turnId: string | null }>(
          tenant.db,
          sql`select id, text, (select id from ${readable.turns} t where conversation_id = m.conversation_id and to_seq >= m.seq order by to_seq limit 1) as "turnId"
            from ${readable.messages} m where conversation_id = ${conversation.id}
            and kind = 'chat' and person = ${actor.person ?? ""} and text <> '' order by seq desc limit 1`,
        );
    const question = cut(last?.text ?? args, MAX_QUESTION_CHARS);
    if (!question.trim()) return t(tenant.locale, "human.what");
    const post = await ask(context, {
      question,
      turnId: last?.turnId ?? context.turnId,
      sources: last ? [sourceOf.message(last.id)] : [],
    });
    return async (tx) => {
      const outcome = await post(tx);
      return outcome === "asked" ? "" : t(tx.locale, `human.${outcome}`, { most: MOST_WAITING });
    };
  },
};
