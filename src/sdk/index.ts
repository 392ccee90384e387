// `talaria/plugin`: all that a plug-in may import.
export { html } from "hono/html";
export { z } from "zod";
export type { AgentEvent } from "../agent/events.ts";
export type { Sourced } from "../agent/steps.ts";
export type { CallContext, ToolOutput } from "../agent/tool.ts";
export type { Model, ModelMessage, ModelRequest, Part, Reply, ToolSpec } from "../models/model.ts";
export type { Log } from "../telemetry/log.ts";
export type { Json, JsonObject } from "../text/json.ts";
export type { Locale, Localized } from "../text/locale.ts";
export { Refusal } from "../text/refusal.ts";
export { splitMarkdown } from "../text/split.ts";
export * from "./channel.ts";
export * from "./http.ts";
export * from "./plugin.ts";
export * from "./receiving.ts";
export * from "./sending.ts";
export * from "./tool.ts";
