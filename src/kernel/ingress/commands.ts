import type { Command, Feature } from "../../sdk/plugin.ts";

export function commandsOf(features: Feature[]): Command[] {
  return features.flatMap((feature) => feature.commands ?? []);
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
