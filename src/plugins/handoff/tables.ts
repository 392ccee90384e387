import { sql } from "drizzle-orm";
import { boolean, index, json, text, uniqueIndex, uuid } from "drizzle-orm/pg-core";
import type { JsonObject, Mandate, Place } from "../../sdk/index.ts";
import { conversationId, instant, talaria } from "../../sdk/tables.ts";

/** A question that was put to the people on duty. */
export const handoffs = talaria.table(
  "handoffs",
  {
    id: uuid().primaryKey().defaultRandom(),
    tenant: text().notNull(),
    agent: text().notNull(),
    code: text().notNull(),
    conversationId: conversationId(),
    /** The turn in which the question was asked. */
    turnId: uuid(),
    person: text(),
    mandate: json().$type<Mandate>().notNull(),
    address: json().$type<JsonObject>().notNull(),
    question: text().notNull(),
    sources: text().array().notNull(),
    /** The chat whose members may answer, and where in it the question was posted. */
    dutyChat: text().notNull(),
    dutyPlace: json().$type<Place>().notNull(),
    status: text().$type<"pending" | "answered" | "expired" | "withdrawn">().notNull().default("pending"),
    /** These three go when one of `answerSources` is erased. */
    answer: text(),
    answeredBy: text(),
    answeredName: text(),
    answerSources: text().array().notNull().default(sql`'{}'`),
    /** Its author has made it an approved answer. */
    kept: boolean().notNull().default(false),
    /** A turn of its conversation has been told how it ended. */
    told: boolean().notNull().default(false),
    /** The time of the reminder, and after that the deadline. */
    dueAt: instant().notNull(),
    expiresAt: instant().notNull(),
    createdAt: instant().notNull(),
  },
  (t) => [
    uniqueIndex("handoffs_code").on(t.tenant, t.code),
    index("handoffs_time").on(t.tenant, t.createdAt),
    index("handoffs_conversation").on(t.conversationId),
    index("handoffs_turn").on(t.turnId),
    index("handoffs_due").on(t.dueAt).where(sql`status = 'pending'`),
  ],
);

export type Handoff = typeof handoffs.$inferSelect;
