// One JSON object a line, each way. Requests run side by side, and those of one session in order.
import { Console } from "node:console";
import { createInterface } from "node:readline";
import { z } from "zod";
import type { LocalAgent } from "../app/local.ts";
import { queryRequest } from "../http/runtime/schemas.ts";
import { DEFAULT_SESSION, DEFAULT_USER, info, query, questionOf } from "../http/runtime/service.ts";
import { streamTurn } from "../kernel/ingress/stream.ts";
import { isBlank, messageOf } from "../text/clean.ts";
import { type Json, parseJson } from "../text/json.ts";
import { MIB } from "../text/numbers.ts";
import { BadInput } from "../text/refusal.ts";
import { expectShape } from "../text/shape.ts";
import { type AgentChoice, readAgent, startAgent, untilSignalled } from "./local.ts";

const call = z.object({
  method: z.enum(["health", "info", "query", "stream"]),
  params: z.unknown().optional(),
});

function send(message: object): void {
  process.stdout.write(`${JSON.stringify(message)}\n`);
}

export async function serveStdio(options: AgentChoice): Promise<void> {
  // Whatever a tool module prints must stay out of the protocol.
  globalThis.console = new Console(process.stderr);
  const local = await startAgent(await readAgent(options), { sessionDb: options.sessionDb });
  const sessions = new Map<string, Promise<unknown>>();
  const open = new Set<Promise<void>>();
  const serve = async (): Promise<void> => {
    for await (const line of createInterface({ input: process.stdin })) {
      if (isBlank(line)) continue;
      const answering = answer(local, sessions, line).finally(() => open.delete(answering));
      open.add(answering);
    }
    await Promise.all(open);
  };
  const readerGone = new Promise((resolve) => process.stdout.on("error", resolve));
  await Promise.race([serve(), untilSignalled(), readerGone]).finally(local.talaria.close);
}

async function answer(
  { target }: LocalAgent,
  sessions: Map<string, Promise<unknown>>,
  line: string,
): Promise<void> {
  let id: Json = null;
  try {
    if (Buffer.byteLength(line) > MIB) throw new BadInput("The line is over 1 MiB.");
    const message = parseJson(line.trim());
    id = Object(message).id ?? null;
    const { method, params } = expectShape(call, message);
    if (method === "health") return send({ id, type: "result", result: { status: "ok" } });
    if (method === "info") return send({ id, type: "result", result: await info(target) });

    const request = expectShape(queryRequest, params ?? {});
    const run = async (): Promise<unknown> => {
      if (method === "query") return query(target, request);
      let result: unknown;
      for await (const event of streamTurn(
        questionOf(target, request, "all"),
        new AbortController().signal,
      )) {
        if (event.type === "result") result = event.payload;
        else if (event.type !== "end") send({ id, type: "event", event });
      }
      return result;
    };
    const session = JSON.stringify([request.user_id ?? DEFAULT_USER, request.session_id ?? DEFAULT_SESSION]);
    const running = (sessions.get(session) ?? Promise.resolve()).then(run, run);
    sessions.set(session, running);
    const result = await running.finally(() => sessions.get(session) === running && sessions.delete(session));
    send({ id, type: "result", result });
  } catch (error) {
    send({ id, type: "error", error: { message: messageOf(error) } });
  }
}
