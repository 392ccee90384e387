// One declaration gives a route of the tenant API its checks and its entry in /openapi.json.
import { z } from "zod";
import type { AgentConfig } from "../../config/agent.ts";
import { findAgent } from "../../config/schema.ts";
import type { Core, Tenant } from "../../kernel/services.ts";
import type { Actor } from "../../kernel/tenants/audit.ts";
import { Refusal } from "../../text/refusal.ts";

export interface ApiCall<Params, Query, Body> {
  core: Core;
  /** Decided by the key, never by the request. */
  tenant: Tenant;
  by: Actor;
  params: Params;
  query: Query;
  body: Body;
  signal: AbortSignal;
}

interface Declaration<
  Params extends z.ZodObject,
  Query extends z.ZodObject,
  Body extends z.ZodType,
  Reply extends z.ZodType,
> {
  method: "get" | "post" | "patch" | "delete";
  /** Under `/api/v1`, such as `/memories/{id}`. Routes match in the order declared. */
  path: string;
  summary: string;
  /** A path that does not fit is 404. */
  params?: Params;
  query?: Query;
  body?: Body;
  /** Bytes. The default is 1 MiB. */
  bodyLimit?: number;
  status?: 200 | 201;
  reply: Reply;
  /** Throw `Refusal` or `BadInput` for an error that the caller should see. */
  handle(call: ApiCall<z.output<Params>, z.output<Query>, z.output<Body>>): Promise<z.input<Reply>>;
}

export type Endpoint = Declaration<z.ZodObject, z.ZodObject, z.ZodType, z.ZodType>;

export function endpoint<
  Params extends z.ZodObject,
  Query extends z.ZodObject,
  Body extends z.ZodType,
  Reply extends z.ZodType,
>(declaration: Declaration<Params, Query, Body, Reply>): Endpoint {
  return declaration;
}

export const byId = z.object({ id: z.guid() });

/** A list's query. `cursor` is the `next` of the page before. */
export const paging = {
  limit: z.coerce.number().int().min(1).max(1000).default(100),
  cursor: z.string().optional(),
};

export function listOf<Item extends z.ZodType>(
  item: Item,
): z.ZodObject<{ items: z.ZodArray<Item>; next: z.ZodNullable<z.ZodString> }> {
  return z.object({ items: z.array(item), next: z.string().nullable() });
}

/** Makes a page of up to `limit + 1` rows. */
export function pageOf<Row, Item>(
  rows: Row[],
  limit: number,
  cursorOf: (row: Row) => string | number,
  show: (row: Row) => Item,
): { items: Item[]; next: string | null } {
  const last = rows.length > limit ? rows[limit - 1] : undefined;
  return { items: rows.slice(0, limit).map(show), next: last === undefined ? null : String(cursorOf(last)) };
}

export function agentOf(tenant: Tenant, name: string | undefined): AgentConfig {
  const agent = findAgent(tenant, name);
  if (agent) return agent;
  const known = [...tenant.agents.keys()].join(", ");
  if (name === undefined) throw new Refusal(400, "bad_request", `agent is required; it may be ${known}.`);
  throw new Refusal(404, "not_found", `No such agent; it may be ${known}.`);
}
