// The commands that run one agent locally.
import { type Command, InvalidArgumentError } from "commander";

function choosesAgent(command: Command): Command {
  return command
    .option(
      "-c, --config <file>",
      "an agent file or a talaria.yaml (default: talaria.yaml, or else the environment)",
    )
    .option("--tenant <name>", "the tenant, if the file has several")
    .option("--agent <name>", "the agent, if the tenant has several");
}

function keepsState(command: Command): Command {
  return choosesAgent(command).option("--session-db <dir>", "keep state here, and not in memory");
}

export function addAgentCommands(program: Command, serve: Command): void {
  keepsState(program.command("chat"))
    .description("talk to an agent in the terminal")
    .option("-m, --message <text>", "run one turn and exit")
    .option("--stream", "print the reply as it is written")
    .option("--user-id <id>", "who is speaking", "default-user")
    .option("--session-id <id>", "the conversation to continue; without it, memory is the agent's global one")
    .action(async (options) => (await import("./chat.ts")).chat(options));

  // Otherwise `serve` would take the options that follow these two for its own.
  serve.enablePositionalOptions();
  keepsState(serve.command("http"))
    .description("serve one agent over HTTP: /info, /query and /stream")
    .option("--host <host>", "the address to listen on; any but loopback needs TALARIA_API_KEY", "127.0.0.1")
    .option("--port <port>", "the port to listen on", parsePort, 8787)
    .action(async (options) =>
      (await import("./serve-http.ts")).serveHttp({ config: serve.opts().config, ...options }),
    );

  keepsState(serve.command("stdio"))
    .description("serve one agent over standard input and output, one JSON object a line")
    .action(async (options) =>
      (await import("./serve-stdio.ts")).serveStdio({ config: serve.opts().config, ...options }),
    );

  choosesAgent(program.command("eval"))
    .description("run a file of cases against an agent, in a scratch store")
    .argument("<file>", "the cases, in YAML")
    .option("--json", "print the results as JSON")
    .option("--repeat <n>", "run each case this many times; it passes only if every run does", parseRepeat)
    .option("--compare <agent-file>", "also run the cases against this agent, and report its wins and losses")
    .option("--junit <file>", "also write the results as JUnit XML")
    .action(async (file, options) => (await import("./eval.ts")).evaluate(file, options));
}

export function parsePort(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65535)
    throw new InvalidArgumentError("A port is a number from 0 to 65535.");
  return Number(text);
}

function parseRepeat(text: string): number {
  if (!/^[1-9]\d*$/.test(text) || Number(text) > 100)
    throw new InvalidArgumentError("It takes a whole number from 1 to 100.");
  return Number(text);
}
