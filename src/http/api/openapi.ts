import { OpenAPIHono, type RouteConfig } from "@hono/zod-openapi";
import { z } from "zod";
import type { Endpoint } from "./endpoint.ts";

const error = z.object({ error: z.object({ code: z.string(), message: z.string() }) });

export function jsonOf(
  schema: z.ZodType,
  description: string,
): { description: string; content: { "application/json": { schema: z.ZodType } } } {
  return { description, content: { "application/json": { schema } } };
}

/** `others` are the routes outside `/api/v1` that take a tenant's key. */
export function describeApi(endpoints: Endpoint[], others: RouteConfig[], version: string): object {
  const app = new OpenAPIHono();
  const registry = app.openAPIRegistry;
  registry.registerComponent("securitySchemes", "apiKey", { type: "http", scheme: "bearer" });
  const routes = endpoints.map(
    ({ method, path, summary, params, query, body, reply, status = 200 }): RouteConfig => ({
      method,
      path: `/api/v1${path}`,
      summary,
      request: { params, query, body: body && jsonOf(body, "The request") },
      responses: { [status]: jsonOf(reply, "Done") },
    }),
  );
  for (const route of [...routes, ...others]) {
    registry.registerPath({
      ...route,
      responses: { ...route.responses, default: jsonOf(error, "An error") },
    });
  }
  const description = "A tenant's API key decides the tenant. Routes under /api/v1 need the role admin.";
  return app.getOpenAPI31Document({
    openapi: "3.1.0",
    info: { title: "Talaria", version, description },
    security: [{ apiKey: [] }],
  });
}
