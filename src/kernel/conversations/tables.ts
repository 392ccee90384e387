// What the model has seen is stored as `json`: `jsonb` reorders keys, which would miss the prompt cache.

import { sql } from "drizzle-orm";
import {
  bigint,
  boolean,
  index,
  integer,
  json,
  primaryKey,
  text,
  uniqueIndex,
  uuid,
} from "drizzle-orm/pg-core";
import type { Prefix } from "../../agent/request.ts";
import type { Step } from "../../agent/steps.ts";
import { bytea, createdAt, instant, talaria } from "../../db/columns.ts";
import type { ConversationKey } from "../../sdk/turn.ts";
import type { JsonObject } from "../../text/json.ts";

export interface StoredPrefix extends Prefix {
  /** The settings, tools and `prefix_version` that it was built for. */
  builtFor: string;
  /** Where its text came from, as far as the plug-ins have said. */
  sources?: string[];
}

const counter = () => integer().notNull().default(0);

export const conversations = talaria.table(
  "conversations",
  {
    id: uuid().primaryKey().defaultRandom(),
    tenant: text().notNull(),
    agent: text().notNull(),
    channel: text().notNull(),
    sessionKey: text().notNull(),
    audience: text().notNull(),

    kind: text().$type<ConversationKey["kind"]>().notNull(),
    /** What the platform calls the group and the thread, as last heard. A child has its title for a topic. */
    chatName: text(),
    topic: text(),
    /** The conversation that this one works for. */
    parentId: uuid(),
    hasChildren: boolean().notNull().default(false),
    session: integer().notNull().default(1),

    /** Messages are numbered from 1. These are the last of each sort. */
    lastSeq: counter(),
    wantedSeq: counter(),
    answeredSeq: counter(),
    observedSeq: counter(),
    stopSeq: counter(),
    /** How many messages wait for an answer. */
    pending: counter(),
    waitingSince: instant(),
    /** When to wake it if nothing else has. Null while there is no work. */
    wakeDue: instant(),
    notBefore: instant(),
    /** It found all of its tenant's slots taken, and waits for a finishing turn to wake it. */
    blocked: boolean().notNull().default(false),

    leaseEpoch: counter(),
    leaseUntil: instant(),
    /** One of the tenant's `concurrent_turns`, held with the lease. */
    slot: integer(),
    attempts: counter(),
    turnId: uuid(),

    prefix: json().$type<StoredPrefix>(),
    /** Raised by an edit from outside, to have the prefix rebuilt. */
    prefixVersion: counter(),
    /** Raised by an erasure, so that a running turn stores nothing made from what it read before. */
    erasures: counter(),
    /** The first step that a request still needs. */
    historyFrom: bigint({ mode: "number" }).notNull().default(0),
    /** The `answered_seq` at which its history was last folded, or found short enough. */
    foldedSeq: counter(),
    /** The end of the lease on a fold, or of the pause after one that failed. */
    foldingUntil: instant(),
    lastTurnAt: instant(),
    createdAt: createdAt(),
  },
  (t) => [
    uniqueIndex("conversations_key").on(t.tenant, t.sessionKey),
    uniqueIndex("conversations_slot").on(t.tenant, t.slot).where(sql`slot is not null`),
    index("conversations_due").on(t.tenant, t.wakeDue).where(sql`wake_due is not null`),
    index("conversations_blocked").on(t.tenant, t.waitingSince).where(sql`blocked`),
    index("conversations_children").on(t.parentId).where(sql`parent_id is not null`),
    // A row enters this only as its turn ends, so the other writes of a turn add no entry.
    index("conversations_unfolded")
      .on(t.tenant, t.agent, t.lastTurnAt)
      .where(sql`wake_due is null and folded_seq < answered_seq`),
    index("conversations_audience").on(t.tenant, t.audience),
  ],
);

const conversationId = () =>
  uuid()
    .notNull()
    .references(() => conversations.id, { onDelete: "cascade" });

export type MessageKind =
  /** Answered together with the others that wait. */
  | "chat"
  /** Answered in a turn of its own. */
  | "request"
  | "queued_command"
  /** A command that acted at once. */
  | "command"
  | "observed"
  | "reply"
  | "imported"
  /** Withdrawn or erased. Only the key remains, to refuse a redelivery. */
  | "dropped";

/** The kinds that wait for an answer. */
export const WANTED: MessageKind[] = ["chat", "request", "queued_command"];
export const WANTED_KINDS = sql.raw(`('${WANTED.join("', '")}')`);

/** A condition on `messages`. */
export const IS_COMMAND = sql`kind in ('command', 'queued_command')`;

export interface DeferredCall {
  turnId: string;
  /** A sub-agent's call has a path, as in `outer/inner`. */
  callId: string;
}

export interface MessageDetail {
  /** Where the answer goes, in the channel's own terms. */
  address?: JsonObject;
  admin?: boolean;
  /** The chat's settings at admission. */
  mayTeach?: boolean;
  observe?: number;
  control?: "asker";
  /** The sender's other ids and the chat's, by which the message is admitted again before it runs. */
  aliases?: string[];
  chatIds?: string[];
  /** A webhook's `deliver_to` brought it into this chat. */
  relayed?: true;
  /** The id that its turn takes, for a caller that records it beforehand. */
  turnId?: string;
  mentions?: { id: string; name: string }[];
  /** The platform's id of the message that its thread starts under. */
  under?: string;
  /** It opened a thread, so the chat's last messages are its context. */
  opensThread?: true;
  /** Chatter under `respond: auto`. It is `mixed` if it stands for a burst in which others spoke too. */
  unasked?: "own" | "mixed";
  /** The turn that was running when it came, and that read it. */
  joined?: string;
  /** It takes up a deferred call of an earlier turn. `asked` is what the actor had said then. */
  resume?: DeferredCall & { asked: string; refused?: boolean; origin?: DeferredCall };
  /** The turn whose model wrote it. */
  writtenIn?: string;
  /** The sources of the documents in the history that its writer was shown. */
  drawsOn?: string[];
  /** The names of its rows in `message_files`. */
  files?: string[];
  /** Its sender is on the line, so it does not wait out an outage. */
  callerWaits?: boolean;
  /** Talaria or a model wrote it on its person's behalf. */
  event?: true;
  /** Nobody asked, so the agent may post nothing. */
  maySkip?: boolean;
  /** It was answered or cancelled ahead of its turn, and is no longer in the inbox. */
  answered?: true;
  /** Its turn failed, and runs again. The steps up to `afterStep` are history, and not resumed. */
  retry?: { turnId: string; afterStep?: number };
  /** Belongs to the channel or plug-in that stored the message. */
  extra?: JsonObject;
}

/** Everything said in a conversation. The rows past `answered_seq` are its inbox. */
export const messages = talaria.table(
  "messages",
  {
    id: uuid().primaryKey().defaultRandom(),
    tenant: text().notNull(),
    channel: text().notNull(),
    sourceId: text(),
    conversationId: uuid().references(() => conversations.id, { onDelete: "set null" }),
    seq: integer().notNull(),
    kind: text().$type<MessageKind>().notNull(),
    person: text(),
    speaker: text(),
    text: text().notNull(),
    detail: json().$type<MessageDetail>().notNull().default({}),
    indexed: boolean().notNull().default(false),
    createdAt: createdAt(),
  },
  (t) => [
    uniqueIndex("messages_source").on(t.tenant, t.channel, t.sourceId).where(sql`source_id is not null`),
    uniqueIndex("messages_order").on(t.conversationId, t.seq),
    index("messages_unindexed").on(t.tenant).where(sql`not indexed`),
    index("messages_person").on(t.tenant, t.person).where(sql`person is not null`),
    index("messages_time").on(t.tenant, t.createdAt),
    index("messages_commands").on(t.tenant, t.createdAt).where(IS_COMMAND),
    index("messages_withdrawn")
      .on(t.conversationId)
      .where(sql`kind = 'dropped' and conversation_id is not null`),
  ],
);

/** The files that came inside a request to the API. They wait here for its turn, as a platform's wait on the platform. */
export const messageFiles = talaria.table(
  "message_files",
  {
    id: uuid().primaryKey().defaultRandom(),
    messageId: uuid()
      .notNull()
      .references(() => messages.id, { onDelete: "cascade" }),
    position: integer().notNull(),
    name: text().notNull(),
    content: bytea().notNull(),
    createdAt: createdAt(),
  },
  (t) => [uniqueIndex("message_files_order").on(t.messageId, t.position)],
);

export type TurnStatus = "running" | "completed" | "failed" | "cancelled";

export const turns = talaria.table(
  "turns",
  {
    id: uuid().primaryKey(),
    tenant: text().notNull(),
    conversationId: conversationId(),
    session: integer().notNull(),
    /** The messages that it answers. */
    fromSeq: integer().notNull(),
    toSeq: integer().notNull(),
    status: text().$type<TurnStatus>().notNull(),
    /** Why it ended as it did. */
    reason: text(),
    reply: text(),
    /** For the operator; never shown in chat. */
    error: text(),
    iterations: counter(),
    stopTool: text(),
    /** The settings that it ended under, and the model that spoke last. */
    settingsVersion: text(),
    model: text(),
    /** The sources of the skills, notes and documents that the model was given. */
    used: text().array(),
    /** How long after its last message the model began to write. Only a turn that answered has it. */
    firstWordsMs: integer(),
    /** When the turn first found its model down, in the outage that it is waiting out. */
    outageSince: instant(),
    createdAt: createdAt(),
    endedAt: instant(),
  },
  (t) => [index("turns_order").on(t.conversationId, t.toSeq), index("turns_time").on(t.tenant, t.createdAt)],
);

/** The journal of each turn, and so the model's history. Append-only. */
export const steps = talaria.table(
  "steps",
  {
    id: bigint({ mode: "number" }).primaryKey().generatedByDefaultAsIdentity(),
    conversationId: conversationId(),
    session: integer().notNull(),
    turnId: uuid().notNull(),
    /** For a sub-agent's step, the call that started it. */
    parentCall: text(),
    body: json().$type<Step>().notNull(),
    /** The body as requests show it, once a trim has left out its media or most of its text. */
    trimmed: json().$type<Step>(),
    /** All that `body` names. */
    sources: text().array(),
    createdAt: createdAt(),
  },
  (t) => [
    index("steps_order").on(t.conversationId, t.session, t.id),
    index("steps_sources").using("gin", t.sources).where(sql`sources <> '{}'`),
    index("steps_of_sub_agents").on(t.createdAt).where(sql`parent_call is not null`),
  ],
);

/** The latest name of each person whom a platform has named. See speakers.ts. */
export const speakers = talaria.table(
  "speakers",
  {
    tenant: text().notNull(),
    person: text().notNull(),
    name: text().notNull(),
    /** The message that has the name. */
    messageId: uuid().notNull(),
    /** The ids of their DMs. */
    dms: uuid().array().notNull(),
  },
  (t) => [primaryKey({ columns: [t.tenant, t.person] })],
);

/** What the last day's totals need of a turn that was erased. It names no chat and no person. */
export const erasedTurns = talaria.table(
  "erased_turns",
  {
    id: uuid().primaryKey().defaultRandom(),
    tenant: text().notNull(),
    failed: boolean().notNull(),
    milliseconds: bigint({ mode: "number" }),
    createdAt: createdAt(),
  },
  (t) => [index("erased_turns_time").on(t.tenant, t.createdAt)],
);

/** The erasures that have begun their batches and not yet ended. */
export const erasures = talaria.table(
  "erasures",
  {
    tenant: text().notNull(),
    kind: text().$type<"person" | "conversation">().notNull(),
    target: text().notNull(),
    caller: text().notNull(),
    touchedAt: createdAt(),
  },
  (t) => [primaryKey({ columns: [t.tenant, t.kind, t.target] })],
);

export type ConversationRow = typeof conversations.$inferSelect;
export type MessageRow = typeof messages.$inferSelect;
export type TurnRow = typeof turns.$inferSelect;
