import { type Context, Hono } from "hono";
import { checkRate } from "../../kernel/ingress/limits.ts";
import type { Core } from "../../kernel/services.ts";
import { cleanDeep } from "../../text/clean.ts";
import { parseJson } from "../../text/json.ts";
import { expectShape } from "../../text/shape.ts";
import { authenticate } from "../auth.ts";
import { readBody } from "../body.ts";
import { notFound } from "../errors.ts";
import type { Endpoint } from "./endpoint.ts";

export function apiRoutes(core: Core, endpoints: Endpoint[]): Hono {
  const app = new Hono();
  for (const endpoint of endpoints) {
    app.on(endpoint.method, `/api/v1${endpoint.path.replace(/\{(\w+)\}/g, ":$1")}`, (c) =>
      answer(core, endpoint, c),
    );
  }
  return app;
}

async function answer(core: Core, endpoint: Endpoint, c: Context): Promise<Response> {
  const { tenant, keyName } = authenticate(core, c.req.raw.headers, "admin");
  checkRate(tenant, core.now());
  const params = endpoint.params?.safeParse(cleanDeep(c.req.param()));
  if (params && !params.success) throw notFound("object");
  const given = cleanDeep(c.req.query());
  // A paging loop often starts with an empty cursor.
  if (given.cursor === "") delete given.cursor;
  const query = endpoint.query ? expectShape(endpoint.query, given) : {};
  const bytes = endpoint.body && (await readBody(c, endpoint.bodyLimit));
  const body = endpoint.body && expectShape(endpoint.body, bytes?.length ? parseJson(bytes) : {});
  const by = { tenant: tenant.name, actor: keyName };
  const call = { core, tenant, by, params: params?.data ?? {}, query, body, signal: c.req.raw.signal };
  return Response.json(await endpoint.handle(call), { status: endpoint.status ?? 200 });
}
