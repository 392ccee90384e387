import type { Hono } from "hono";
import { authenticate } from "../http/auth.ts";
import { agentRoutes } from "../http/runtime/routes.ts";
import { eventPublisher } from "../kernel/ingress/stream.ts";
import type { Core } from "../kernel/services.ts";
import { mcpTools } from "../plugins/mcp/index.ts";
import { sessionTools } from "../plugins/task-tools/index.ts";
import { moduleTools } from "../plugins/tool-modules/index.ts";
import { callLogging, tracing } from "../plugins/tracing/index.ts";
import { webTools } from "../plugins/web/index.ts";
import { fileTools } from "../plugins/workspace/index.ts";
import { shellTool } from "../plugins/workspace/shell.ts";
import type { Feature } from "../sdk/plugin.ts";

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
