// People's sessions with a server that each of them signs in to.

import { LRUCache } from "lru-cache";
import type { Closable, TenantSettings } from "../../sdk/index.ts";
import { sha256 } from "../../sdk/text.ts";
import { fetchFor } from "./access.ts";
import { type McpConnection, mcpConnection } from "./connection.ts";
import type { HttpServer } from "./key.ts";

const KEPT = { max: 500, ttl: 10 * 60_000, updateAgeOnGet: true, ttlAutopurge: true };

export interface Sessions extends Closable {
  /** No two tokens share a session, so no call can run under another's. */
  of(token: string): McpConnection;
}

export function sessionsWith(tenant: TenantSettings, server: HttpServer): Sessions {
  const open = new LRUCache<string, McpConnection>({
    ...KEPT,
    // A call may still be under way on it.
    dispose: (connection) =>
      void setTimeout(() => connection.close().catch(() => undefined), server.timeout * 1000).unref(),
  });
  return {
    of(token) {
      const connection =
        open.get(sha256(token)) ?? mcpConnection(server, { token, fetch: fetchFor(tenant, server) });
      open.set(sha256(token), connection);
      return connection;
    },
    close: async () => open.clear(),
  };
}
