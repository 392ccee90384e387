// The way back from the DM. Only its owner's `/share` lets the answer to moved work into the chat that it came from.

import { and, eq, sql } from "drizzle-orm";
import {
  type Addition,
  type Command,
  type Ending,
  type InTransaction,
  isChat,
  isChild,
  sourceOf,
  type Tenant,
  type Turn,
} from "../../sdk/index.ts";
import { readable, rows } from "../../sdk/tables.ts";
import { cut, element, isBlank, newCode, readCode } from "../../sdk/text.ts";
import { contextKey } from "./move.ts";
import { prompt } from "./prompts.ts";
import { movedWork } from "./tables.ts";
import { isOwnDm, markPersonal } from "./use.ts";
import { t } from "./words.ts";

const REPORT_CHARS = 4000;

export function noteAnswer(
  { id: turnId, conversation, tenant }: Turn,
  { status, text }: Ending,
): InTransaction | undefined {
  if (conversation.kind !== "dm" || !isChild(conversation) || tenant.connectors.size === 0) return undefined;
  return async (tx) => {
    await tx.storage.delete(contextKey(conversation.id));
    if (status !== "completed" || isBlank(text)) return;
    const noted = await tx.db
      .update(movedWork)
      .set({ turnId, code: newCode(), offerDue: true, shared: false, knownInDm: false, knownInOrigin: false })
      .where(eq(movedWork.conversationId, conversation.id))
      .returning();
    // The answer is queued after these writes, and the button must follow it. After a crash, the job posts it.
    if (noted.length)
      tx.afterCommit(() => void tenant.background("offering to share", () => offerShares(tenant)));
  };
}

export async function offerShares(tenant: Tenant): Promise<void> {
  const isDue = and(eq(movedWork.tenant, tenant.name), sql`offer_due`);
  const due = await tenant.db.select().from(movedWork).where(isDue).limit(100);
  for (const { conversationId, originId, person } of due) {
    const { sessionKey = "" } = (await tenant.conversations.find(originId)) ?? {};
    const chat = (await tenant.people.names([sessionKey]))(sessionKey).replace(/[`\s]+/g, " ");
    await tenant.transaction(async (tx) => {
      await tx.conversations.lock(conversationId);
      const same = and(isDue, eq(movedWork.conversationId, conversationId));
      const [{ code } = { code: null }] = await tx.db
        .update(movedWork)
        .set({ offerDue: false })
        .where(same)
        .returning();
      if (!code) return;
      await tx.send(conversationId, t(tx.locale, "share.offer", { chat, code }), {
        buttons: [{ label: t(tx.locale, "share.button"), command: `/share ${code}` }],
        sources: [sourceOf.person(person)],
      });
    });
  }
}

export const shareCommand: Command = {
  name: "share",
  help: t.inEveryLocale("help.share"),
  immediate: true,
  followsUp: true,
  async run({ tenant, actor: { person = "", name }, args }) {
    const { db, locale } = tenant;
    const code = readCode(args);
    if (!code) return t(locale, "share.usage");
    const [work] = await db
      .select()
      .from(movedWork)
      .where(and(eq(movedWork.tenant, tenant.name), eq(movedWork.person, person), eq(movedWork.code, code)))
      .for("update");
    const [turn] = work
      ? await rows<{ reply: string | null }>(
          db,
          sql`select reply from ${readable.turns} t where id = ${work.turnId}`,
        )
      : [];
    if (!work?.turnId || !turn?.reply) return t(locale, "share.none");
    if (work.shared) return t(locale, "share.already");
    const who = (name ?? (await tenant.people.namesOf([person])).get(person) ?? person).replace(
      /[`\s]+/g,
      " ",
    );
    const origin = { conversationId: work.originId, address: work.originAddress };
    const sources = [sourceOf.person(person), sourceOf.message(work.turnId)];
    if (!(await tenant.send(origin, `${t(locale, "share.by", { who })}\n\n${turn.reply}`, { sources })))
      return t(locale, "share.none");
    await db.update(movedWork).set({ shared: true }).where(eq(movedWork.conversationId, work.conversationId));
    await tenant.audit(person, "connection.share", work.turnId);
    return t(locale, "share.done");
  },
};

interface Report {
  id: string;
  person: string;
  turnId: string | null;
  reply: string | null;
  askedId: string;
  asked: string;
}

/**
 * Tells a DM's next turn of the work that moved there, since the person's next message may be about it. A group's
 * is told only of what was shared.
 */
export async function unreadWork(turn: Turn): Promise<Addition | undefined> {
  const { tenant, conversation, actor } = turn;
  if (tenant.connectors.size === 0 || !isChat(conversation) || isChild(conversation)) return undefined;
  const inDm = conversation.kind === "dm";
  const unread = inDm
    ? sql`w.person = ${actor.person ?? ""} and not known_in_dm and w.created_at > now() - interval '7 days'`
    : sql`origin_id = ${conversation.id} and shared and not known_in_origin`;
  const found = await turn.query<Report>(
    sql`select w.conversation_id as id, w.person, t.id as "turnId", left(t.reply, ${REPORT_CHARS}::int) as reply, m.id as "askedId", m.text as asked
      from talaria.moved_work w join ${readable.messages} m on m.conversation_id = w.conversation_id and m.seq = 1
      left join ${readable.turns} t on t.id = w.turn_id
      where w.tenant = ${tenant.name} and ${unread} order by w.created_at desc limit 5`,
  );
  if (found.length === 0 || (inDm && !(await isOwnDm(turn)))) return undefined;
  // The work may have run under another agent, or before the platform had named this DM.
  if (inDm) await markPersonal(turn);
  return {
    content: found.reverse().map(({ person, turnId, reply, askedId, asked }) => ({
      type: "text",
      text: inDm
        ? prompt("moved-here", {
            asked: element("asked", {}, cut(asked, REPORT_CHARS)),
            answer: element("answer", {}, reply ?? prompt("no-answer-yet")),
          })
        : element("shared-answer", { id: person.slice(person.indexOf(":") + 1) }, reply ?? ""),
      sources: [
        sourceOf.person(person),
        sourceOf.message(askedId),
        ...(turnId ? [sourceOf.message(turnId)] : []),
      ],
    })),
    async commit({ db }) {
      // An answer that came meanwhile has yet to be told.
      for (const { id, turnId } of found)
        await db
          .update(movedWork)
          .set(inDm ? { knownInDm: true } : { knownInOrigin: true })
          .where(and(eq(movedWork.conversationId, id), sql`turn_id is not distinct from ${turnId}::uuid`));
    },
  };
}
