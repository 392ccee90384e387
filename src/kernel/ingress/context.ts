import type { AgentConfig } from "../../config/agent.ts";
import type { ChannelConfig } from "../../config/channels.ts";
import { findAgent } from "../../config/schema.ts";
import type { Db } from "../../db/database.ts";
import type { ChatTarget } from "../../sdk/channel.ts";
import { Refusal } from "../../text/refusal.ts";
import { deliver } from "../delivery/outbox.ts";
import type { Core, Tenant } from "../services.ts";
import { type Settings, settingsFor } from "./admit.ts";
import { type ConversationKey, channelHome } from "./keys.ts";

/** A transaction, or the pool, and what follows its commit. */
export interface Writing {
  core: Core;
  db: Db;
  afterCommit(action: () => void): void;
}

/** One channel's way in. `db` is the pool, or the transaction that also moves the channel's cursor. */
export interface IngressContext extends Writing {
  tenant: Tenant;
  channel: string;
}

/** A chat as the settings see it. */
export interface Chat {
  config: ChannelConfig;
  settings: Settings;
  agent: AgentConfig;
  home: ConversationKey;
}

export function chatAt({ tenant, channel }: IngressContext, { chatIds, place }: ChatTarget): Chat {
  const config = tenant.channels.get(channel);
  const settings = config && settingsFor(config, chatIds);
  const agent = findAgent(tenant, settings?.agent);
  if (!config || !settings || !agent) throw new Refusal(404, "not_found", "No such channel.");
  return { config, settings, agent, home: channelHome(agent.id, config.type, channel, place) };
}

/** Runs `work` in a transaction of its own, and then what it left for afterwards. */
export async function write<T>(core: Core, work: (writing: Writing) => Promise<T>): Promise<T> {
  const actions: (() => void)[] = [];
  const result = await core.db.transaction((db) =>
    work({ core, db, afterCommit: (action) => actions.push(action) }),
  );
  for (const action of actions) action();
  return result;
}

export function deliverAfter({ core, afterCommit }: Writing, conversationId: string): void {
  afterCommit(() => void core.tasks.run("a delivery", () => deliver(core, conversationId)));
}
