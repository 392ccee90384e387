import { uuid } from "drizzle-orm/pg-core";
import { conversations, turns } from "./tables.ts";

/** A column for a plug-in's table. Its rows are deleted with their conversation. */
export const conversationId = () =>
  uuid()
    .notNull()
    .references(() => conversations.id, { onDelete: "cascade" });

/** The same for rows that are deleted with their turn. */
export const turnId = () =>
  uuid()
    .notNull()
    .references(() => turns.id, { onDelete: "cascade" });
