// Statements that are ready at the same moment share one round trip and one commit. None waits to fill a
// group, none is answered before the commit, and none fails for another's sake. A statement that meets a
// long-held lock waits here, holding no connection, so an erasure in one tenant stalls no other.
import { setTimeout as sleep } from "node:timers/promises";
import { DrizzleQueryError, type Query } from "drizzle-orm";
import type postgres from "postgres";
import type { Db, RawRow } from "./database.ts";

/** A group runs on one connection, and holds its members' locks until the last is done. */
const LARGEST_GROUP = 24;

/** Far below `deadlock_timeout`, so it is always the group that gives way. */
const IMPATIENCE = { sql: "select set_config('lock_timeout', '25ms', true)", params: [] };
const LOCK_NOT_AVAILABLE = "55P03";
const LONGEST_PAUSE_MS = 1000;

interface Member {
  query: Query;
  mayRetry?(): Promise<void> | undefined;
  resolve(rows: Promise<RawRow[]>): void;
}

/** A statement fails once it has waited `lockWaitMs` for a lock. */
export function groupCommit(
  client: postgres.Sql,
  lockWaitMs: number = 60_000,
): NonNullable<Db["groupCommit"]> {
  const prepared = ({ sql, params }: Query): postgres.PendingQuery<RawRow[]> =>
    client.unsafe<RawRow[]>(sql, params as postgres.ParameterOrJSON<never>[], { prepare: true });
  const together = async (queries: Query[]): Promise<RawRow[][]> =>
    (await client.batch([IMPATIENCE, ...queries].map(prepared))).slice(1);

  const alone = async ({ query, mayRetry }: Member): Promise<RawRow[]> => {
    const deadline = performance.now() + lockWaitMs;
    for (let pauseMs = 10; ; pauseMs = Math.min(pauseMs * 2, LONGEST_PAUSE_MS)) {
      try {
        return (await together([query]))[0] ?? [];
      } catch (error) {
        if ((error as postgres.PostgresError).code !== LOCK_NOT_AVAILABLE || performance.now() > deadline)
          throw error;
        await sleep(pauseMs * (0.5 + Math.random()));
        await mayRetry?.();
      }
    }
  };

  const send = (group: Member[]): void => {
    const results = group.length > 1 ? together(group.map(({ query }) => query)) : undefined;
    for (const [index, member] of group.entries()) {
      const { query, resolve } = member;
      const shared = results?.then(
        (all) => all[index] ?? [],
        // After any other failure, such as a lost connection, the group may have committed.
        (error: postgres.PostgresError) =>
          error.severity === "ERROR" ? alone(member) : Promise.reject(error),
      );
      resolve(
        (shared ?? alone(member)).catch((error: Error) => {
          throw new DrizzleQueryError(query.sql, query.params, error);
        }),
      );
    }
  };

  const waiting: Member[] = [];
  const flush = (): void => send(waiting.splice(0));
  return (query, mayRetry) =>
    new Promise((resolve) => {
      const count = waiting.push({ query, mayRetry, resolve });
      if (count === LARGEST_GROUP) flush();
      else if (count === 1) setImmediate(flush);
    });
}
