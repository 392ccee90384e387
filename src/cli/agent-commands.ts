// The commands that run one agent locally.
import type { Command } from "commander";

export function addAgentCommands(program: Command, _serve: Command): void {
  program
    .command("chat")
    .description("talk to an agent in the terminal")
    .option("-c, --config <file>", "a talaria.yaml")
    .option("-m, --message <text>", "run one turn and exit")
    .option("--user-id <id>", "who is speaking", "default-user")
    .option("--session-id <id>", "the conversation to continue")
    .option("--session-db <dir>", "keep state here, and not in memory")
    .option("--tenant <name>", "the tenant")
    .option("--agent <name>", "the agent")
    .action(async (options) => (await import("./chat.ts")).chat(options));
}
