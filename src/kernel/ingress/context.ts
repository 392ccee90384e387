// Where a message comes in, and what the settings make of its chat.

import type { AgentConfig } from "../../config/agent.ts";
import type { ChannelConfig } from "../../config/channels.ts";
import { findAgent } from "../../config/schema.ts";
import type { ChatTarget } from "../../sdk/channel.ts";
import type { ConversationKey, Tenant } from "../../sdk/plugin.ts";
import { Refusal } from "../../text/refusal.ts";
import type { Settings } from "./admit.ts";
import { settingsFor } from "./admit.ts";
import { channelConversationKey } from "./keys.ts";

/** One channel's way in. `tenant` may belong to the transaction that also moves the channel's cursor. */
export interface IngressContext {
  tenant: Tenant;
  channel: string;
}

/** A chat as the settings see it. */
export interface Chat {
  config: ChannelConfig;
  settings: Settings;
  agent: AgentConfig;
  key: ConversationKey;
}

export function chatAt({ tenant, channel }: IngressContext, { chatIds, place }: ChatTarget): Chat {
  const config = tenant.channels.get(channel);
  const settings = config && settingsFor(config, chatIds);
  const agent = findAgent(tenant, settings?.agent);
  if (!config || !settings || !agent) throw new Refusal(404, "not_found", "No such channel.");
  return { config, settings, agent, key: channelConversationKey(agent.id, config.type, channel, place) };
}
