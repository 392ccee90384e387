// The operator's routes, under /admin/v1. Only the admin token opens them.
import { Hono } from "hono";
import { z } from "zod";
import { SetupError } from "../../config/error.ts";
import { trimmedString } from "../../config/fields.ts";
import { routeSchema } from "../../config/shared.ts";
import { countAttempt } from "../../kernel/ingress/limits.ts";
import type { Kernel } from "../../kernel/kernel.ts";
import { currentRoutes, replaceRoutes } from "../../kernel/shared/edit-routes.ts";
import { createTenant, deleteTenant, listTenants, replaceTenantKey } from "../../kernel/tenants/lifecycle.ts";
import type { Applied } from "../../kernel/tenants/registry.ts";
import { parseJson } from "../../text/json.ts";
import { BadInput, Refusal } from "../../text/refusal.ts";
import { expectShape } from "../../text/shape.ts";
import { ADMIN_TOKEN, adminTokenNeeded, clientOf, hasAdminToken } from "../auth.ts";
import { readBody } from "../body.ts";

export const newTenant = z.strictObject({ name: trimmedString, template: trimmedString });

export const sharedRoutes = z.strictObject({
  version: z.int().min(0),
  routes: z.array(routeSchema).max(20_000),
});

export function adminRoutes(kernel: Kernel, reload: () => Promise<Applied>): Hono {
  return new Hono()
    .basePath("/admin/v1")
    .use(async (c, next) => {
      const deployment = kernel.tenants.deployment();
      const right = hasAdminToken(c, deployment);
      const wait = await countAttempt(kernel.services, `admin:${clientOf(c, deployment)}`, !right);
      if (wait) throw new Refusal(429, "rate_limited", `Too many wrong tokens. Try again in ${wait} s.`);
      if (!right) throw adminTokenNeeded();
      if (c.req.method !== "GET") expectShape(z.strictObject({}), c.req.query());
      c.header("cache-control", "no-store");
      return next();
    })
    .get("/tenants", async (c) => c.json({ items: await listTenants(kernel), next: null }))
    .post("/tenants", async (c) => {
      const { name, template } = expectShape(newTenant, parseJson(await readBody(c)));
      return c.json({ name, api_key: await createTenant(kernel, name, template, ADMIN_TOKEN) }, 201);
    })
    .post("/tenants/:name/key", async (c) => {
      const name = c.req.param("name");
      return c.json({ name, api_key: await replaceTenantKey(kernel, name, ADMIN_TOKEN) });
    })
    .delete("/tenants/:name", async (c) => {
      await deleteTenant(kernel, c.req.param("name"), ADMIN_TOKEN);
      return c.json({ deleted: true });
    })
    .get("/shared-channels/:name/routes", async (c) =>
      c.json((await currentRoutes(kernel, c.req.param("name"))).stored),
    )
    .put("/shared-channels/:name/routes", async (c) => {
      const next = expectShape(sharedRoutes, parseJson(await readBody(c)));
      return c.json(await replaceRoutes(kernel, c.req.param("name"), ADMIN_TOKEN, next));
    })
    .post("/reload", async (c) => {
      const result = await reload().catch((error: unknown) => {
        throw error instanceof SetupError ? new BadInput(error.message) : error;
      });
      return c.json(result);
    });
}
