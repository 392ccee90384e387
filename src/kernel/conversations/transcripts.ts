// Reads a tenant's conversations, for the API and the console.

import { and, asc, desc, eq, gt, inArray, ne, type SQL, sql } from "drizzle-orm";
import type { Step } from "../../agent/steps.ts";
import { stringArray, uuidArray } from "../../db/arrays.ts";
import { type Db, rows, timestamp } from "../../db/database.ts";
import type { Usage } from "../../models/model.ts";
import { sourceOf } from "../../sdk/turn.ts";
import type { JsonObject } from "../../text/json.ts";
import type { Conversation, Message, Tenant } from "../types.ts";
import { isHidden, withoutQuoted } from "./sight.ts";
import type { TurnRow } from "./tables.ts";
import { conversations, messages, steps, turns, WANTED } from "./tables.ts";

export interface ConversationFilter {
  limit: number;
  offset?: number;
  /** The id of the conversation to continue after. */
  cursor?: string;
  sessionKey?: string;
  audience?: string;
  ids?: string[];
  /** A further condition on `conversations`. */
  where?: SQL;
  /** The most recently active first, in place of a stable order by key. */
  recent?: boolean;
}

export function listConversations(
  { db, name: tenant, sight }: Tenant,
  filter: ConversationFilter,
): Promise<Conversation[]> {
  const { limit, offset = 0, cursor, sessionKey, audience, ids, where, recent } = filter;
  const order = [
    ...(recent ? [desc(sql`greatest(last_turn_at, waiting_since, created_at)`)] : []),
    asc(conversations.id),
  ];
  // Only the ids are sorted, since whole rows would not fit in memory for a late page.
  const page = db
    .select({ id: conversations.id })
    .from(conversations)
    .where(
      and(
        eq(conversations.tenant, tenant),
        sight.conversation(conversations.id),
        cursor ? gt(conversations.id, cursor) : undefined,
        sessionKey ? eq(conversations.sessionKey, sessionKey) : undefined,
        audience ? eq(conversations.audience, audience) : undefined,
        ids && inArray(conversations.id, ids),
        where,
      ),
    )
    .orderBy(...order)
    .limit(limit)
    .offset(offset);
  return db
    .select()
    .from(conversations)
    .where(inArray(conversations.id, page))
    .orderBy(...order);
}

/** A message is an event if a schedule, a plug-in or a decision wrote it in a person's name. */
export function isEvent({ kind, detail }: Message): boolean {
  return kind === "request" && !!(detail.resume ?? detail.event ?? (detail.maySkip && !detail.relayed));
}

const IS_EVENT = sql`(kind = 'request' and (detail->'resume' is not null or detail->'event' is not null
  or detail->'maySkip' is not null and detail->'relayed' is null))`;

/** A preview counts no more messages than this. */
export const MOST_COUNTED = 5000;

export interface ConversationPreview {
  id: string;
  /** The start of the last thing that a person said. */
  speaker: string | null;
  text: string | null;
  /** How many messages its transcript has. Null if they are more than `MOST_COUNTED`. */
  messages: number | null;
  /** One of its calls waits for someone's decision. */
  waits: boolean;
  lastTurn: TurnRow["status"] | null;
  /** Set if one of its replies has failed, or has been tried and waits. */
  unsent: "failed" | "pending" | null;
}

export async function previews(
  { db, name }: Tenant,
  ids: string[],
): Promise<Map<string, ConversationPreview>> {
  const here = sql`conversation_id = c.id`;
  const found = await rows<ConversationPreview>(
    db,
    sql`select c.id, m.*, (
          select case when count(*) - dropped <= ${MOST_COUNTED}::int then count(*) - dropped end
          from (select from talaria.messages where ${here} order by seq limit dropped + ${MOST_COUNTED + 1}::int) counted) as messages,
        (select status from talaria.turns where ${here} and reason is distinct from 'command' order by to_seq desc limit 1) as "lastTurn",
        exists (select from talaria.waits where ${here} and status = 'pending') as waits,
        case when c.id in (select conversation_id from talaria.outbox where tenant = ${name} and status = 'failed' and error is not null and not dismissed) then 'failed'
          else (select status from talaria.outbox where ${here} and status = 'pending' and error is not null order by position limit 1) end as unsent
      from unnest(${uuidArray(ids)}) as c(id)
      cross join lateral (select count(*) as dropped from talaria.messages where ${here} and kind = 'dropped') withdrawn
      left join lateral (
        select speaker, left(text, 200) as text from talaria.messages
        where ${here} and text <> '' and kind <> 'reply' and not ${IS_EVENT} order by seq desc limit 1) m on true`,
  );
  return new Map(found.map((preview) => [preview.id, preview]));
}

export async function findConversation(
  db: Db,
  tenant: string,
  id: string,
): Promise<Conversation | undefined> {
  const [found] = await db
    .select()
    .from(conversations)
    .where(and(eq(conversations.tenant, tenant), eq(conversations.id, id)));
  return found;
}

/** Where the conversation's latest message was answered, in its channel's terms. */
export async function lastAddress(db: Db, conversationId: string): Promise<JsonObject | undefined> {
  const [last] = await rows<{ address: JsonObject }>(
    db,
    sql`select detail->'address' as address from talaria.messages
      where conversation_id = ${conversationId} and detail->'address' is not null order by seq desc limit 1`,
  );
  return last?.address;
}

export type TranscriptLine = Message & { turn: TurnRow | null };

/** Messages after `afterSeq`, each with the turn that answered or wrote it. */
export async function readTranscript(
  db: Db,
  conversationId: string,
  afterSeq: number,
  limit: number,
): Promise<TranscriptLine[]> {
  const page = await db
    .select()
    .from(messages)
    .where(
      and(
        eq(messages.conversationId, conversationId),
        gt(messages.seq, afterSeq),
        ne(messages.kind, "dropped"),
      ),
    )
    .orderBy(messages.seq)
    .limit(limit);
  const turnIds = page.flatMap(({ id, kind, detail }) => (kind === "reply" ? id : (detail.joined ?? [])));
  const found = await db
    .select()
    .from(turns)
    .where(
      and(
        eq(turns.conversationId, conversationId),
        sql`(${inArray(turns.id, turnIds)} or to_seq > ${afterSeq} and from_seq <= ${page.at(-1)?.seq ?? 0})`,
      ),
    );
  return page.map((message) => {
    const answered = WANTED.includes(message.kind);
    const turn = found.find(
      ({ id, fromSeq, toSeq }) =>
        id === message.id ||
        id === message.detail.joined ||
        (answered && fromSeq <= message.seq && message.seq <= toSeq),
    );
    return { ...message, turn: turn ?? null };
  });
}

export interface SendSummary {
  turnId: string | null;
  sources: string[];
  status: "pending" | "delivered" | "failed";
  error: string | null;
  text: string | null;
  /** Milliseconds since the epoch. */
  at: number;
}

/** What was sent for these lines, in order: their turns' replies, and what their messages caused outside a turn. */
export function sendsFor(db: Db, conversationId: string, lines: TranscriptLine[]): Promise<SendSummary[]> {
  const turnIds = uuidArray(lines.flatMap(({ turn }) => turn?.id ?? []));
  const sources = stringArray(lines.map(({ id }) => sourceOf.message(id)));
  return rows(
    db,
    sql`select turn_id as "turnId", to_json(coalesce(sources, '{}')) as sources, status, error, payload->>'text' as text,
        (extract(epoch from created_at) * 1000)::float8 as at
      from talaria.outbox where conversation_id = ${conversationId} and amends is null
        and (turn_id = any (${turnIds}) or turn_id is null and sources && ${sources}) order by position`,
  );
}

export interface TimedStep {
  body: Step;
  parentCall: string | null;
  createdAt: Date;
}

export async function readTurn(
  tenant: Tenant,
  id: string,
): Promise<{ turn: TurnRow; steps: TimedStep[] } | undefined> {
  const { db, name, sight } = tenant;
  const [turn] = await db
    .select()
    .from(turns)
    .where(and(eq(turns.tenant, name), eq(turns.id, id), sight.turn(turns.id)));
  if (!turn) return undefined;
  const journal = await db
    .select({ body: steps.body, parentCall: steps.parentCall, createdAt: steps.createdAt })
    .from(steps)
    .where(and(eq(steps.conversationId, turn.conversationId), eq(steps.turnId, id)))
    .orderBy(steps.id);
  if (!(await isHidden(tenant, "history", id))) return { turn, steps: journal };
  return {
    turn,
    steps: journal.flatMap((step) => withoutQuoted(tenant, step.body).map((body) => ({ ...step, body }))),
  };
}

/** The tokens of the model's replies in a turn, its sub-agents' included. */
export async function usageOfTurn(db: Db, id: string): Promise<Usage> {
  const found = await rows<{ usage: Usage }>(
    db,
    sql`select s.body->'usage' as usage from talaria.turns t
      join talaria.steps s on s.conversation_id = t.conversation_id and s.session = t.session and s.turn_id = t.id
      where t.id = ${id} and s.body->>'kind' = 'reply'`,
  );
  const sum = (kind: keyof Usage): number => found.reduce((total, { usage }) => total + usage[kind], 0);
  return {
    input: sum("input"),
    output: sum("output"),
    cacheRead: sum("cacheRead"),
    cacheWrite: sum("cacheWrite"),
  };
}

/** Returns the source of the message that a platform knows by this id, if it is stored. */
export async function sourcesOfPlatformId(
  { db, name }: Tenant,
  channel: string,
  platformId: string,
): Promise<string[]> {
  const found = await rows<{ id: string }>(
    db,
    sql`select id from talaria.messages where tenant = ${name} and channel = ${channel} and source_id = ${platformId}
      union all select turn_id from talaria.outbox
      where tenant = ${name} and channel = ${channel} and receipt = ${platformId} and turn_id is not null`,
  );
  return found.map(({ id }) => sourceOf.message(id));
}

/** Returns the arguments of the newest calls whose results have this source. */
export function callsCiting(
  { db, name, sight }: Tenant,
  source: string,
  since: Date,
  limit: number,
): Promise<{ turnId: string; input: JsonObject; retried: boolean }[]> {
  return rows(
    db,
    sql`select s.turn_id as "turnId", block->'input' as input, exists (
        select from talaria.steps r, json_array_elements(r.body->'content') later
        where (r.conversation_id, r.session, r.turn_id) = (s.conversation_id, s.session, s.turn_id) and r.id > s.id
          and r.body->>'kind' = 'reply' and later->>'name' = block->>'name') as retried
      from (select s.id, s.conversation_id, s.session, s.turn_id, s.parent_call, s.body->>'callId' as call_id
        from talaria.steps s join talaria.conversations c on c.id = s.conversation_id
        where s.sources <> '{}' and s.sources && ${stringArray([source])} and c.tenant = ${name}
          and s.created_at >= ${timestamp(since)} and s.body->>'kind' = 'result'
          and ${sight.turn(sql`s.turn_id`)} order by s.id desc limit ${limit}::int) s,
      lateral (select body from talaria.steps r
        where (r.conversation_id, r.session, r.turn_id) = (s.conversation_id, s.session, s.turn_id) and r.id < s.id
          and r.parent_call is not distinct from s.parent_call and r.body->>'kind' = 'reply' order by r.id desc limit 1) reply,
      json_array_elements(reply.body->'content') block
      where block->>'id' = s.call_id order by s.id desc`,
  );
}
