import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import type { Hono } from "hono";
import { SetupError } from "../config/error.ts";

export interface Listener {
  url: string;
  /** Lets open requests end for a moment, then cuts them. */
  close(): Promise<void>;
}

export async function listen(app: Pick<Hono, "fetch">, host: string, port: number): Promise<Listener> {
  // Longer than the usual proxies keep a connection, so that none is closed under a request.
  const server = createServer({ keepAliveTimeout: 75_000 }, getRequestListener(app.fetch));
  await once(server.listen({ host, port, backlog: 4096 }), "listening").catch(
    (error: NodeJS.ErrnoException) => {
      const cause = error.code === "EADDRINUSE" ? "it is in use. Choose another with --port." : error.message;
      throw new SetupError(`Cannot listen on ${host}:${port}: ${cause}`);
    },
  );
  return {
    url: `http://${host.includes(":") ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`,
    async close() {
      const timer = setTimeout(() => server.closeAllConnections(), 1500);
      await once(server.close(), "close");
      clearTimeout(timer);
    },
  };
}
