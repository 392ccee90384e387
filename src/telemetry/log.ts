import { type DestinationStream, destination, type Logger, pino, stdTimeFunctions } from "pino";
import { messageOf } from "../text/clean.ts";
import { redactor } from "../text/secrets.ts";

export type Log = Logger;

export interface Logging {
  log: Log;
  /** Replaces these values wherever they would appear in a later line. */
  hide(secrets: string[]): void;
}

/** JSON lines on standard error. Errors are cut down, since SDKs attach whole requests to them. */
export function createLogging(level: string, to: DestinationStream = destination(2)): Logging {
  const { hide, redact } = redactor();
  const log = pino(
    {
      level,
      base: { pid: process.pid },
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      serializers: { error: describe },
      hooks: { streamWrite: redact },
    },
    to,
  );
  return { log, hide };
}

function describe(error: unknown): { message: string; at?: string } {
  const frames = error instanceof Error ? error.stack?.match(/^ +at .*$/gm) : undefined;
  return { message: messageOf(error), at: frames?.[0]?.trim().slice(3) };
}
