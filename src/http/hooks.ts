import { type Context, Hono } from "hono";
import { CHAT_SETUPS } from "../channels/registry.ts";
import { hookIntake } from "../kernel/ingress/hooks.ts";
import type { Kernel } from "../kernel/kernel.ts";
import { tenantHalted } from "../kernel/tenants/registry.ts";
import { readBody } from "./body.ts";
import { errorResponse, respondTo } from "./errors.ts";

export function hookRoutes(kernel: Kernel): Hono {
  const { services, tenants } = kernel;
  const handle = async (c: Context, tenantName: string, name: string, id?: string): Promise<Response> => {
    const tenant = tenants.get(tenantName);
    if (!tenant && tenants.problems().has(tenantName)) return respondTo(tenantHalted(), services.log);
    const channel = tenant?.open.get(name);
    if (!tenant || !channel?.handle) return errorResponse(404, "not_found", "No such tenant or channel.");
    try {
      const headers = { get: (header: string) => c.req.header(header) ?? null };
      const request = { method: c.req.method, id, headers, body: await readBody(c) };
      return await channel.handle(
        request,
        hookIntake(kernel, tenant, name, () => c.req.raw.signal),
      );
    } catch (error) {
      services.metrics.messages.inc({ tenant: tenantName, channel: name, outcome: "refused" });
      // Nothing was stored, so the sender should try again.
      return respondTo(error, services.log, 503);
    }
  };
  const routes = new Hono()
    .post("/hooks/:tenant/:channel", (c) => handle(c, c.req.param("tenant"), c.req.param("channel")))
    .get("/hooks/:tenant/:channel/:id", (c) =>
      handle(c, c.req.param("tenant"), c.req.param("channel"), c.req.param("id")),
    );
  for (const { type, hookAlias } of CHAT_SETUPS)
    if (hookAlias) routes.post(hookAlias, (c) => handle(c, "default", type));
  return routes;
}
