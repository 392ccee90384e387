import { sql } from "drizzle-orm";
import { index, json, text, uniqueIndex, uuid } from "drizzle-orm/pg-core";
import { createdAt, instant, talaria } from "../../db/columns.ts";
import { conversationId } from "../../kernel/conversations/reference.ts";
import type { MessageDetail } from "../../kernel/index.ts";
import type { JsonObject } from "../../text/json.ts";

export type ApprovalOutcome = "approved" | "denied" | "withdrawn" | "expired";

/** One tool call that waits, or waited, for an approver. */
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
    speaker: text(),
    messageId: uuid(),
    /**
     * The detail of the message that the decision becomes. Rows from the first release have none: there the turn
     * itself is paused.
     */
    detail: json().$type<MessageDetail>(),
    /** The other conversations in which the request was posted. */
    postedIn: uuid().array(),
    status: text().$type<"pending" | ApprovalOutcome>().notNull().default("pending"),
    decidedBy: text(),
    reason: text(),
    expiresAt: instant().notNull(),
    createdAt: createdAt(),
  },
  (t) => [
    uniqueIndex("approvals_call").on(t.turnId, t.callKey),
    index("approvals_conversation").on(t.conversationId),
    index("approvals_pending").on(t.tenant, t.code).where(sql`status = 'pending'`),
  ],
);

export type Approval = typeof approvals.$inferSelect;
