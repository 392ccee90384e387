import { type SQL, sql } from "drizzle-orm";
import { homeOf, type Tenant } from "../../sdk/index.ts";
import { readable, rows } from "../../sdk/tables.ts";

export const STATUSES = ["running", "waiting", "completed", "failed", "cancelled"] as const;

export interface Task {
  id: string;
  title: string;
  person: string | null;
  conversationId: string;
  /** Where it was started. */
  sessionKey: string;
  status: (typeof STATUSES)[number];
  createdMs: number;
}

const WAITS = sql`c.id in (select conversation_id from ${readable.waits} w where status = 'pending')`;

/** A condition for `selectTasks`. */
export const UNFINISHED = sql`(c.pending > 0 or ${WAITS})`;

export const isUnfinished = ({ status }: Task): boolean => status === "running" || status === "waiting";

/** Returns the newest first. `where` may name the task as `k` and its conversation as `c`. */
export async function selectTasks({ db, name, sight }: Tenant, where: SQL, limit: number): Promise<Task[]> {
  // If the last turn ended in a wait and none is pending, the wait was withdrawn.
  const ended = sql`select case when reason = 'deferred' or status = 'running' then 'cancelled' else status end
    from ${readable.turns} t where conversation_id = c.id order by to_seq desc limit 1`;
  const found = await rows<Task>(
    db,
    sql`select k.id, k.title, k.person, c.id as "conversationId", c.session_key as "sessionKey",
        round(extract(epoch from k.created_at) * 1000)::float8 as "createdMs",
        case when c.pending > 0 then 'running' when ${WAITS} then 'waiting' else coalesce((${ended}), 'cancelled') end as status
      from talaria.tasks k join ${readable.conversations} c on c.id = k.conversation_id
      where k.tenant = ${name} and ${sight.conversation(sql`k.conversation_id`)} and ${where}
      order by k.created_at desc, k.id desc limit ${limit}::int`,
  );
  return found.map((task) => ({ ...task, sessionKey: homeOf(task) }));
}
