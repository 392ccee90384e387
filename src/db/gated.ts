import type { Query } from "drizzle-orm";
import { PgDatabase, PgDialect } from "drizzle-orm/pg-core";
import type { Db } from "./database.ts";

type Transaction = Parameters<Parameters<Db["transaction"]>[0]>[0];

const dialect = new PgDialect({ casing: "snake_case" });

/**
 * The same pool, but `gate` comes before each statement, each transaction and its commit, and may refuse it or make it
 * wait. `count` hears when a statement outside a transaction has passed the gate, and when it has ended.
 */
export function gated(
  db: Db,
  gate: (inside?: Db) => Promise<void> | undefined,
  count: (change: 1 | -1) => void,
): Db {
  const behind =
    <Args extends unknown[], Result>(work: (...args: Args) => Promise<Result>) =>
    async (...args: Args): Promise<Result> => {
      const wait = gate();
      if (wait) await wait;
      count(1);
      try {
        return await work(...args);
      } finally {
        count(-1);
      }
    };
  const { groupCommit } = db;
  const inner = db._.session;
  const session: typeof inner = Object.assign(Object.create(inner), {
    async transaction<Result>(work: (tx: Transaction) => Promise<Result>): Promise<Result> {
      const wait = gate();
      if (wait) await wait;
      return inner.transaction(async (tx) => {
        const result = await work(tx);
        await gate(tx);
        return result;
      });
    },
    prepareQuery(...args: Parameters<typeof inner.prepareQuery>) {
      const prepared = inner.prepareQuery(...args);
      // Both drivers have `all`; drizzle leaves it out of their common type.
      const { execute, all } = prepared as typeof prepared & { all(): Promise<unknown> };
      return Object.assign(prepared, {
        execute: behind(execute.bind(prepared)),
        all: behind(all.bind(prepared)),
      });
    },
  });
  return Object.assign(new PgDatabase(dialect, session, undefined), {
    gate,
    groupCommit: groupCommit && behind((query: Query) => groupCommit(query, gate)),
  });
}
