#!/usr/bin/env node
// Each command's code loads only when it runs, so that `--help` is instant.
import { createRequire } from "node:module";
import { Command, Option } from "commander";
import { messageOf } from "../text/clean.ts";
import { addAgentCommands } from "./agent-commands.ts";
import { parsePort } from "./options.ts";

const { version, description } = createRequire(import.meta.url)("../../package.json");
const CONFIG = [
  "-c, --config <file>",
  "the settings (default: talaria.yaml, or else the environment)",
] as const;

const program = new Command("talaria").description(description).version(version).enablePositionalOptions();

const serve = program
  .command("serve")
  .description("run the server")
  .option(...CONFIG)
  .addOption(
    new Option("--role <role>", "what this process does")
      .choices(["all", "gateway", "worker"])
      .default("all"),
  )
  .option("--host <host>", "the address to listen on")
  .option("--port <port>", "the port to listen on", parsePort)
  .action(async (options) => (await import("./serve.ts")).serve(options));

addAgentCommands(program, serve);

program
  .command("migrate")
  .description("bring the database's schema up to date")
  .option(...CONFIG)
  .action(async (options) => (await import("./migrate.ts")).migrate(options));

try {
  await program.parseAsync();
} catch (error) {
  console.error(`talaria: ${messageOf(error)}`);
  process.exitCode = 1;
}
// An SDK may still hold a socket that it offers no way to close.
process.stdout.write("", () => process.exit());
