export { type Server, startServer } from "./app/server.ts";
export { SetupError } from "./config/error.ts";
export { loadConfig } from "./config/load.ts";
export type { Config } from "./config/schema.ts";
