import { HTTPException } from "hono/http-exception";
import { isDatabaseError } from "../db/database.ts";
import type { Log } from "../telemetry/log.ts";
import { BadInput, Refusal } from "../text/refusal.ts";

export interface HttpFailure {
  status: number;
  code: string;
  message: string;
}

export function errorResponse(status: number, code: string, message: string): Response {
  // Overload is 503 and not 429, which several senders never retry.
  const headers =
    status === 503 || status === 429 ? { "retry-after": status === 503 ? "5" : "60" } : undefined;
  return Response.json({ error: { code, message } }, { status, headers });
}

/** What the caller may be told. `fallback` is the status of a fault that is not the caller's. */
export function describeFailure(error: unknown, log: Log, fallback: 500 | 503 = 500): HttpFailure {
  if (error instanceof Refusal) return error;
  if (error instanceof BadInput) return { status: 400, code: "bad_request", message: error.message };
  if (error instanceof HTTPException)
    return { status: error.status, code: "bad_request", message: error.message };
  log.error({ error }, "a request failed");
  if (isDatabaseError(error))
    return { status: 503, code: "unavailable", message: "The database is unavailable. Try again shortly." };
  const code = fallback === 503 ? "unavailable" : "internal";
  return { status: fallback, code, message: "The request failed. The server's log has the cause." };
}

export function respondTo(error: unknown, log: Log, fallback?: 500 | 503): Response {
  const { status, code, message } = describeFailure(error, log, fallback);
  return errorResponse(status, code, message);
}
