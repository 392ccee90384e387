// `talaria/plugin`: all that a plug-in may import.
export { html } from "hono/html";
export { z } from "zod";
export type { AgentEvent } from "../agent/events.ts";
export type { Sourced } from "../agent/steps.ts";
export type { CallContext, ToolOutput } from "../agent/tool.ts";
export type { Model, ModelMessage, ModelRequest, Part, Reply } from "../models/model.ts";
export type { Json, JsonObject } from "../text/json.ts";
export { Refusal } from "../text/refusal.ts";
export { splitMarkdown } from "../text/split.ts";
export * from "./channel.ts";
export * from "./http.ts";
export * from "./plugin.ts";
export * from "./tool.ts";
