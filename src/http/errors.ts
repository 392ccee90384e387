import { HTTPException } from "hono/http-exception";
import { Refusal } from "../channels/channel.ts";
import { isDatabaseError } from "../db/database.ts";
import type { Log } from "../telemetry/log.ts";
import { BadInput } from "../text/json.ts";

export function errorResponse(status: number, code: string, message: string): Response {
  // Overload is 503 and not 429, which several senders never retry.
  const headers = status === 503 ? { "retry-after": "5" } : undefined;
  return Response.json({ error: { code, message } }, { status, headers });
}

/** `fallback` is the status of a fault that is not the caller's. */
export function respondTo(error: unknown, log: Log, fallback: 500 | 503 = 500): Response {
  if (error instanceof Refusal) return errorResponse(error.status, error.code, error.message);
  if (error instanceof BadInput) return errorResponse(400, "bad_request", error.message);
  if (error instanceof HTTPException)
    return errorResponse(error.status, "bad_request", error.message || "The request was refused.");
  log.error({ error }, "a request failed");
  if (isDatabaseError(error))
    return errorResponse(503, "unavailable", "The database is unavailable. Try again shortly.");
  return errorResponse(
    fallback,
    fallback === 503 ? "unavailable" : "internal",
    "The request failed. The server's log has the cause.",
  );
}

export function notFound(what: string): Refusal {
  return new Refusal(404, "not_found", `No such ${what}.`);
}
