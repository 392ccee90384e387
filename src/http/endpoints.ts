// Serves the addresses that plug-ins open to anyone.

import { Hono } from "hono";
import type { Kernel } from "../kernel/kernel.ts";
import { literalFirst } from "../kernel/plugins/precedence.ts";
import { cleanDeep } from "../text/clean.ts";

export function endpointRoutes({ plugins, tenants, services: { db, now } }: Kernel): Hono {
  const routes = new Hono();
  for (const { path, get } of plugins
    .flatMap(({ endpoints }) => endpoints ?? [])
    .sort((a, b) => literalFirst(a.path, b.path)))
    routes.get(path, async (c) =>
      get({
        ...{ db, now },
        params: cleanDeep(c.req.param()),
        query: cleanDeep(c.req.query()),
        locale: /^zh/i.test(c.req.header("accept-language") ?? "") ? "zh" : "en",
        publicUrl: tenants.deployment().server.public_url,
        tenant: (name) => tenants.get(name),
      }),
    );
  return routes;
}
