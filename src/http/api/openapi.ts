import { OpenAPIHono, type RouteConfig } from "@hono/zod-openapi";
import { z } from "zod";
import type { ListedTenant } from "../../kernel/tenants/lifecycle.ts";
import type { Applied } from "../../kernel/tenants/registry.ts";
import type { Route } from "../../kernel/types.ts";
import { completion, completionRequest, model, modelList } from "../openai/schemas.ts";
import { infoResponse, queryRequest, queryResponse } from "../runtime/schemas.ts";
import { newTenant, sharedRoutes } from "./admin.ts";
import { listOf } from "./fields.ts";

const error = z.object({ error: z.object({ code: z.string(), message: z.string() }) }).meta({ id: "Error" });

function jsonOf(
  schema: z.ZodType,
  description: string,
): { description: string; content: { "application/json": { schema: z.ZodType } } } {
  return { description, content: { "application/json": { schema } } };
}

const file = {
  description: "The file",
  content: { "application/octet-stream": { schema: z.string().meta({ format: "binary" }) } },
};
const events = {
  "text/event-stream": { schema: z.object({ event: z.string().optional(), data: z.string() }) },
};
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
    responses: { 200: { description: "Events", content: events } },
  },
  {
    method: "get",
    path: "/v1/models",
    summary: "List the agents as OpenAI models",
    responses: { 200: jsonOf(modelList, "Done") },
  },
  {
    method: "get",
    path: "/v1/models/{name}",
    summary: "Describe an agent as an OpenAI model",
    request: { params: z.object({ name: z.string() }) },
    responses: { 200: jsonOf(model, "Done") },
  },
  {
    method: "post",
    path: "/v1/chat/completions",
    summary: "Run a turn as an OpenAI chat completion",
    request: {
      headers: z
        .object({ "X-Session-Id": z.string().max(200), "Idempotency-Key": z.string().max(200) })
        .partial(),
      body: jsonOf(completionRequest, "The request"),
    },
    responses: {
      200: {
        description: "The completion, or with `stream` its chunks",
        content: { ...jsonOf(completion, "").content, ...events },
      },
    },
  },
];

const byName = z.object({ name: z.string() });
const tenantKey = byName.extend({
  api_key: z.string().meta({ description: "An admin key, shown only once" }),
});
const listedTenant: z.ZodType<ListedTenant> = byName.extend({
  template: z.string().nullable(),
  self_service: z.boolean(),
  version: z.number(),
  problem: z.string().nullable(),
});
const applied: z.ZodType<Applied> = z.object({
  applied: z.array(z.string()),
  rejected: z.array(z.object({ tenant: z.string(), message: z.string() })),
});

/** The operator's routes. */
const admin: RouteConfig[] = [
  {
    method: "get",
    path: "/admin/v1/tenants",
    summary: "List the tenants",
    responses: { 200: jsonOf(listOf(listedTenant), "Done") },
  },
  {
    method: "post",
    path: "/admin/v1/tenants",
    summary: "Make a tenant from a template",
    request: { body: jsonOf(newTenant, "The request") },
    responses: { 201: jsonOf(tenantKey, "Done") },
  },
  {
    method: "post",
    path: "/admin/v1/tenants/{name}/key",
    summary: "Replace the admin key that a tenant was made with",
    request: { params: byName },
    responses: { 200: jsonOf(tenantKey, "Done") },
  },
  {
    method: "delete",
    path: "/admin/v1/tenants/{name}",
    summary: "Delete a tenant and erase its data",
    request: { params: byName },
    responses: { 200: jsonOf(z.object({ deleted: z.literal(true) }), "Done") },
  },
  {
    method: "get",
    path: "/admin/v1/shared-channels/{name}/routes",
    summary: "Read a shared channel's routes, other than the file's",
    request: { params: byName },
    responses: { 200: jsonOf(sharedRoutes, "Done") },
  },
  {
    method: "put",
    path: "/admin/v1/shared-channels/{name}/routes",
    summary: "Replace them. version is the one that was read",
    request: { params: byName, body: jsonOf(sharedRoutes, "The request") },
    responses: { 200: jsonOf(sharedRoutes, "Done") },
  },
  {
    method: "post",
    path: "/admin/v1/reload",
    summary: "Read the settings again, on every process",
    responses: { 200: jsonOf(applied, "Done") },
  },
];

export function describeApi(endpoints: Route[], version: string): object {
  const app = new OpenAPIHono();
  const registry = app.openAPIRegistry;
  for (const name of ["apiKey", "adminToken"])
    registry.registerComponent("securitySchemes", name, { type: "http", scheme: "bearer" });
  const routes = endpoints.map(
    ({
      method,
      path,
      summary,
      params,
      query,
      body,
      takesFile,
      csv,
      reply,
      replyType,
      status = 200,
    }): RouteConfig => ({
      method,
      path: `/api/v1${path}`,
      summary,
      request: { params, query, body: takesFile ? file : body && jsonOf(body, "The request") },
      responses: {
        ...(takesFile && { 200: jsonOf(reply, "Replaced") }),
        [status]: {
          description: "Done",
          content: {
            [replyType ?? "application/json"]: { schema: replyType ? {} : reply },
            ...(csv && { "text/csv": { schema: { type: "string" } } }),
          },
        },
      },
    }),
  );
  for (const route of [...routes, ...runtime, ...admin]) {
    registry.registerPath({
      ...route,
      ...(admin.includes(route) && { security: [{ adminToken: [] }] }),
      operationId: operationIdOf(route),
      responses: {
        ...route.responses,
        ...errorsOf(route),
        431: { description: "The URL or the headers are too long" },
      },
    });
  }
  const description =
    "A tenant's API key decides the tenant. Routes under /api/v1 need the role admin, though most are open to an editor too, and those under /admin/v1 the admin token.";
  return app.getOpenAPI31Document({
    openapi: "3.1.0",
    info: {
      title: "Talaria",
      version,
      description,
      license: { name: "MIT", url: "https://opensource.org/license/mit" },
    },
    // Relative to this document, so that it holds behind a proxy that adds a prefix.
    servers: [{ url: "." }],
    security: [{ apiKey: [] }],
  });
}

/** `GET /api/v1/skills/{name}/versions` is `getSkillsByNameVersions`. Generated clients name their methods so. */
function operationIdOf({ method, path }: RouteConfig): string {
  const words =
    path
      .replace(/^\/api\/v1|(?<=^\/admin)\/v1/, "")
      .replaceAll("{", "by/")
      .match(/[a-z\d]+/gi) ?? [];
  return method + words.map((word) => word.charAt(0).toUpperCase() + word.slice(1)).join("");
}

function errorsOf({ method, path, request }: RouteConfig): RouteConfig["responses"] {
  const [isApi, isAdmin] = [path.startsWith("/api/"), path.startsWith("/admin/")];
  const causes = {
    400: "The JSON, a field or a parameter is wrong",
    401: "The key is missing or unknown",
    403: !isAdmin && "The key lacks the role",
    404: isAdmin ? "There is no such tenant" : "There is no such object or agent in this tenant",
    409:
      (isApi || isAdmin) &&
      method !== "get" &&
      "The version is stale, or the change clashes with what is there",
    413: request?.body && "The body is over its limit",
    429: isAdmin && "Too many wrong tokens have come from this address",
    503: "A limit is reached or the database is down. Try again after Retry-After",
    default: "Another error",
  };
  return Object.fromEntries(
    Object.entries(causes).flatMap(([status, cause]) => (cause ? [[status, jsonOf(error, cause)]] : [])),
  );
}
