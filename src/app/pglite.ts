// The server's end of the PGlite thread. It has as much of PGlite's interface as Drizzle and BullMQ use.

import { EventEmitter } from "node:events";
import { Worker } from "node:worker_threads";
import type { QueryOptions, Results } from "@electric-sql/pglite";
import type { ThreadRequest, ThreadResponse } from "./pglite-thread.ts";

type StatementResult = Pick<Results, "rows" | "affectedRows">;

interface PgliteSession {
  query(text: string, params?: readonly unknown[], options?: QueryOptions): Promise<StatementResult>;
}

export interface PGliteClient extends PgliteSession {
  transaction<T>(work: (session: PgliteSession) => Promise<T>): Promise<T>;
  /** Emits `notification`. */
  events: EventEmitter;
  close(): Promise<void>;
}

/** Without `path`, the database is in memory. Statements wait until it has opened, and fail if it cannot. */
export function startPGlite(path: string | undefined): PGliteClient {
  // A thread runs compiled code, even when its parent runs from the source.
  const thread = new Worker(new URL("../../dist/app/pglite-thread.js", import.meta.url), {
    workerData: path,
    execArgv: [],
  });
  const events = new EventEmitter().setMaxListeners(0);
  /** The thread answers in the order of the requests. */
  const waiting: { resolve(result: StatementResult): void; reject(error: Error): void }[] = [];
  let ended: Error | undefined;
  const end = (error: Error): void => {
    ended ??= error;
    for (const { reject } of waiting.splice(0)) reject(ended);
  };
  thread.on("error", end).on("exit", () => end(new Error("The embedded database is closed.")));
  thread.on("message", (response: ThreadResponse) => {
    if ("notification" in response) events.emit("notification", response.notification);
    else if ("error" in response) waiting.shift()?.reject(Object.assign(new Error(), response.error));
    else waiting.shift()?.resolve(withBuffers(response.result));
  });
  const send = (request: ThreadRequest): Promise<StatementResult> =>
    new Promise((resolve, reject) => {
      if (ended) throw ended;
      thread.postMessage(request);
      waiting.push({ resolve, reject });
    });
  // Drizzle's parsers all leave their text as it is.
  const query: PgliteSession["query"] = (text, params, { rowMode, parsers = {} } = {}) =>
    send({ text, params, rowMode, unparsed: Object.keys(parsers).map(Number) });

  /** There is one connection, so everything else waits for an open transaction. */
  let free: Promise<unknown> = Promise.resolve();
  return {
    events,
    query: (...statement) => free.then(() => query(...statement)),
    transaction(work) {
      const done = free.then(() => inTransaction(query, work));
      free = done.catch(() => undefined);
      return done;
    },
    async close() {
      await free.then(() => send("close")).finally(() => thread.terminate());
    },
  };
}

async function inTransaction<T>(
  query: PgliteSession["query"],
  work: (session: PgliteSession) => Promise<T>,
): Promise<T> {
  let open = true;
  await query("begin");
  try {
    const result = await work({
      query: (...statement) =>
        open ? query(...statement) : Promise.reject(new Error("The transaction has ended.")),
    });
    open = false;
    await query("commit");
    return result;
  } catch (error) {
    open = false;
    await query("rollback");
    throw error;
  }
}

/** A `Buffer` arrives from another thread as a plain array of bytes. */
function withBuffers(result: StatementResult): StatementResult {
  for (const row of result.rows) {
    for (const [key, value] of Object.entries(row))
      if (value instanceof Uint8Array) row[key] = Buffer.from(value.buffer, value.byteOffset, value.length);
  }
  return result;
}
