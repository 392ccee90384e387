// Moves personal work out of a shared chat, into a child conversation in the asker's DM. It takes along what they
// could read there, each piece with its source, so that an erasure reaches the copy.

import { and, eq, sql } from "drizzle-orm";
import {
  type Addition,
  type CommandContext,
  incomingText,
  isChild,
  type Part,
  type PendingCall,
  type Sourced,
  sourceOf,
  type Turn,
  textOf,
  z,
} from "../../sdk/index.ts";
import { readable, rows } from "../../sdk/tables.ts";
import { cut, element } from "../../sdk/text.ts";
import { dmOf } from "./links.ts";
import { prompt } from "./prompts.ts";
import { movedWork } from "./tables.ts";
import { t } from "./words.ts";

const MESSAGES = 100;
const PIECE_CHARS = 8000;

const pieces = z.array(z.object({ text: z.string(), sources: z.array(z.string()) }));
type Piece = z.infer<typeof pieces>[number];

export const contextKey = (conversationId: string): string => `context:${conversationId}`;
const progress = (): { moved?: boolean } => ({});

export async function moveToDm(call: PendingCall, person: string): Promise<string> {
  const { turn } = call;
  const [place, context] = [await dmOf(turn, person), await contextOf(turn)];
  if (turn.once(progress).moved) return prompt("moved");
  turn.once(progress).moved = true;
  const origin = turn.place;
  return call.leave(prompt("moved"), async (tx) => {
    const { id } = await tx.conversations.startChild({
      parent: origin,
      in: place,
      as: turn.mandate(),
      text: incomingText(turn),
    });
    await tx.db.insert(movedWork).values({
      conversationId: id,
      tenant: tx.name,
      person,
      originId: origin.conversationId,
      originAddress: origin.address,
    });
    await tx.storage.set(contextKey(id), context, {
      sources: [sourceOf.conversation(id), ...context.flatMap(({ sources }) => sources)],
    });
    await tx.send(origin, t(tx.locale, "moved"), {
      sources: turn.messages.map((message) => sourceOf.message(message.id)),
    });
  });
}

/** Returns the chat's latest messages and what this turn has read, as far as a quarter of the window holds them. */
async function contextOf({
  tenant,
  conversation,
  messages,
  steps,
  agent,
  continues,
  id,
}: Turn): Promise<Piece[]> {
  // Someone else's DM is not theirs to read.
  if (conversation.kind !== "group") return [];
  const said = await rows<{
    id: string;
    kind: string;
    speaker: string | null;
    person: string | null;
    text: string;
  }>(
    tenant.db,
    sql`select id, kind, speaker, person, left(text, ${PIECE_CHARS}::int) as text from ${readable.messages} m
      where conversation_id = ${conversation.id} and seq < ${messages[0]?.seq ?? 0} and kind in ('chat', 'observed', 'reply')
      order by seq desc limit ${MESSAGES}::int`,
  );
  const earlier = said.reverse().map(({ id, kind, speaker, person, text }) => ({
    text: element(
      "said",
      { from: kind === "reply" ? "you" : (speaker ?? undefined), id: person?.slice(person.indexOf(":") + 1) },
      text,
    ),
    sources: [sourceOf.message(id)],
  }));
  const known = new Set(earlier.flatMap(({ sources }) => sources));
  const read = steps.flatMap((step): (Part & Sourced)[] => {
    if (step.kind === "result" && !step.isError && !step.held)
      return [{ type: "text", text: textOf(step.content), sources: step.sources }];
    // The asker's own words have no source. They become the child's message, unless this turn only takes up a call.
    return step.kind === "user" && !step.origin
      ? step.content.filter(({ sources }) => sources?.some((one) => !known.has(one)) ?? !!continues)
      : [];
  });
  const own = [sourceOf.turn(id), ...messages.map((message) => sourceOf.message(message.id))];
  const all = [
    ...earlier,
    ...read.flatMap((part) =>
      part.type === "text"
        ? {
            text: element("read", {}, cut(part.text, PIECE_CHARS)),
            sources: [...(part.sources ?? []), ...own],
          }
        : [],
    ),
  ];
  let room = agent.contextTokens;
  const tooOld = all.findLastIndex(({ text }) => {
    room -= Buffer.byteLength(text);
    return room < 0;
  });
  return all.slice(tooOld + 1);
}

/** Gives a moved piece of work its context, in its first turn. */
export async function movedContext({ tenant, conversation, continues }: Turn): Promise<Addition | undefined> {
  if (conversation.kind !== "dm" || !isChild(conversation) || continues) return undefined;
  const { id } = conversation;
  const ours = and(eq(movedWork.tenant, tenant.name), eq(movedWork.conversationId, id));
  if ((await tenant.db.select({ id: movedWork.conversationId }).from(movedWork).where(ours)).length === 0)
    return undefined;
  const context = pieces.safeParse(await tenant.storage.get(contextKey(id))).data ?? [];
  return {
    content: [
      { type: "text", text: prompt("arrived") },
      ...context.map((piece) => ({ type: "text" as const, ...piece })),
    ],
  };
}

/** The person sees moved work in their DM, and asked for it in the other chat, so `/stop` in either ends it. */
export async function stopMoved({
  tenant,
  conversation,
  actor: { person = "" },
}: CommandContext): Promise<boolean> {
  if (tenant.connectors.size === 0) return false;
  const unanswered = await tenant.db
    .select({ id: movedWork.conversationId })
    .from(movedWork)
    .where(
      and(
        eq(movedWork.tenant, tenant.name),
        eq(movedWork.person, person),
        conversation.kind === "dm" ? undefined : eq(movedWork.originId, conversation.id),
        sql`turn_id is null and created_at > now() - interval '2 days'`,
      ),
    )
    .orderBy(movedWork.conversationId);
  let stopped = false;
  for (const { id } of unanswered) stopped = (await tenant.conversations.stop(id, person)) || stopped;
  return stopped;
}
