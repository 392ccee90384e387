// Where a message comes in, and what the settings make of its chat.

import type { AgentConfig } from "../../config/agent.ts";
import type { ChannelConfig } from "../../config/channels.ts";
import { findAgent } from "../../config/schema.ts";
import type { ChatRules } from "../../sdk/channel.ts";
import type { ChatTarget, Move } from "../../sdk/receiving.ts";
import type { ConversationKey } from "../../sdk/turn.ts";
import { Refusal } from "../../text/refusal.ts";
import { lockAcrossConversations } from "../conversations/control.ts";
import { PluginFailed } from "../conversations/interruptions.ts";
import type { InTransaction, Tenant } from "../types.ts";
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
  settings: ChatRules;
  agent: AgentConfig;
  key: ConversationKey;
}

export function chatAt({ tenant, channel }: IngressContext, { chatIds, scope }: ChatTarget): Chat {
  const config = tenant.channels.get(channel);
  const settings = config && settingsFor(config, chatIds);
  const agent = findAgent(tenant, settings?.agent);
  if (!config || !settings || !agent) throw new Refusal(404, "not_found", "No such channel.");
  return { config, settings, agent, key: channelConversationKey(agent.id, config.type, channel, scope) };
}

/** Has the plug-ins start a conversation with what they know of one in another audience. */
export async function carry(
  context: IngressContext,
  from: ChatTarget,
  to: ChatTarget,
  how?: Move,
): Promise<void> {
  // The old conversation is usually erased next, and that lock comes first.
  if (!how?.unseen) await lockAcrossConversations(context.tenant.db, context.tenant.name);
  for (const { hooks: { onThreadMoved } = {} } of context.tenant.plugins) {
    if (onThreadMoved)
      await survive(context.tenant, (tx) =>
        onThreadMoved(tx, chatAt(context, from).key, chatAt(context, to).key, { ...to, ...how }),
      );
  }
}

/** Runs a plug-in's writes. If the plug-in fails, they are undone and the channel's own work goes on. */
export function survive<T>(tenant: Tenant, work: InTransaction<T>): Promise<T | undefined> {
  return tenant.transaction(work).catch((error: unknown) => {
    if (!(error instanceof PluginFailed)) throw error;
    return void tenant.log.error({ error }, "a plug-in failed");
  });
}
