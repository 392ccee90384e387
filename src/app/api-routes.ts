// Every route but the hooks and the probes: the runtime routes, the APIs and the console.

import { Hono } from "hono";
import { subPath } from "../config/schema.ts";
import { VERSION } from "../config/version.ts";
import { consoleRoutes } from "../console/routes.tsx";
import { adminRoutes } from "../http/api/admin.ts";
import { conversationRoutes } from "../http/api/conversations.ts";
import { operationRoutes } from "../http/api/operations.ts";
import { peopleRoutes } from "../http/api/people.ts";
import { apiRoutes } from "../http/api/routes.ts";
import { settingsRoutes } from "../http/api/settings.ts";
import { authenticate } from "../http/auth.ts";
import { endpointRoutes } from "../http/endpoints.ts";
import { fileRoutes } from "../http/openai/files.ts";
import { agentRoutes } from "../http/runtime/routes.ts";
import type { Kernel } from "../kernel/kernel.ts";
import { routeName, withoutReplaced } from "../kernel/plugins/precedence.ts";
import type { Applied } from "../kernel/tenants/registry.ts";

export function apiAndConsoleRoutes(kernel: Kernel, reload: () => Promise<Applied>): Hono {
  const { services, tenants, plugins } = kernel;
  const declared = [
    ...conversationRoutes,
    ...peopleRoutes,
    ...plugins.flatMap(({ routes }) => routes ?? []),
    ...operationRoutes,
    ...settingsRoutes(kernel),
  ];
  const routes = withoutReplaced(declared, routeName, services.log);
  let description: object | undefined;
  return new Hono()
    .route(
      "/",
      agentRoutes({
        callerOf: (c) => authenticate(tenants, c.req.raw.headers, "chat"),
        origins: () => tenants.deployment().server.cors_origins,
        log: services.log,
        needsUser: true,
      }),
    )
    .route("/", fileRoutes(services.db))
    .route("/", apiRoutes(kernel, routes))
    .route("/", adminRoutes(kernel, reload))
    .route("/", consoleRoutes(kernel))
    .get("/", (c) => c.redirect(`${subPath(tenants.deployment())}/console`, 303))
    .get("/openapi.json", async (c) => {
      description ??= (await import("../http/api/openapi.ts")).describeApi(routes, VERSION);
      return c.json(description);
    })
    .route("/", endpointRoutes(kernel));
}
