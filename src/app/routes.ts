import { Hono } from "hono";
import { VERSION } from "../config/version.ts";
import { consoleRoutes } from "../console/routes.tsx";
import { conversationEndpoints } from "../http/api/conversations.ts";
import { operationEndpoints } from "../http/api/operations.ts";
import { apiRoutes } from "../http/api/routes.ts";
import { errorResponse, respondTo } from "../http/errors.ts";
import { hookRoutes } from "../http/hooks.ts";
import { metricRoutes } from "../http/metrics.ts";
import { probeRoutes } from "../http/probes.ts";
import { learningEndpoints } from "./learning.ts";
import { runtimeRoutes } from "./runtime.ts";
import type { Role, Talaria } from "./talaria.ts";

export function serverRoutes({ core, ready }: Talaria, role: Role): Hono {
  const app = new Hono()
    .onError((error) => respondTo(error, core.log))
    .notFound((c) => errorResponse(404, "not_found", `No route answers ${c.req.method} at this path.`))
    .route("/", probeRoutes(core, ready))
    .route("/", metricRoutes(core));
  if (role === "worker") return app;
  const endpoints = [...conversationEndpoints, ...learningEndpoints, ...operationEndpoints];
  let description: object | undefined;
  return app
    .use(async (_, next) =>
      ready() ? next() : errorResponse(503, "not_ready", "The server is starting or stopping."),
    )
    .route("/", hookRoutes(core))
    .route("/", runtimeRoutes(core))
    .route("/", apiRoutes(core, endpoints))
    .route("/console", consoleRoutes(core))
    .get("/openapi.json", async (c) => {
      description ??= (await import("../http/api/openapi.ts")).describeApi(endpoints, VERSION);
      return c.json(description);
    });
}
