import { index, json, text, uuid } from "drizzle-orm/pg-core";
import { createdAt, instant, talaria } from "../../db/columns.ts";
import { conversationId } from "../../kernel/conversations/reference.ts";
import type { MessageDetail } from "../../kernel/index.ts";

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
    lastRunAt: instant(),
    /** The detail of the message that each occurrence becomes. It fixes the destination. */
    detail: json().$type<MessageDetail>().notNull(),
    createdAt: createdAt(),
  },
  (t) => [index("schedules_due").on(t.nextAt), index("schedules_conversation").on(t.conversationId)],
);

export type Schedule = typeof schedules.$inferSelect;
