import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";

export interface Exchange {
  method: string;
  url: URL;
  headers: IncomingMessage["headers"];
  body: Buffer;
  response: ServerResponse;
  json(value: unknown, status?: number, headers?: Record<string, string>): void;
}

/** A loopback server on a free port. A handler that throws answers 500. */
export async function serve(handle: (exchange: Exchange) => unknown) {
  const server = createServer({ keepAliveTimeout: 120_000 }, (request, response) => {
    const chunks: Buffer[] = [];
    const json: Exchange["json"] = (value, status = 200, headers = {}) =>
      void response
        .writeHead(status, { "content-type": "application/json", ...headers })
        .end(JSON.stringify(value));
    request.on("data", (chunk) => chunks.push(chunk));
    request.on("end", async () => {
      const url = new URL(request.url!, "http://stand-in");
      try {
        await handle({
          method: request.method!,
          url,
          headers: request.headers,
          body: Buffer.concat(chunks),
          response,
          json,
        });
      } catch (error) {
        console.error("A stand-in failed:", error);
        if (response.headersSent) response.destroy();
        else json({ error: String(error) }, 500);
      }
    });
  });
  await once(server.listen({ host: "127.0.0.1", port: 0, backlog: 4096 }), "listening");
  return {
    server,
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    async close() {
      server.close().closeAllConnections();
    },
  };
}

/** What goes wrong with one send. `lose` accepts it and drops the response. */
export type SendFault = "error" | "rate_limit" | "lose" | "refuse";
