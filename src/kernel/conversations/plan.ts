// What a worker does with a conversation that it has claimed.

import type { SQL } from "drizzle-orm";
import { sql } from "drizzle-orm";
import { rowReader } from "../../db/database.ts";
import type { Conversation, Message } from "../types.ts";
import type { StoredStep } from "./journal.ts";
import { messages, WANTED_KINDS } from "./tables.ts";

export const readMessage = rowReader(messages);

export const MAX_ATTEMPTS = 6;

export interface Waiting {
  messages: Message[];
  steps: StoredStep[];
  /** The turn that an earlier attempt opened. */
  open: { toSeq: number; outageSince: string | null } | null;
  /** The sender of the first message has been deactivated. */
  deactivated?: boolean;
}

export type Plan =
  /** Everything that waited was withdrawn or erased. */
  { action: "skip" } | { action: "cancel" | "give_up" | "command" | "answer"; messages: Message[] };

/** The condition on `messages` for a conversation's inbox. A message that joined a turn leaves it with that turn. */
export function inboxOf({ id, answeredSeq, turnId }: Record<"id" | "answeredSeq" | "turnId", unknown>): SQL {
  return sql`conversation_id = ${id} and seq > ${answeredSeq} and kind in ${WANTED_KINDS} and detail->>'answered' is null
    and (detail->>'joined' is null or detail->>'joined' = ${turnId}::text)`;
}

export function planTurn(
  { stopSeq, attempts }: Pick<Conversation, "stopSeq" | "attempts">,
  { messages: waiting, open, deactivated }: Omit<Waiting, "steps">,
): Plan {
  const messages = open
    ? waiting.filter(({ seq, detail }) => seq <= open.toSeq || detail.joined)
    : nextBatch(waiting, stopSeq);
  const [first] = messages;
  if (!first) return { action: "skip" };
  if (deactivated || (first.kind !== "queued_command" && first.seq < stopSeq))
    return { action: "cancel", messages };
  if (attempts > MAX_ATTEMPTS) return { action: "give_up", messages };
  return { action: first.kind === "queued_command" ? "command" : "answer", messages };
}

/** A turn has one actor, so it takes one person's consecutive chat messages, and none from across a `/stop`. */
function nextBatch(waiting: Message[], stopSeq: number): Message[] {
  const [first] = waiting;
  if (first?.kind !== "chat") return waiting.slice(0, 1);
  const belongs = ({ kind, person, seq, detail }: Message): boolean =>
    kind === "chat" &&
    person === first.person &&
    seq < stopSeq === first.seq < stopSeq &&
    detail.retry?.turnId === first.detail.retry?.turnId;
  const end = waiting.findIndex((message) => !belongs(message));
  return end === -1 ? waiting : waiting.slice(0, end);
}
