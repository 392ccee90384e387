// Runs PGlite in a thread of its own, so that a slow statement holds up no request. It serves one request at a time.

import { existsSync } from "node:fs";
import { rename, rm } from "node:fs/promises";
import { parentPort, workerData } from "node:worker_threads";
import { PGlite, type PGliteOptions, parse, protocol, type Results, types } from "@electric-sql/pglite";
import { btree_gin } from "@electric-sql/pglite/contrib/btree_gin";

export interface Statement {
  text: string;
  /** Without these, the text may hold several statements. */
  params?: readonly unknown[];
  rowMode?: "array" | "object";
  /** The types whose values are left as text. */
  unparsed?: number[];
}

export type ThreadRequest = Statement | "close";

export type ThreadResponse =
  | { result: Pick<Results, "rows" | "affectedRows"> }
  | { error: { message: string } }
  | { notification: { channel: string; payload: string } };

const MAX_PREPARED = 1000;

/**
 * PGlite turns bytes into hex and back one at a time, which takes ten seconds for a 20 MB file.
 * It sends a parameter that is left as bytes in binary, though its types do not say so.
 */
const QUICK_BYTES: PGliteOptions = {
  serializers: { [types.BYTEA]: (bytes) => bytes },
  parsers: { [types.BYTEA]: (hex) => Buffer.from(hex.slice(2), "hex") },
};

const { serialize } = protocol;
const path: string | undefined = workerData;
// It is made under another name, so that a first start that is killed leaves no half-made database.
if (path && !existsSync(path)) {
  await rm(`${path}.new`, { recursive: true, force: true });
  await (await PGlite.create(`${path}.new`)).close();
  await rename(`${path}.new`, path);
}
const pglite = await PGlite.create(path, { extensions: { btree_gin }, ...QUICK_BYTES });
const respond = (response: ThreadResponse): void => parentPort?.postMessage(response);
pglite.onNotification((channel, payload) => respond({ notification: { channel, payload } }));

function exchange(...messages: Uint8Array[]): ReturnType<PGlite["execProtocolStream"]> {
  return pglite.execProtocolStream(Buffer.concat([...messages, serialize.sync()]));
}

/** PGlite's own `query` parses and plans each statement anew, which is most of what a short one costs. */
const prepared = new Map<string, { name: string; paramTypes: number[] }>();
let names = 0;

async function prepare(text: string): Promise<{ name: string; paramTypes: number[] }> {
  const [oldest] = prepared;
  if (oldest && prepared.size >= MAX_PREPARED) {
    prepared.delete(oldest[0]);
    await exchange(serialize.close({ type: "S", name: oldest[1].name }));
  }
  const name = `s${names++}`;
  const described = await exchange(serialize.parse({ name, text }), serialize.describe({ type: "S", name }));
  const statement = { name, paramTypes: parse.parseDescribeStatementResults(described) };
  prepared.set(text, statement);
  return statement;
}

async function run({ text, params, rowMode, unparsed = [] }: Statement): Promise<Results | undefined> {
  if (!params) return (await pglite.exec(text)).at(-1);
  const { name, paramTypes } = prepared.get(text) ?? (await prepare(text));
  const values = params.map((value, index) =>
    value === null || value === undefined
      ? null
      : (pglite.serializers[paramTypes[index] ?? 0] ?? String)(value),
  );
  const messages = await exchange(
    serialize.bind({ statement: name, values }),
    serialize.describe({ type: "P" }),
    serialize.execute({}),
  );
  const parsers = Object.fromEntries(unparsed.map((type) => [type, String]));
  return parse.parseResults(messages, pglite.parsers, { rowMode, parsers })[0];
}

async function serve(request: ThreadRequest): Promise<void> {
  try {
    const { rows = [], affectedRows } =
      (request === "close" ? await pglite.close() : await run(request)) ?? {};
    respond({ result: { rows, affectedRows } });
  } catch (error) {
    // Copying an error between threads would drop its code.
    const { message, code, detail, constraint } = error as Record<string, string>;
    respond({ error: Object.assign({ message: String(message) }, { code, detail, constraint }) });
  }
}

let served = Promise.resolve();
parentPort?.on("message", (request: ThreadRequest) => {
  served = served.then(() => serve(request));
});
