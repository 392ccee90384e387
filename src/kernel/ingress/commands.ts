import type { Command, Tenant } from "../../sdk/plugin.ts";

export function commandsOf({ plugins }: Tenant): Command[] {
  return plugins.flatMap((plugin) => plugin.commands ?? []);
}

/** An unknown `/word` is ordinary text. */
export function parseCommand(
  text: string,
  commands: Command[],
): { command: Command; args: string } | undefined {
  const [, name, args = ""] = /^\/([a-z]+)(?:\s+(.*))?$/is.exec(text.trim()) ?? [];
  const command = commands.find((candidate) => candidate.name === name?.toLowerCase());
  return command && { command, args };
}
