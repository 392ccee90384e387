import { uuid } from "drizzle-orm/pg-core";
import { conversations } from "./tables.ts";

/** A column for a plug-in's table. Its rows are deleted with their conversation. */
export const conversationId = () =>
  uuid()
    .notNull()
    .references(() => conversations.id, { onDelete: "cascade" });
