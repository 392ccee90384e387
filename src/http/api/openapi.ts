import { OpenAPIHono, type RouteConfig } from "@hono/zod-openapi";
import { z } from "zod";
import { infoResponse, queryRequest, queryResponse } from "../runtime/schemas.ts";
import type { Endpoint } from "./endpoint.ts";

const error = z.object({ error: z.object({ code: z.string(), message: z.string() }) });

function jsonOf(
  schema: z.ZodType,
  description: string,
): { description: string; content: { "application/json": { schema: z.ZodType } } } {
  return { description, content: { "application/json": { schema } } };
}

const question = { body: jsonOf(queryRequest.extend({ user_id: z.string() }), "The request") };

/** The routes that a key with the role `chat` opens too. */
const runtime: RouteConfig[] = [
  {
    method: "get",
    path: "/info",
    summary: "Describe an agent",
    request: { query: z.object({ agent: z.string().optional() }) },
    responses: { 200: jsonOf(infoResponse, "Done") },
  },
  {
    method: "post",
    path: "/query",
    summary: "Run a turn and wait for its end",
    request: question,
    responses: { 200: jsonOf(queryResponse, "Done") },
  },
  {
    method: "post",
    path: "/stream",
    summary: "Run a turn and follow its events",
    request: question,
    responses: { 200: { description: "Events", content: { "text/event-stream": { schema: z.string() } } } },
  },
];

export function describeApi(endpoints: Endpoint[], version: string): object {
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
  for (const route of [...routes, ...runtime]) {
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
