// Finds the chat that a webhook's `deliver_to`, or another setting, names.

import { definitionOf } from "../../config/channels.ts";
import type { Destination } from "../../sdk/channel.ts";
import type { ChatTarget, Intake } from "../../sdk/receiving.ts";
import type { JsonObject } from "../../text/json.ts";
import { BadInput, Refusal } from "../../text/refusal.ts";
import { openConversation } from "../conversations/inbox.ts";
import { listConversations } from "../conversations/transcripts.ts";
import type { SendTarget } from "../delivery/outbox.ts";
import { channelsInUse } from "../tenants/health.ts";
import type { Tenant } from "../types.ts";
import { channelStore, storeOwner } from "./channel-store.ts";
import type { Chat, IngressContext } from "./context.ts";
import { carry, chatAt } from "./context.ts";
import { channelConversationKey } from "./keys.ts";

/** It may call the platform, so it belongs in no transaction. */
export async function findDestination(tenant: Tenant, destination: Destination): Promise<Chat & ChatTarget> {
  const there = { tenant, channel: destination.channel };
  const chat = tenant.open.get(destination.channel)?.chat;
  if (!chat?.locate) throw new Refusal(404, "not_found", "No such channel.");
  const target = await knownTarget(there, await chat.locate(destination, threadsOf(there)));
  return { ...target, ...chatAt(there, target) };
}

function threadsOf(context: IngressContext): Pick<Intake, "store" | "carry"> {
  const { tenant, channel } = context;
  return {
    store: channelStore(tenant.db, storeOwner(tenant, channel), channel),
    carry: (...move) => carry(context, ...move),
  };
}

/** Has the channel carry what belongs to an old address to the thread that has taken its place, if one has. */
export async function followThread(tenant: Tenant, channel: string, address: JsonObject): Promise<void> {
  await tenant.open.get(channel)?.chat?.follow?.(address, threadsOf({ tenant, channel }));
}

/** The first target, unless another already has a conversation. */
async function knownTarget(
  context: IngressContext,
  [usual, ...others]: [ChatTarget, ...ChatTarget[]],
): Promise<ChatTarget> {
  for (const target of others) {
    const { sessionKey } = chatAt(context, target).key;
    if ((await listConversations(context.tenant, { sessionKey, limit: 1 })).length) return target;
  }
  return usual;
}

/** Where to post in a destination. Every send belongs to a conversation, so this starts one if need be. */
export async function sendTargetAt(
  tenant: Tenant,
  destination: Destination,
  agent?: string,
): Promise<SendTarget> {
  const { key: usual, address, config, scope } = await findDestination(tenant, destination);
  const key = agent ? channelConversationKey(agent, config.type, usual.channel, scope) : usual;
  return { conversation: { ...key, id: await openConversation(tenant, key) }, address };
}

/**
 * Reads a chat's or a person's id on a platform, such as `oc_1`, `stream:7` or `lark:ou_1`. It throws if the id could
 * be that of several channels.
 */
export function destinationNamed(tenant: Tenant, given: string): Destination | undefined {
  const found = channelsInUse(tenant).flatMap(([channel, config]): Destination[] => {
    const { chat, own } = definitionOf(config).ids ?? {};
    const id = given.startsWith(`${channel}:`) ? given.slice(channel.length + 1) : given;
    const stream = /^stream:(\d+)$/.exec(id)?.[1];
    if (chat?.test(id)) return [stream ? { channel, stream: Number(stream) } : { channel, chat: id }];
    return own?.test(id) ? [{ channel, person: id }] : [];
  });
  if (found.length > 1)
    throw new BadInput(
      `${given} could be on several channels. Name one, as in ${found[0]?.channel}:${given}.`,
    );
  return found[0];
}
