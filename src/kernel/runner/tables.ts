import { text } from "drizzle-orm/pg-core";
import { instant, talaria } from "../../db/columns.ts";

/** When each deployment-wide job last started. */
export const jobs = talaria.table("jobs", {
  name: text().primaryKey(),
  startedAt: instant().notNull(),
});
