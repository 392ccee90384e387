// `talaria/plugin`: what every plug-in needs. Text, tables, pages and channels have entries of their own.

export { html } from "hono/html";
export { z } from "zod";
export { compileSchema } from "../agent/arguments.ts";
export type { AgentEvent } from "../agent/events.ts";
export { Interruption, type Sourced, type Step } from "../agent/steps.ts";
export type { CallContext, ToolOutput } from "../agent/tool.ts";
export { destinationSchema } from "../config/channels.ts";
export { SetupError } from "../config/error.ts";
export {
  baseUrl,
  flag,
  httpUrl,
  integer,
  line,
  nonNegative,
  prose,
  toolPermissions,
  trimmedString,
} from "../config/fields.ts";
export { isToolHost } from "../config/own-services.ts";
export { readTextFile } from "../config/source.ts";
export { VERSION } from "../config/version.ts";
export { agentOf, byAgent, byId, keyField, listOf, pageOf, paging } from "../http/api/fields.ts";
export { BudgetSpent } from "../kernel/conversations/interruptions.ts";
export { pause, unlessAborted, whileRenewing, withinSeconds } from "../kernel/tasks.ts";
export type { Model, ModelMessage, ModelRequest, Part, Reply, ToolSpec } from "../models/model.ts";
export { ModelError, textOf } from "../models/model.ts";
export type { Log } from "../telemetry/log.ts";
export type { Json, JsonObject } from "../text/json.ts";
export type { Locale, Localized, Notice } from "../text/locale.ts";
export { AdminsOnly, BadFields, BadInput, conflict, forbidden, notFound, Refusal } from "../text/refusal.ts";
export { expectShape } from "../text/shape.ts";
export { splitMarkdown } from "../text/split.ts";
export { threadPool } from "../threads/pool.ts";
export * from "./agent.ts";
export * from "./channel.ts";
export { cached } from "./chat/cache.ts";
export * from "./connections.ts";
export * from "./conversations.ts";
export * from "./documents.ts";
export * from "./extension.ts";
export * from "./http.ts";
export * from "./loop.ts";
export * from "./operation.ts";
export * from "./platform.ts";
export * from "./plugin.ts";
export * from "./receiving.ts";
export * from "./replay.ts";
export * from "./sending.ts";
export * from "./source.ts";
export * from "./tenant.ts";
export * from "./tool.ts";
export * from "./turn.ts";
export * from "./usage.ts";
export * from "./waits.ts";
