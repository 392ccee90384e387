import { Hono } from "hono";
import { apiRoutes } from "../http/api/routes.ts";
import { errorResponse, respondTo } from "../http/errors.ts";
import { hookRoutes } from "../http/hooks.ts";
import { probeRoutes } from "../http/probes.ts";
import { learningEndpoints } from "./learning.ts";
import { runtimeRoutes } from "./runtime.ts";
import type { Role, Talaria } from "./talaria.ts";

export function serverRoutes({ core, ready }: Talaria, role: Role): Hono {
  const app = new Hono()
    .onError((error) => respondTo(error, core.log))
    .notFound((c) => errorResponse(404, "not_found", `No route answers ${c.req.method} at this path.`))
    .route("/", probeRoutes(core, ready));
  if (role === "worker") return app;
  return app
    .use((_, next) =>
      ready()
        ? next()
        : Promise.resolve(errorResponse(503, "not_ready", "The server is starting or stopping.")),
    )
    .route("/", hookRoutes(core))
    .route("/", runtimeRoutes(core))
    .route("/", apiRoutes(core, learningEndpoints));
}
