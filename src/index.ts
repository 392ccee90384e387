export { type Agent, type AgentOptions, openAgent, type ProgramTool, type Query } from "./app/embed.ts";
export { SetupError } from "./config/error.ts";
export type { InfoResponse, QueryResponse } from "./http/runtime/schemas.ts";
export type { StreamEvent } from "./kernel/ingress/stream.ts";
export type { ToolContext, ToolFunction } from "./plugins/tool-modules/index.ts";
