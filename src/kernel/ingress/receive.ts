// From a channel's parsed message to a stored one.
import { and, eq } from "drizzle-orm";
import type { AgentConfig } from "../../config/agent.ts";
import type { Db } from "../../db/database.ts";
import type { Accepted, ChatTarget, Destination, Incoming, Intake } from "../../sdk/channel.ts";
import type { Command, Feature } from "../../sdk/plugin.ts";
import { Refusal } from "../../text/refusal.ts";
import { announce, type NewMessage, type Stored, storeMessage } from "../conversations/inbox.ts";
import { conversations, type MessageKind, messages } from "../conversations/tables.ts";
import { withdraw } from "../conversations/withdraw.ts";
import { queueText } from "../delivery/outbox.ts";
import { admit, type Decision, isAdmin, isAllowed } from "./admit.ts";
import { channelStore } from "./channel-store.ts";
import { commandsOf } from "./commands.ts";
import { type Chat, chatAt, deliverAfter, type IngressContext } from "./context.ts";
import { isPartner, notePartner, wasTakenUp } from "./follow-ups.ts";
import { noteArrival } from "./health.ts";
import { type ConversationKey, personOf } from "./keys.ts";
import { checkBacklog } from "./limits.ts";
import { isPaired, offerPairing } from "./pairing.ts";

/** How long an attachment waits for the words that go with it. */
const HOLD_SECONDS = 3;

/** A feature with something that follows a thread into another audience. */
export interface Carrier extends Feature {
  carry(tx: Db, tenant: string, from: ConversationKey, to: ConversationKey): Promise<unknown>;
}

export function intakeOf(door: IngressContext): Intake {
  const { core, db, tenant, channel } = door;
  return {
    store: channelStore(db, tenant.name, channel),
    accept: (incoming) => receive(door, incoming),
    withdraw: (sourceId) => db.transaction((tx) => withdraw({ ...door, db: tx }, sourceId)),
    async carry(from, to) {
      for (const feature of core.features.filter((candidate): candidate is Carrier => "carry" in candidate))
        await db.transaction((tx) =>
          feature.carry(tx, tenant.name, chatAt(door, from).home, chatAt(door, to).home),
        );
    },
  };
}

async function receive(door: IngressContext, incoming: Incoming): Promise<Accepted | undefined> {
  const { core, db, tenant, channel } = door;
  const chat = chatAt(door, incoming);
  const { config } = chat;
  const count = (outcome: string): void =>
    door.afterCommit(() => {
      core.metrics.messages.inc({ tenant: tenant.name, channel, outcome });
      noteArrival(core, tenant, channel);
    });

  const decision = admit(config, incoming, commandsOf(core.features), {
    paired: !isAllowed(config, incoming) && (await isPaired(door, incoming)),
    partner: await isPartner(door, chat, incoming),
    takenUp: await wasTakenUp(door, incoming),
  });
  if (decision.action === "pair")
    await db.transaction((tx) => offerPairing({ ...door, db: tx }, chat, incoming));
  if (decision.action === "ignore" || decision.action === "pair") return void count("ignored");

  const destination = config.deliver_to;
  const own = entryOf(door, chat, incoming, decision);
  const entry = destination ? await relayed(door, destination, own) : own;
  if (decision.action === "respond") await checkBacklog(core, db, tenant);
  await notePartner(door, chat, incoming, decision);
  const stored =
    decision.action === "command" && !decision.command.queued
      ? await db.transaction((tx) => runAtOnce({ ...door, db: tx }, chat.agent, entry, decision, incoming))
      : await storeMessage(db, entry);
  if (entry.kind !== "observed") door.afterCommit(() => announce(core, stored, tenant.name));
  const acknowledge = tenant.open.get(channel)?.room?.acknowledge;
  if (acknowledge && decision.action === "respond" && !stored.duplicate)
    door.afterCommit(() => void core.tasks.run("a reaction", () => acknowledge(incoming.address)));
  count(stored.duplicate ? "duplicate" : "accepted");
  return stored;
}

function entryOf(
  { tenant, channel }: IngressContext,
  { config, settings, home }: Chat,
  incoming: Incoming,
  decision: Decision,
): NewMessage {
  const admin = isAdmin(config, incoming);
  return {
    tenant: tenant.name,
    home,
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
      extra: incoming.extra,
    },
  };
}

function kindOf(decision: Decision, { place }: Incoming): MessageKind {
  if (decision.action === "command") return decision.command.queued ? "queued_command" : "command";
  if (decision.action === "observe") return "observed";
  return place.kind === "webhook" ? "request" : "chat";
}

/** Moves a webhook's message into a chat's own conversation. Its key and its status stay with the webhook. */
async function relayed(
  door: IngressContext,
  destination: Destination,
  entry: NewMessage,
): Promise<NewMessage> {
  const there = { ...door, channel: destination.channel };
  const room = door.tenant.open.get(destination.channel)?.room;
  if (!room?.locate) throw new Refusal(404, "not_found", "No such channel.");
  const spot = await knownSpot(there, await room.locate(destination, intakeOf(there)));
  const { home, settings } = chatAt(there, spot);
  return {
    ...entry,
    home,
    via: door.channel,
    speaker: entry.speaker ?? door.channel,
    detail: {
      address: spot.address,
      admin: false,
      mayTeach: settings.teach === "everyone",
      observe: settings.observe,
      extra: { relayed: true },
    },
  };
}

/** The first spot, unless another already has a conversation. */
async function knownSpot(
  door: IngressContext,
  [usual, ...others]: [ChatTarget, ...ChatTarget[]],
): Promise<ChatTarget> {
  for (const spot of others) {
    const key = chatAt(door, spot).home.sessionKey;
    const where = and(eq(conversations.tenant, door.tenant.name), eq(conversations.sessionKey, key));
    if (await door.db.$count(conversations, where)) return spot;
  }
  return usual;
}

/** The command, its effect and its reply are one commit, so a redelivery repeats none of them. */
async function runAtOnce(
  door: IngressContext,
  agent: AgentConfig,
  entry: NewMessage,
  { command, args }: { command: Command; args: string },
  { address, gesture }: Incoming,
): Promise<Stored & Accepted> {
  const { core, db: tx, tenant, afterCommit } = door;
  const stored = await storeMessage(tx, entry);
  if (stored.duplicate) return stored;
  const [row] = await tx
    .select({ conversation: conversations, message: messages })
    .from(messages)
    .innerJoin(conversations, eq(conversations.id, messages.conversationId))
    .where(eq(messages.id, stored.id));
  if (!row) throw new Error("The stored command was not found.");
  const reply = await command.run({ core, tx, tenant, agent, args, afterCommit, ...row });
  if (gesture !== "reaction") {
    await queueText(tx, tenant, row.conversation, address, reply);
    deliverAfter(door, stored.conversationId);
  }
  return { ...stored, command: { reply, byAdmin: entry.detail?.admin === true } };
}
