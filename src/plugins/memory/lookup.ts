// All that memory and skills read at the start of a turn is one statement.
import { type SQL, sql } from "drizzle-orm";
import { quickRows } from "../../db/database.ts";
import type { Turn } from "../../sdk/plugin.ts";

/** Adds a query to the statement, and returns the reader of its rows. No query gives no rows. */
export type Lookup = <Row>(query: (turn: Turn) => SQL | undefined) => (turn: Turn) => Promise<Row[]>;

export function createLookup(): Lookup {
  const queries: ((turn: Turn) => SQL | undefined)[] = [];
  const results = new WeakMap<Turn, { steps: number; found: Promise<unknown[][]> }>();
  const run = async (turn: Turn): Promise<unknown[][]> => {
    const parts = queries.map((query) => {
      const part = query(turn);
      return part ? sql`(select json_agg(part) from (${part}) part)` : sql`null`;
    });
    const [row] = await quickRows<{ found: unknown[][] }>(
      turn.core.db,
      sql`select json_build_array(${sql.join(parts, sql`, `)}) as found`,
    );
    return row?.found ?? [];
  };
  return <Row>(query: (turn: Turn) => SQL | undefined) => {
    const place = queries.push(query) - 1;
    return async (turn: Turn) => {
      let result = results.get(turn);
      // A prefix that is rebuilt later in the turn must see what the turn has written.
      if (result?.steps !== turn.steps.length) {
        result = { steps: turn.steps.length, found: run(turn) };
        results.set(turn, result);
      }
      return ((await result.found)[place] ?? []) as Row[];
    };
  };
}

export function incomingText({ messages }: Turn): string {
  return messages.map(({ text }) => text).join("\n");
}
