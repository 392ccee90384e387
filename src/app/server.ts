import { SetupError } from "../config/error.ts";
import type { Config } from "../config/schema.ts";
import { pause } from "../kernel/tasks.ts";
import type { Applied } from "../kernel/tenants/registry.ts";
import { messageOf } from "../text/clean.ts";
import { listen } from "./listen.ts";
import { reloading, type SettingsSource } from "./reloading.ts";
import { serverRoutes } from "./routes.ts";
import { createTalaria, type Options, type Role, type Talaria } from "./talaria.ts";

/** How long a starting server waits for PostgreSQL, which often starts beside it. */
const DATABASE_WAIT_MS = 60_000;

export interface Server {
  url: string;
  talaria: Talaria;
  /** Reads the settings again, in this process. */
  reload(): Promise<Applied>;
  close(): Promise<void>;
}

/** Listens first, so that `/health` answers while migrations run. */
export async function startServer(
  config: Config,
  role: Role = "all",
  options: Options & { source?: SettingsSource } = {},
): Promise<Server> {
  if (role !== "all" && !config.storage.database_url) {
    throw new SetupError(`The ${role} role needs PostgreSQL and Redis: set DATABASE_URL and REDIS_URL.`);
  }
  const talaria = await createTalaria(config, options);
  const closers = [talaria.close];
  const reloads = reloading(talaria, options.source);
  const closing = new AbortController();
  const close = async (): Promise<void> => {
    closing.abort();
    await talaria.drain();
    for (const closer of closers.splice(0).reverse()) await closer();
  };
  try {
    const listener = await listen(
      serverRoutes(talaria, role, reloads.everywhere),
      config.server.host,
      config.server.port,
    );
    closers.push(listener.close);
    await startWhenReachable(talaria, role);
    reloads.follow(closing.signal);
    return { url: listener.url, talaria, reload: reloads.here, close };
  } catch (error) {
    await close();
    throw error;
  }
}

async function startWhenReachable(talaria: Talaria, role: Role): Promise<void> {
  const deadline = performance.now() + DATABASE_WAIT_MS;
  for (;;) {
    try {
      return await talaria.start(role);
    } catch (error) {
      if (error instanceof SetupError) throw error;
      const passing = /^(ECONN|ENOTFOUND|EAI_|CONNECT|57P)/.test((error as { code?: string }).code ?? "");
      if (!passing || performance.now() > deadline)
        throw new SetupError(`Cannot use the database: ${messageOf(error)}`);
      talaria.kernel.services.log.warn({ error }, "waiting for the database");
      await pause(1000);
    }
  }
}
