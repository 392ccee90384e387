// `talaria/plugin/tables`: for a plug-in that keeps its own tables, with Drizzle. It declares `migrations`, and gets
// `tenant.db`. That SQL runs with the server's rights, so every statement must name its tenant. Give each table a
// `tenant` column, and backups and a tenant's deletion take care of it.

import type { SQL, SQLWrapper } from "drizzle-orm";
import type { ConversationKey } from "./turn.ts";

export { stringArray, textArray, uuidArray } from "../db/arrays.ts";
export { bytea, createdAt, instant, talaria, varbit } from "../db/columns.ts";
export {
  type Db,
  isDatabaseError,
  isUniqueViolation,
  json,
  plannedRows,
  rowReader,
  rows,
  secondsFromNow,
  timestamp,
} from "../db/database.ts";
export { SETTLED } from "../db/marks.ts";
export { sql } from "../db/sql.ts";
export { readable } from "../kernel/conversations/readers.ts";
export { conversationId, turnId } from "../kernel/conversations/reference.ts";
export { expectInSight, isHidden } from "../kernel/conversations/sight.ts";

/** What a caller may see. An editor sees no private conversation. Each method that takes a column gives a condition. */
export interface Sight {
  limited: boolean;
  conversation(id: SQLWrapper): SQL;
  /** The turn is in sight, though the rest of its conversation may not be. */
  turn(id: SQLWrapper): SQL;
  /** The turn is in sight with all that came before it. */
  history(turnId: SQLWrapper): SQL;
  /** What is bound to no audience is in everyone's sight. */
  audience(audience: SQLWrapper): SQL;
  has(key: Pick<ConversationKey, "kind" | "audience">): boolean;
}
