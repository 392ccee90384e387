import { type Context, Hono } from "hono";
import { streamSSE } from "hono/streaming";
import { checkRate } from "../../kernel/ingress/limits.ts";
import { streamTurn } from "../../kernel/ingress/stream.ts";
import type { Tenant } from "../../sdk/plugin.ts";
import { parseJson } from "../../text/json.ts";
import { BadInput } from "../../text/refusal.ts";
import { expectShape } from "../../text/shape.ts";
import { agentOf } from "../api/fields.ts";
import { readBody } from "../body.ts";
import { keepAlive } from "../keep-alive.ts";
import { type QueryRequest, queryRequest } from "./schemas.ts";
import { info, query, questionOf, type Target } from "./service.ts";

export interface AuthPolicy {
  /** Throws a `Refusal` unless the caller may come in. */
  tenantOf(c: Context): Tenant;
  /** With many users behind one key, a default user would mix their memories. */
  needsUser: boolean;
}

export function agentRoutes(policy: AuthPolicy): Hono {
  const enter = async (c: Context): Promise<Tenant> => {
    const tenant = policy.tenantOf(c);
    await checkRate(tenant);
    return tenant;
  };
  const read = async (c: Context): Promise<[Target, QueryRequest]> => {
    const tenant = await enter(c);
    const request = expectShape(queryRequest, parseJson(await readBody(c)));
    if (policy.needsUser && !request.user_id) throw new BadInput("user_id is required.");
    return [{ tenant, agent: agentOf(tenant, request.agent ?? c.req.query("agent")) }, request];
  };
  return new Hono()
    .get("/info", async (c) => {
      const tenant = await enter(c);
      return c.json(await info({ tenant, agent: agentOf(tenant, c.req.query("agent")) }));
    })
    .post("/query", async (c) => Response.json(await query(...(await read(c)), c.req.raw.signal)))
    .post("/stream", async (c) => {
      const left = new AbortController();
      const question = questionOf(...(await read(c)), "all");
      const events = streamTurn(question, left.signal);
      // Taken before the headers go, so that a refusal still has its status.
      let next = await events.next();
      c.header("x-accel-buffering", "no");
      return streamSSE(c, async (stream) => {
        stream.onAbort(() => left.abort());
        const stopKeepAlive = keepAlive(stream, ": waiting\n\n");
        try {
          for (; !next.done; next = await events.next())
            await stream.writeSSE({ event: next.value.type, data: JSON.stringify(next.value.payload) });
        } catch (error) {
          question.tenant.log.error({ error }, "a stream failed");
          await stream.writeSSE({
            event: "error",
            data: JSON.stringify({ message: "The stream failed. The turn goes on." }),
          });
        } finally {
          stopKeepAlive();
        }
      });
    });
}
