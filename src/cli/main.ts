#!/usr/bin/env node
// Each command's code loads only when it runs, so that `--help` is instant.
import { Command, Option } from "commander";
import { VERSION } from "../config/version.ts";
import { PROVIDERS } from "../models/providers.ts";
import { messageOf } from "../text/clean.ts";
import { addAgentCommands, parsePort } from "./agent-commands.ts";

const CONFIG = [
  "-c, --config <file>",
  "the settings (default: talaria.yaml, or else the environment)",
] as const;

const program = new Command("talaria")
  .description("Runs AI agents in Feishu, Zulip and webhooks.")
  .version(VERSION)
  .enablePositionalOptions()
  .hook("preAction", async () => {
    const { readEnvironment } = await import("../config/load.ts");
    const env = readEnvironment();
    (await import("../network/connect.ts")).useProxies(env);
    // The clouds' SDKs look for credentials in the process's own environment, and know nothing of .env.
    for (const [name, value] of Object.entries(env))
      if (value && /^(AWS|GOOGLE)_/.test(name)) process.env[name] = value;
  });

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
  .command("init")
  .description("write talaria.yaml and .env, asking for what the flags leave out")
  .option("-c, --config <file>", "the file to write (default: talaria.yaml)")
  .option("--provider <name>", Object.keys(PROVIDERS).join(", "))
  .option("--model <name>", "the model")
  .option("--base-url <url>", "the provider's URL, if it is not the usual one")
  .option("--api-key <key>", "the provider's key")
  .option("--region <id>", "the region, for bedrock and vertex")
  .option("--project <id>", "the Google Cloud project, for vertex")
  .option("--tenant <name>", "the first tenant's name")
  .option("--channels <names>", "feishu, lark or zulip, separated by commas")
  .option("--admins <ids>", "the chat platforms' admins, separated by commas")
  .option("--locale <locale>", "en or zh")
  .option("--scan", "make the Feishu or Lark app from a QR code")
  .option("--no-scan", "type the app's id and secret instead")
  .option("-y, --yes", "ask nothing and take the defaults")
  .option("--force", "replace an existing file")
  .action(async (options) => (await import("./init.ts")).init(options));

const feishu = program.command("feishu").description("set up a Feishu or Lark app");
const forChannel = (name: string, description: string): Command =>
  feishu
    .command(name)
    .description(description)
    .option("-c, --config <file>", "the settings (default: talaria.yaml)")
    .option("--tenant <name>", "the tenant, if there are several")
    .option("--shared", "the app is one that many tenants share")
    .option("--channel <name>", "the channel, if there are several or to add one");
forChannel("setup", "make the app from a QR code, or add what new settings need").action(async (options) =>
  (await import("./feishu.ts")).setUpFeishu(options),
);
forChannel("scopes", "print the scopes as JSON for Feishu's console to import").action(async (options) =>
  (await import("./feishu.ts")).printScopes(options),
);

program
  .command("doctor")
  .description("check the settings, the store, the models, the channels and the sandbox")
  .option(...CONFIG)
  .option("--offline", "check the files alone")
  .action(async (options) => (await import("./doctor.ts")).doctor(options));

program
  .command("migrate")
  .description("bring the database's schema up to date")
  .option(...CONFIG)
  .action(async (options) => (await import("./store.ts")).migrate(options));

program
  .command("export <file>")
  .description("write all data to one file")
  .option(...CONFIG)
  .action(async (file, options) => (await import("./store.ts")).exportTo(file, options));

program
  .command("import <file>")
  .description("load an exported file into an empty store")
  .option(...CONFIG)
  .action(async (file, options) => (await import("./store.ts")).importFrom(file, options));

// A reader such as `head` may leave early, and the command must still close its store.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
});

try {
  await program.parseAsync();
} catch (error) {
  console.error(`talaria: ${messageOf(error)}`);
  process.exitCode = 1;
}
// An SDK may still hold a socket that it offers no way to close.
process.stdout.write("", () => process.exit());
