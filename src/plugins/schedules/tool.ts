import { randomUUID } from "node:crypto";
import { and, eq, type SQL, sql } from "drizzle-orm";
import {
  type Confirmation,
  defineTool,
  homeOf,
  type InTransaction,
  isChild,
  sourceOf,
  type Tool,
  type ToolOutput,
  type Turn,
  z,
} from "../../sdk/index.ts";
import { readable } from "../../sdk/tables.ts";
import { clean, DAY_MS, isBlank, localTime } from "../../sdk/text.ts";
import { confirmedRecipient, proposeRecipient } from "../messaging/index.ts";
import { describeRepeat } from "./describe.ts";
import { isListedIn } from "./membership.ts";
import { prompt as promptOf } from "./prompts.ts";
import { type Schedule, schedules } from "./tables.ts";
import { firstOccurrence, instantOf, MIN_INTERVAL_MS } from "./times.ts";
import { markFor, markIn, shownPrompt } from "./unseen.ts";
import { t } from "./words.ts";

const MAX_PER_CONVERSATION = 20;
const MAX_PROMPT_CHARS = 2000;
const FURTHEST_MS = 10 * 366 * DAY_MS;

const input = z.object({
  action: z.enum(["create", "list", "cancel"]),
  prompt: z.string().optional().describe("What to do when it is due. Make it self-contained."),
  in_seconds: z.number().optional().describe("Run once, this long from now."),
  at: z.string().optional().describe("Run once, at this local time, such as 2030-01-31T09:00."),
  cron: z.string().optional().describe("Repeat: five fields in local time, 5 minutes apart or more."),
  to: z.string().max(300).optional().describe("Another chat to run in, or a person to send `prompt` to."),
  id: z.string().optional().describe("To cancel, from `list`."),
});
type Input = z.infer<typeof input>;

export function scheduleTool(turn: Turn): Tool {
  return defineTool({
    name: "schedule",
    description: promptOf("tools/schedule"),
    input,
    offer: "standard",
    repeatable: true,
    confirm: (given) =>
      given.action === "create" && given.to?.trim() ? confirmation(turn, given, given.to) : undefined,
    async run(given, { cite }) {
      const here = inReach(turn);
      if (given.action === "create") return create(turn, given);
      if (given.action === "list") {
        const found = await turn.tenant.db.select().from(schedules).where(here).orderBy(schedules.nextAt);
        const lines = found.map(async (schedule) => {
          const { person, conversationId, prompt, detail } = schedule;
          const { text, sources } = await shownPrompt(turn, prompt, markIn(detail));
          cite(
            sourceOf.conversation(conversationId),
            ...(person ? [sourceOf.person(person)] : []),
            ...sources,
          );
          return describe({ ...schedule, prompt: text });
        });
        return (await Promise.all(lines)).join("\n") || "This conversation has no schedules.";
      }
      return async ({ db: tx }) => {
        const named = sql`${schedules.id}::text = ${clean(given.id ?? "").trim()}`;
        const [found] = await tx.select().from(schedules).where(and(here, named));
        if (!found) throw new Error("This conversation has no schedule with that id.");
        if (found.person !== turn.actor.person && !turn.actor.mayControl)
          throw new Error("Only the person who set that schedule, or an admin, may cancel it.");
        await tx.delete(schedules).where(eq(schedules.id, found.id));
        return `Cancelled ${found.id}.`;
      };
    },
  });
}

/**
 * Under `reply_in_thread` every question opens a conversation, so those conversations see the schedules of their
 * whole chat. So does a user of the API, whose requests may each be a conversation.
 */
function inReach({ tenant, conversation }: Turn): SQL {
  const { audience, kind } = conversation;
  const home = sql`(select id from ${readable.conversations} h where tenant = ${tenant.name} and session_key = ${homeOf(conversation)})`;
  return sql`${schedules.conversationId} in (
    select c.id from ${readable.conversations} c where c.tenant = ${tenant.name} and c.audience = ${audience} and (c.id = ${home} or ${kind === "api"} or exists (
      select from ${readable.messages} m where m.conversation_id = ${home} and m.detail->>'opensThread' is not null)))`;
}

function promptIn(given: Input): string {
  const prompt = clean(given.prompt ?? "");
  if (isBlank(prompt) || prompt.length > MAX_PROMPT_CHARS)
    throw new Error(`prompt is required, with at most ${MAX_PROMPT_CHARS} characters.`);
  return prompt;
}

/** Nobody is asked to confirm what would then be refused. */
async function confirmation(turn: Turn, given: Input, to: string): Promise<Confirmation> {
  const { locale, timezone } = turn.tenant;
  const [prompt, cron] = [promptIn(given), given.cron?.trim()];
  const first = await firstTime(turn, "", { ...given, cron });
  const { kind, label } = await proposeRecipient(turn, to);
  return {
    action: t(locale, `to.${kind}`),
    details: [
      [t(locale, "to"), label],
      [t(locale, "repeats"), cron && ((await describeRepeat({ id: "", cron, timezone }, locale)) ?? cron)],
      [t(locale, "next"), `${localTime(first, timezone)} ${timezone}`],
      [t(locale, kind === "chat" ? "prompt" : "text"), prompt],
    ],
  };
}

async function create(turn: Turn, given: Input): Promise<InTransaction<ToolOutput>> {
  const { tenant, conversation } = turn;
  const prompt = promptIn(given);
  const id = randomUUID();
  const cron = given.cron?.trim() || null;
  const nextAt = await firstTime(turn, id, { ...given, cron: cron ?? undefined });
  const mandate = turn.mandate();
  if (conversation.kind === "api" && !mandate.person)
    throw new Error("This request names no user, so nobody could list or cancel a schedule.");
  const recipient = given.to?.trim() ? await confirmedRecipient(turn, given.to) : null;
  // Not every platform says who is in a group, so only someone who was seen there can be seen to have left.
  if (!recipient && (await isListedIn(tenant, mandate.person, conversation))) mandate.detail.wasListed = true;
  const conversationId = isChild(conversation)
    ? await tenant.conversations.open({ ...conversation, sessionKey: homeOf(conversation) })
    : conversation.id;
  // A prompt for another chat has been shown here, to be confirmed.
  const unseen = recipient ? undefined : await markFor(turn, conversationId);
  if (unseen) mandate.detail.unseen = unseen;
  const counted = conversation.kind === "api" ? inReach(turn) : eq(schedules.conversationId, conversationId);
  return async ({ db: tx }) => {
    if ((await tx.$count(schedules, counted)) >= MAX_PER_CONVERSATION)
      throw new Error(`A conversation may have ${MAX_PER_CONVERSATION} schedules. Cancel one first.`);
    const row = {
      id,
      tenant: tenant.name,
      conversationId,
      recipient,
      ...mandate,
      prompt,
      cron,
      nextAt,
      timezone: tenant.timezone,
    };
    await tx.insert(schedules).values(row);
    return `Scheduled ${describe(row)}`;
  };
}

async function firstTime(turn: Turn, id: string, { in_seconds, at, cron }: Input): Promise<Date> {
  // Models often fill the fields that they do not mean with "" or 0.
  if ([in_seconds, at, cron].filter(Boolean).length !== 1)
    throw new Error("Give exactly one of in_seconds, at and cron.");
  const { timezone } = turn.tenant;
  const now = turn.tenant.now();
  if (cron) return firstOccurrence({ id, cron, timezone }, now);
  const aheadMs = at ? instantOf(at, timezone).getTime() - now.getTime() : (in_seconds ?? 0) * 1000;
  if (aheadMs <= 0)
    throw new Error(`That time has passed. It is now ${localTime(now, timezone)} ${timezone}.`);
  if (aheadMs > FURTHEST_MS) throw new Error("A reminder may be at most ten years ahead.");
  // A chain of one-offs is a repeat too.
  if (turn.messages.at(-1)?.extra.scheduleId && aheadMs < MIN_INTERVAL_MS)
    throw new Error(
      `A reminder set by a reminder must be at least ${MIN_INTERVAL_MS / 60_000} minutes ahead.`,
    );
  return new Date(now.getTime() + aheadMs);
}

function describe({
  id,
  nextAt,
  timezone,
  cron,
  prompt,
  recipient,
}: Omit<Schedule, "createdAt" | "lastRunAt">): string {
  return `${id}: next at ${localTime(nextAt, timezone)} ${timezone}, ${cron ? `repeating "${cron}"` : "once"}${recipient ? `, to ${recipient.label}` : ""}: ${JSON.stringify(prompt)}`;
}
