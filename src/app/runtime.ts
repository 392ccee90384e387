import type { Hono } from "hono";
import { eventPublisher } from "../gateway/stream.ts";
import { authenticate } from "../http/auth.ts";
import { agentRoutes } from "../http/runtime/routes.ts";
import { fileTools } from "../tools/files.ts";
import { mcpTools } from "../tools/mcp.ts";
import { moduleTools } from "../tools/modules.ts";
import { sessionTools } from "../tools/session.ts";
import { shellTool } from "../tools/shell.ts";
import { webTools } from "../tools/web.ts";
import type { Core } from "../turns/core.ts";
import type { Feature } from "../turns/feature.ts";
import { callLogging, tracing } from "../turns/observe.ts";

/** The agent's tools, and those who watch it work. */
export function runtimeFeatures(core: Core): Feature[] {
  const tools = [fileTools, shellTool, webTools, sessionTools, moduleTools(core), mcpTools(core)];
  return [...tools, eventPublisher, callLogging, tracing(core)];
}

export function runtimeRoutes(core: Core): Hono {
  return agentRoutes(core, {
    tenantOf: (c) => authenticate(core, c.req.raw.headers, "chat").tenant,
    needsUser: true,
  });
}
