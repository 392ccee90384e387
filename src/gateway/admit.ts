// The one place that decides what becomes of a message. It denies by default, from verified ids.
import type { Incoming } from "../channels/channel.ts";
import type { ChannelConfig, RoomConfig } from "../config/channels.ts";
import { isBlank } from "../text/clean.ts";
import { parseCommand } from "../turns/commands.ts";
import type { Command } from "../turns/feature.ts";

export type Decision =
  { action: "ignore" | "observe" | "respond" } | { action: "command"; command: Command; args: string };

export type Settings = Pick<RoomConfig, "agent" | "respond" | "observe" | "teach">;

/** The channel's settings under those of the chat. */
export function settingsFor(config: ChannelConfig, chatIds: string[]): Settings {
  if (config.type === "webhook")
    return { agent: config.agent, respond: "always", observe: 0, teach: "everyone" };
  const { agent, respond, observe, teach, chats } = config;
  const chatId = chatIds.find((id) => Object.hasOwn(chats, id));
  return { agent, respond, observe, teach, ...(chatId ? chats[chatId] : {}) };
}

export function isAdmin(config: ChannelConfig, { sender }: Incoming): boolean {
  return config.type !== "webhook" && listed(config.admins, [sender.id, ...(sender.aliases ?? [])]);
}

export function admit(config: ChannelConfig, incoming: Incoming, commands: Command[]): Decision {
  // A webhook's caller has authenticated, and its text is never a command.
  if (config.type === "webhook") return { action: "respond" };
  const { sender, chatIds, place, text } = incoming;
  const allowed =
    config.allow.includes("*") || listed(config.allow, [sender.id, ...(sender.aliases ?? []), ...chatIds]);
  if (!allowed && !isAdmin(config, incoming)) return { action: "ignore" };

  const settings = settingsFor(config, chatIds);
  if (!sender.human || !(incoming.addressed || settings.respond === "always")) {
    return {
      action: place.kind === "group" && settings.observe > 0 && !isBlank(text) ? "observe" : "ignore",
    };
  }
  const parsed = parseCommand(text, commands);
  return parsed ? { action: "command", ...parsed } : { action: "respond" };
}

/** E-mail addresses compare without case. */
function listed(list: string[], ids: string[]): boolean {
  const fold = (id: string): string => (id.includes("@") ? id.toLowerCase() : id);
  return list.some((entry) => ids.some((id) => fold(id) === fold(entry)));
}
