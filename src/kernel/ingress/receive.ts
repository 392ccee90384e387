// From a channel's parsed message to a stored one.

import type { AgentConfig } from "../../config/agent.ts";
import type { Accepted, ChatTarget, Destination, Incoming, Intake } from "../../sdk/channel.ts";
import type { Command, InTransaction, Tenant } from "../../sdk/plugin.ts";
import { Refusal } from "../../text/refusal.ts";
import { actorOf, replyTarget } from "../chat.ts";
import { sourceOfPerson } from "../conversations/forget.ts";
import type { NewMessage, StoredMessage } from "../conversations/inbox.ts";
import { readStored, storeMessage } from "../conversations/inbox.ts";
import { PluginFailed } from "../conversations/interruptions.ts";
import { type MessageKind, WANTED } from "../conversations/tables.ts";
import { listConversations } from "../conversations/transcripts.ts";
import { withdraw } from "../conversations/withdraw.ts";
import { queueText } from "../delivery/outbox.ts";
import { failure } from "../runner/outcome-notices.ts";
import { noteArrival } from "../tenants/health.ts";
import { admit, type Decision, isAdmin, isAllowed } from "./admit.ts";
import { channelStore } from "./channel-store.ts";
import { commandsOf } from "./commands.ts";
import type { Chat, IngressContext } from "./context.ts";
import { chatAt } from "./context.ts";
import { holdBackFlood, mayReply } from "./floods.ts";
import { isPartner, notePartner, wasTakenUp } from "./follow-ups.ts";
import { personOf } from "./keys.ts";
import { checkBacklog } from "./limits.ts";
import { isPaired, offerPairing } from "./pairing.ts";

/** How long an attachment waits for the words that go with it. */
const HOLD_SECONDS = 3;

export function intakeOf(context: IngressContext): Intake {
  const { tenant, channel } = context;
  return {
    store: channelStore(tenant.db, tenant.name, channel),
    accept: (incoming) => receive(context, incoming),
    withdraw: (sourceId) => tenant.transaction((tx) => withdraw(tx, channel, sourceId)),
    async carry(from, to) {
      for (const { hooks: { onThreadMoved } = {} } of tenant.plugins) {
        if (onThreadMoved)
          await survive(tenant, (tx) =>
            onThreadMoved(tx, chatAt(context, from).key, chatAt(context, to).key),
          );
      }
    },
  };
}

/** Runs a plug-in's writes. If the plug-in fails, they are undone and the channel's own work goes on. */
function survive<T>(tenant: Tenant, work: InTransaction<T>): Promise<T | undefined> {
  return tenant.transaction(work).catch((error: unknown) => {
    if (!(error instanceof PluginFailed)) throw error;
    return void tenant.log.error({ error }, "a plug-in failed");
  });
}

async function receive(context: IngressContext, incoming: Incoming): Promise<Accepted | undefined> {
  const { tenant, channel } = context;
  const chat = chatAt(context, incoming);
  const { config } = chat;
  const count = (outcome: string): void =>
    tenant.afterCommit(() => {
      tenant.services.metrics.messages.inc({ tenant: tenant.name, channel, outcome });
      noteArrival(tenant, channel);
    });

  const decision = admit(config, incoming, commandsOf(tenant), {
    paired: !isAllowed(config, incoming) && (await isPaired(context, incoming)),
    partner: await isPartner(context, chat, incoming),
    takenUp: await wasTakenUp(context, incoming),
  });
  if (decision.action === "pair")
    await tenant.transaction((tx) => offerPairing({ tenant: tx, channel }, chat, incoming));
  if (decision.action === "ignore" || decision.action === "pair") return void count("ignored");

  const destination = config.deliver_to;
  const own = messageFrom(context, chat, incoming, decision);
  const message = destination ? await relayed(context, destination, own) : own;
  if (decision.action === "respond") await checkBacklog(tenant);
  await notePartner(context, chat, incoming, decision);
  const stored =
    decision.action === "command" && decision.command.immediate
      ? await tenant.transaction((tx) => runAtOnce(tx, chat.agent, message, decision, incoming))
      : await storeMessage(tenant, message);
  const heldBack = WANTED.includes(message.kind) && (await holdBackFlood(tenant, stored, message));
  const acknowledge = tenant.open.get(channel)?.chat?.acknowledge;
  if (acknowledge && decision.action === "respond" && !stored.duplicate && !heldBack)
    tenant.afterCommit(
      () => void tenant.services.tasks.run("a reaction", () => acknowledge(incoming.address)),
    );
  count(stored.duplicate ? "duplicate" : "accepted");
  return stored;
}

function messageFrom(
  { channel }: IngressContext,
  { config, settings, key }: Chat,
  incoming: Incoming,
  decision: Decision,
): NewMessage {
  const admin = isAdmin(config, incoming);
  return {
    key,
    sourceId: incoming.sourceId,
    kind: kindOf(decision, incoming),
    person: incoming.sender.id ? personOf(channel, incoming.sender.id) : undefined,
    speaker: incoming.sender.name,
    text: incoming.text,
    holdSeconds: incoming.bare && decision.action === "respond" ? HOLD_SECONDS : undefined,
    detail: {
      address: incoming.address,
      admin,
      mayTeach: admin || settings.teach === "everyone" || incoming.place.kind !== "group",
      observe: settings.observe,
      callerWaits: incoming.callerWaits,
      extra: incoming.extra,
    },
  };
}

function kindOf(decision: Decision, { place }: Incoming): MessageKind {
  if (decision.action === "command") return decision.command.immediate ? "command" : "queued_command";
  if (decision.action === "observe") return "observed";
  return place.kind === "webhook" ? "request" : "chat";
}

/** Moves a webhook's message into a chat's own conversation. Its key and its status stay with the webhook. */
async function relayed(
  context: IngressContext,
  destination: Destination,
  message: NewMessage,
): Promise<NewMessage> {
  const there = { ...context, channel: destination.channel };
  const chat = context.tenant.open.get(destination.channel)?.chat;
  if (!chat?.locate) throw new Refusal(404, "not_found", "No such channel.");
  const target = await knownTarget(there, await chat.locate(destination, intakeOf(there)));
  const { key, settings } = chatAt(there, target);
  return {
    ...message,
    key,
    via: context.channel,
    speaker: message.speaker ?? context.channel,
    detail: {
      address: target.address,
      admin: false,
      mayTeach: settings.teach === "everyone",
      observe: settings.observe,
      extra: { relayed: true },
    },
  };
}

/** The first target, unless another already has a conversation. */
async function knownTarget(
  context: IngressContext,
  [usual, ...others]: [ChatTarget, ...ChatTarget[]],
): Promise<ChatTarget> {
  for (const target of others) {
    const { sessionKey } = chatAt(context, target).key;
    if ((await listConversations(context.tenant.db, context.tenant.name, { sessionKey, limit: 1 })).length)
      return target;
  }
  return usual;
}

/** The command, its effect and its reply are one commit, so a redelivery repeats none of them. */
async function runAtOnce(
  tx: Tenant,
  agent: AgentConfig,
  given: NewMessage,
  { command, args }: { command: Command; args: string },
  { gesture }: Incoming,
): Promise<StoredMessage & Accepted> {
  const stored = await storeMessage(tx, given);
  if (stored.duplicate) return stored;
  const { conversation, message } = await readStored(tx, stored);
  const actor = actorOf(message);
  const chat = { agent, conversation, actor, messages: [message] };
  const sources = [sourceOfPerson(actor.person ?? "")];
  const ran = await survive(tx, async (tenant) => {
    const reply = await command.run({
      ...chat,
      tenant,
      args,
      cite: (...cited) => void sources.push(...cited),
    });
    return typeof reply === "function" ? reply(tenant) : reply;
  });
  const reply = ran ?? failure("crashed", tx.locale, "").text;
  if (gesture !== "reaction" && (await mayReply(tx, stored, given)))
    await queueText(tx, replyTarget(chat, ...sources), reply);
  return { ...stored, command: { reply, byAdmin: actor.admin } };
}
