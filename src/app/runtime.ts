import { Hono } from "hono";
import { eventPublisher } from "../gateway/stream.ts";
import { fileTools } from "../tools/files.ts";
import type { Core } from "../turns/core.ts";
import type { Feature } from "../turns/feature.ts";

/** The agent's tools. */
export function runtimeFeatures(_core: Core): Feature[] {
  return [fileTools, eventPublisher];
}

export function runtimeRoutes(_core: Core): Hono {
  return new Hono();
}
