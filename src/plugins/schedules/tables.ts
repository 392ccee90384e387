import { index, json, text, uuid } from "drizzle-orm/pg-core";
import type { Mandate } from "../../sdk/index.ts";
import { conversationId, createdAt, instant, talaria } from "../../sdk/tables.ts";
import type { Recipient } from "../messaging/index.ts";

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
    /** With `person` and `speaker`, it is the mandate of each occurrence. It fixes the destination. */
    detail: json().$type<Mandate["detail"]>().notNull(),
    /** Another chat or a person to post to, which the schedule's person has confirmed. */
    recipient: json().$type<Recipient>(),
    createdAt: createdAt(),
  },
  (t) => [index("schedules_due").on(t.nextAt), index("schedules_conversation").on(t.conversationId)],
);

export type Schedule = typeof schedules.$inferSelect;
