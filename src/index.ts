export { type Agent, type AgentOptions, openAgent, type ProgramTool, type Query } from "./app/embed.ts";
export { type Server, startServer } from "./app/server.ts";
export { SetupError } from "./config/error.ts";
export { loadConfig } from "./config/load.ts";
export type { Config } from "./config/schema.ts";
export type { StreamEvent } from "./gateway/stream.ts";
export type { InfoResponse, QueryResponse } from "./http/runtime/schemas.ts";
export type { ToolContext, ToolFunction } from "./tools/modules.ts";
