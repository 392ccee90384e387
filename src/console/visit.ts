import type { Context, Hono } from "hono";
import { z } from "zod";
import { notFound } from "../http/errors.ts";
import type { Core, Tenant } from "../kernel/services.ts";
import type { Actor } from "../kernel/tenants/audit.ts";
import type { Session } from "./session.ts";

/** A signed-in request to one tenant's pages. */
export interface Visit {
  core: Core;
  session: Session;
  tenant: Tenant;
  by: Actor;
  /** The path that this tenant's pages are under. */
  base: string;
  query: Record<string, string | undefined>;
  /** The fields of a POST, whose CSRF token has been checked. */
  form: Record<string, string | undefined>;
}

export type ConsoleEnv = { Variables: { session: Session; form: Visit["form"]; visit: Visit } };
export type Pages = Hono<ConsoleEnv>;

export function idIn(c: Context, what: string): string {
  const id = z.guid().safeParse(c.req.param("id")).data;
  if (!id) throw notFound(what);
  return id;
}
