// The pipe to one MCP server, with a limit on what it may send.
import type { ChildProcess } from "node:child_process";
import { randomUUID } from "node:crypto";
import { StreamableHTTPClientTransport, type Transport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { type Log, SignInNeeded } from "../../sdk/index.ts";
import { MIB } from "../../sdk/text.ts";
import type { McpServer } from "./key.ts";

/** The limit is lower on stdio, where the SDK copies the whole message again for each piece that arrives. */
export const MAX_MESSAGE_MIB = { stdio: 10, http: 50 };

const MARK = randomUUID();
const MARKED = new RegExp(`"${MARK}([^"]+)"`, "g");

/** Stands for a number that JavaScript cannot hold, until the message is written. Node 20 has no `JSON.rawJSON`. */
export function rawNumber(numeral: string): string {
  return MARK + numeral;
}

export interface Pipe {
  transport: Transport;
  /** A message was over the limit, which closed the pipe. */
  overflowed: boolean;
  /** The end of what a child process wrote to its standard error. */
  stderr: string;
  /** The server has asked for a sign-in. */
  refusal?: SignInNeeded;
}

/** How one connection reaches its server. */
export interface Route {
  log?: Log;
  fetch?: typeof fetch;
  /** A person's token. */
  token?: string;
}

export function openPipe(server: McpServer, { log, fetch: send = fetch, token }: Route): Pipe {
  const limit = MAX_MESSAGE_MIB[server.type] * MIB;
  if (server.type === "http") {
    const transport = new StreamableHTTPClientTransport(new URL(server.url), {
      requestInit: { headers: { ...server.headers, ...(token && { authorization: `Bearer ${token}` }) } },
      async fetch(url, init) {
        if (init?.method === "POST")
          return limited(
            checked(await send(url, { ...init, body: String(init.body).replace(MARKED, "$1") })),
          );
        // A GET is the server's stream of notifications, which has no end. A person's token serves only their turns.
        const listens = server.auth && !new Headers(init?.headers).has("last-event-id");
        return listens ? new Response(null, { status: 405 }) : send(url, init);
      },
    });
    const pipe: Pipe = { transport, overflowed: false, stderr: "" };
    const checked = (response: Response): Response => {
      try {
        return server.auth ? SignInNeeded.check(response) : response;
      } catch (error) {
        pipe.refusal = error as SignInNeeded;
        throw error;
      }
    };
    const limited = (response: Response): Response => {
      let bytes = 0;
      const counter = new TransformStream<Uint8Array, Uint8Array>({
        transform(chunk, controller) {
          bytes += chunk.length;
          if (bytes <= limit) return controller.enqueue(chunk);
          pipe.overflowed = true;
          return transport.close();
        },
      });
      return response.ok && response.body
        ? new Response(response.body.pipeThrough(counter), response)
        : response;
    };
    return pipe;
  }
  // The SDK adds only its safe defaults, such as PATH and HOME, to `env`.
  const { command, args, env, cwd } = server;
  const transport = new StdioClientTransport({
    command,
    args,
    env,
    cwd,
    stderr: "pipe",
    maxBufferSize: limit,
  });
  const pipe = { transport, overflowed: false, stderr: "" };
  const write = transport.send.bind(transport);
  transport.send = async (message) => {
    const json = JSON.stringify(message);
    // The SDK offers no way to write a message's text.
    const { stdin } = (Reflect.get(transport, "_process") as ChildProcess | undefined) ?? {};
    if (stdin && json.includes(MARK)) stdin.write(`${json.replace(MARKED, "$1")}\n`);
    else await write(message);
  };
  transport.onerror = ({ message }) => {
    pipe.overflowed ||= message.includes("exceeded maximum size");
  };
  transport.stderr?.on("data", (chunk: Buffer) => {
    pipe.stderr = `${pipe.stderr}${chunk}`.slice(-1000);
    log?.debug(chunk.toString().trim());
  });
  return pipe;
}
