// Statements that are ready at the same moment share one round trip and one commit.
// None waits to fill a group, none is answered before the commit, and none fails or stalls for another's sake.
import { DrizzleQueryError, type Query } from "drizzle-orm";
import type postgres from "postgres";
import type { RawRow } from "./database.ts";

/** A group runs on one connection, and holds its members' locks until the last is done. */
const LARGEST_GROUP = 24;

/** Far below `deadlock_timeout`, so it is always the group that gives way. */
const IMPATIENCE = { sql: "select set_config('lock_timeout', '25ms', true)", params: [] };

interface Member {
  query: Query;
  resolve(rows: Promise<RawRow[]>): void;
}

export function groupCommit(client: postgres.Sql): (query: Query) => Promise<RawRow[]> {
  const prepared = ({ sql, params }: Query): postgres.PendingQuery<RawRow[]> =>
    client.unsafe<RawRow[]>(sql, params as postgres.ParameterOrJSON<never>[], { prepare: true });

  const send = (group: Member[]): void => {
    const together =
      group.length > 1
        ? client.batch([IMPATIENCE, ...group.map(({ query }) => query)].map(prepared))
        : undefined;
    for (const [index, { query, resolve }] of group.entries()) {
      const result = together?.then(
        (results) => results[index + 1] ?? [],
        // After any other failure, such as a lost connection, the group may have committed.
        (error: postgres.PostgresError) =>
          error.severity === "ERROR" ? prepared(query) : Promise.reject(error),
      );
      resolve(
        (result ?? prepared(query)).catch((error: Error) => {
          throw new DrizzleQueryError(query.sql, query.params, error);
        }),
      );
    }
  };

  const waiting: Member[] = [];
  const flush = (): void => send(waiting.splice(0));
  return (query) =>
    new Promise((resolve) => {
      const count = waiting.push({ query, resolve });
      if (count === LARGEST_GROUP) flush();
      else if (count === 1) setImmediate(flush);
    });
}
