import { index, text, uniqueIndex, uuid } from "drizzle-orm/pg-core";
import { instant, talaria } from "../../db/columns.ts";
import { turnId } from "../../kernel/conversations/reference.ts";

/** One for each person and turn. */
export const ratings = talaria.table(
  "ratings",
  {
    id: uuid().primaryKey().defaultRandom(),
    tenant: text().notNull(),
    turnId: turnId(),
    /** `<channel>:<user id>`, or whoever called the API or signed in to the console. */
    person: text().notNull(),
    rating: text().$type<"up" | "down">().notNull(),
    comment: text(),
    at: instant().notNull(),
  },
  (t) => [uniqueIndex("ratings_key").on(t.turnId, t.person), index("ratings_time").on(t.tenant, t.at)],
);

export type Rating = typeof ratings.$inferSelect;
