import { index, primaryKey, text, timestamp, uuid } from "drizzle-orm/pg-core";
import { conversationId, talaria } from "../../sdk/tables.ts";

/** A task's state is that of its conversation, so none is kept here. */
export const tasks = talaria.table(
  "tasks",
  {
    tenant: text().notNull(),
    /** It is short, since people type it. */
    id: text().notNull(),
    /** The child conversation in which it runs. */
    conversationId: conversationId(),
    /** The turn that started it. */
    turnId: uuid().notNull(),
    person: text(),
    title: text().notNull(),
    /** It is kept in milliseconds, as a page's cursor holds it. */
    createdAt: timestamp({ withTimezone: true, precision: 3 }).notNull().defaultNow(),
  },
  (t) => [
    primaryKey({ columns: [t.tenant, t.id] }),
    index("tasks_time").on(t.tenant, t.createdAt),
    index("tasks_conversation").on(t.conversationId),
    index("tasks_turn").on(t.turnId),
  ],
);
