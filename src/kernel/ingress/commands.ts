import type { Command, Tenant } from "../types.ts";

const listed = new WeakMap<Tenant["plugins"], Command[]>();

export function commandsOf({ plugins }: Pick<Tenant, "plugins">): Command[] {
  const commands = listed.get(plugins) ?? plugins.flatMap((plugin) => plugin.commands ?? []);
  listed.set(plugins, commands);
  return commands;
}

/** A Chinese keyboard types full-width marks, and its writers put no space before a Chinese word. */
const COMMAND = /^[/／]([a-z]+)(?:(?:[\s：，。]+|(?=\p{Script=Han}))(.*))?$/isu;

/** Splits text that has the form of a command, whether or not any command has that name. */
export function splitCommand(text: string): { name: string; args: string } | undefined {
  const [, name, args = ""] = COMMAND.exec(text.trim()) ?? [];
  return name ? { name: name.toLowerCase(), args } : undefined;
}

/** An unknown `/word` is ordinary text. */
export function parseCommand(
  text: string,
  commands: Command[],
): { command: Command; args: string } | undefined {
  const written = splitCommand(text);
  const command = written && commands.find(({ name }) => name === written.name);
  return command && { command, args: written.args };
}
