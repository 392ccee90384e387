// Who needs no mention in a thread: the first person to address the bot there, until anyone else speaks.
import type { Incoming } from "../../sdk/channel.ts";
import type { Decision } from "./admit.ts";
import { channelStore } from "./channel-store.ts";
import type { Chat, IngressContext } from "./context.ts";
import { personOf } from "./keys.ts";

export const PARTNER = "partner:";

function applies({ settings }: Chat, { place, sender, gesture }: Incoming): boolean {
  return place.thread !== undefined && settings.respond === "mention" && sender.human && !gesture;
}

/** A message from anyone else ends the partnership, even one that is then ignored. */
export async function isPartner(
  { db, tenant, channel }: IngressContext,
  chat: Chat,
  incoming: Incoming,
): Promise<boolean> {
  if (!applies(chat, incoming)) return false;
  const store = channelStore(db, tenant.name, channel);
  const partner = await store.get(PARTNER + chat.home.sessionKey);
  if (partner === personOf(channel, incoming.sender.id)) return true;
  if (partner) await store.set(PARTNER + chat.home.sessionKey, false);
  return false;
}

/** A question makes its sender the partner if the thread never had one. `/new` does so in any case. */
export async function notePartner(
  { db, tenant, channel }: IngressContext,
  chat: Chat,
  incoming: Incoming,
  decision: Decision,
): Promise<void> {
  if (!applies(chat, incoming) || !incoming.addressed) return;
  const store = channelStore(db, tenant.name, channel);
  const [key, person] = [PARTNER + chat.home.sessionKey, personOf(channel, incoming.sender.id)];
  if (decision.action === "respond") await store.claim(key, person);
  else if (decision.action === "command" && decision.command.name === "new") await store.set(key, person);
}
