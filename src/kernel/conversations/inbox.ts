// Accepting a message is one statement, unique on (tenant, channel, source id). There is no other seen-list.
import { randomUUID } from "node:crypto";
import { sql } from "drizzle-orm";
import { type Db, isUniqueViolation, json, quickRows, rows, secondsFromNow } from "../../db/database.ts";
import { clean, cleanDeep } from "../../text/clean.ts";
import type { ConversationKey } from "../ingress/keys.ts";
import { type Core, type Wake, wake } from "../services.ts";
import { WAKE_GRACE } from "./lease.ts";
import { MESSAGE_VERSION } from "./plan.ts";
import type { MessageDetail, MessageKind } from "./tables.ts";

export interface NewMessage {
  tenant: string;
  home: ConversationKey;
  /** The channel that `sourceId` belongs to, where that is not the conversation's own. */
  via?: string;
  sourceId?: string;
  /** Lets the caller listen for the answer before storing. */
  id?: string;
  kind: MessageKind;
  person?: string;
  speaker?: string;
  text: string;
  detail?: MessageDetail;
  /** Keeps the turn from starting for this long, or until the next message. */
  holdSeconds?: number;
}

export interface Stored {
  id: string;
  sessionKey: string;
  duplicate: boolean;
  conversationId: string;
  /** Set when the message needs an answer and no worker has the conversation. */
  wake?: Wake & { delayMs?: number };
}

const WANTED: MessageKind[] = ["chat", "request", "queued_command"];

/** Pass the result to `announce` after the commit. */
export async function storeMessage(db: Db, entry: NewMessage): Promise<Stored> {
  const stored = await insert(db, entry).catch((error: unknown) => {
    // A twin committed while the statement ran.
    if (isUniqueViolation(error)) return undefined;
    throw error;
  });
  return stored ?? original(db, entry);
}

export function announce(core: Core, stored: Stored, tenant: string): void {
  if (stored.duplicate) return;
  if (stored.wake) wake(core, stored.wake, stored.wake.delayMs);
  core.backlog.set(tenant, (core.backlog.get(tenant) ?? 0) + 1);
}

async function insert(db: Db, entry: NewMessage): Promise<Stored | undefined> {
  const { tenant, home, kind, holdSeconds, id = randomUUID(), sourceId = null, via = home.channel } = entry;
  const wanted = WANTED.includes(kind);
  const count = wanted ? 1 : 0;
  const [row] = await quickRows<{ id: string; epoch: number; idle: boolean }>(
    db,
    sql`with conversation as (
      insert into talaria.conversations as c (tenant, agent, channel, kind, session_key, audience,
        last_seq, wanted_seq, pending, waiting_since, wake_due, not_before)
      select ${tenant}, ${home.agent}, ${home.channel}, ${home.kind}, ${home.sessionKey}, ${home.audience},
        1, ${count}::int, ${count}::int, case when ${wanted} then now() end,
        case when ${wanted} then ${secondsFromNow(holdSeconds ?? 0)} + ${WAKE_GRACE} end,
        case when ${holdSeconds !== undefined} then ${secondsFromNow(holdSeconds ?? 0)} end
      where not exists (select from talaria.messages where tenant = ${tenant} and channel = ${via} and source_id = ${sourceId})
      on conflict (tenant, session_key) do update set
        last_seq = c.last_seq + 1, pending = c.pending + excluded.pending,
        wanted_seq = case when ${wanted} then c.last_seq + 1 else c.wanted_seq end,
        waiting_since = coalesce(c.waiting_since, excluded.waiting_since),
        wake_due = coalesce(c.wake_due, excluded.wake_due),
        not_before = case when ${wanted} and not c.paused then excluded.not_before else c.not_before end
      returning id, last_seq, lease_epoch, lease_until is null and not paused as idle),
    message as (
      insert into talaria.messages (id, tenant, channel, source_id, conversation_id, seq, kind, version, person, speaker, text, detail)
      select ${id}::uuid, ${tenant}, ${via}, ${sourceId}, id, last_seq, ${kind}, ${MESSAGE_VERSION}::int, ${entry.person ?? null}::text,
        ${entry.speaker ? clean(entry.speaker) : null}::text, ${clean(entry.text)}, ${json(cleanDeep(entry.detail ?? {}))}
      from conversation)
    select id, lease_epoch as epoch, idle from conversation`,
  );
  if (!row) return undefined;
  const delayMs = holdSeconds === undefined ? undefined : holdSeconds * 1000;
  const job = wanted && row.idle ? { tenant, conversationId: row.id, epoch: row.epoch, delayMs } : undefined;
  return { id, sessionKey: home.sessionKey, duplicate: false, conversationId: row.id, wake: job };
}

async function original(
  db: Db,
  { tenant, home, sourceId = "", via = home.channel }: NewMessage,
): Promise<Stored> {
  const [row] = await rows<{ id: string; conversation_id: string | null; session_key: string | null }>(
    db,
    sql`select m.id, m.conversation_id, c.session_key
      from talaria.messages m left join talaria.conversations c on c.id = m.conversation_id
      where m.tenant = ${tenant} and m.channel = ${via} and m.source_id = ${sourceId}`,
  );
  if (!row) throw new Error("The message was neither stored nor found.");
  return {
    id: row.id,
    sessionKey: row.session_key ?? home.sessionKey,
    duplicate: true,
    conversationId: row.conversation_id ?? "",
  };
}
