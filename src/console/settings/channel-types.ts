// Finds the type of a channel that is about to be connected, or that is in the settings.

import { definitionOf } from "../../config/channels.ts";
import { valueAt } from "../../config/values.ts";
import type { Kernel } from "../../kernel/kernel.ts";
import { channelDefinitions } from "../../kernel/tenants/open.ts";
import type { CurrentSettings } from "../../kernel/tenants/settings.ts";
import type { ChannelDefinition } from "../../sdk/channel.ts";
import { notFound } from "../../text/refusal.ts";

export function offered(kernel: Kernel, type: unknown): ChannelDefinition {
  const definition = channelDefinitions(kernel.plugins).find((known) => known.type === type && known.form);
  if (!definition) throw notFound("channel");
  return definition;
}

/** It reads the saved settings and not the running ones, so that a channel which cannot start can be mended. */
export function definitionFor(
  kernel: Kernel,
  { origin, own }: CurrentSettings,
  name: string,
): ChannelDefinition {
  const type = valueAt(own.settings.channels, [name, "type"]);
  const operators = origin.base.channels.get(name);
  return operators && !type ? definitionOf(operators) : offered(kernel, type);
}
