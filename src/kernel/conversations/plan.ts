// What a worker does with a conversation that it has claimed.
import { sql } from "drizzle-orm";
import { type Db, quickRows, type RawRow, rowReader } from "../../db/database.ts";
import type { StoredStep } from "./journal.ts";
import { type Conversation, type Message, messages } from "./tables.ts";

export const readMessage = rowReader(messages);

/** The newest format of `messages.detail` that this build reads. */
export const MESSAGE_VERSION = 1;
export const MAX_ATTEMPTS = 6;
/** The most messages that one turn answers. */
const BATCH = 100;

export interface Waiting {
  messages: Message[];
  steps: StoredStep[];
  /** The last message of a turn that an earlier attempt opened. */
  openUntil: number | null;
}

export type Plan =
  /** Everything that waited was withdrawn or erased. */
  | { action: "skip" }
  | { action: "leave" }
  | { action: "cancel" | "give_up" | "command" | "answer"; messages: Message[] };

export async function loadWaiting(db: Db, conversation: Conversation): Promise<Waiting> {
  const { id, answeredSeq, session, historyFrom, turnId } = conversation;
  const [row] = await quickRows<{
    messages: RawRow[] | null;
    steps: StoredStep[] | null;
    open_until: number | null;
  }>(
    db,
    sql`select
      (select json_agg(m order by seq) from (
        select * from talaria.messages
        where conversation_id = ${id} and seq > ${answeredSeq} and kind in ('chat', 'request', 'queued_command')
        order by seq limit ${sql.raw(String(BATCH))}) m) as messages,
      (select json_agg(json_build_object('id', id, 'turnId', turn_id, 'body', body) order by id) from talaria.steps
        where conversation_id = ${id} and session = ${session} and id >= ${historyFrom} and parent_call is null) as steps,
      (select to_seq from talaria.turns where id = ${turnId}::uuid) as open_until`,
  );
  return {
    messages: (row?.messages ?? []).map(readMessage),
    steps: row?.steps ?? [],
    openUntil: row?.open_until ?? null,
  };
}

export function planTurn(
  { stopSeq, attempts }: Pick<Conversation, "stopSeq" | "attempts">,
  { messages: waiting, openUntil }: Omit<Waiting, "steps">,
): Plan {
  const messages =
    openUntil === null ? nextBatch(waiting, stopSeq) : waiting.filter(({ seq }) => seq <= openUntil);
  const [first] = messages;
  if (!first) return { action: "skip" };
  if (messages.some(({ version }) => version > MESSAGE_VERSION)) return { action: "leave" };
  if (first.kind !== "queued_command" && first.seq < stopSeq) return { action: "cancel", messages };
  if (attempts > MAX_ATTEMPTS) return { action: "give_up", messages };
  return { action: first.kind === "queued_command" ? "command" : "answer", messages };
}

/** Chat messages go together, up to anything that stands alone and never across a `/stop`. */
function nextBatch(waiting: Message[], stopSeq: number): Message[] {
  const [first] = waiting;
  if (first?.kind !== "chat") return waiting.slice(0, 1);
  const end = waiting.findIndex(({ kind, seq }) => kind !== "chat" || seq < stopSeq !== first.seq < stopSeq);
  return end === -1 ? waiting : waiting.slice(0, end);
}
