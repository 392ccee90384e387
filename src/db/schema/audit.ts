import { bigint, index, text } from "drizzle-orm/pg-core";
import { createdAt, talaria } from "./base.ts";

/** Who read or changed what. Append-only, and it holds ids, never content. */
export const audit = talaria.table(
  "audit",
  {
    id: bigint({ mode: "number" }).primaryKey().generatedByDefaultAsIdentity(),
    tenant: text().notNull(),
    /** An API key's name, `admin_token`, or the person who acted in chat. */
    actor: text().notNull(),
    /** Such as `memory.edit`. */
    action: text().notNull(),
    target: text().notNull(),
    createdAt: createdAt(),
  },
  (t) => [index("audit_order").on(t.tenant, t.id)],
);
