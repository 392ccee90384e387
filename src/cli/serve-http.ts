import { Hono } from "hono";
import { listen } from "../app/listen.ts";
import { SetupError } from "../config/error.ts";
import { readEnvironment } from "../config/load.ts";
import type { AuthPolicy } from "../http/auth.ts";
import { errorResponse, respondTo } from "../http/errors.ts";
import { probeRoutes } from "../http/probes.ts";
import { checkLocalCaller, isLoopback } from "../http/runtime/loopback.ts";
import { agentRoutes } from "../http/runtime/routes.ts";
import { Refusal } from "../text/refusal.ts";
import { bearerToken, sameSecret } from "../text/secrets.ts";
import { type AgentChoice, readAgent, startAgent, untilSignalled } from "./local.ts";

export async function serveHttp(options: AgentChoice & { host: string; port: number }): Promise<void> {
  const key = readEnvironment().TALARIA_API_KEY?.trim();
  const loopback = isLoopback(options.host);
  if (!loopback && !key)
    throw new SetupError(
      `Set TALARIA_API_KEY to listen on ${options.host}, which is not a loopback address.`,
    );
  const { talaria, target } = await startAgent(await readAgent(options), { sessionDb: options.sessionDb });
  const { services } = talaria.kernel;
  const caller = { tenant: target.tenant, keyName: "local" };
  const policy: AuthPolicy = {
    needsUser: false,
    origins: () => [],
    log: services.log,
    callerOf({
      req: {
        method,
        raw: { headers },
      },
    }) {
      if (key && sameSecret(bearerToken(headers), key)) return caller;
      if (!loopback) throw new Refusal(401, "unauthorized", "Send TALARIA_API_KEY as a bearer token.");
      checkLocalCaller(method, headers);
      return caller;
    },
  };
  const app = new Hono()
    .onError((error) => respondTo(error, services.log))
    .notFound((c) => errorResponse(404, "not_found", `No route answers ${c.req.method} at this path.`))
    .route("/", probeRoutes(services, talaria.ready))
    .route("/", agentRoutes(policy));
  try {
    const listener = await listen(app, options.host, options.port);
    const signalled = untilSignalled();
    console.log(`${target.agent.name ?? "The agent"} is ready at ${listener.url}`);
    await signalled;
    await talaria.drain();
    await listener.close();
  } finally {
    await talaria.close();
  }
}
