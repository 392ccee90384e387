import { sql } from "drizzle-orm";
import { index, json, primaryKey, text, uniqueIndex, uuid } from "drizzle-orm/pg-core";
import { createdAt, instant, talaria } from "../../db/columns.ts";
import { conversationId, conversations, type MessageDetail } from "../../kernel/conversations/tables.ts";
import type { JsonObject } from "../../text/json.ts";

/** One tool call that waits, or waited, for an admin. */
export const approvals = talaria.table(
  "approvals",
  {
    id: uuid().primaryKey().defaultRandom(),
    tenant: text().notNull(),
    conversationId: conversationId(),
    turnId: uuid().notNull(),
    /** A digest of the call's place in the turn, its tool and its arguments. */
    callKey: text().notNull(),
    code: text().notNull(),
    tool: text().notNull(),
    input: json().$type<JsonObject>().notNull(),
    /** Whose message led to the call. */
    person: text(),
    status: text().$type<"pending" | "approved" | "denied" | "expired">().notNull().default("pending"),
    expiresAt: instant().notNull(),
    createdAt: createdAt(),
  },
  (t) => [
    uniqueIndex("approvals_call").on(t.turnId, t.callKey),
    index("approvals_conversation").on(t.conversationId),
    index("approvals_pending").on(t.tenant, t.code).where(sql`status = 'pending'`),
  ],
);

/** A stranger who asked to talk to the bot. Once approved, they count as listed under `allow`. */
export const pairings = talaria.table(
  "pairings",
  {
    tenant: text().notNull(),
    channel: text().notNull(),
    person: text().notNull(),
    name: text(),
    code: text().notNull(),
    status: text().$type<"pending" | "approved" | "denied">().notNull().default("pending"),
    /** Where to tell them that they are in. */
    conversationId: uuid().references(() => conversations.id, { onDelete: "set null" }),
    address: json().$type<JsonObject>().notNull(),
    toldAt: instant().notNull(),
    /** The end of the code, or of a denial. An approval does not end. */
    expiresAt: instant().notNull(),
    createdAt: createdAt(),
  },
  (t) => [primaryKey({ columns: [t.tenant, t.person] }), uniqueIndex("pairings_code").on(t.tenant, t.code)],
);

export const schedules = talaria.table(
  "schedules",
  {
    id: uuid().primaryKey(),
    tenant: text().notNull(),
    conversationId: conversationId(),
    person: text(),
    speaker: text(),
    prompt: text().notNull(),
    /** Null for a one-off. */
    cron: text(),
    timezone: text().notNull(),
    nextAt: instant().notNull(),
    /** Of the message that each occurrence becomes. It fixes the destination. */
    detail: json().$type<MessageDetail>().notNull(),
    createdAt: createdAt(),
  },
  (t) => [index("schedules_due").on(t.nextAt), index("schedules_conversation").on(t.conversationId)],
);

export type Schedule = typeof schedules.$inferSelect;
