// A child conversation works for its parent's actor, with a history and a lease of its own, so the parent goes on.

import { randomUUID } from "node:crypto";
import { eq, sql } from "drizzle-orm";
import type { Sourced } from "../../agent/steps.ts";
import { inSight } from "../../agent/view.ts";
import { rows } from "../../db/database.ts";
import type { Part } from "../../models/model.ts";
import type * as api from "../../sdk/index.ts";
import { homeOf, sourceOf } from "../../sdk/turn.ts";
import { clean, cut } from "../../text/clean.ts";
import type { JsonObject } from "../../text/json.ts";
import { element } from "../../text/prompts.ts";
import type { Conversation, Tenant } from "../types.ts";
import { documentsAmong } from "./drawn-on.ts";
import { readHistory } from "./fold.ts";
import { storeMessage } from "./inbox.ts";
import { conversations } from "./tables.ts";

const MAX_REPORTS = 10;
/** Only this many of the newest children are looked at, since a schedule may start one every few minutes. */
const RECENT_CHILDREN = 20;
const REPORTS_CHARS = 20_000;
const TITLE_CHARS = 100;

export function startChild(
  tenant: Tenant,
  parent: Conversation,
  place: { conversation: Conversation; address: JsonObject },
  { as, text, title, maySkip, writtenIn, extra }: Omit<api.ChildRequest, "parent" | "in">,
): Promise<api.Conversation> {
  const { agent, channel, kind, audience, chatName } = place.conversation;
  const thread = homeOf(place.conversation).slice(`${audience}:thread:`.length);
  const sessionKey = `${audience}:thread:child-${randomUUID()}${thread && `-${thread}`}`;
  const key = { agent, channel, kind, audience, sessionKey };
  const topic = title && clean(cut(title.replace(/[\s*]+/g, " ").trim(), TITLE_CHARS));
  return tenant.transaction(async (tx) => {
    const read = writtenIn ? (await readHistory(tx.db, parent)).steps.map(({ body }) => body) : undefined;
    const { conversationId: id } = await storeMessage(tx, {
      key,
      kind: "request",
      person: as.person ?? undefined,
      speaker: as.speaker ?? undefined,
      text,
      detail: {
        ...as.detail,
        address: { ...place.address, detached: true },
        event: !!topic || undefined,
        maySkip,
        writtenIn,
        drawsOn: read && documentsAmong(tx, inSight(read)),
        extra,
      },
    });
    await tx.db
      .update(conversations)
      .set({ parentId: parent.id, chatName, topic })
      .where(eq(conversations.id, id));
    await tx.db.update(conversations).set({ hasChildren: true }).where(eq(conversations.id, parent.id));
    return { ...key, id };
  });
}

/** Puts a child's title over what it shows, since its parent's replies come in between. */
export function underTitle({ parentId, topic }: Conversation, text: string, note?: string): string {
  if (!parentId || !topic) return text;
  return `**${topic}**${note ? ` · ${note}` : ""}\n\n${text}`.trimEnd();
}

/** Returns the ids of the children that answer in this conversation. */
export async function childrenIn({ db, name }: Tenant, home: Conversation): Promise<string[]> {
  const found = await db
    .select({ id: conversations.id, sessionKey: conversations.sessionKey })
    .from(conversations)
    .where(sql`tenant = ${name} and audience = ${home.audience} and parent_id is not null`);
  return found.filter((child) => homeOf(child) === home.sessionKey).map(({ id }) => id);
}

/**
 * Returns the answers of a conversation's children that none of its steps cites yet. They are read in place, so
 * erasing one leaves no copy. A child in another audience reports nothing, since the parent's readers are not its own.
 */
export async function unreadReports(
  { db }: Tenant,
  parent: Conversation,
  maxChars: number,
): Promise<(Part & Sourced)[]> {
  if (!parent.hasChildren) return [];
  const reports = await rows<{ id: string; title: string | null; status: string; reply: string | null }>(
    db,
    sql`select t.id, child.topic as title, t.status, t.reply from (
        select id, topic from talaria.conversations where parent_id = ${parent.id} and audience = ${parent.audience}
        order by coalesce(last_turn_at, created_at) desc limit ${RECENT_CHILDREN}::int) child
      join talaria.turns t on t.conversation_id = child.id and (t.reply is not null or t.status = 'cancelled')
        and t.ended_at > now() - interval '30 days'
      where not exists (
        select from talaria.steps where conversation_id = ${parent.id} and sources <> '{}' and sources && array['message:' || t.id])
      order by t.ended_at limit ${MAX_REPORTS}::int`,
  );
  const charsEach = Math.floor(Math.min(REPORTS_CHARS, maxChars) / reports.length);
  return reports.map(({ id, title, status, reply }) => ({
    type: "text",
    text: element("finished-task", { title: title ?? undefined, status }, cut(reply ?? "", charsEach)),
    sources: [sourceOf.message(id)],
  }));
}
