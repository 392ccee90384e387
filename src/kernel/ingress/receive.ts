// From a channel's parsed message to a stored one.

import type { AgentConfig } from "../../config/agent.ts";
import type { Destination } from "../../sdk/channel.ts";
import type { Accepted, Incoming, Intake } from "../../sdk/receiving.ts";
import { sourceOf } from "../../sdk/turn.ts";
import { actorOf, replyTarget } from "../chat.ts";
import type { NewMessage, StoredMessage } from "../conversations/inbox.ts";
import { Deactivated, readStored, storeMessage } from "../conversations/inbox.ts";
import { keptMessages } from "../conversations/kept.ts";
import { revise } from "../conversations/revise.ts";
import { type MessageDetail, type MessageKind, WANTED } from "../conversations/tables.ts";
import { withdraw, withdrawThread } from "../conversations/withdraw.ts";
import { keepText, queueText } from "../delivery/outbox.ts";
import { failure } from "../runner/outcome-notices.ts";
import { noteArrival } from "../tenants/health.ts";
import type { Command, Tenant } from "../types.ts";
import { admit, type Decision, isAllowed, rightsOf } from "./admit.ts";
import { channelStore } from "./channel-store.ts";
import { commandsOf } from "./commands.ts";
import type { Chat, IngressContext } from "./context.ts";
import { carry, chatAt, survive } from "./context.ts";
import { findDestination } from "./destinations.ts";
import { holdBackFlood, mayReply } from "./floods.ts";
import { isPartner, notePartner, wasTakenUp } from "./follow-ups.ts";
import { personOf } from "./keys.ts";
import { checkBacklog } from "./limits.ts";
import { offerPairing } from "./pairing.ts";
import { activate, deactivate, standingOf, withGroups } from "./people.ts";

/** How long an attachment waits for the words that go with it. */
const HOLD_SECONDS = 3;
/** How many messages of a burst of chatter the agent sees, however low `observe` is. */
const BURST = 20;
const MAX_MENTIONS = 50;

export function intakeOf(context: IngressContext): Intake {
  const { tenant, channel } = context;
  const platform = { actor: channel, byPlatform: true };
  return {
    store: channelStore(tenant.db, tenant.name, channel),
    accept: (incoming) =>
      receive(context, incoming).catch((error: unknown) => {
        // A program is told why. A chat platform would only deliver the message again.
        if (error instanceof Deactivated && incoming.scope.kind !== "webhook") return undefined;
        throw error;
      }),
    deactivate: (userId) => tenant.transaction((tx) => deactivate(tx, personOf(channel, userId), platform)),
    activate: (userId) => tenant.transaction((tx) => activate(tx, personOf(channel, userId), platform)),
    withdraw: (ids) => tenant.transaction((tx) => withdraw(tx, channel, [ids].flat())),
    revise: (ids, text) => revise(tenant, channel, [ids].flat(), text),
    withdrawThread: (thread) =>
      tenant.transaction((tx) => withdrawThread(tx, channel, chatAt(context, thread).key.sessionKey)),
    kept: ({ chat, after }) =>
      keptMessages(tenant, channel, chat && chatAt(context, chat).key.sessionKey, after),
    carry: (...move) => carry(context, ...move),
  };
}

async function receive(context: IngressContext, sent: Incoming): Promise<Accepted | undefined> {
  const { tenant, channel } = context;
  const saidIn = chatAt(context, sent);
  const { config } = saidIn;
  const given = isAllowed(config, sent) ? sent : await withGroups(tenant, channel, sent);
  const count = (outcome: string): void =>
    tenant.afterCommit(() => {
      tenant.services.metrics.messages.inc({ tenant: tenant.name, channel, outcome });
      noteArrival(tenant, channel);
    });

  // For those whom the settings allow, the statement that stores the message looks for a deactivation.
  const { paired, deactivated } = isAllowed(config, given)
    ? { paired: false, deactivated: false }
    : await standingOf(tenant, personOf(channel, given.sender.id));
  const decision = admit(config, given, commandsOf(tenant), {
    paired,
    deactivated,
    partner: await isPartner(context, saidIn, given),
    takenUp: await wasTakenUp(context, given),
  });
  // Only the operator says who may use a shared app.
  if (decision.action === "pair" && !tenant.open.get(channel)?.confinement)
    await tenant.transaction((tx) => offerPairing({ tenant: tx, channel }, saidIn, given));
  if (decision.action === "ignore" || decision.action === "pair") return void count("ignored");

  const incoming = saidIn.settings.reply_in_thread ? threaded(given, decision) : given;
  const inNewThread = incoming.scope !== given.scope;
  const chat = inNewThread ? chatAt(context, incoming) : saidIn;
  const own = messageFrom(context, chat, incoming, decision, inNewThread);
  const destination = config.deliver_to && { ...config.deliver_to, thread: incoming.deliverToThread };
  const message = destination ? await relayed(context, destination, own) : own;
  if (decision.action === "respond") await checkBacklog(tenant);
  await notePartner(context, chat, incoming, decision);
  const stored =
    decision.action === "command" && decision.command.immediate
      ? await tenant.transaction((tx) => runAtOnce(tx, chat.agent, message, decision, incoming))
      : await storeMessage(tenant, message);
  const asks = WANTED.includes(message.kind) && decision.action !== "consider";
  const heldBack = asks && (await holdBackFlood(tenant, stored, message));
  const acknowledge = tenant.open.get(channel)?.chat?.acknowledge;
  if (acknowledge && decision.action === "respond" && !stored.duplicate && !heldBack)
    tenant.afterCommit(
      () => void tenant.services.tasks.run("a reaction", () => acknowledge(incoming.address)),
    );
  count(stored.duplicate ? "duplicate" : "accepted");
  return { inNewThread, ...stored };
}

/** A question moves to a thread of its own. Chatter stays where it is weighed, and only its answer goes to one. */
function threaded(incoming: Incoming, { action }: Decision): Incoming {
  const { newThread } = incoming;
  if (newThread && action === "respond") return { ...incoming, ...newThread };
  return newThread && action === "consider" ? { ...incoming, address: newThread.address } : incoming;
}

function messageFrom(
  { channel }: IngressContext,
  { config, settings, key }: Chat,
  incoming: Incoming,
  decision: Decision,
  opensThread: boolean,
): NewMessage {
  const chatter: MessageDetail = {
    unasked: "own",
    maySkip: true,
    observe: Math.max(settings.observe, BURST),
  };
  return {
    key,
    sourceId: incoming.sourceId,
    kind: kindOf(decision, incoming),
    person: incoming.sender.id ? personOf(channel, incoming.sender.id) : undefined,
    speaker: incoming.sender.name,
    text: incoming.text,
    holdSeconds: incoming.attachmentOnly && decision.action === "respond" ? HOLD_SECONDS : undefined,
    detail: {
      address: incoming.address,
      ...rightsOf(config, incoming, incoming.scope.kind),
      observe: settings.observe,
      aliases: decision.action === "observe" ? undefined : incoming.sender.aliases,
      chatIds: decision.action === "observe" ? undefined : incoming.chatIds,
      mentions: incoming.mentions?.length ? incoming.mentions.slice(0, MAX_MENTIONS) : undefined,
      under: incoming.threadRootId,
      opensThread: opensThread || undefined,
      callerWaits: incoming.callerWaits,
      extra: incoming.extra,
      ...(decision.action === "consider" && chatter),
    },
  };
}

function kindOf(decision: Decision, { scope }: Incoming): MessageKind {
  if (decision.action === "command") return decision.command.immediate ? "command" : "queued_command";
  if (decision.action === "observe") return "observed";
  return scope.kind === "webhook" ? "request" : "chat";
}

/**
 * Moves a webhook's message into a chat's own conversation. Its key and its status stay with the webhook.
 * Anyone may have written the payload, so it gets no rights there.
 */
async function relayed(
  { tenant, channel }: IngressContext,
  destination: Destination,
  message: NewMessage,
): Promise<NewMessage> {
  const { key, settings, address } = await findDestination(tenant, destination);
  return {
    ...message,
    key,
    via: channel,
    speaker: message.speaker ?? channel,
    detail: {
      address,
      admin: false,
      mayTeach: false,
      observe: settings.observe,
      control: "asker",
      maySkip: true,
      relayed: true,
    },
  };
}

/** The command, its effect and its reply are one commit, so a redelivery repeats none of them. */
export async function runAtOnce(
  tx: Tenant,
  agent: AgentConfig,
  given: NewMessage,
  { command, args }: { command: Command; args: string },
  { gesture }: Pick<Incoming, "gesture"> = {},
): Promise<StoredMessage & Accepted> {
  const stored = await storeMessage(tx, given);
  if (stored.duplicate) return stored;
  const { conversation, message } = await readStored(tx, stored);
  const actor = actorOf(message);
  const chat = { agent, conversation, actor, messages: [message] };
  const sources = [sourceOf.person(actor.person ?? "")];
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
  if (conversation.kind === "api") await keepText(tx, replyTarget(chat, ...sources), reply);
  else if (gesture !== "reaction" && (await mayReply(tx, stored, given)))
    await queueText(tx, replyTarget(chat, ...sources), reply);
  return { ...stored, command: { reply } };
}
