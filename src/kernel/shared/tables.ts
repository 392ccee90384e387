import { primaryKey, text } from "drizzle-orm/pg-core";
import { createdAt, talaria } from "../../db/columns.ts";

/** Which tenant of a shared channel each message, code and person's choice belongs to. It holds ids only. */
export const sharedOwners = talaria.table(
  "shared_owners",
  {
    channel: text().notNull(),
    /** A message's id, or a key from owners.ts. */
    key: text().notNull(),
    /** Empty in the owner's row. A tenant that was only shown the message has a row with its name here. */
    reader: text().notNull().default(""),
    tenant: text().notNull(),
    createdAt: createdAt(),
  },
  (t) => [primaryKey({ columns: [t.channel, t.key, t.reader] })],
);
