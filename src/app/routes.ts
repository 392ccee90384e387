import { Hono } from "hono";
import { getPath } from "hono/utils/url";
import { subPath } from "../config/schema.ts";
import { VERSION } from "../config/version.ts";
import { consoleRoutes } from "../console/routes.tsx";
import { adminRoutes } from "../http/api/admin.ts";
import { conversationRoutes } from "../http/api/conversations.ts";
import { operationRoutes } from "../http/api/operations.ts";
import { apiRoutes } from "../http/api/routes.ts";
import { settingsRoutes } from "../http/api/settings.ts";
import { authenticate } from "../http/auth.ts";
import { errorResponse, respondTo } from "../http/errors.ts";
import { hookRoutes } from "../http/hooks.ts";
import { metricRoutes } from "../http/metrics.ts";
import { probeRoutes } from "../http/probes.ts";
import { agentRoutes } from "../http/runtime/routes.ts";
import type { Applied } from "../kernel/tenants/registry.ts";
import type { Role, Talaria } from "./talaria.ts";

export function serverRoutes({ kernel, ready }: Talaria, role: Role, reload: () => Promise<Applied>): Hono {
  const { services, tenants, plugins } = kernel;
  const app = new Hono({
    // A proxy may pass the sub-path on or take it off.
    getPath(request) {
      const [path, prefix] = [getPath(request), subPath(tenants.deployment())];
      return prefix && `${path}/`.startsWith(`${prefix}/`) ? path.slice(prefix.length) || "/" : path;
    },
  })
    .onError((error) => respondTo(error, services.log))
    .notFound((c) => errorResponse(404, "not_found", `No route answers ${c.req.method} at this path.`))
    .route("/", probeRoutes(services, ready))
    .route("/", metricRoutes(kernel));
  if (role === "worker") return app;
  const routes = [
    ...conversationRoutes,
    ...plugins.flatMap(({ routes }) => routes ?? []),
    ...operationRoutes,
    ...settingsRoutes(kernel),
  ];
  let description: object | undefined;
  return app
    .use(async (_, next) =>
      ready() ? next() : errorResponse(503, "not_ready", "The server is starting or stopping."),
    )
    .route("/", hookRoutes(kernel))
    .route(
      "/",
      agentRoutes({
        callerOf: (c) => authenticate(tenants, c.req.raw.headers, "chat"),
        origins: () => tenants.deployment().server.cors_origins,
        log: services.log,
        needsUser: true,
      }),
    )
    .route("/", apiRoutes(kernel, routes))
    .route("/", adminRoutes(kernel, reload))
    .route("/", consoleRoutes(kernel))
    .get("/", (c) => c.redirect(`${subPath(tenants.deployment())}/console`, 303))
    .get("/openapi.json", async (c) => {
      description ??= (await import("../http/api/openapi.ts")).describeApi(routes, VERSION);
      return c.json(description);
    });
}
